#!/bin/bash
# Writes the default image's files to standard output as a tar archive, from this machine's own
# Debian sources. With --possible, only says by its status whether this machine can.
set -euo pipefail
recipe=$(cd "$(dirname "$0")" && pwd)

conda=$(command -v micromamba || command -v mamba || command -v conda || true)
if [[ ${1-} == --possible ]]; then
    [[ $EUID == 0 && $conda ]] && grep -qsx ID=debian /etc/os-release
    exit
fi

exec 3>&1 >&2
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
# apt downloads as a user of its own.
chmod 755 "$work"
cd "$work"
mkdir -p lists/partial
cp -r "$recipe" recipe

# Package lists of our own leave the machine as it was. A third party's source need not answer.
apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
    -o Acquire::Retries=1 -o Acquire::http::Timeout=20 -o Acquire::Languages=none)
"${apt[@]}" update || true
# shellcheck disable=SC2016 # These are apt's fields.
"${apt[@]}" indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Origin: Debian' 'Identifier: Packages' | sort -u >sources.list
[[ -s sources.list ]] || { echo "none of this machine's Debian sources answered"; exit 1; }

if ! command -v mmdebstrap >/dev/null; then
    "${apt[@]}" -o APT::Sandbox::User=root download mmdebstrap
    dpkg-deb -x mmdebstrap_*.deb tools
    # It looks for its own helpers on the path.
    PATH=$work/tools/usr/bin:$PATH
fi

# micromamba is one file that needs only the C library.
if [[ $conda != */micromamba ]]; then
    "$conda" create -q -y -p "$work/conda" --override-channels -c conda-forge micromamba
    conda=$work/conda/bin/micromamba
fi
cp -L "$conda" recipe/micromamba

# A site's mirrors may be signed by the site's own authority.
authorities=/usr/local/share/ca-certificates
# shellcheck disable=SC1091
suite=$(. /etc/os-release && echo "$VERSION_CODENAME")

# shellcheck disable=SC2016 # mmdebstrap gives each hook the new root as $1.
mmdebstrap --mode=root --variant=apt --format=tar --include="$(paste -sd, recipe/packages)" \
    --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-include=/usr/share/man/man[1-9]' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook="[ ! -d $authorities ] || cp -rLT $authorities \"\$1$authorities\"" \
    --customize-hook='cp -r recipe "$1/recipe" && chroot "$1" env -i PATH=/usr/sbin:/usr/bin bash /recipe/configure.sh' \
    --customize-hook='sed -i -E "s|://[^/ ]*@|://|" "$1/etc/apt/sources.list"' \
    --customize-hook='rm -f "$1/etc/resolv.conf" "$1/etc/hostname"' \
    "$suite" - - <sources.list >&3
