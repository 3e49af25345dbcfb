# shellcheck shell=bash
# Node runs the JavaScript template against a fake host.
has node || apt_install nodejs
