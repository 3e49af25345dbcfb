"""What a grader is given and what it returns."""

import json
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Question:
    text: str
    references: list[Any]
    """The answer in each reference run."""
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Submission:
    """What `grade` is given. The defaults are for tests."""

    questions: list[Question]
    report: str | None = None
    """The agent's `report.json`, untrusted and possibly malformed. None if it wrote none."""
    options: dict[str, str] = field(default_factory=dict)
    """From `--grader-option KEY=VALUE`."""
    details: dict[str, Any] = field(default_factory=dict)
    """May gain keys, such as `capsule` and `level`."""

    def answers(self) -> dict[str, Any]:
        """The report, parsed. Empty if it is missing or is not a JSON object."""
        try:
            report = json.loads((self.report or "").removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            return {}
        return report if isinstance(report, dict) else {}


@dataclass(frozen=True)
class Verdict:
    correct: bool
    reason: str = ""
    """For the operator: it may quote the reference answers."""
    details: dict[str, Any] = field(default_factory=dict)
