"""The parts of a file that holds nested objects: MATLAB's structs and cells, and R's lists."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xr_agedepth.io.files import listing


class Part(NamedTuple):
    """An array, a data frame or a text, and the steps that lead to it."""

    #: Each step as its own language writes it: ``("summary", "(2)", ".depth")``.
    steps: tuple[str, ...]
    content: Any

    @property
    def path(self) -> str:
        return "".join(self.steps).lstrip(".$")

    @property
    def name(self) -> str:
        """The last step that is a name and not a position."""
        return next((s.lstrip(".$") for s in self.steps[::-1] if not is_position(s)), "")

    def __str__(self) -> str:
        shape = " x ".join(map(str, getattr(self.content, "shape", ())))
        return f"{self.path} ({shape})" if shape else self.path


def is_position(step: str) -> bool:
    return step[:1] in ("(", "{", "[")


def walk(content: Any, steps: tuple[str, ...] = ()) -> Iterator[Part]:
    """An object and all that is in it. A dictionary's keys are the steps to what it holds."""
    yield Part(steps, content)
    if isinstance(content, dict):
        for step, inner in content.items():
            yield from walk(inner, (*steps, step))
    elif isinstance(content, pd.DataFrame):
        for name, column in content.items():
            yield Part((*steps, f"${name}"), column)


def is_matrix(content: Any) -> bool:
    """Whether a part is a matrix of numbers or a data frame."""
    if isinstance(content, np.ndarray | xr.DataArray):
        return content.ndim == 2 and content.dtype.kind in "fiu"
    return isinstance(content, pd.DataFrame)


def called(parts: Sequence[Part], wanted: str) -> list[Part]:
    """The parts with a path or, with none, those that have it as a piece of theirs."""

    def pieces(path: str) -> str:
        return f" {' '.join(re.findall(r'[^][(){}.$/ ]+', path))} "

    exact = [part for part in parts if pieces(part.path) == pieces(str(wanted))]
    return exact or [part for part in parts if pieces(str(wanted)) in pieces(part.path)]


def choice(parts: Sequence[Part]) -> str:
    """The sentence that lists parts."""
    return f"Choose among {listing((part.path for part in parts), 30)} with variable=."
