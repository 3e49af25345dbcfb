# shellcheck shell=bash
# The compiler of the built-in plugins. One exact build of it, so that their bytes are the same on every machine.
conda_env rust-wasm rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0 rust-src=1.96.0

# wasm_cargo WORKSPACE ARGUMENT...: that toolchain's cargo, in a workspace of guests. They share a target folder.
wasm_cargo() (
    toolchain=$PROCTOR_TOOLS/rust-wasm
    cd "$ROOT/$1" || exit
    # Nothing in the caller's environment may change the output.
    unset RUSTC RUSTC_WRAPPER RUSTC_WORKSPACE_WRAPPER RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_INCREMENTAL \
        "${!CARGO_BUILD_@}" "${!CARGO_PROFILE_@}" "${!CARGO_TARGET_@}"
    # Paths end up in panic messages. The last prefix that matches wins.
    remap="'--remap-path-prefix=$toolchain=/rust'"
    for sources in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
        remap+=", '--remap-path-prefix=$sources=/crates'"
    done
    PATH=$toolchain/bin:$PATH CARGO_TARGET_DIR=$WASM_TARGET_DIR CARGO_BUILD_BUILD_DIR=$WASM_TARGET_DIR \
        cargo "$2" --config "target.wasm32-unknown-unknown.rustflags=[$remap]" "${@:3}"
)
WASM_TARGET_DIR=${PROCTOR_WASM_TARGET_DIR:-$ROOT/plugins/target}
