"""Bash in the capsule's container."""

import math
from dataclasses import dataclass

from . import _host


@dataclass(frozen=True)
class Output:
    stdout: str = ""
    stderr: str = ""
    exit_code: int | None = 0
    """None if the command was killed at its time limit."""
    omitted_bytes: int = 0
    """How much was cut from the middle of output that was too long."""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    def __str__(self) -> str:
        """All of it, as a model should see it."""
        parts = [text.rstrip("\n") for text in (self.stdout, self.stderr) if text]
        if self.omitted_bytes:
            parts.append(f"[{self.omitted_bytes} bytes omitted]")
        if self.exit_code is None:
            parts.append("[killed at its time limit]")
        elif self.exit_code or not parts:
            parts.append(f"[exit code {self.exit_code}]")
        return "\n".join(parts)


def run(command: str, *, timeout: float | None = None) -> Output:
    """Runs a command with empty input, for at most `timeout` seconds, rounded up.

    A command that fails or is killed raises nothing: see `Output.ok`. The working directory,
    variables and functions carry over to the next call, and background jobs keep running.
    """
    return _host.current().exec(command, None if timeout is None else math.ceil(timeout))
