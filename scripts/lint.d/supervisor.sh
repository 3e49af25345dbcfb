# shellcheck shell=bash
# The supervisor is built by rustc alone, so cargo's own lints never see it.
say "Linting the supervisor"
rustfmt --check --edition 2024 "$ROOT/host/crates/sandbox/supervisor/main.rs"
clippy-driver "$ROOT/host/crates/sandbox/supervisor/main.rs" --edition 2024 --crate-name supervisor --emit metadata \
    -o "$PROCTOR_TOOLS/supervisor.rmeta" -D warnings -D clippy::undocumented_unsafe_blocks
