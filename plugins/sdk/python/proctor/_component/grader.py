"""The `grader` world."""

import json

import wit_world
from wit_world.imports import grading

from ..grading import Question, Submission, Verdict
from . import entry
from .values import json_object, text, to_json

_grade = entry.load("grader", "grade")


class WitWorld(wit_world.WitWorld):
    def grade(self, submission: grading.Submission) -> list[grading.Verdict]:
        return entry.reporting_errors(lambda: list(map(_verdict, _grade(_submission(submission)))))


def _submission(given: grading.Submission) -> Submission:
    questions = [
        Question(each.text, list(map(json.loads, each.references)), json_object(each.details))
        for each in given.questions
    ]
    return Submission(questions, given.report, dict(given.options), json_object(given.details))


def _verdict(verdict: Verdict) -> grading.Verdict:
    if not isinstance(verdict, Verdict):
        raise TypeError(f"grade must give a Verdict for each question, not {verdict!r:.80}")
    return grading.Verdict(bool(verdict.correct), text(verdict.reason), to_json(verdict.details))
