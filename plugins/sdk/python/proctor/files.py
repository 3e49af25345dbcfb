"""The workspace, which `open` and `pathlib` cannot reach.

A path is relative to it, or starts with `/workspace`, `/code`, `/data` or `/results`.
"""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from . import _host

Path: TypeAlias = str | os.PathLike[str]
Kind: TypeAlias = Literal["file", "directory", "symlink", "other"]

_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    size: int


def read_bytes(path: Path, *, offset: int = 0, limit: int | None = None) -> bytes:
    """Reads from `offset` to the end of the file, or `limit` bytes if that is fewer."""
    chunks: list[bytes] = []
    total = 0
    while limit is None or total < limit:
        length = _CHUNK_BYTES if limit is None else min(_CHUNK_BYTES, limit - total)
        chunk = _host.current().read(os.fspath(path), offset + total, length)
        if not chunk:
            break
        chunks.append(chunk)
        total += len(chunk)
    return b"".join(chunks)


def read_text(path: Path, *, encoding: str = "utf-8", limit: int | None = None) -> str:
    """Reads at most `limit` bytes. Those that cannot be decoded become U+FFFD."""
    return read_bytes(path, limit=limit).decode(encoding, "replace")


def write(path: Path, contents: str | bytes) -> None:
    """Creates or replaces a file, and any missing folders above it. Text is written as UTF-8."""
    if isinstance(contents, str):
        contents = contents.encode("utf-8", "replace")
    _host.current().write(os.fspath(path), bytes(memoryview(contents)))


def entries(path: Path = ".") -> list[Entry]:
    """Lists a folder, sorted by name."""
    return _host.current().entries(os.fspath(path))


def walk(path: Path = ".") -> Iterator[str]:
    """The path of every regular file under a folder. Symlinks are not followed."""
    for entry in entries(path):
        child = posixpath.join(path, entry.name).removeprefix("./")
        if entry.kind == "directory":
            yield from walk(child)
        elif entry.kind == "file":
            yield child
