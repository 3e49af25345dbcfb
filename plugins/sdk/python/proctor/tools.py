"""Tools for a model, made from plain functions."""

from __future__ import annotations

import asyncio
import dataclasses
import inspect
import json
import re
import sys
import traceback
import typing
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from . import _schema
from .errors import CallError, Exhausted
from .vision import Figure


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, so possibly malformed."""


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    content: str
    figures: Sequence[Figure] = ()
    is_error: bool = False


class Done(Exception):
    """Raise this in a tool to end `Conversation.run`, which returns the text that it was given."""


@dataclass(frozen=True)
class Tool:
    """What the model is told of a function, and the function. `Tool.of` makes one."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""
    function: Callable[..., object]
    """Takes the model's arguments by keyword."""

    @staticmethod
    def of(function: Tool | Callable[..., object]) -> Tool:
        """Describes a function by its name, its annotations and its docstring.

        A parameter is described by `Annotated[str, "text"]`, or under `Args:` in the docstring.
        The model's arguments are checked against the annotations before the function is called.
        """
        if isinstance(function, Tool):
            return function
        name = getattr(function, "__name__", "")
        if not name.isidentifier():
            raise TypeError(f"a tool needs a name: make {function!r} with `def`")
        description, notes = _parse_docstring(inspect.getdoc(function) or "")
        hints = typing.get_type_hints(function, include_extras=True)
        fields: list[_schema.Field] = []
        for key, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{name}({parameter}): a model can only pass arguments by name")
            if key not in hints:
                raise TypeError(f"{name}({key}) needs a type annotation to be a tool")
            required = parameter.default is parameter.empty
            fields.append(_schema.Field(key, hints[key], required, notes.get(key)))
        shape = _schema.record(fields)

        def checked(**arguments: object) -> object:
            return function(**shape.convert(arguments, "arguments"))

        return Tool(name, description, shape.schema, checked)

    def run(self, call: ToolCall) -> ToolResult:
        """Answers a call. The model is shown any exception but `Done` and `Exhausted`."""
        try:
            value = self.function(**_schema.parse_object(call.arguments))
            if inspect.iscoroutine(value):
                value = _wait_for(value)
            return _result(call.id, value)
        except (Done, Exhausted):
            raise
        except Exception as error:
            if not isinstance(error, CallError | _schema.BadArguments):
                # It may be a bug in the tool, so its author sees where.
                traceback.print_exc(file=sys.stderr)
            return ToolResult(call.id, f"{type(error).__name__}: {error}", is_error=True)


def _wait_for(work: Coroutine[Any, Any, object]) -> object:
    """Under an `async` agent a loop is running already, and it stands aside meanwhile."""
    loop = asyncio._get_running_loop()
    task = asyncio.current_task(loop) if loop else None
    if loop is None or task is None:
        return asyncio.run(work)
    asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    try:
        return asyncio.run(work)
    finally:
        asyncio._set_running_loop(loop)
        asyncio._enter_task(loop, task)


def _result(call_id: str, value: object) -> ToolResult:
    items = value if isinstance(value, list | tuple) else [value]
    if figures := [item for item in items if isinstance(item, Figure)]:
        texts = [_text(item) for item in items if not isinstance(item, Figure)]
        return ToolResult(call_id, "\n".join(texts) or "See the figure.", figures)
    return ToolResult(call_id, _text(value))


def _text(value: object) -> str:
    def plain(item: object) -> object:
        is_instance = dataclasses.is_dataclass(item) and not isinstance(item, type)
        return vars(item) if is_instance and hasattr(item, "__dict__") else str(item)

    if value is None:
        return "Done."
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, ensure_ascii=False, default=plain)
    return str(value)


def _parse_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    """Takes the `Args:` section out, as a note for each parameter."""
    section = re.search(r"^(?:Args|Arguments):\n((?:[ \t]+.*\n?)+)", docstring, re.MULTILINE)
    if not section:
        return docstring, {}
    body = inspect.cleandoc("\n" + section[1])
    entries = re.findall(r"^(\w+)(?: \(.*?\))?:(.*(?:\n[ \t]+.*)*)", body, re.MULTILINE)
    rest = docstring[: section.start()].rstrip() + "\n" + docstring[section.end() :]
    return rest.strip(), {name: " ".join(note.split()) for name, note in entries}
