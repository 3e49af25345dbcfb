# shellcheck shell=bash
# The compiler of the built-in plugins. One exact build of it, so that their bytes are the same on every machine.
conda_env rust-wasm rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0 rust-src=1.96.0
