#!/bin/bash
python3 - >/app/constants.json <<'PYTHON'
import json

import numpy as np

substrate, rate = np.loadtxt("/app/rates.csv", delimiter=",", skiprows=1, unpack=True)


def log_vmax(km: float) -> np.ndarray:
    """The error grows with the rate, so the fit is on a log scale."""
    return np.log(rate * (km + substrate) / substrate)


km = min(np.arange(0.01, 5, 0.001), key=lambda km: log_vmax(km).var())
print(json.dumps({"km": km, "vmax": np.exp(log_vmax(km).mean())}))
PYTHON
