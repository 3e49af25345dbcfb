# shellcheck shell=bash
# This checks the dependencies against deny.toml. It comes prebuilt, because it is slow to compile.
conda_env cargo-deny cargo-deny=0.19.0
