# shellcheck shell=bash
# A test installs the wheel in a virtualenv.
python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
