# shellcheck shell=bash
apt_install wrk
