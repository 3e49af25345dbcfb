"""Generates the data files of the sample capsules. Follow it with `proctor tasks record`."""

import csv
import math
import random
from collections.abc import Iterator
from pathlib import Path

CAPSULES = Path(__file__).resolve().parent.parent / "tasks" / "sample" / "capsules"
Rows = Iterator[list[object]]


def flows(rng: random.Random) -> Rows:
    yield ["duration_s", "packets", "mean_bytes", "distinct_ports", "scan"]
    for _ in range(613):
        scan = rng.random() < 0.35
        yield [
            f"{rng.lognormvariate(0.4 if scan else 1.3, 0.8):.2f}",
            1 + int(rng.lognormvariate(2.4 if scan else 3.1, 0.7)),
            f"{rng.lognormvariate(5.3 if scan else 6.0, 0.5):.1f}",
            1 + int(rng.lognormvariate(1.6 if scan else 0.6, 0.7)),
            int(scan),
        ]


def screening(rng: random.Random) -> Rows:
    yield ["patient", "age", "lactate_mmol_l", "sepsis"]
    for patient in range(1, 241):
        sepsis = rng.random() < 0.3
        age = round(min(94, max(18, rng.gauss(67 if sepsis else 58, 15))))
        lactate = rng.lognormvariate(1.0 if sepsis else 0.45, 0.45)
        yield [f"P{patient:03}", age, f"{lactate:.2f}", int(sepsis)]


def pain(rng: random.Random) -> Rows:
    yield ["patient", "arm", "week", "pain"]
    slopes = {"Acupuncture": 2.1, "Hydrotherapy": 4.4, "Usual care": 1.0}
    for patient, arm in enumerate(list(slopes) * 20, start=1):
        baseline = rng.gauss(66, 8)
        for week in range(0, 9, 2):
            yield [patient, arm, week, round(baseline - slopes[arm] * week + rng.gauss(0, 5))]


def codings(rng: random.Random) -> Rows:
    """Three of the five frames have the same number of disagreements, on different articles."""
    articles = range(1, 161)
    frames = [(0.45, 13), (0.30, 13), (0.55, 22), (0.20, 13), (0.35, 6)]
    disputed = [set(rng.sample(articles, count)) for _, count in frames]
    for article in articles:
        row: list[object] = [article]
        for (prevalence, _), disagreements in zip(frames, disputed, strict=True):
            first = rng.random() < prevalence
            row += [int(first), int(first != (article in disagreements))]
        yield row


def wages(rng: random.Random) -> Rows:
    yield ["id", "sector", "schooling", "experience", "union", "wage"]
    premiums = {"Retail": 0, "Finance": 0.34, "Transport": 0.12, "Energy": 0.45, "Care": -0.06}
    for worker in range(1, 451):
        sector = rng.choice(list(premiums))
        schooling, experience = rng.randint(9, 18), rng.randint(0, 38)
        union = rng.random() < 0.28
        log_wage = 1.5 + 0.075 * schooling + 0.03 * experience - 0.0005 * experience**2
        log_wage += 0.11 * union + premiums[sector] + rng.gauss(0, 0.3)
        yield [worker, sector, schooling, experience, int(union), f"{math.exp(log_wage):.2f}"]


def main() -> None:
    for number, name, delimiter, rows in [
        (1, "flows.csv", ",", flows),
        (3, "screening.csv", ",", screening),
        (4, "pain_scores.csv", ",", pain),
        (5, "codings.dat", " ", codings),
        (6, "workers.txt", ";", wages),
    ]:
        path = CAPSULES / f"capsule-{number:07}" / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="") as file:
            writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
            writer.writerows(rows(random.Random(number)))


if __name__ == "__main__":
    main()
