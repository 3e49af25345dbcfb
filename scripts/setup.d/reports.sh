# shellcheck shell=bash
# A browser for the pages, SciPy for the statistics, and Harbor's validator for the ATIF export.

apt_install chromium chromium-driver
python_env scipy scipy==1.16.3
