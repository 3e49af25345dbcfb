"""Works out a report's statistics with SciPy, from two runs' attempts.

Usage: expected.py BASELINE.json OTHER.json, each the output of `proctor report --json`.
It prints an object from JSON pointer, into the report on both runs, to value.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import optimize, stats

Attempt = dict[str, Any]
Trials = Callable[[Attempt], list[bool]]
LEVELS = ["easy", "medium", "hard"]


def answers(*kinds: str) -> Trials:
    return lambda attempt: [q["correct"] for q in attempt["questions"] if q["kind"] in kinds]


MEASURES: dict[str, Trials] = {
    "tasks": lambda attempt: [attempt["passed"]],
    "questions": answers("written", "vision"),
    "written": answers("written"),
    "vision": answers("vision"),
}


def accuracy(attempts: list[Attempt], trials: Trials) -> dict[str, float]:
    capsules: dict[str, list[bool]] = defaultdict(list)
    for attempt in attempts:
        capsules[attempt["capsule"]] += trials(attempt)
    sizes = np.array([len(found) for found in capsules.values() if found])
    correct = np.array([sum(found) for found in capsules.values() if found])
    total, share = sizes.sum(), correct.sum() / sizes.sum()
    if (sizes == 1).all():
        low, high = stats.binomtest(int(correct.sum()), int(total)).proportion_ci(method="wilson")
        return {"value": share, "low": low, "high": high}

    variance = ((correct - share * sizes) ** 2).sum() / total**2
    size = min(total, share * (1 - share) / variance)
    size *= (stats.t.ppf(0.975, total - 1) / stats.t.ppf(0.975, len(sizes) - 1)) ** 2
    size = max(size, total**2 / (sizes**2).sum())

    def beyond(truth: float) -> float:
        """Wilson's interval is the values that the score test does not reject."""
        return 2 * stats.norm.sf(abs(share - truth) / np.sqrt(truth * (1 - truth) / size)) - 0.05

    low, high = (optimize.brentq(beyond, share, end, xtol=1e-14) for end in (1e-12, 1 - 1e-12))
    return {"value": share, "low": low, "high": high}


def grouped(attempts: list[Attempt], *keys: str) -> list[list[bool]]:
    groups: dict[tuple[str, ...], list[bool]] = defaultdict(list)
    for attempt in attempts:
        groups[tuple(attempt[key] for key in keys)].append(attempt["passed"])
    return [groups[key] for key in sorted(groups)]


def breakdown(attempts: list[Attempt]) -> dict[str, float]:
    found = {
        "mean_cost_usd": np.mean([attempt["cost_usd"] for attempt in attempts]),
        "mean_seconds": np.mean([attempt["seconds"] for attempt in attempts]),
    }
    slices = {"": attempts}
    for attempt in attempts:
        for key in ("language", "field"):
            slices.setdefault(f"{key}s/{attempt[key]}/", []).append(attempt)
    for place, members in slices.items():
        for measure, trials in MEASURES.items():
            found |= under(place + measure, accuracy(members, trials))
    tasks = grouped(attempts, "capsule", "level")
    for k in range(1, len(tasks[0]) + 1):
        draws = stats.hypergeom(len(tasks[0]), np.sum(tasks, axis=1), k)
        found |= under(f"pass_k/{k - 1}", {"any": draws.sf(0).mean(), "all": draws.pmf(k).mean()})
    return found


def difference(baseline: list[Attempt], other: list[Attempt]) -> dict[str, float]:
    before, after = (np.array(grouped(run, "capsule")).mean(axis=1) for run in (baseline, other))
    low, high = stats.ttest_rel(after, before).confidence_interval()
    better, worse = int((after > before).sum()), int((after < before).sum())
    return {
        "value": (after - before).mean(),
        "low": low,
        "high": high,
        "capsules_better": better,
        "capsules_worse": worse,
        "p_value": stats.binomtest(better, better + worse).pvalue,
    }


def under(place: str, values: dict[str, float]) -> dict[str, float]:
    return {f"{place}/{key}": float(value) for key, value in values.items()}


def main() -> None:
    runs = [json.loads(Path(path).read_text())["attempts"] for path in sys.argv[1:]]
    expected: dict[str, float] = {}
    for level in [None, *LEVELS]:
        place = f"levels/{level}" if level else "overall"
        parts = [[attempt for attempt in run if level in (None, attempt["level"])] for run in runs]
        for index, part in enumerate(parts):
            expected |= under(f"/runs/{index}/{place}", breakdown(part))
        expected |= under(f"/comparisons/0/{place}/difference", difference(*parts))
    print(json.dumps(expected))


if __name__ == "__main__":
    main()
