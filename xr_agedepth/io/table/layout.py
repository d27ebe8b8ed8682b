"""Where a table lies among titles, units and notes."""

import re
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from xr_agedepth.io.table.codes import declared_missing
from xr_agedepth.io.table.header_rows import joined
from xr_agedepth.io.table.headers import (
    Label,
    is_units_row,
    split_header,
    split_quantity,
    tidy,
    unbracketed,
)
from xr_agedepth.io.table.model import Table
from xr_agedepth.io.table.numbers import censoring, is_missing, readings

Row = Sequence[Any]

#: The header must be among this many rows.
HEAD_ROWS = 2000
# The left of a wide table shows its layout as well as the whole would.
_COLUMNS = 32
_REPEATS = re.compile(r"replic|duplic|repeat|re-?run", re.I)
TOTAL = re.compile(
    r"((grand )?totals?|sum|summe|mean|average|avg|median|sd|st\.? ?dev|std|min|max)[.:]?", re.I
)


class Layout(NamedTuple):
    """Row numbers, from 0, and the columns that hold numbers."""

    header: int | None
    start: int
    numeric: list[int]
    headers: list[str]
    units: list[str]
    missing: list[str]
    #: The rows from which the headers were put together.
    header_rows: Sequence[list[str]] = ()

    def describe(self, table: Table) -> None:
        """Give a table the units of the units row."""
        for column, units in enumerate(self.units[: len(table.headers)]):
            if not is_missing(units := unbracketed(units)):
                label = split_header(table.headers[column])
                name = table.headers[column] if label.units not in ("", units) else label.name
                table.described[column] = Label(name, units)


def is_number(cell: Any) -> bool:
    """Whether a cell holds a number, perhaps with a unit or as a limit."""
    if not isinstance(cell, str):
        return isinstance(cell, int | float) and not isinstance(cell, bool)
    return _reads_as_number(cell)


@lru_cache(maxsize=4096)
def _reads_as_number(cell: str) -> bool:
    text = cell.strip()
    if text.replace(".", "", 1).isdecimal() or readings(text) != (None, None):
        return True
    return bool(split_quantity(text) or (text[:1] in "<>" and censoring(text)))


def is_word(cell: Any) -> bool:
    """Whether a cell holds text, as opposed to a number or a mark for a missing one."""
    text = str(cell).strip()
    # Sodium and neodymium are spelt like missing values.
    return text in ("Na", "Nd") or not (is_missing(text) or is_number(cell))


def _cells(row: Row, columns: list[int]) -> list[Any]:
    return [row[column] for column in columns if column < len(row)]


def find_layout(rows: Sequence[Row], source: str) -> Layout:
    """The layout of a table, from its first rows."""
    anchor, numeric = _fullest_row(rows, source)
    top = _rows_before_data(rows, anchor, numeric)
    header = _header_row(rows, top, numeric)
    if header is None:
        start = next(i for i, row in enumerate(rows) if _starts_data(row, numeric))
        # R writes no header above its row names, which leaves a header of numbers one cell short.
        if not has_row_names(rows[start + 1 : start + 9], len(rows[start])):
            return Layout(None, start, numeric, [], [], declared_missing(rows[:start]))
        header = start
    start, units, names = header + 1, list[str](), [header]
    while start < anchor and not any(map(is_number, _cells(rows[start], numeric))):
        cells = [tidy(cell) for cell in rows[start]]
        units = units or (cells if is_units_row(cells) else [])
        if start == names[-1] + 1 <= header + 2 and _is_part_of_header(rows[start]):
            names.append(start)
        start += 1
    while names[0] > max(0, header - 2) and _is_part_of_header(rows[names[0] - 1]):
        names.insert(0, names[0] - 1)
    parts = [_headers(rows, i) if i == header else list(map(tidy, rows[i])) for i in names]
    headers = joined(parts, names.index(header))
    notes = [row[:_COLUMNS] if i >= header else row for i, row in enumerate(rows[:start])]
    return Layout(header, start, numeric, headers, units, declared_missing(notes), parts)


def _is_part_of_header(row: Row) -> bool:
    """Whether a row next to the header has names for its columns, and is no title or comment."""
    cells = [tidy(cell) for cell in row[:_COLUMNS]]
    if not any(cells) or cells[0].startswith("#") or any(map(is_number, cells)):
        return False
    lone = not any(cells[1:]) and not (len(cells) > 1 and cells[0].lower().startswith("depth"))
    return not (lone or is_units_row(cells) or all(map(is_missing, cells)))


def has_row_names(rows: Sequence[Row], width: int) -> bool:
    """Whether rows are one cell longer than ``width`` for starting with names, as R writes them."""
    full = [row for row in rows if any(map(is_number, row[:4]))]
    if not full or not all(len(row) == width + 1 for row in full):
        return False
    names, last = [str(row[0]) for row in full], [str(row[-1]).strip() for row in full]
    if not (all(last) or any(map(is_number, last))):
        return False
    if names == [str(i + 1) for i in range(len(full))]:
        return True
    # Nobody adds a column of NA with no name, whereas R writes one that was not measured.
    unmeasured = all(map(is_missing, last))
    if any(map(is_number, names)):
        return unmeasured and all(map(str.isdecimal, names)) and len(set(names)) == len(names)
    return unmeasured or any(map(is_number, last))


def _fullest_row(rows: Sequence[Row], source: str) -> tuple[int, list[int]]:
    """A row that is surely data, being the richest in numbers of a sample, and its numbers."""
    filled = [i for i, row in enumerate(rows) if any(cell != "" for cell in row)]
    for sample in (filled[:: -max(1, len(filled) // 6)], filled[::-1]):
        numbers = [[c for c, v in enumerate(rows[i][:_COLUMNS]) if is_number(v)] for i in sample]
        if any(numbers):
            return max(zip(sample, numbers, strict=True), key=lambda pair: len(pair[1]))
    raise no_numbers(source)


def no_numbers(source: str) -> ValueError:
    return ValueError(f"{source} has no rows of numbers. Is it the right file, and complete?")


def _rows_before_data(rows: Sequence[Row], anchor: int, numeric: list[int]) -> range:
    run = 0
    for index in range(anchor):
        numbers = sum(map(is_number, _cells(rows[index], numeric)))
        run = run + 1 if numbers == len(numeric) else 0
        if run == 4:
            return range(index - 3)
    return range(anchor - run)


def _starts_data(row: Row, numeric: list[int]) -> bool:
    """Whether a row of a table with no header is data. A lone number above it is a title."""
    cells = _cells(row, numeric)
    return (
        any(map(is_number, cells))
        and (len(cells) > 1 or len(numeric) == 1)
        and (2 * sum(map(is_word, cells)) < len(cells))
    )


def _header_row(rows: Sequence[Row], top: range, numeric: list[int]) -> int | None:
    ranks = {}
    for index in top:
        if not any(map(is_word, _cells(rows[index], numeric))):
            continue
        if str(rows[index][0]).startswith("#") and len(rows[index]) < len(numeric):
            continue
        cells = _cells(_headers(rows, index, _COLUMNS), numeric)
        if 2 * sum(map(bool, cells)) >= len(numeric) + (len(rows[index]) == 1 < len(numeric)):
            # A header can be numbers after its first cell, which then says what they are.
            named = any(re.search(r"depth|^iter", cell, re.I) for cell in cells)
            whole = sum(map(bool, cells)) == len(numeric)
            ranks[index] = (not is_units_row(cells), named and whole, sum(map(is_word, cells)))
    if not ranks:
        return None
    best = max(reversed(ranks), key=ranks.__getitem__)
    # A header that is repeated, or an equal one with numbers under it, starts an earlier block.
    for index, rank in ranks.items():
        filled = any(_starts_data(row, numeric) for row in rows[index + 1 : min(best, index + 4)])
        if (filled and rank[1] and rank == ranks[best]) or list(rows[index]) == list(rows[best]):
            return index
    return best


def _headers(rows: Sequence[Row], index: int, width: int | None = None) -> list[str]:
    headers = [tidy(cell) for cell in rows[index][:width]]
    headers[0] = re.sub(r"^#+ ?(?=\w)", "", headers[0])
    above = [tidy(cell) for cell in rows[index - 1][:_COLUMNS]] if index else []
    # In a header of two rows, depth is often a cell merged across both.
    for column, cell in enumerate(above[: len(headers)]):
        if not headers[column] and "depth" in cell.lower() and sum(map(bool, above)) > 1:
            headers[column] = cell
    return headers


def without_notes(table: Table, layout: Layout) -> Table:
    """Drop empty rows, comments, repeated headers and notes. Refuse a second table."""
    keep = np.ones(len(table.values), dtype=bool)
    bare = np.flatnonzero(np.isnan(table.values[:, layout.numeric[0]]))
    keep[bare] = ~np.isnan(table.values[bare]).all(axis=1)
    last = len(keep) - 1 - int(np.argmax(keep[::-1]))
    for row in np.flatnonzero(~keep).tolist() if table.text else ():
        cells = {c: text[row] for c, text in table.text.items() if row in text}
        if cells and row < last and not _REPEATS.search(" ".join(cells.values())):
            table.interruptions.append(int(table.lines[row]))
        known = (table.headers, layout.units, *layout.header_rows)
        if any(all(tidy(v) in heads[c : c + 1] for c, v in cells.items()) for heads in known):
            continue
        keep[row] = any(re.match(r"[<>]?\s*[-+−]?\d", cell) for cell in cells.values())
        if row < last and not keep[row] and len(cells.keys() & set(layout.numeric)) > 1:
            _refuse_second_table(table, row, cells)
    if layout.numeric[0] == 0:
        for row, cell in table.text.get(0, {}).items():
            keep[row] &= not cell.startswith("#")
    return _without_totals(table.rows(keep))


def _without_totals(table: Table) -> Table:
    """Drop last rows that are labelled as sums or means: their depth is a number too."""
    count = end = len(table.values)
    labels = table.text.get(0, {})
    while end > 1 and TOTAL.fullmatch(labels.get(end - 1, "")):
        end -= 1
    if end == count or any(TOTAL.fullmatch(labels.get(row, "")) for row in range(end)):
        return table
    warnings.warn(
        f"{table.source}: from {table.row_word} {table.lines[end]} on, the rows are labelled as "
        f"totals or statistics, and are left out.",
        stacklevel=2,
    )
    return table.rows(np.arange(count) < end)


def _refuse_second_table(table: Table, row: int, cells: dict[int, str]) -> None:
    if not cells.get(0, "").startswith("#"):
        raise ValueError(
            f"{table.source}, {table.row_word} {table.lines[row]}: a row of names, "
            f"{', '.join(list(cells.values())[:4])}, interrupts the numbers, as if a second table "
            f"began. Keep one table in each file or sheet, or delete that row."
        )
