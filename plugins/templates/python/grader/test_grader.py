"""Run these with `pytest`. They need no build."""

import pytest

from grader import grade
from proctor import Question, Submission


@pytest.mark.parametrize(
    ("report", "correct"),
    [
        ('{"Accuracy?": 0.995}', True),
        ('{"Accuracy?": 0.9}', False),
        ('{"Accuracy?": true}', False),
        ('{"Accuracy?": 1' + "0" * 400 + "}", False),
        ("not JSON", False),
        (None, False),
    ],
)
def test_a_number_must_be_close(report: str | None, correct: bool) -> None:
    [verdict] = grade(Submission([Question("Accuracy?", [1.0])], report))
    assert verdict.correct is correct
