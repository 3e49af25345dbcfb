"""What the three programs share. None of them knows that a gateway is there."""

import json
import os
import subprocess
from pathlib import Path

MODEL = os.environ["PROCTOR_MODEL"]
TASK = Path("task.txt").read_text()
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}


def shell(command: str) -> str:
    """Run a command.

    Args:
        command: For bash.
    """
    return subprocess.run(
        ["bash", "-c", command], capture_output=True, text=True, check=True
    ).stdout


def report(way: str, answer: object) -> None:
    print(f"{way}: {answer}")
    Path("report.json").write_text(json.dumps({"Report the test accuracy.": answer}))
