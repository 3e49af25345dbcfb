# shellcheck shell=bash
say "Linting the plugins and the tests' guests"
need rust-wasm
for workspace in plugins tests/guests; do
    (cd "$ROOT/$workspace" && PATH=$PROCTOR_TOOLS/rust-wasm/bin:$PATH cargo fmt --all --check)
    wasm_cargo "$workspace" clippy --quiet --locked --workspace --all-targets -- --deny warnings
done
