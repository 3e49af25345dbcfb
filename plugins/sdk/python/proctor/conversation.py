"""The loop in which a model calls tools."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import model
from .errors import CallError, ContextFull, Exhausted, Failed, Invalid
from .model import Message, Reply, System, User
from .tools import Done, Tool, ToolCall, ToolResult
from .vision import Figure

_DROPPED = "[Dropped to make room.]"
_ACKNOWLEDGEMENT = Reply("Understood.")
_CALL_AGAIN = "Make your tool call again, with a listed tool and with arguments in valid JSON."
_SHORT_REPLY_TOKENS = 4096
_SHORTEST_REPLY_TOKENS = 1024
_MOST_FAILURES = 4
"""The host has retried each request that fails, which is slow, so few remedies are tried on one."""


class StepLimit(Exception):
    """The model was still calling tools after the last step allowed."""


class Conversation:
    """A model, its tools and all that has been said. `settings` go with every request."""

    def __init__(
        self, system: str = "", tools: Iterable[Tool | Callable[..., object]] = (), **settings: Any
    ) -> None:
        self.messages: list[Message] = [System(system)] if system else []
        self.settings = settings
        self._reply_limit: dict[str, int] = {}
        self.tools: dict[str, Tool] = {}
        for tool in map(Tool.of, tools):
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise ValueError(f"two tools are named {tool.name}")

    def run(self, prompt: str, *figures: Figure, max_steps: int = 100) -> str:
        """Takes steps until the model calls no tool, and returns its last text.

        A tool can end it sooner by raising `Done`. Call it again to carry on.
        """
        self.messages.append(User(prompt, figures))
        try:
            for _ in range(max_steps):
                reply = self.step()
                if reply.tool_calls:
                    continue
                if reply.details.get("stop") != "malformed-tool-call":
                    return reply.text
                self.messages.append(User(_CALL_AGAIN))
        except Done as done:
            return str(done)
        raise StepLimit(f"the model had not finished after {max_steps} steps")

    def step(self) -> Reply:
        """Asks the model once, and answers the calls that it makes."""
        reply = self._chat()
        self.messages.append(reply)
        if reply.details.get("stop") == "length":
            # The limit was a guess at what the server wanted, and a refusal would bring it back.
            self._reply_limit = {}
        ending: Done | Exhausted | None = None
        for call in reply.tool_calls:
            # Every call gets a result: providers refuse to continue a conversation without one.
            result = ToolResult(call.id, "Not run.", is_error=True)
            if ending is None:
                try:
                    result = self._answer(call)
                except (Done, Exhausted) as raised:
                    ending = raised
                    failed = isinstance(raised, Exhausted)
                    result = ToolResult(call.id, str(raised) or "Done.", is_error=failed)
            self.messages.append(result)
        if ending:
            raise ending
        return reply

    def make_room(self) -> bool:
        """Drops the older half of the tools' results. False if there was none left to drop.

        Called when the context is full. Override it to summarise instead.
        """
        results = [
            (index, message)
            for index, message in enumerate(self.messages)
            if isinstance(message, ToolResult)
            and (message.figures or len(message.content) > len(_DROPPED))
        ]
        for index, result in results[: (len(results) + 1) // 2]:
            self.messages[index] = ToolResult(result.call_id, _DROPPED, is_error=result.is_error)
        return bool(results)

    def _chat(self) -> Reply:
        while True:
            try:
                return self._send()
            except (ContextFull, Invalid, Failed) as refusal:
                if not (isinstance(refusal, ContextFull) and self.make_room()):
                    return self._recover(refusal)

    def _send(self) -> Reply:
        settings = {**self.settings, **self._reply_limit}
        return model.chat(_in_strict_order(self.messages), self.tools.values(), **settings)

    def _recover(self, refusal: ContextFull | Invalid | Failed) -> Reply:
        """Tries each remedy until one gets a reply. If none does, nothing is changed."""
        messages, limit, failures = list(self.messages), self._reply_limit, 0
        try:
            for _ in self._remedies(refusal):
                try:
                    return self._send()
                except (ContextFull, Invalid):
                    pass
                except Failed:
                    if (failures := failures + 1) > _MOST_FAILURES:
                        raise
            raise refusal
        except CallError:
            self.messages[:], self._reply_limit = messages, limit
            raise

    def _remedies(self, refusal: CallError) -> Iterator[None]:
        """Changes the conversation for each further try, in the way that loses least.

        Servers word their refusals as they please, so none is read.
        """
        if not isinstance(refusal, ContextFull):
            # Some servers refuse what the model wrote, which may differ next time.
            if isinstance(refusal, Invalid):
                yield
            self.messages.append(User(f"The provider refused that ({refusal}). {_CALL_AGAIN}"))
            yield
            self.messages.pop()
        whole, limit = list(self.messages), self._reply_limit
        if self._limit_reply(_SHORT_REPLY_TOKENS):
            yield
        self._reply_limit = limit
        while self.make_room():
            yield
        self.messages[:] = whole
        if self._limit_reply(_SHORTEST_REPLY_TOKENS):
            yield
            while self.make_room():
                yield

    def _limit_reply(self, tokens: int) -> bool:
        """False if a reply is already held to this many tokens."""
        asked = {**self.settings, **self._reply_limit}.get("max_tokens")
        if isinstance(asked, int) and asked <= tokens:
            return False
        self._reply_limit = {"max_tokens": tokens}
        return True

    def _answer(self, call: ToolCall) -> ToolResult:
        if tool := self.tools.get(call.name):
            return tool.run(call)
        known = ", ".join(self.tools)
        return ToolResult(call.id, f"There is no tool {call.name}. Use: {known}.", is_error=True)


def _in_strict_order(messages: Iterable[Message]) -> list[Message]:
    """Some servers refuse an empty turn, and a user's message after a result or after another."""
    ordered: list[Message] = []
    for message in messages:
        if isinstance(message, Reply) and not (message.text.strip() or message.tool_calls):
            continue
        if isinstance(message, User) and ordered and isinstance(ordered[-1], User | ToolResult):
            ordered.append(_ACKNOWLEDGEMENT)
        ordered.append(message)
    return ordered
