"""The run's vision model."""

import os
from dataclasses import dataclass

from . import _host
from .files import Path


@dataclass(frozen=True)
class Figure:
    """A picture as `load` found it. The host issues it, and it lasts for the attempt."""

    id: str


def load(path: Path, *, page: int | None = None) -> Figure:
    """Takes a copy of an image, or of a PDF's page (from 1), in the workspace."""
    return _host.current().load(os.fspath(path), page)


def ask(question: str, *figures: Figure | Path) -> str:
    """Asks about figures. A path is loaded first."""
    loaded = [figure if isinstance(figure, Figure) else load(figure) for figure in figures]
    return _host.current().ask(question, loaded)
