"""Text whose columns are separated by spaces."""

import re
from collections.abc import Sequence

import numpy as np

from xr_agedepth.io.table.layout import has_row_names, is_number, no_numbers

# A quoted text, or a word together with any bracketed unit that follows it.
_CELL = re.compile(r'"([^"]*)"|((?:[<>] )?[^\s(\[]\S*(?: (?:\([^()]*\)|\[[^\[\]]*\]))*|\S+)')
_WIDE_CELL = re.compile(r"\S+(?: \S+)*")


def split_words(line: str) -> list[str]:
    """The cells of a line, at every space that is not inside quotes or before a unit."""
    line = re.sub(r"^\s*#+\s+(?=[^\W\d])", "#", line)
    if not any(mark in line for mark in '"([<>'):
        return line.split()
    return [quoted or plain for quoted, plain in _CELL.findall(line)]


def _split_wide(line: str) -> list[str]:
    return _WIDE_CELL.findall(line.replace("\t", "  "))


def split_lines(lines: Sequence[str], header: int | None, source: str) -> list[list[str]]:
    """The cells of every line, given which line is the header.

    An empty cell leaves no trace but its position, so uneven rows must be aligned.
    """
    words = [split_words(line) for line in lines]
    data = [
        index
        for index in range(0 if header is None else header + 1, len(lines))
        if not lines[index].lstrip().startswith("#") and _mostly_numbers(words[index])
    ]
    if not data:
        raise no_numbers(source)
    table = data if header is None else [header, *data]
    for rows in (words, [_split_wide(line) for line in lines]):
        if len({len(rows[index]) for index in table}) == 1 and len(rows[table[0]]) > 1:
            return rows
    if header is not None and has_row_names([words[i] for i in data], len(words[header])):
        return words
    rows = _split_at_gaps([line.expandtabs() for line in lines], table, data)
    for index in table:
        cells = rows[index]
        if len(cells) < 2 or (index != header and any(map(_holds_two_numbers, cells))):
            uneven = next((i for i in table if len(words[i]) != len(words[table[0]])), index)
            raise ValueError(
                f"{source}, line {uneven + 1} has {len(words[uneven])} cells where line "
                f"{table[0] + 1} has {len(words[table[0]])}, and the columns are not aligned. "
                f"Write NA in empty cells and quote names that hold spaces, or save it as CSV."
            )
    return rows


def _mostly_numbers(cells: list[str]) -> bool:
    """Whether a line is data. A footnote is words, with a year here and there."""
    return any(map(is_number, cells[:3])) or 3 * sum(map(is_number, cells)) > len(cells)


def _holds_two_numbers(cell: str) -> bool:
    parts = cell.split()
    return len(parts) > 1 and sum(is_number(part) or part == "NA" for part in parts) > 1


def _split_at_gaps(lines: list[str], table: list[int], data: list[int]) -> list[list[str]]:
    """Cut at the positions that are blank in every row and in the header."""
    width = max(len(lines[index]) for index in table)
    filled, used = np.zeros((2, width + 1), dtype=bool)
    rows = set(data)
    for index in table:
        marks = np.array(list(lines[index].ljust(width + 1))) != " "
        filled |= marks
        used |= marks & (index in rows)
    edges = np.flatnonzero(np.diff(filled, prepend=False)).reshape(-1, 2).tolist()
    spans: list[list[int]] = []
    for start, end in edges:
        # One space from its neighbour, a word with no data under it is part of a longer name.
        lone = spans and not (used[start:end].any() and used[slice(*spans[-1])].any())
        if lone and start - spans[-1][1] == 1:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    return [[line[start:end].strip() for start, end in spans] for line in lines]
