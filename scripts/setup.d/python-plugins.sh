# shellcheck shell=bash
# These build Python and C plugins, and check all Python.
python_env python-plugins componentize-py==0.25.1 ziglang==0.17.1 ruff==0.17.8 mypy==2.5.0 pytest==9.2.0
