# shellcheck shell=bash
# The tests of many machines use a real server.
apt_install nats-server
