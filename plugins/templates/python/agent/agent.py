"""An agent for Proctor: a model that has a shell, a pair of eyes and a way to answer."""

import proctor
from proctor import Conversation, Task, files, shell, vision

SYSTEM = """You reproduce the results of a scientific paper from its code and data.
Read before you run. Never wait at a prompt. Finish by calling submit, and guess if you must."""


def bash(command: str, timeout: int = 600) -> shell.Output:
    """Runs a command in the capsule's container.

    Args:
        timeout: In seconds.
    """
    return shell.run(command, timeout=timeout)


def look(path: str, question: str, region: list[float] | None = None) -> str:
    """Answers a question about a figure, or about the first page of a PDF.

    Args:
        region: A part to see closely: left, top, right and bottom, each from 0 to 1.
    """
    left, top, right, bottom = region or (0, 0, 1, 1)
    return vision.ask(question, vision.load(path, region=(left, top, right, bottom)))


def run(task: Task) -> None:
    def submit(answers: list[float | str | list[float | str]]) -> str:
        """Ends the task. Give a bare number, string or list for each question, in order."""
        if len(answers) != len(task.questions):
            return f"Give one answer for each of these: {task.questions}"
        proctor.submit(dict(zip(task.questions, answers, strict=True)))
        raise proctor.Done

    listing = ", ".join(entry.name for entry in files.entries(task.capsule))
    proctor.log(f"{task.capsule} holds: {listing}")

    conversation = Conversation(SYSTEM, tools=[bash, look, submit])
    try:
        conversation.run(f"{task.prompt}\n\n{task.capsule} holds: {listing}")
    except proctor.Denied as error:
        proctor.log(f"Without a model I cannot answer: {error}")
        proctor.submit(dict.fromkeys(task.questions, "unknown"))
    except (proctor.Exhausted, proctor.StepLimit) as error:
        proctor.log(f"Stopping: {error}")
