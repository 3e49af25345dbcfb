# shellcheck shell=bash
# A real server, and certificates for it, for the tests of many machines.
apt_install nats-server openssl
