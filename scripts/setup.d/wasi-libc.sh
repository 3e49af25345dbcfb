# shellcheck shell=bash
# A test links this for wasm32-wasip2, where rustup cannot add that target.
apt_install wasi-libc
