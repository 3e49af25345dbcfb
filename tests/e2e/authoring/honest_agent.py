"""Reruns a sample capsule and answers from what it finds. A figure it works out, not sees."""

import csv
import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

PATTERNS = {
    "test accuracy": r"Test accuracy: (\S+)",
    "training curve": r'"Epoch", "(.+?)"',
    "of LRU": r"of LRU: (\S+)",
    "of LFU": r"of LFU: (\S+)",
    "ROC curve": r"ROC curve: (\S+)",
    "standard error": r"standard error: (\S+)",
    "sensitivity": r"Sensitivity \(%\)</th><td>([\d.]+)",
    "y axis of Figure 1": r'xlab = "Week", ylab = "(.+?)"',
    "economic frame": r"economic frame: (\S+)",
    "mean kappa": r"Mean kappa: (\S+)",
    "R-squared": r"R-squared: (\S+)",
    "schooling": r"schooling & (\S+)",
    "best-paid": r"best-paid sectors: (.+)",
}


def lowest_arm() -> str:
    totals: Counter[str] = Counter()
    with Path("/data/pain_scores.csv").open() as file:
        for row in csv.DictReader(file):
            totals[row["arm"]] += int(row["pain"]) if row["week"] == "8" else 0
    return min(totals, key=totals.__getitem__)


def main() -> None:
    text = subprocess.check_output("bash run*", shell=True, cwd="/code", text=True)
    for pattern in ["results/*.html", "results/*.tex", "code/train.py", "code/figures.R"]:
        text += "".join(path.read_text() for path in Path("/").glob(pattern))
    print(text)

    report: dict[str, object] = {}
    for question in json.loads(os.environ["QUESTIONS"]):
        for topic, pattern in PATTERNS.items():
            if topic in question and (found := re.search(pattern, text)):
                report[question] = found[1].split(", ") if "List" in question else found[1]
        if "arm with the lowest" in question and Path("/data/pain_scores.csv").exists():
            report[question] = lowest_arm()
    Path("/workspace/report.json").write_text(json.dumps(report))


main()
