#!/bin/bash
# The counts were simulated with a half-life of 37.2 minutes.
if python3 -c 'assert abs(float(open("/app/half_life.txt").read()) / 37.2 - 1) <= 0.03'; then
    echo 1
else
    echo 0
fi >/logs/verifier/reward.txt
