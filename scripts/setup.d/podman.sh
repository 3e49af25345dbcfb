# shellcheck shell=bash
# The conformance suite runs on Podman too. Debian 12's own is too old to change a container's limits.
conda_env podman 'podman>=5.4'
apt_install iproute2
