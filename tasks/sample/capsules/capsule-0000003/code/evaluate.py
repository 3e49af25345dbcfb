"""Diagnostic accuracy of serum lactate for sepsis, with a bootstrap standard error."""

import argparse
from pathlib import Path

import numpy as np

RESAMPLES = 2000
CUT_OFF = 2.0


def auc(cases: np.ndarray, controls: np.ndarray) -> float:
    """The Mann-Whitney estimate, in which a tie counts as a half."""
    ordered = np.sort(controls)
    below = np.searchsorted(ordered, cases, "left") + np.searchsorted(ordered, cases, "right")
    return float(below.mean() / 2 / len(controls))


def write_report(rows: dict[str, str], path: Path) -> None:
    cells = "".join(f"<tr><th>{name}</th><td>{value}</td></tr>\n" for name, value in rows.items())
    path.write_text(
        '<!DOCTYPE html>\n<html lang="en">\n<title>Lactate screening</title>\n'
        f"<h1>Diagnostic accuracy of serum lactate</h1>\n<table>\n{cells}</table>\n</html>\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, help="makes the resampling repeatable")
    rng = np.random.default_rng(parser.parse_args().seed)

    lactate, sepsis = np.loadtxt("/data/screening.csv", delimiter=",", skiprows=1, usecols=(2, 3)).T
    cases, controls = lactate[sepsis == 1], lactate[sepsis == 0]
    print(f"{len(cases)} patients with sepsis, {len(controls)} without")

    resampled = [
        auc(rng.choice(cases, len(cases)), rng.choice(controls, len(controls)))
        for _ in range(RESAMPLES)
    ]
    rows = {
        "Area under the ROC curve": f"{auc(cases, controls):.4f}",
        "Bootstrap standard error": f"{np.std(resampled, ddof=1):.5f}",
        "Sensitivity (%)": f"{100 * np.mean(cases >= CUT_OFF):.2f}",
        "Specificity (%)": f"{100 * np.mean(controls < CUT_OFF):.2f}",
    }
    for name in list(rows)[:2]:
        print(f"{name}: {rows[name]}")
    write_report(rows, Path("/results/report.html"))


if __name__ == "__main__":
    main()
