"""R's ``.rds`` and ``.RData`` files. They are parsed as data: no R code is run."""

import bz2
import gzip
import lzma
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_agedepth.io.files import first_bytes, reading, require_size
from xr_agedepth.io.table.model import Table, from_frame
from xr_agedepth.io.table.sources.nested_parts import Part, called, choice, is_matrix, walk

_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_SIGNATURE = re.compile(rb"RD[XAB][23]\n|[XB]\n[\0\2\3]\0\0[\0\2\3]|A\r?\n[23]\r?\n\d{6}")
_KIND = "an R data file"


def _blocks(path: Path, size: int = 2**24) -> Iterator[bytes]:
    start = first_bytes(path, 8)
    opener = next((call for magic, call in _OPENERS.items() if start.startswith(magic)), None)
    with reading(path.name, _KIND), opener(path) if opener else path.open("rb") as file:
        yield from iter(lambda: file.read(size), b"")


def _within_limit(path: Path) -> Iterator[bytes]:
    total = 0
    for block in _blocks(path):
        total += len(block)
        require_size(total, path.name)
        yield block


def recognise(path: Path) -> bool:
    """Whether R's ``save`` or ``saveRDS`` wrote a file."""
    return path.is_file() and _SIGNATURE.match(next(_blocks(path, 32), b"")) is not None


def mentions(path: Path, name: bytes) -> bool:
    """Whether a file is from R and has a name in it, which is quicker to learn than its objects."""
    if not recognise(path):
        return False
    tail = b""
    for block in _within_limit(path):
        if name in block or name in tail + block[: len(name)]:
            return True
        tail = block[-len(name) :]
    return False


def parts_of(path: Path) -> list[Part]:
    """The objects in a file, and all that is in their lists and data frames."""
    import rdata

    data = b"".join(_within_limit(path))
    if not _SIGNATURE.match(data):
        raise ValueError(f"{path.name} is not {_KIND}. Write it with saveRDS() or save().")
    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "data.frame": _data_frame}
    with reading(path.name, _KIND), warnings.catch_warnings():
        # rdata warns of each R class that it does not know, and returns the content all the same.
        warnings.simplefilter("ignore")
        content = rdata.conversion.convert(rdata.parser.parse_data(data), classes)
        if data[:2] == b"RD":
            return list(walk({str(name): _by_step(item) for name, item in content.items()}))
        return list(walk(_by_step(content)))


def _data_frame(columns: Any, attrs: Any) -> Any:
    """A DataFrame, unless a column holds lists or matrices, as in a tibble with a row per core."""
    import rdata

    if any(isinstance(c, list | dict) or np.ndim(c) > 1 for c in columns.values()):
        return dict(columns)
    return rdata.conversion.DEFAULT_CLASS_MAP["data.frame"](columns, attrs)


def _by_step(content: Any) -> Any:
    if isinstance(content, list):
        return {f"[[{at}]]": _by_step(item) for at, item in enumerate(content, 1)}
    if isinstance(content, dict):
        return {f"${name}": _by_step(item) for name, item in content.items()}
    return content


def load(path: Path, variable: str | None, fits: Callable[[Any], bool], what: str) -> Any:
    """The one object in a file that ``fits``, or the one that is called ``variable``.

    Lists are searched too, and come as dictionaries by name.
    """
    parts = [Part(steps, _by_name(content)) for steps, content in parts_of(path)]
    fitting = [part for part in parts if fits(part.content)]
    if not fitting:
        raise ValueError(f"{path.name} holds no {what}.")
    if variable is None or not fitting[0].steps:
        # An object of a workspace comes before whatever lies inside a fitted model beside it.
        chosen = [part for part in fitting if "".join(part.steps) == part.name] or fitting
    else:
        chosen = called(fitting, variable)
    if len(chosen) == 1:
        return chosen[0].content
    problem = "more than one" if chosen else f"nothing called {variable!r} that is a"
    raise ValueError(f"{path.name} holds {problem} {what}. {choice(fitting)}")


def _by_name(content: Any) -> Any:
    is_list = isinstance(content, dict)
    return {step.removeprefix("$"): item for step, item in content.items()} if is_list else content


def floats(array: Any) -> np.ndarray[Any, np.dtype[np.float64]]:
    """An R vector or matrix, with NaN for NA."""
    plain = array.to_numpy() if isinstance(array, xr.DataArray) else array
    if isinstance(plain, pd.Series):
        plain = plain.to_numpy(float, na_value=np.nan)
    return np.asarray(np.ma.filled(np.ma.asarray(plain, dtype=float), np.nan))


def load_table(path: Path, variable: str | None = None) -> Table:
    """The matrix or data frame in a file."""
    return as_table(load(path, variable, is_matrix, "matrix or data frame"), path.name)


def as_table(content: Any, source: str) -> Table:
    """A matrix or data frame as a table. Row names other than 1, 2, 3 become its first column."""
    if isinstance(content, xr.DataArray):
        content = content.to_pandas()
    if isinstance(content, pd.DataFrame):
        named = not pd.api.types.is_integer_dtype(content.index)
        unnamed = isinstance(content.columns, pd.RangeIndex)
        frame = content.set_axis([""] * content.shape[1], axis=1) if unnamed else content
        if named:
            frame = frame.reset_index(names="", allow_duplicates=True)
        table = from_frame(frame, source)
        table.lines = table.lines + 1
        return table
    lines = np.arange(1, len(content) + 1)
    return Table(source, [""] * content.shape[1], floats(content).copy(), lines, row_word="row")
