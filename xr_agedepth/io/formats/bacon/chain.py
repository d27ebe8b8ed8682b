"""The ``.out`` file: one row per iteration, holding the top age, K rates and two other numbers."""

import io
import math
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_agedepth._lazy.arrays import from_bands
from xr_agedepth._types import Bools, Floats
from xr_agedepth.io.files import first_bytes
from xr_agedepth.io.versions import Stamp, require_unchanged, stamp

# Text is parsed in blocks of this many bytes, and a file of more than `LOAD_BYTES` stays on disk.
BLOCK_BYTES = 2**25
LOAD_BYTES = 2**27
# A row of 20,000 sections would fit.
_ROW_BYTES = 2**19
_GLANCE_BYTES = 2**13
# Separators become spaces. Any byte that no number has becomes "?", since pandas would take
# "inf" for a number and end a number at a zero byte.
_SPELLING = dict(zip(b' \t,"\r\n', b"    \n\n", strict=True)) | {b: b for b in b"0123456789.eE+-"}
_PLAIN = bytes(_SPELLING.get(byte, ord("?")) for byte in range(256))


def _fields(line: bytes) -> list[bytes]:
    return re.findall(rb'[^ \t,"\r\n]+', line)


def _is_number(field: bytes) -> bool:
    return re.fullmatch(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", field) is not None


def glance(path: Path) -> bytes:
    """The start of a file, which may end within its first line."""
    return first_bytes(path, _GLANCE_BYTES).removeprefix(BOM_UTF8)


def opening(path: Path) -> bytes:
    """The first few lines of a file."""
    text = first_bytes(path, _GLANCE_BYTES)
    if len(text) == _GLANCE_BYTES and len(text.lstrip().split(b"\n", 3)) < 4:
        text = first_bytes(path, _ROW_BYTES)
    return text.removeprefix(BOM_UTF8)


def first_rows(path: Path, count: int = 1) -> list[list[bytes]]:
    """The fields of up to ``count`` whole rows at the start of a file."""
    text = opening(path)
    is_whole = len(text) + len(BOM_UTF8) >= path.stat().st_size if text else True
    rows = map(_fields, text.splitlines()[: None if is_whole else -1])
    return list(islice(filter(None, rows), count))


def looks_like_chain(path: Path) -> bool:
    """Whether the first rows are a top age, rates, a memory between 0 and 1, and an objective."""
    if not all(map(_is_number, _fields(glance(path)[:64])[:-1])):
        return False
    rows = first_rows(path, 8)
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 5:
        return False
    if not all(_is_number(field) for row in rows for field in row):
        return False
    values = np.array(rows, dtype=float)
    rates, memory, objective = values[:, 1:-2], values[:, -2], values[:, -1]
    # Ages in ka can pass 1 between two columns as well, but do not fall from above 1 before that.
    are_rates = (rates.min(axis=1) > 0) & (rates.max(axis=1) > 1)
    return bool((are_rates & (abs(memory - 0.5) <= 0.5) & (abs(objective - 0.5) > 0.5)).all())


class Rows(NamedTuple):
    steps: Floats  # The top age, then the rates.
    memory: Floats
    objective: Floats

    def ages(self, thick: float, restarts: Bools | None = None) -> Floats:
        """The ages of the elbows, as (iteration, elbow).

        With ``restarts``, the sections that have no memory, the columns are taken as innovations.
        """
        steps = self.steps
        if restarts is not None:
            steps = steps.copy(order="F")
            for k in np.flatnonzero(~restarts[:-1])[::-1] + 1:
                steps[:, k] += self.memory * (steps[:, k + 1] - steps[:, k])
        ages = np.multiply(steps, thick, order="C")
        ages[:, 0] = self.steps[:, 0]
        return np.cumsum(ages, axis=1, out=ages)


@dataclass(frozen=True)
class _Block:
    """Whole rows of a file, by their bytes."""

    path: Path
    opened: Stamp
    start: int
    stop: int
    first_row: int
    shape: tuple[int, int]

    def parse(self, text: bytes) -> Rows:
        plain = text.translate(_PLAIN)
        # pandas is half as fast again if it need not allow for padding, which most files lack.
        for separator in (" ", r"\s+"):
            with suppress(ValueError):
                values = pd.read_csv(
                    io.BytesIO(plain), sep=separator, header=None, dtype=float, na_filter=False
                ).to_numpy()
                if values.shape == self.shape and _are_valid(values):
                    return Rows(values[:, :-2], values[:, -2], values[:, -1])
        faults = enumerate((_fault(line, self.shape[1]) for line in _lines(text)), self.first_row)
        found = next((f"row {row + 1} {fault}" for row, fault in faults if fault), "a row is odd")
        raise ValueError(
            f"{self.path}: {found}. The file is damaged, or is not the .out file of an age model."
        )

    def read(self) -> Rows:
        require_unchanged(self.path, self.opened)
        with self.path.open("rb") as file:
            file.seek(self.start)
            return self.parse(file.read(self.stop - self.start))


def _are_valid(values: Floats) -> bool:
    return bool(np.isfinite(values).all() and values[:, 1:-2].min() >= 0)


def _lines(text: bytes) -> list[bytes]:
    """The lines that hold more than separators."""
    return [line for line in text.replace(b"\r", b"\n").split(b"\n") if line.lstrip(b' \t,"')]


def _fault(line: bytes, columns: int) -> str | None:
    fields = _fields(line)
    for field in fields:
        if not (_is_number(field) and math.isfinite(float(field))):
            return f"holds {field[:30].decode(errors='replace')!r}, which is not a finite number"
    if len(fields) != columns:
        return f"has {len(fields)} values where the first row has {columns}"
    return "has a negative accumulation rate" if min(map(float, fields[1:-2])) < 0 else None


def _read_ages(block: Any, thick: float, restarts: Bools | None) -> Floats:
    rows: Rows = block.read()
    return rows.ages(thick, restarts)


class Chain:
    """A ``.out`` file, checked at both ends. Its rows are parsed block by block."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._opened = stamp(path)
        self.size = self._opened[0]
        rows = first_rows(path)
        if not rows:
            raise ValueError(f"{path} is empty: the run was prepared but not made. Run it first.")
        self._columns = len(rows[0])
        self.sections = self._columns - 3
        self._check_ends(rows[0])

    def _check_ends(self, first: list[bytes]) -> None:
        if self.sections < 1 or not all(map(_is_number, first)):
            raise ValueError(
                f"{self.path} is cut off or is not the .out file of an age model: its first row "
                f"should be four or more numbers with decimal points, but starts with "
                f"{b' '.join(first)[:40].decode(errors='replace')!r}."
            )
        with self.path.open("rb") as file:
            file.seek(max(self.size - _GLANCE_BYTES - 40 * self._columns, 0))
            last = _fields(file.read().rstrip(b' \t,"\r\n').rsplit(b"\n")[-1].rsplit(b"\r")[-1])
        if len(last) < self._columns:
            raise ValueError(
                f"{self.path} is cut off: its last row has {len(last)} of {self._columns} values. "
                f"Copy the file again or repeat the run; to use the rest, delete that row."
            )

    @property
    def is_raw(self) -> bool:
        """Whether the file is as the sampler left it, before R removed the burn-in."""
        return re.match(rb"[ \t]*\r?\n[^\n]*\t", opening(self.path)) is not None

    def _blocks(self) -> Iterator[tuple[_Block, bytes]]:
        first_row = 0
        with self.path.open("rb") as file:
            start = len(BOM_UTF8) if file.read(len(BOM_UTF8)) == BOM_UTF8 else 0
            while start < self.size:
                file.seek(start)
                text = file.read(min(BLOCK_BYTES, self.size - start))
                if start + len(text) < self.size:
                    text = text[: max(text.rfind(b"\n"), text.rfind(b"\r")) + 1]
                if not text:
                    raise ValueError(f"{self.path} is damaged: row {first_row + 1} does not end.")
                stop, shape = start + len(text), (len(_lines(text)), self._columns)
                if shape[0] * shape[1] > len(text):
                    raise ValueError(f"{self.path} is damaged: its rows differ in length.")
                if shape[0]:
                    yield _Block(self.path, self._opened, start, stop, first_row, shape), text
                start, first_row = stop, first_row + shape[0]

    @cached_property
    def head(self) -> Rows:
        """The rows of the first block, which for an ordinary run is all of them."""
        block, text = next(self._blocks())
        return block.parse(text)

    def mean_ages(self, thick: float) -> Floats:
        """The mean age of each elbow in `head`."""
        return np.asarray(self.head.ages(thick).mean(axis=0))

    def ages(
        self, thick: float, *, skip: int = 0, lazy: bool = False, restarts: Bools | None = None
    ) -> Any:
        """Years BP as (iteration, elbow) without the first ``skip`` rows; Dask if large."""
        if lazy or self.size > LOAD_BYTES:
            ages = self._lazy_ages(float(thick), restarts)
        else:
            later = islice(self._blocks(), 1, None) if self.size > BLOCK_BYTES else ()
            parts = [self.head.ages(thick, restarts)]
            parts += [block.parse(text).ages(thick, restarts) for block, text in later]
            ages = np.concatenate(parts) if parts[1:] else parts[0]
        if not 0 <= skip < len(ages):
            raise ValueError(f"Cannot drop {skip} of the {len(ages)} rows in {self.path}.")
        return ages[skip:]

    def _lazy_ages(self, thick: float, restarts: Bools | None) -> Any:
        blocks = [block for block, _ in self._blocks()]
        return from_bands(
            [partial(_read_ages, block, thick, restarts) for block in blocks],
            (tuple(block.shape[0] for block in blocks), (self.sections + 1,)),
            (str(self.path), self._opened, thick, restarts),
        )

    def burn_in(self) -> int:
        """The number of leading rows in which the sampler's objective is still falling."""
        objective = self.head.objective
        middle, late = np.array_split(objective[len(objective) // 2 :], 2)
        if len(late) >= 5 and abs(middle.mean() - late.mean()) <= 2 * late.std():
            settled = np.concatenate([middle, late])
            if objective[0] <= settled.max():
                return 0
            return int((objective <= np.median(settled)).argmax())
        raise ValueError(
            f"{self.path} is from a run that was cut short before its burn-in ended. Repeat the "
            f"run, or give burn_in=, the number of rows to drop."
        )
