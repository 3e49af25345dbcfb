"""Write agents and graders for Proctor.

An agent is a file `agent.py` with a function `run(task)`. It acts through `shell`, `files`,
`vision` and `model`. A grader is a file `grader.py` with a function `grade(submission)`.
`proctor.testing` runs an agent under pytest, with no host.
"""

from . import files, model, shell, vision
from .conversation import Conversation, StepLimit
from .errors import CallError, ContextFull, Denied, Exhausted, Failed, Invalid, NotFound
from .grading import Question, Submission, Verdict
from .task import Budget, Task, log, remaining, submit
from .tools import Done, Tool

__all__ = [
    "Budget",
    "CallError",
    "ContextFull",
    "Conversation",
    "Denied",
    "Done",
    "Exhausted",
    "Failed",
    "Invalid",
    "NotFound",
    "Question",
    "StepLimit",
    "Submission",
    "Task",
    "Tool",
    "Verdict",
    "files",
    "log",
    "model",
    "remaining",
    "shell",
    "submit",
    "vision",
]
