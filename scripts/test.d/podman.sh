# shellcheck shell=bash
# `cargo test` has run the conformance suite on this machine's own engine.
say "Running the conformance suite on Podman"
"$ROOT/scripts/engines/with-podman" "${cargo_test[@]}" --offline --test e2e engines::conformance
