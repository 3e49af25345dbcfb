# shellcheck shell=bash
# The toolchains that `proctor plugin build` drives, and the checkers of their source.

python_env python-plugins componentize-py==0.25.1 ziglang==0.17.1 ruff==0.17.8 mypy==2.5.0 pytest==9.2.0
conda_env go go-nocgo=1.26
# For wasm32-wasip2, where rustup cannot add that target.
apt_install wasi-libc
has node || apt_install nodejs
