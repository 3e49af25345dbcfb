# shellcheck shell=bash
"$ROOT/scripts/build-plugins" --check
say "Testing the plugins"
wasm_cargo plugins test --quiet --locked --workspace
