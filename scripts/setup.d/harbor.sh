# shellcheck shell=bash
# Harbor's validator checks the ATIF export.

# Harbor needs a newer Python than Debian's. Of its many dependencies, the validator needs one.
install_harbor() {
    is_installed harbor "$@" && return
    say "Installing $*"
    "$PROCTOR_TOOLS/harbor-python/bin/python" -m venv --clear "$PROCTOR_TOOLS/harbor"
    "$PROCTOR_TOOLS/harbor/bin/pip" install -q --no-compile --no-deps "$1"
    "$PROCTOR_TOOLS/harbor/bin/pip" install -q --no-compile --no-warn-conflicts "${@:2}"
    mark_installed harbor "$@"
}
conda_env harbor-python python=3.12.11 pip
install_harbor harbor==0.26.0 pydantic==2.14.4
