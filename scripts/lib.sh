# shellcheck shell=bash
# Shared by the scripts: where tools go, and how each kind is installed, once.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PROCTOR_TOOLS=${PROCTOR_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/proctor-tools}
mkdir -p "$PROCTOR_TOOLS"

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }

# apt_install PACKAGE...
apt_install() {
    local package missing=() as_root=()
    has apt-get || { say "Not a Debian system: see that these are installed: $*"; return; }
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    # One dead source must not stop an install that does not need it.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Whether $PROCTOR_TOOLS/NAME was completely installed from just these specifications.
is_installed() { [[ $(cat "$PROCTOR_TOOLS/$1/.installed" 2>/dev/null) == "${*:2}" ]]; }
mark_installed() { echo "${*:2}" >"$PROCTOR_TOOLS/$1/.installed"; }

# conda_env NAME SPEC...: conda-forge's packages, in $PROCTOR_TOOLS/NAME.
conda_env() {
    is_installed "$@" && return
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
        die "${*:2} comes from conda-forge: install micromamba, mamba or conda"
    say "Installing ${*:2}"
    rm -rf "${PROCTOR_TOOLS:?}/$1"
    "$conda" create -q -y -p "$PROCTOR_TOOLS/$1" --override-channels -c conda-forge "${@:2}" >/dev/null
    mark_installed "$@"
}

# python_env NAME REQUIREMENT...: a virtualenv, in $PROCTOR_TOOLS/NAME.
python_env() {
    is_installed "$@" && return
    say "Installing ${*:2}"
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    python3 -m venv "$PROCTOR_TOOLS/$1"
    "$PROCTOR_TOOLS/$1/bin/pip" install -q --no-compile "${@:2}"
    mark_installed "$@"
}

# source_all FOLDER: every script in scripts/FOLDER, in order.
source_all() {
    local script
    for script in "$ROOT/scripts/$1"/*.sh; do
        # shellcheck disable=SC1090
        source "$script"
    done
}
