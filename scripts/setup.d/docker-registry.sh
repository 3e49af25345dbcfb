# shellcheck shell=bash
# Images are pulled from a real registry, on loopback.
apt_unpack docker-registry
