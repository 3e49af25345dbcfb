# shellcheck shell=bash
# The default image. `proctor image` does the same, but this needs no binary.

build_default_image() (
    set -o pipefail
    cd "$ROOT/host/crates/sandbox/image" || exit
    local wanted found settings=() line
    wanted=$(sed -n 's/^LABEL proctor.recipe=//p' Dockerfile)
    found=$(docker image inspect --format '{{index .Config.Labels "proctor.recipe"}}' proctor-sandbox 2>/dev/null)
    [[ $found =~ ^[0-9]+$ ]] && ((found >= wanted)) && exit
    say "Building the image proctor-sandbox, which takes a few minutes"
    if ! bash bootstrap.sh --possible; then
        docker build --force-rm --tag proctor-sandbox .
        exit
    fi
    while read -r line; do settings+=(--change "$line"); done < <(grep -E '^(ENV|LABEL|CMD) ' Dockerfile)
    # Through a file, or a bootstrap that failed would be imported as an empty image.
    archive=$(mktemp) || exit
    trap 'rm -f "$archive"' EXIT
    say "Fetching Debian's package lists, and then its packages"
    bash bootstrap.sh >"$archive" || exit
    say "Importing the image into the engine"
    docker import "${settings[@]}" "$archive" proctor-sandbox >/dev/null
)

# With no engine the demo runs the easy level, and the tests that need one fail.
if docker version >/dev/null 2>&1; then
    build_default_image || die "cannot build the image proctor-sandbox"
fi
