#!/usr/bin/env bash
set -e

python -u reliability.py
