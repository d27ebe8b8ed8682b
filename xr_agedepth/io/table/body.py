"""The rows under a header. pandas parses regular ones; the rest are read cell by cell."""

import csv
import io
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_agedepth._types import Floats
from xr_agedepth.io.table.model import Table, empty_table, fill_from_frame
from xr_agedepth.io.table.numbers import COMMON_MISSING, readings
from xr_agedepth.io.table.rows import fill_from_rows, fit_row

_TAIL_BYTES = 2**17


class Body(NamedTuple):
    """Delimited rows, and what is known about them."""

    source: str
    text: str
    first_line: int
    headers: list[str]
    delimiter: str
    numeric: Collection[int]
    #: The decimal mark that the first rows use, and the one that the user stated.
    likely: str | None = "."
    stated: str | None = None
    #: The file from which pandas streams the rows, if ``text`` is only the first of them.
    path: Path | None = None

    @property
    def first(self) -> str:
        return self.text[: self.text.find("\n")]

    @property
    def last(self) -> str:
        """What follows the last line end."""
        if self.path is None:
            return self.text[self.text.rfind("\n") + 1 :]
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - _TAIL_BYTES))
            return file.read().rpartition(b"\n")[2].decode("latin-1")

    @property
    def squat(self) -> bool:
        """Whether pandas would spend longer on making the columns than on parsing them."""
        size = len(self.text) if self.path is None else self.path.stat().st_size
        return len(self.headers) > max(64, 2 * size / (len(self.first) + 1))

    def table(self, values: Floats) -> Table:
        lines = np.arange(self.first_line, self.first_line + len(values))
        return Table(self.source, self.headers, values, lines, decimal=self.likely)


def read_body(body: Body) -> Table:
    """Delimited rows as a table."""
    return read_regular(body) or _noting_the_end(_read_cells(body), body)


def read_regular(body: Body) -> Table | None:
    """The rows as a table, or None if they must be read cell by cell."""
    # Between semicolons, a point may be a thousands mark, which only all the cells can tell.
    if body.delimiter == ";" and not body.likely and (body.path or "." in body.text):
        return None
    if body.squat and body.path:
        return None
    table = _read_as_one_column(body) if body.squat else None
    table = table or (_read_spaced(body) if body.delimiter == " " else _read_columns(body))
    return table and _noting_the_end(table, body)


def _noting_the_end(table: Table, body: Body) -> Table:
    last = body.last.strip(" ")
    table.cut_short = bool(last) and last.count(body.delimiter) < len(body.headers) - 1
    return table


def _parse(body: Body, data: bytes | None = None, **options: Any) -> pd.DataFrame | None:
    settings = {"na_values": [*COMMON_MISSING, ""], "decimal": body.likely or ".", **options}
    if body.path:
        settings |= {"skiprows": body.first_line - 1, "compression": None}
    source = body.path or io.BytesIO(data or body.text.encode())
    try:
        # Columns of mixed types are read again cell by cell.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame: pd.DataFrame = pd.read_csv(
                source, header=None, keep_default_na=False, **settings
            )
    except (ValueError, OverflowError):
        return None
    return frame


def _numbers(frame: pd.DataFrame | None, body: Body, size: int | None = None) -> Table | None:
    if frame is None or frame.size != (size or len(frame) * len(body.headers)):
        return None
    values = frame.to_numpy(copy=True).reshape(-1, len(body.headers))
    return None if np.isinf(values).any() else body.table(values)


def _read_as_one_column(body: Body) -> Table | None:
    """A full rectangle of numbers, or None if it is anything else."""
    data, mark, width = body.text.encode(), body.delimiter.encode(), len(body.headers)
    rows = data.removesuffix(b"\n").split(b"\n")
    if len(mark) > 1 or any(row.count(mark) != width - 1 for row in rows):
        return None
    column = data.translate(bytes.maketrans(mark, b"\n"))
    frame = _parse(body, column, sep="\x1f", names=[0], dtype=float, skip_blank_lines=False)
    return _numbers(frame, body, len(rows) * width)


def _read_spaced(body: Body) -> Table | None:
    """A full rectangle of numbers between runs of spaces, or None if it is anything else."""
    # A short row ends in empty cells, which are not among these marks and so stop the parser.
    return _numbers(_parse(body, sep=r"\s+", dtype=float, na_values=COMMON_MISSING), body)


def _read_columns(body: Body) -> Table | None:
    width, first = len(body.headers), next(csv.reader([body.first], delimiter=body.delimiter), [])
    frame = _parse(
        body,
        sep=body.delimiter,
        names=range(max(width, len(first))),
        skip_blank_lines=False,
        skipinitialspace=f"{body.delimiter} " in body.text[:10_000],
    )
    if frame is None or not isinstance(frame.index, pd.RangeIndex):
        return None
    if frame.shape[1] > width:
        if frame.iloc[:, width:].notna().any(axis=None):
            return None
        frame = frame.iloc[:, :width]
    for column in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]).tolist():
        if any(
            _is_doubtful(cell, body) for cell in frame[column].unique() if isinstance(cell, str)
        ):
            return None
    table = fill_from_frame(body.table(np.empty((len(frame), width))), frame, body.likely or ".")
    table.decimal = body.likely
    return table


def _is_doubtful(cell: str, body: Body) -> bool:
    """Whether a cell throws doubt on what pandas made of the others.

    A line break may come from a stray quotation mark, and a number with the other decimal mark
    may mean that 1.234 was a thousand.
    """
    other = "." if body.likely == "," else ","
    return "\n" in cell or (other in cell and readings(cell.strip()) != (None, None))


def split_rows(text: str, delimiter: str, source: str, line: int = 1) -> dict[int, list[str]]:
    """The cells of each row, by the number of the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, done = {}, 0
    try:
        for row in reader:
            rows[line + done], done = row, reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"{source}, line {line + done} cannot be split into cells ({error}). "
            f"Look there for a quotation mark that is never closed."
        ) from error
    return rows


def _read_cells(body: Body) -> Table:
    rows = split_rows(body.text, body.delimiter, body.source, body.first_line)
    width, fitted = len(body.headers), []
    for line, row in rows.items():
        if line + 1 not in rows:
            _refuse_open_quote(row, body, line)
        if len(row) > width:
            note = row[0].startswith("#") or not any(
                readings(c.strip()) != (None, None) for c in row
            )
            place = f"{body.source}, line {line}"
            row = [" ".join(row)] if note else fit_row(row, width, body.numeric, place)
        fitted.append(row)
    table = empty_table(body.source, body.headers, list(rows))
    return fill_from_rows(table, fitted, body.stated, body.delimiter)


def _refuse_open_quote(row: list[str], body: Body, line: int) -> None:
    """A stray quotation mark swallows the rows up to the next one."""
    if any("\n" in cell and cell.count(body.delimiter) >= len(body.headers) - 1 for cell in row):
        raise ValueError(
            f"{body.source}, line {line}: a quotation mark opens a cell that runs over the next "
            f"rows. Remove the mark, or close it."
        )
