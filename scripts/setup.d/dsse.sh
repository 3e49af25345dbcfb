# shellcheck shell=bash
# An independent implementation of DSSE, to check Proctor's signatures against.
python_env dsse "securesystemslib[crypto]==1.3.1"
