import asyncio
import enum
import json
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypedDict

import pytest

from proctor import Denied, Tool
from proctor.files import Entry
from proctor.model import ToolCall, ToolResult
from proctor.shell import Output
from proctor.vision import Figure


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Box:
    width: float
    labels: list[str] = field(default_factory=list)


class Style(TypedDict, total=False):
    bold: bool


def draw(
    box: Box,
    colour: Colour,
    count: Annotated[int, "How many."] = 1,
    mode: Literal["a", "b"] | None = None,
    styles: dict[str, Style] | None = None,
) -> str:
    """Draws a box.

    Args:
        box: Its shape,
            in points.
        colour (Colour): Note: of the line.

    It cannot be undone.
    """
    return repr((box, colour, count, mode, styles))


def run(function: Any, arguments: str | dict[str, Any] = "") -> ToolResult:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return Tool.of(function).run(ToolCall("1", function.__name__, text))


def test_a_function_describes_itself() -> None:
    tool = Tool.of(draw)
    assert (tool.name, tool.description) == ("draw", "Draws a box.\n\nIt cannot be undone.")
    assert tool.parameters["required"] == ["box", "colour"]
    properties = tool.parameters["properties"]
    assert properties["box"] == {
        "type": "object",
        "properties": {
            "width": {"type": "number"},
            "labels": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["width"],
        "description": "Its shape, in points.",
    }
    note = "Note: of the line."
    assert properties["colour"] == {"type": "string", "enum": ["red"], "description": note}
    assert properties["count"] == {"type": "integer", "description": "How many."}
    choice = {"type": "string", "enum": ["a", "b"]}
    assert properties["mode"] == {"anyOf": [choice, {"type": "null"}]}


def test_arguments_arrive_as_their_annotations_say() -> None:
    arguments = {"box": {"width": 2}, "colour": "red", "count": 3.0, "styles": {"é": {}}}
    result = run(draw, arguments)
    assert result == ToolResult("1", repr((Box(2), Colour.RED, 3, None, {"é": {}})))


GOOD = {"box": {"width": 1}, "colour": "red"}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("{", "not JSON"),
        ("[]", "arguments must be an object, not []"),
        ("", "arguments must include box, colour"),
        (GOOD | {"size": 1}, "not ['size']"),
        (GOOD | {"count": True}, "arguments.count must be of type integer, not true"),
        (GOOD | {"count": 1.5}, "arguments.count must be of type integer"),
        (GOOD | {"colour": "blue"}, 'one of ["red"], not "blue"'),
        (GOOD | {"box": {"width": 1, "labels": [2]}}, "arguments.box.labels[0] must be"),
        (GOOD | {"styles": {"a": {"bold": 1}}}, "arguments.styles must be"),
    ],
)
def test_the_model_is_told_of_its_mistake(arguments: Any, complaint: str) -> None:
    result = run(draw, arguments)
    assert result.is_error
    assert complaint in result.content


@pytest.mark.parametrize(
    ("value", "content", "figures"),
    [
        (None, "Done.", ()),
        (Output("out\n", "err", 2), "out\nerr\n[exit code 2]", ()),
        (
            Output(exit_code=None, omitted_bytes=9),
            "[9 bytes omitted]\n[killed at its time limit]",
            (),
        ),
        ([Entry("é", "file", 1)], '[{"name": "é", "kind": "file", "size": 1}]', ()),
        (Figure("f"), "See the figure.", [Figure("f")]),
        (("A plot.", Figure("f")), "A plot.", [Figure("f")]),
    ],
)
def test_any_value_can_be_shown_to_the_model(value: object, content: str, figures: Any) -> None:
    async def give() -> object:
        return value

    assert run(give) == ToolResult("1", content, figures)


def test_an_async_tool_works_under_an_async_agent() -> None:
    async def nap() -> str:
        return await asyncio.sleep(0.001, "Rested.")

    async def agent() -> str:
        return await asyncio.sleep(0.001, run(nap).content)

    assert asyncio.run(agent()) == "Rested."


def test_only_a_bug_prints_a_traceback(capsys: pytest.CaptureFixture[str]) -> None:
    def fail(bug: bool) -> None:
        raise KeyError("k") if bug else Denied("no")

    assert run(fail, {"bug": False}) == ToolResult("1", "Denied: no", is_error=True)
    assert capsys.readouterr().err == ""
    assert run(fail, {"bug": True}) == ToolResult("1", "KeyError: 'k'", is_error=True)
    assert "in fail" in capsys.readouterr().err


def test_a_method_is_a_tool() -> None:
    class Notes:
        def add(self, text: str) -> str:
            return text.upper()

    assert run(Notes().add, {"text": "a"}).content == "A"


def test_what_cannot_be_a_tool_is_refused_at_once() -> None:
    def untyped(x) -> None: ...  # type: ignore[no-untyped-def]  # noqa: ANN001
    def starred(*x: int) -> None: ...
    def opaque(x: bytes) -> None: ...

    for function, complaint in [
        (untyped, "needs a type annotation"),
        (starred, "by name"),
        (opaque, "cannot pass a <class 'bytes'>"),
        (lambda: 1, "needs a name"),
    ]:
        with pytest.raises(TypeError, match=complaint):
            Tool.of(function)  # type: ignore[arg-type]
