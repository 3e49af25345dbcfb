"""A host for unit tests: no Wasm, no container and no model.

with FakeHost(replies=[call("bash", command="ls"), "Done."], commands={"ls": "a.csv"}) as host:
    agent.run(Task(questions=["How many rows?"]))
assert host.report == {"How many rows?": 3}
"""

from __future__ import annotations

import itertools
import json
import posixpath
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from . import _host
from .errors import CallError, Denied, Invalid, NotFound
from .files import Entry
from .model import Message, Reply, Request
from .shell import Output
from .task import Budget
from .tools import Tool, ToolCall
from .vision import Figure, Region

__all__ = ["FakeHost", "Request", "Unscripted", "call"]

_T = TypeVar("_T")
_call_numbers = itertools.count(1)


class Unscripted(BaseException):
    """The agent did what the test did not foresee. No `except Exception` can hide this."""


def call(tool: str, /, **arguments: object) -> Reply:
    """A reply in which the model calls one tool."""
    return Reply(tool_calls=[ToolCall(f"call-{next(_call_numbers)}", tool, json.dumps(arguments))])


class FakeHost:
    """Answers the SDK's calls inside a `with` block, from a script, and keeps what was asked.

    Args:
        files: The workspace, from path to contents.
        commands: The output of each command. Nothing is really run.
        replies: The model's replies, in order.
        sights: The vision model's answers, in order.
        capsule: The folder that `/code`, `/data` and `/results` lead into.

    A `CallError` in a script is raised. One that ends `replies` is raised for every later request
    too, since `Conversation` tries again. Without `commands`, `replies` or `sights`, that
    capability answers `Denied`, as in a run that does not grant it.
    """

    def __init__(
        self,
        *,
        files: Mapping[str, str | bytes] | None = None,
        commands: Mapping[str, str | Output | CallError] | None = None,
        replies: Iterable[str | Reply | CallError] | None = None,
        sights: Iterable[str | CallError] | None = None,
        budget: Budget | None = None,
        capsule: str = "capsule",
    ) -> None:
        self._capsule = capsule
        self._commands = commands
        self._replies = None if replies is None else deque(replies)
        self._sights = None if sights is None else deque(sights)
        self._outer: _host.Host | None = None
        self.budget = budget or Budget(seconds=8100, usd=4.0)
        self.files: dict[str, bytes] = {}
        self.logs: list[str] = []
        self.executed: list[str] = []
        self.requests: list[Request] = []
        self.looks: list[tuple[str, list[Figure]]] = []
        for path, contents in (files or {}).items():
            self.write(path, contents.encode() if isinstance(contents, str) else contents)

    def __enter__(self) -> FakeHost:
        self._outer = _host.install(self)
        return self

    def __exit__(self, *_: object) -> None:
        _host.install(self._outer)

    @property
    def report(self) -> Any:
        """`report.json`, parsed. None if there is none."""
        return json.loads(self.files.get("report.json", b"null"))

    def remaining(self) -> Budget:
        return self.budget

    def log(self, message: str) -> None:
        self.logs.append(message)

    def exec(self, command: str, timeout: int | None) -> Output:
        if self._commands is None:
            raise Denied("this FakeHost has no `commands`")
        if command not in self._commands:
            raise Unscripted(f"{command!r} is not among this FakeHost's `commands`")
        self.executed.append(command)
        output = _unless_error(self._commands[command])
        return Output(output) if isinstance(output, str) else output

    def read(self, path: str, offset: int, length: int) -> bytes:
        name = self._resolve(path)
        if self._is_folder(name):
            raise Invalid(f"{path} is a folder")
        if name not in self.files:
            raise NotFound(f"{path} does not exist")
        return self.files[name][offset : offset + length]

    def write(self, path: str, contents: bytes) -> None:
        name = self._resolve(path)
        if self._is_folder(name):
            raise Invalid(f"{path} is a folder")
        self.files[name] = contents

    def entries(self, path: str) -> list[Entry]:
        name = self._resolve(path)
        if name in self.files:
            raise Invalid(f"{path} is not a folder")
        if not self._is_folder(name):
            raise NotFound(f"{path} does not exist")
        prefix = "" if name == "." else f"{name}/"
        found: dict[str, Entry] = {}
        for file, contents in self.files.items():
            if file.startswith(prefix):
                child, below, _ = file.removeprefix(prefix).partition("/")
                entry = (
                    Entry(child, "directory", 0) if below else Entry(child, "file", len(contents))
                )
                found[child] = entry
        return [found[child] for child in sorted(found)]

    def load(self, path: str, page: int | None) -> Figure:
        """Any file will do. The figure's id is its path, and `#page` if one was given."""
        self.read(path, 0, 0)
        return Figure(self._resolve(path) + ("" if page is None else f"#{page}"))

    def load_region(self, path: str, page: int | None, region: Region) -> Figure:
        """The figure's id is that of the whole, then `@` and the four edges."""
        return Figure(f"{self.load(path, page).id}@{','.join(f'{edge:g}' for edge in region)}")

    def ask(self, question: str, figures: Sequence[Figure]) -> str:
        self.looks.append((question, list(figures)))
        return _unless_error(_next(self._sights, "sights"))

    def chat(
        self, messages: Sequence[Message], tools: Sequence[Tool], settings: Mapping[str, Any]
    ) -> Reply:
        self.requests.append(Request(list(messages), list(tools), dict(settings)))
        if self._replies and len(self._replies) == 1 and isinstance(self._replies[0], CallError):
            raise self._replies[0]
        reply: str | Reply = _unless_error(_next(self._replies, "replies"))
        return Reply(reply) if isinstance(reply, str) else reply

    def chat_batch(self, requests: Sequence[Request]) -> list[Reply | CallError]:
        outcomes: list[Reply | CallError] = []
        for request in requests:
            try:
                outcomes.append(self.chat(request.messages, request.tools, request.settings))
            except CallError as error:
                outcomes.append(error)
        return outcomes

    def _resolve(self, path: str) -> str:
        root, _, rest = path.removeprefix("/").partition("/")
        name = path
        if path.startswith("/") and root in ("workspace", "code", "data", "results"):
            name = f"./{rest}" if root == "workspace" else f"{self._capsule}{path}"
        name = posixpath.normpath(name)
        if name.split("/")[0] in ("", ".."):
            raise Denied(f"{path} is outside the workspace")
        return name

    def _is_folder(self, name: str) -> bool:
        return name in (".", self._capsule) or any(f.startswith(f"{name}/") for f in self.files)


def _next(script: deque[_T] | None, name: str) -> _T:
    if script is None:
        raise Denied(f"this FakeHost has no `{name}`")
    if not script:
        raise Unscripted(f"this FakeHost has run out of `{name}`")
    return script.popleft()


def _unless_error(scripted: _T | CallError) -> _T:
    if isinstance(scripted, CallError):
        raise scripted
    return scripted
