#!/bin/bash
python3 - >/logs/verifier/reward.json <<'PYTHON'
import json

# The rates were simulated with these.
TRUTH = {"km": 0.62, "vmax": 8.4}


def is_close(name: str) -> bool:
    try:
        with open("/app/constants.json") as file:
            return abs(json.load(file)[name] / TRUTH[name] - 1) <= 0.05
    except (OSError, ValueError, LookupError, TypeError):
        return False


rewards = {name: int(is_close(name)) for name in TRUTH}
print(json.dumps({"reward": min(rewards.values()), **rewards}))
PYTHON
