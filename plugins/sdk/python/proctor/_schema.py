"""From an annotation to its JSON Schema, and from a model's JSON to a value of that type."""

import dataclasses
import enum
import json
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple


class BadArguments(ValueError):
    """The model's mistake. The message says what it should have sent."""


class Shape(NamedTuple):
    schema: dict[str, Any]
    convert: Callable[[Any, str], Any]
    """Takes a JSON value and the name of its place, for errors."""


class Field(NamedTuple):
    name: str
    annotation: Any
    required: bool
    description: str | None = None


_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def parse_object(text: str) -> dict[str, Any]:
    try:
        # Some providers send nothing for a tool that takes nothing.
        value = json.loads(text.strip() or "{}")
    except ValueError as error:
        raise BadArguments(f"the arguments are not JSON: {error}") from None
    _expect(isinstance(value, dict), value, "arguments", "an object")
    return dict(value)


def shape_of(annotation: Any) -> Shape:
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Annotated:
        note = next((item for item in arguments[1:] if isinstance(item, str)), None)
        return _described(shape_of(arguments[0]), note)
    if origin in (Any, object):
        return Shape({}, lambda value, _: value)
    if origin in _SCALARS:
        return _scalar(origin)
    if origin is Literal:
        return _choice([(value, value) for value in arguments])
    if origin in (typing.Union, types.UnionType):
        return _union([shape_of(option) for option in arguments])
    if origin in (list, Sequence):
        return _array(shape_of(arguments[0] if arguments else Any))
    if origin in (dict, Mapping) and arguments[:1] in ((), (str,)):
        return _mapping(shape_of(arguments[1] if arguments else Any))
    if isinstance(origin, type) and issubclass(origin, enum.Enum):
        return _choice([(member.value, member) for member in origin])
    if typing.is_typeddict(origin):
        hints = typing.get_type_hints(origin)
        return record([Field(key, hints[key], key in origin.__required_keys__) for key in hints])
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        return _dataclass(origin)
    raise TypeError(
        f"a model cannot pass a {annotation!r}: use str, int, float, bool, a Literal, an Enum, "
        "a list, a dict with str keys, a TypedDict, a dataclass, or a union of those"
    )


def record(fields: Sequence[Field]) -> Shape:
    shapes = {f.name: _described(shape_of(f.annotation), f.description) for f in fields}
    required = [field.name for field in fields if field.required]

    def convert(value: Any, place: str) -> dict[str, Any]:
        _expect(isinstance(value, dict), value, place, "an object")
        if missing := [name for name in required if name not in value]:
            raise BadArguments(f"{place} must include {', '.join(missing)}")
        if unknown := [name for name in value if name not in shapes]:
            raise BadArguments(f"{place} may only include {list(shapes)}, not {unknown}")
        return {key: shapes[key].convert(item, f"{place}.{key}") for key, item in value.items()}

    properties = {name: shape.schema for name, shape in shapes.items()}
    return Shape({"type": "object", "properties": properties, "required": required}, convert)


def _dataclass(kind: Any) -> Shape:
    hints = typing.get_type_hints(kind, include_extras=True)
    shape = record(
        [
            Field(f.name, hints[f.name], f.default is f.default_factory is dataclasses.MISSING)
            for f in dataclasses.fields(kind)
            if f.init
        ]
    )
    return Shape(shape.schema, lambda value, place: kind(**shape.convert(value, place)))


def _scalar(kind: type) -> Shape:
    def convert(value: Any, place: str) -> Any:
        # JSON has one kind of number. A whole one stays an int, which keeps all of its digits.
        if kind is int and type(value) is float and value.is_integer():
            return int(value)
        fits = type(value) is kind or (kind is float and type(value) is int)
        _expect(fits, value, place, f"of type {_SCALARS[kind]}")
        return value

    return Shape({"type": _SCALARS[kind]}, convert)


def _choice(choices: Sequence[tuple[Any, Any]]) -> Shape:
    allowed = [sent for sent, _ in choices]

    def convert(value: Any, place: str) -> Any:
        _expect(value in allowed, value, place, f"one of {json.dumps(allowed)}")
        return choices[allowed.index(value)][1]

    kinds = {_SCALARS.get(type(value)) for value in allowed}
    # Some providers refuse an enum that has no type.
    typed = {"type": kinds.pop()} if len(kinds) == 1 else {}
    return Shape({**typed, "enum": allowed}, convert)


def _union(options: Sequence[Shape]) -> Shape:
    schema = {"anyOf": [option.schema for option in options]}

    def convert(value: Any, place: str) -> Any:
        for option in options:
            with suppress(BadArguments):
                return option.convert(value, place)
        raise _mismatch(value, place, json.dumps(schema))

    return Shape(schema, convert)


def _array(item: Shape) -> Shape:
    def convert(value: Any, place: str) -> list[Any]:
        _expect(isinstance(value, list), value, place, "an array")
        return [item.convert(each, f"{place}[{index}]") for index, each in enumerate(value)]

    return Shape({"type": "array", "items": item.schema}, convert)


def _mapping(item: Shape) -> Shape:
    def convert(value: Any, place: str) -> dict[str, Any]:
        _expect(isinstance(value, dict), value, place, "an object")
        return {key: item.convert(each, f"{place}.{key}") for key, each in value.items()}

    return Shape({"type": "object", "additionalProperties": item.schema or True}, convert)


def _described(shape: Shape, note: str | None) -> Shape:
    return Shape({**shape.schema, "description": note}, shape.convert) if note else shape


def _expect(fits: bool, value: Any, place: str, wanted: str) -> None:
    if not fits:
        raise _mismatch(value, place, wanted)


def _mismatch(value: Any, place: str, wanted: str) -> BadArguments:
    return BadArguments(f"{place} must be {wanted}, not {json.dumps(value):.80}")
