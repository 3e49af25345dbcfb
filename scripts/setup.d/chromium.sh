# shellcheck shell=bash
# The pages are tested in a real browser.
apt_install chromium chromium-driver
