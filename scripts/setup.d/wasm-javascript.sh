# shellcheck shell=bash
# componentize-qjs, to build the JavaScript template with no npm. It needs the later Rust of rust-wasm.sh.
if ! is_installed componentize-qjs 0.4.5; then
    say "Building componentize-qjs, which takes a few minutes"
    PATH=$PROCTOR_TOOLS/rust-wasm/bin:$PATH CARGO_PROFILE_DEV_DEBUG=0 env -u CARGO_TARGET_DIR \
        cargo install --quiet componentize-qjs-cli --version 0.4.5 --locked --debug --no-default-features \
        --root "$PROCTOR_TOOLS/componentize-qjs"
    mark_installed componentize-qjs 0.4.5
fi
