"""The loop in which a model calls tools."""

from collections.abc import Callable, Iterable
from typing import Any

from . import model
from .errors import ContextFull, Exhausted
from .model import Message, Reply, System, User
from .tools import Done, Tool, ToolCall, ToolResult
from .vision import Figure

_DROPPED = "[Dropped to make room.]"


class StepLimit(Exception):
    """The model was still calling tools after the last step allowed."""


class Conversation:
    """A model, its tools and all that has been said. `settings` go with every request."""

    def __init__(
        self, system: str = "", tools: Iterable[Tool | Callable[..., object]] = (), **settings: Any
    ) -> None:
        self.messages: list[Message] = [System(system)] if system else []
        self.settings = settings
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
                if not reply.tool_calls:
                    return reply.text
        except Done as done:
            return str(done)
        raise StepLimit(f"the model had not finished after {max_steps} steps")

    def step(self) -> Reply:
        """Asks the model once, and answers the calls that it makes."""
        reply = self._chat()
        self.messages.append(reply)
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
                return model.chat(self.messages, self.tools.values(), **self.settings)
            except ContextFull:
                if not self.make_room():
                    raise

    def _answer(self, call: ToolCall) -> ToolResult:
        if tool := self.tools.get(call.name):
            return tool.run(call)
        known = ", ".join(self.tools)
        return ToolResult(call.id, f"There is no tool {call.name}. Use: {known}.", is_error=True)
