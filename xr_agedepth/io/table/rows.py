"""Tables from rows of cells, which may be ragged."""

from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import Any

from xr_agedepth.io.table.layout import Row, is_number
from xr_agedepth.io.table.model import Table
from xr_agedepth.io.table.numbers import is_missing


def fill_from_rows(
    table: Table, rows: Sequence[Row], decimal: str | None = None, delimiter: str | None = None
) -> Table:
    """Read rows into a table that is at least as wide as they are."""
    table.parse(dict(enumerate(zip_longest(*rows, fillvalue=""))), decimal, delimiter)
    return table


def extent(row: Row) -> int:
    """The length of a row without its trailing empty cells."""
    end = len(row)
    while end and isinstance(row[end - 1], str) and not row[end - 1].strip():
        end -= 1
    return end


def fit_row(row: list[str], width: int, numeric: Collection[int], place: str) -> list[str]:
    """A row cut to the table's width, if it is certain which of its cells are one too many.

    They may be a note at the end, or the parts of a text that holds an unquoted delimiter.
    """
    if extent(row) <= width and _has_numbers(row, numeric):
        return row[:width]
    extra = max(extent(row) - width, 1)
    options = [
        [*row[:i], ",".join(row[i : i + extra + 1]), *row[i + extra + 1 :]][:width]
        for i in range(width)
        if i not in numeric and not _is_value(row[i])
    ]
    surplus = row[width:]
    if not any(map(is_number, surplus)) and not (options and all(map(_is_value, surplus))):
        options.append(row[:width])
    fitting = [option for option in options if _has_numbers(option, numeric)]
    most = max((sum(map(is_number, option)) for option in fitting), default=0)
    fitting = [option for option in fitting if sum(map(is_number, option)) == most]
    if len({tuple(cell if is_number(cell) else "" for cell in option) for option in fitting}) == 1:
        return fitting[-1]
    if extent(row) <= width:
        return row[:width]
    raise ValueError(
        f"{place} has {extent(row)} cells where the table has {width} columns, so its values "
        f"cannot be assigned. Quote any cell that holds the delimiter, or name the extra column."
    )


def _is_value(cell: Any) -> bool:
    return is_number(cell) or is_missing(cell.strip())


def _has_numbers(row: Row, numeric: Collection[int]) -> bool:
    return all(_is_value(row[column]) for column in numeric if column < len(row))
