# shellcheck shell=bash
# OpenSSL makes the tests' certificates and keys.
has openssl || apt_install openssl
