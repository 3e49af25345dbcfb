# shellcheck shell=sh
# Activation changes the calling shell, so it cannot be a program. Every bash reads this file.
conda() {
    case "${1-}" in
    activate | deactivate) eval "$(command micromamba shell "$@" --shell bash || echo false)" ;;
    *) command conda "$@" ;;
    esac
}
mamba() { conda "$@"; }
micromamba() { conda "$@"; }
