#!/bin/bash
# Runs inside either base, once the packages are installed and this folder is at /recipe.
set -euo pipefail
cd /recipe

install -m 755 micromamba conda /usr/local/bin/
ln -s conda /usr/local/bin/mamba
install -m 644 conda.sh /etc/profile.d/conda.sh
mkdir -p /etc/conda /opt/conda/{bin,conda-meta,etc/profile.d}
touch /opt/conda/conda-meta/history
ln -s /etc/profile.d/conda.sh /opt/conda/etc/profile.d/conda.sh
printf '%s\n' '. /etc/profile.d/conda.sh' 'conda activate "$@"' >/usr/local/bin/activate
printf '%s\n' 'channels: [conda-forge]' 'always_yes: true' >/etc/conda/.condarc
echo '. /etc/profile.d/conda.sh' >>/etc/bash.bashrc

# The container is thrown away, so there is no system Python to protect.
printf '%s\n' '[global]' 'break-system-packages = true' 'root-user-action = ignore' \
    'disable-pip-version-check = true' >/etc/pip.conf
echo 'APT::Get::Assume-Yes "true";' >/etc/apt/apt.conf.d/90assume-yes

update-ca-certificates >/dev/null
fc-cache --system-only
apt-get clean
cd /
rm -rf /recipe /var/lib/apt/lists/*
