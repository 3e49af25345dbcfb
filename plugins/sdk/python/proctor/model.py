"""The run's chat model. The host chooses it, holds its key and meters it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from . import _host
from .errors import CallError
from .tools import Tool, ToolCall, ToolResult
from .vision import Figure

__all__ = [
    "Message",
    "Reply",
    "Request",
    "System",
    "ToolCall",
    "ToolResult",
    "User",
    "ask",
    "chat",
    "chat_batch",
]


@dataclass(frozen=True)
class System:
    text: str


@dataclass(frozen=True)
class User:
    text: str
    figures: Sequence[Figure] = ()


@dataclass(frozen=True)
class Reply:
    """A turn of the model's. Send it back as it is, so that the model keeps its reasoning."""

    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    id: str | None = None
    """Issued by the host. None in a turn that you wrote."""
    details: dict[str, Any] = field(default_factory=dict)
    """May gain keys: `stop`, `usage`, `cost_usd`, `reasoning`."""


Message: TypeAlias = System | User | Reply | ToolResult


@dataclass(frozen=True)
class Request:
    """All that one call sends to the model."""

    messages: list[Message]
    tools: list[Tool] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)


def chat(
    messages: Iterable[Message], tools: Iterable[Tool | Callable[..., object]] = (), **settings: Any
) -> Reply:
    """One request. It offers the tools and runs none: `Conversation` does that.

    Settings include `max_tokens`, `temperature`, `tool_choice`, `response_schema`,
    `reasoning_effort` and `stop`. `model` names one of the run's extra models, which
    `task.details["extra_models"]` lists. One that the host does not know raises `Invalid`.
    """
    return _host.current().chat(list(messages), [Tool.of(tool) for tool in tools], settings)


def chat_batch(requests: Iterable[Request | str]) -> list[Reply | CallError]:
    """Makes the requests at once. A string is a request with that one prompt.

    The result has each one's reply, in order, or the error that `chat` would have raised.
    """
    whole = [Request([User(each)]) if isinstance(each, str) else each for each in requests]
    return _host.current().chat_batch(whole)


def ask(prompt: str, *figures: Figure, **settings: Any) -> str:
    """The model's answer to one prompt."""
    return chat([User(prompt, figures)], **settings).text
