# shellcheck shell=bash
# Shared by the scripts: where tools go, and how each kind is installed, once.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PROCTOR_TOOLS=${PROCTOR_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/proctor-tools}

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }

# need TOOL...: installs each from scripts/setup.d, unless it is there.
need() { "$ROOT/scripts/setup" "$@"; }

# locked NAME COMMAND...: tests ask for tools side by side, so each install takes a lock.
locked() (
    mkdir -p "$PROCTOR_TOOLS/.locks"
    exec {lock}>"$PROCTOR_TOOLS/.locks/$1"
    flock "$lock"
    "${@:2}"
)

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
    locked apt "${as_root[@]}" apt-get update -qq || true
    locked apt "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Whether $PROCTOR_TOOLS/NAME was completely installed from just these specifications.
is_installed() { [[ $(cat "$PROCTOR_TOOLS/$1/.installed" 2>/dev/null) == "${*:2}" ]]; }
mark_installed() { echo "${*:2}" >"$PROCTOR_TOOLS/$1/.installed"; }

# apt_unpack PACKAGE: its files alone, in $PROCTOR_TOOLS/PACKAGE. No service starts, and no package changes.
apt_unpack() (
    is_installed "$1" unpacked && exit
    say "Installing $1"
    mkdir -p "$PROCTOR_TOOLS/$1/lists/partial"
    cd "$PROCTOR_TOOLS/$1" || exit
    apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
        -o APT::Sandbox::User=root -o Acquire::Languages=none)
    "${apt[@]}" update || true
    "${apt[@]}" download "$1"
    dpkg-deb -x "$1"_*.deb .
    rm -r lists "$1"_*.deb
    mark_installed "$1" unpacked
)

# conda_env NAME SPEC...: conda-forge's packages, in $PROCTOR_TOOLS/NAME.
conda_env() {
    is_installed "$@" && return
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
        die "${*:2} comes from conda-forge: install micromamba, mamba or conda"
    say "Installing ${*:2}"
    rm -rf "${PROCTOR_TOOLS:?}/$1"
    locked conda "$conda" create -q -y -p "$PROCTOR_TOOLS/$1" --override-channels -c conda-forge "${@:2}" >/dev/null
    mark_installed "$@"
}

# python_env NAME REQUIREMENT...: a virtualenv, in $PROCTOR_TOOLS/NAME.
python_env() {
    is_installed "$@" && return
    say "Installing ${*:2}"
    need venv
    python3 -m venv "$PROCTOR_TOOLS/$1"
    "$PROCTOR_TOOLS/$1/bin/pip" install -q --no-compile "${@:2}"
    mark_installed "$@"
}

# wasm_cargo WORKSPACE ARGUMENT...: the cargo of the tool rust-wasm, in a workspace of guests. They share a target folder.
wasm_cargo() (
    toolchain=$PROCTOR_TOOLS/rust-wasm
    cd "$ROOT/$1" || exit
    # Nothing in the caller's environment may change the output.
    unset RUSTC RUSTC_WRAPPER RUSTC_WORKSPACE_WRAPPER RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_INCREMENTAL \
        "${!CARGO_BUILD_@}" "${!CARGO_PROFILE_@}" "${!CARGO_TARGET_@}"
    # Paths end up in panic messages. The last prefix that matches wins.
    remap="'--remap-path-prefix=$toolchain=/rust'"
    for sources in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
        remap+=", '--remap-path-prefix=$sources=/crates'"
    done
    PATH=$toolchain/bin:$PATH CARGO_TARGET_DIR=$WASM_TARGET_DIR CARGO_BUILD_BUILD_DIR=$WASM_TARGET_DIR \
        cargo "$2" --config "target.wasm32-unknown-unknown.rustflags=[$remap]" "${@:3}"
)
WASM_TARGET_DIR=${PROCTOR_WASM_TARGET_DIR:-$ROOT/plugins/target}

# source_all FOLDER: every script in scripts/FOLDER, in order.
source_all() {
    local script
    for script in "$ROOT/scripts/$1"/*.sh; do
        # shellcheck disable=SC1090
        source "$script"
    done
}
