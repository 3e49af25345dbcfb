"""Loads the author's function, and calls it."""

import asyncio
import importlib
import inspect
import io
import sys
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from componentize_py_types import Err

from . import event_loop, preload, values

_T = TypeVar("_T")


def load(module: str, name: str) -> Callable[[Any], Any]:
    """Runs during the build, whose end is the state that every attempt starts from."""
    event_loop.install()
    try:
        function = getattr(importlib.import_module(module), name, None)
    except ModuleNotFoundError as error:
        hint = "a package must be pure Python, and listed in requirements.txt"
        raise ModuleNotFoundError(f"{error}; {hint}").with_traceback(error.__traceback__) from None
    if not callable(function):
        raise TypeError(f"{module}.py must define a function `{name}`")
    preload.everything()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                encoding="utf-8", errors="replace", line_buffering=True, write_through=False
            )

    def call(argument: Any) -> Any:
        try:
            result = function(argument)
            return asyncio.run(result) if inspect.iscoroutine(result) else result
        except SystemExit as ending:
            if ending.code not in (None, 0):
                raise
            return None

    return call


def reporting_errors(work: Callable[[], _T]) -> _T:
    """Turns an uncaught exception, which would trap, into a traceback and an error."""
    try:
        return work()
    except BaseException as error:
        # One write, so that the transcript has it in one piece.
        sys.stderr.write(traceback.format_exc())
        raise Err(values.text(f"{type(error).__name__}: {error}")) from None
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
