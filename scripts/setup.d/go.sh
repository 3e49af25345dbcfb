# shellcheck shell=bash
# Go builds and checks the Go template.
conda_env go go-nocgo=1.26
