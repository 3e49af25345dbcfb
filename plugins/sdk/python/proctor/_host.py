"""The one seam between the SDK and whatever answers it: Proctor, or a fake in a test."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from .errors import CallError
    from .files import Entry
    from .model import Message, Reply, Request
    from .shell import Output
    from .task import Budget
    from .tools import Tool
    from .vision import Figure, Region


class Host(Protocol):
    def remaining(self) -> Budget: ...
    def log(self, message: str) -> None: ...
    def exec(self, command: str, timeout: int | None) -> Output: ...
    def read(self, path: str, offset: int, length: int) -> bytes: ...
    def write(self, path: str, contents: bytes) -> None: ...
    def entries(self, path: str) -> list[Entry]: ...
    def load(self, path: str, page: int | None) -> Figure: ...
    def load_region(self, path: str, page: int | None, region: Region) -> Figure: ...
    def ask(self, question: str, figures: Sequence[Figure]) -> str: ...
    def chat(
        self, messages: Sequence[Message], tools: Sequence[Tool], settings: Mapping[str, Any]
    ) -> Reply: ...
    def chat_batch(self, requests: Sequence[Request]) -> list[Reply | CallError]: ...


_current: Host | None = None


def current() -> Host:
    if _current is None:
        raise RuntimeError(
            "there is no host to call. An agent has one once run() starts, not at import; "
            "a grader has none; a test gets one from `with proctor.testing.FakeHost()`"
        )
    return _current


def install(host: Host | None) -> Host | None:
    """Returns the host that was there before."""
    global _current
    previous, _current = _current, host
    return previous
