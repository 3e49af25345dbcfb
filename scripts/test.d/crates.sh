# shellcheck shell=bash
# `cargo package` follows symlinks, but leaves out ignored files and any folder with a Cargo.toml.
say "Testing that each crate's package is whole"
(
    set -euo pipefail
    cd "$ROOT" || exit
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cargo package --quiet --locked --workspace --exclude proctor-tests --no-verify --allow-dirty --target-dir "$scratch"
    for folder in host host/crates/*; do
        name=$(sed -n '/^name = /{s/.*"\(.*\)"/\1/p;q}' "$folder/Cargo.toml")
        package=$scratch/$name
        mkdir "$package"
        tar -xf "$scratch/package/$name"-[0-9]*.crate -C "$package" --strip-components=1
        rm -f "$package"/{Cargo.lock,Cargo.toml.orig,.cargo_vcs_info.json}
        diff -rq --exclude={Cargo.toml,crates,__pycache__} "$folder" "$package" || die "$name's package lacks files"

        # The crate's unit tests are compiled only in the repository, so they may use its fixtures.
        { grep -rEo --include='*.rs' '(include(_str|_bytes)?!\(|path = )"[^"]+' "$package" || true; } |
            sed -E '\|tests/fixtures/|d; s|[^/]*\.rs:[^"]*"||' | while read -r included; do
            [[ $(realpath -m "$included") == "$package"/* ]] || die "$name includes $included, which is outside it"
        done
    done
)
