# shellcheck shell=bash
# The statistics are checked against SciPy.
python_env scipy scipy==1.16.3
