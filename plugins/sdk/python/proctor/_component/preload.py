"""Reads, during the build, what the plugin will want once it has no files to read."""

import ast
import encodings
import importlib
import importlib.util
import linecache
import os
import pkgutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType

# For imports that no source shows: those in `exec`, and those of the standard library itself.
_STANDARD = """
    _pylong _strptime argparse array ast base64 bisect calendar cmath collections configparser
    contextlib copy csv dataclasses datetime decimal difflib enum fnmatch fractions functools
    graphlib gzip hashlib heapq hmac html html.parser io itertools json logging math operator
    pathlib pickle pprint random re secrets shlex statistics string struct textwrap time tomllib
    traceback typing unicodedata urllib.parse uuid warnings xml.etree.ElementTree zipfile zlib
"""

# Tables for these would add megabytes. Importing one, as `encodings.shift_jis`, includes it.
_LARGE_CODECS = ("big5", "cp932", "cp949", "cp950", "euc", "gb", "hz", "iso2022", "johab", "shift")

_STANDARD_FOLDER = os.path.dirname(ast.__file__) + "/"


def everything() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in _STANDARD.split():
            _try_import(name)
        for codec in pkgutil.iter_modules(encodings.__path__):
            if not codec.name.startswith(_LARGE_CODECS):
                _try_import(f"encodings.{codec.name}")
        _follow_imports()


def _follow_imports() -> None:
    """Imports all that the plugin and its dependencies name, inside functions too."""
    seen: set[str] = set()
    while unseen := sys.modules.keys() - seen:
        seen |= unseen
        for name in sorted(unseen):
            module = sys.modules.get(name)
            path = getattr(module, "__file__", None) or ""
            if module and path.endswith(".py") and not path.startswith(_STANDARD_FOLDER):
                for imported in _imports(module, _keep_source(path)):
                    _try_import(imported)


def _keep_source(path: str) -> str:
    """Lets tracebacks quote the file. An entry that has no time is never checked against it."""
    lines = linecache.getlines(path)
    linecache.cache[path] = (0, None, lines, path)
    return "".join(lines)


def _imports(module: ModuleType, source: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                relative = "." * node.level + (node.module or "")
                parent = importlib.util.resolve_name(relative, module.__package__)
                yield parent
                # Importing a submodule would replace a function that has its name.
                present = dir(sys.modules.get(parent))
                yield from (f"{parent}.{a.name}" for a in node.names if a.name not in present)


def _try_import(name: str) -> None:
    # Many are optional, or are not modules. One that is needed raises where it is used.
    if not name.endswith("__main__"):
        with suppress(Exception, SystemExit):
            importlib.import_module(name)
