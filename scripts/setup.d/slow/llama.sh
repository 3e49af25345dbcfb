# shellcheck shell=bash
# llama.cpp serves the local models.
conda_env llama llama.cpp=9222
