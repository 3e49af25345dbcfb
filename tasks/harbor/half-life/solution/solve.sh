#!/bin/bash
python3 - >/app/half_life.txt <<'PYTHON'
import numpy as np

minutes, counts = np.loadtxt("/app/counts.csv", delimiter=",", skiprows=1, unpack=True)
error = np.sqrt(counts)


def misfit(half_life: float) -> float:
    """The source and the background are linear, so only the half-life needs a search."""
    terms = np.stack([0.5 ** (minutes / half_life), np.ones_like(minutes)], axis=1)
    return np.linalg.lstsq(terms / error[:, None], counts / error, rcond=None)[1][0]


print(min(np.arange(5, 200, 0.05), key=misfit))
PYTHON
