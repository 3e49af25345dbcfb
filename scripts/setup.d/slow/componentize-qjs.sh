# shellcheck shell=bash
# componentize-qjs, to build the JavaScript template with no npm. It needs the later Rust of rust-wasm.sh.
if ! is_installed componentize-qjs 0.4.5; then
    need rust-wasm
    say "Building componentize-qjs, which takes a few minutes"
    # Debug information, assertions and unwinding are all code to compile that the tests never use.
    PATH=$PROCTOR_TOOLS/rust-wasm/bin:$PATH env -u CARGO_TARGET_DIR CARGO_PROFILE_DEV_DEBUG=0 \
        CARGO_PROFILE_DEV_DEBUG_ASSERTIONS=false CARGO_PROFILE_DEV_OVERFLOW_CHECKS=false CARGO_PROFILE_DEV_PANIC=abort \
        cargo install --quiet componentize-qjs-cli --version 0.4.5 --locked --debug --no-default-features \
        --root "$PROCTOR_TOOLS/componentize-qjs"
    mark_installed componentize-qjs 0.4.5
fi
