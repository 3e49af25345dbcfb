"""A grader for Proctor: numbers within a relative tolerance, and text in any case."""

import math
from typing import Any

from proctor import Submission, Verdict


def grade(submission: Submission) -> list[Verdict]:
    """Gives one verdict for each question, in order."""
    tolerance = float(submission.options.get("tolerance", "0.01"))
    answers = submission.answers()
    verdicts = []
    for question in submission.questions:
        answer = answers.get(question.text)
        correct = any(matches(answer, reference, tolerance) for reference in question.references)
        verdicts.append(Verdict(correct, f"the references are {question.references}"))
    return verdicts


def matches(answer: Any, reference: Any, tolerance: float) -> bool:
    """The answer is an agent's, so it may be anything at all."""
    match answer, reference:
        case str(), str():
            return bool(answer.strip().lower() == reference.strip().lower())
        case list(), list() if len(answer) == len(reference):
            return all(matches(a, r, tolerance) for a, r in zip(answer, reference, strict=True))
        case int() | float(), int() | float() if not isinstance(answer, bool):
            # JSON can hold a whole number that is too large to be a float.
            return abs(answer) < 1e308 and math.isclose(answer, reference, rel_tol=tolerance)
    return False
