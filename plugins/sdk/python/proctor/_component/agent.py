"""The `agent` world: its export, and the host behind its imports."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import wit_world
from componentize_py_types import Err, Ok
from wit_world.imports import files, model, shell, task, types, vision

from .. import _host, errors
from ..files import Entry, Kind
from ..model import Message, Reply, Request, System, User
from ..shell import Output
from ..task import Budget, Task
from ..tools import Tool, ToolCall, ToolResult
from ..vision import Figure, Region
from . import entry
from .values import json_object, text, to_json, unsigned

_T = TypeVar("_T")

_ERRORS: dict[type, type[errors.CallError]] = {
    types.Error_Denied: errors.Denied,
    types.Error_Invalid: errors.Invalid,
    types.Error_NotFound: errors.NotFound,
    types.Error_Exhausted: errors.Exhausted,
    types.Error_ContextFull: errors.ContextFull,
    types.Error_Failed: errors.Failed,
}

_KINDS: dict[files.Kind, Kind] = {
    files.Kind.FILE: "file",
    files.Kind.DIRECTORY: "directory",
    files.Kind.SYMLINK: "symlink",
    files.Kind.OTHER: "other",
}


class _Proctor:
    def remaining(self) -> Budget:
        budget = task.remaining()
        return Budget(budget.seconds, budget.usd, budget.tokens)

    def log(self, message: str) -> None:
        task.log(text(message))

    def exec(self, command: str, timeout: int | None) -> Output:
        seconds = None if timeout is None else unsigned(timeout, 32, "timeout")
        output = _call(shell.exec, text(command), seconds)
        return Output(output.stdout, output.stderr, output.exit_code, output.omitted_bytes)

    def read(self, path: str, offset: int, length: int) -> bytes:
        span = unsigned(offset, 64, "offset"), unsigned(length, 32, "limit")
        return _call(files.read, text(path), *span)

    def write(self, path: str, contents: bytes) -> None:
        _call(files.write, text(path), contents)

    def entries(self, path: str) -> list[Entry]:
        found = _call(files.entries, text(path))
        return [Entry(each.name, _KINDS[each.kind], each.size) for each in found]

    def load(self, path: str, page: int | None) -> Figure:
        return Figure(_call(vision.load, text(path), _page(page)))

    def load_region(self, path: str, page: int | None, region: Region) -> Figure:
        edges = vision.Region(*map(float, region))
        return Figure(_call(vision.load_region, text(path), _page(page), edges))

    def ask(self, question: str, figures: Sequence[Figure]) -> str:
        return _call(vision.ask, text(question), _figures(figures))

    def chat(
        self, messages: Sequence[Message], tools: Sequence[Tool], settings: Mapping[str, Any]
    ) -> Reply:
        request = Request(list(messages), list(tools), dict(settings))
        return _reply(_call(model.chat, _request(request)))

    def chat_batch(self, requests: Sequence[Request]) -> list[Reply | errors.CallError]:
        outcomes = model.chat_batch([_request(request) for request in requests])
        return [
            _reply(each.value) if isinstance(each, Ok) else _error(each.value) for each in outcomes
        ]


def _call(function: Callable[..., _T], *arguments: object) -> _T:
    try:
        return function(*arguments)
    except Err as error:
        raise _error(error.value) from None


def _error(error: types.Error) -> errors.CallError:
    return _ERRORS[type(error)](error.value)


def _page(page: int | None) -> int | None:
    return None if page is None else unsigned(page, 32, "page")


def _request(request: Request) -> model.Request:
    tools = map(Tool.of, request.tools)
    return model.Request(
        [_message(message) for message in request.messages],
        [model.Tool(text(t.name), text(t.description), to_json(t.parameters)) for t in tools],
        to_json(request.settings),
    )


def _reply(reply: model.Reply) -> Reply:
    calls = [ToolCall(call.id, call.name, call.arguments) for call in reply.tool_calls]
    return Reply(reply.text, calls, reply.id, json_object(reply.details))


def _figures(figures: Sequence[Figure]) -> list[str]:
    if not all(isinstance(figure, Figure) for figure in figures):
        raise TypeError("a figure must come from vision.load")
    return [text(figure.id) for figure in figures]


def _message(message: Message) -> model.Message:
    match message:
        case System():
            return model.Message_System(text(message.text))
        case User():
            return model.Message_User(model.Prompt(text(message.text), _figures(message.figures)))
        case Reply():
            calls = [
                model.ToolCall(text(call.id), text(call.name), text(call.arguments))
                for call in message.tool_calls
            ]
            issued = None if message.id is None else text(message.id)
            return model.Message_Assistant(model.Reply(text(message.text), calls, issued, "{}"))
        case ToolResult(call_id, content, figures, is_error):
            result = model.ToolResult(
                text(call_id), text(content), _figures(figures), bool(is_error)
            )
            return model.Message_Tool(result)
    raise TypeError(f"a message is a System, User, Reply or ToolResult, not {message!r:.80}")


_run = entry.load("agent", "run")


class WitWorld(wit_world.WitWorld):
    def run(self, assignment: task.Assignment) -> None:
        _host.install(_Proctor())
        entry.reporting_errors(lambda: _run(_task(assignment)))


def _task(given: task.Assignment) -> Task:
    options, details = dict(given.options), json_object(given.details)
    return Task(given.prompt, given.level, given.questions, given.capsule, options, details)
