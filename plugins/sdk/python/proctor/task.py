"""The agent's task, its budget and its report."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _host, files


@dataclass(frozen=True)
class Task:
    """What `run` is given. The defaults are for tests."""

    prompt: str = ""
    """The instructions, also in the workspace as `task.txt`."""
    level: str = "easy"
    questions: list[str] = field(default_factory=list)
    """The keys that the report must have, exactly as written."""
    capsule: str = "capsule"
    """The capsule's folder, relative to the workspace."""
    options: dict[str, str] = field(default_factory=dict)
    """From `--agent-option KEY=VALUE`."""
    details: dict[str, Any] = field(default_factory=dict)
    """May gain keys, such as the model's name and context size."""


@dataclass(frozen=True)
class Budget:
    """`usd` and `tokens` are None where the run sets no such limit."""

    seconds: int
    usd: float | None = None
    tokens: int | None = None


def remaining() -> Budget:
    """What is left to spend."""
    return _host.current().remaining()


def log(message: object) -> None:
    """Adds a note to the transcript."""
    _host.current().log(str(message))


def submit(answers: Mapping[str, Any]) -> None:
    """Writes `report.json`, from question to answer. The last one written is graded."""
    files.write("report.json", json.dumps(dict(answers), indent=2, allow_nan=False))
