"""The run's vision model."""

import os
from dataclasses import dataclass
from typing import TypeAlias

from . import _host
from .files import Path


@dataclass(frozen=True)
class Figure:
    """A picture as `load` found it. The host issues it, and it lasts for the attempt."""

    id: str


Region: TypeAlias = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of a figure's width or height from its top left."""


def load(path: Path, *, page: int | None = None, region: Region | None = None) -> Figure:
    """Takes a copy of a workspace's image, or of a page (from 1) of a PDF, PostScript or TIFF.

    A large figure is scaled down, so give a `region` to keep its detail.
    """
    if region is None:
        return _host.current().load(os.fspath(path), page)
    return _host.current().load_region(os.fspath(path), page, region)


def ask(question: str, *figures: Figure | Path) -> str:
    """Asks about figures. A path is loaded first."""
    loaded = [figure if isinstance(figure, Figure) else load(figure) for figure in figures]
    return _host.current().ask(question, loaded)
