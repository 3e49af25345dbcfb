#!/bin/bash
if python3 - <<'PYTHON'
import csv

with open("/home/analyst/medians.csv") as file:
    found = {row["arm"]: float(row["days"]) for row in csv.DictReader(file)}
assert found == {"control": 114, "treated": 230}, found
PYTHON
then
    echo 1
else
    echo 0
fi >/logs/verifier/reward.txt
