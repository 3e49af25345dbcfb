"""Checks on values that leave Python. The bindings would trap on a bad one, with no traceback."""

import json
from typing import Any


def text(value: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a str, not {type(value).__name__}")
    # A lone surrogate, which a model's JSON can hold, has no form in UTF-8.
    return value if value.isascii() else value.encode("utf-8", "replace").decode()


def unsigned(value: int, bits: int, name: str) -> int:
    if not isinstance(value, int):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if not 0 <= value < 1 << bits:
        raise ValueError(f"{name} must be from 0 to {(1 << bits) - 1}, not {value}")
    return int(value)


def to_json(value: Any) -> str:
    return text(json.dumps(value, ensure_ascii=False, allow_nan=False))


def json_object(source: str) -> dict[str, Any]:
    return dict(json.loads(source or "{}"))
