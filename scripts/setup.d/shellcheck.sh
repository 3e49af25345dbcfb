# shellcheck shell=bash
# ShellCheck lints the scripts.
has shellcheck || apt_install shellcheck
