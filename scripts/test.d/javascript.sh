# shellcheck shell=bash
say "Testing the JavaScript template"
node --no-warnings --experimental-vm-modules "$ROOT/tests/javascript/agent.test.mjs"

# componentize-qjs takes about seven CPU minutes to build, so it is used only on request.
if [[ ${PROCTOR_TEST_QUICKJS:-} ]]; then
    if ! is_installed componentize-qjs 0.4.5; then
        # It needs a later Rust than the host does.
        PATH=$PROCTOR_TOOLS/rust-wasm/bin:$PATH CARGO_PROFILE_DEV_DEBUG=0 env -u CARGO_TARGET_DIR \
            cargo install componentize-qjs-cli --version 0.4.5 --locked --debug --no-default-features \
            --root "$PROCTOR_TOOLS/componentize-qjs"
        mark_installed componentize-qjs 0.4.5
    fi
    cargo test --workspace --locked --test e2e javascript -- --ignored
fi
