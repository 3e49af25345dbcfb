# shellcheck shell=bash
# The tests of the sealed verifier copy this folder into an image, so that they need no network.
if ! is_installed pytest pytest==8.4.1; then
    say "Installing pytest"
    need venv
    rm -rf "$PROCTOR_TOOLS/pytest"
    python3 -m venv "$PROCTOR_TOOLS/pytest"
    "$PROCTOR_TOOLS/pytest/bin/pip" install -q --no-compile --target "$PROCTOR_TOOLS/pytest/packages" pytest==8.4.1
    mark_installed pytest pytest==8.4.1
fi
