#!/usr/bin/env bash
# Runs the analysis, and gathers its log and the files that it writes in /results.
set -eo pipefail
log=$(mktemp) started=$(mktemp)
# A file that is written within the same tick would not count as newer.
sleep 0.05
(
    # The analysis goes here.
    :
) 2>&1 | tee "$log"
find . -name '.?*' -prune -o -name __pycache__ -prune -o -type f -newer "$started" -exec cp --parents {} /results/ \;
[ -s /results/output ] || cat "$log" >/results/output
