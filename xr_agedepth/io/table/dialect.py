"""Finding the delimiter and the decimal mark of a text table."""

import re
from collections.abc import Sequence

from xr_agedepth.io.table.layout import Row
from xr_agedepth.io.table.numbers import readings

_SAMPLE_LINES = 12
_SAMPLE_WIDTH = 240


def find_delimiter(lines: Sequence[str]) -> str:
    """The delimiter of a table's first lines. A space stands for any run of spaces."""
    numbered = [line for line in lines[-200:] if re.search(r"\d", line[:_SAMPLE_WIDTH])]
    numbered = [line for line in numbered if not line.startswith("#")] or numbered
    lower = numbered[len(numbered) // 3 :]
    sample = [_outline(line) for line in lower[:: max(1, len(lower) // _SAMPLE_LINES)]]
    found = [mark for mark in "\t;|," if 3 * sum(mark in line for line in sample) > len(sample)]
    with_comma = [line for line in sample if "," in line]
    if found == [","] and 2 * sum(map(_spaced_numbers, with_comma)) > len(with_comma):
        return " "
    if len(found) < 2:
        return found[0] if found else " "
    from clevercsv import Detector

    # CleverCSV knows fewer ways to write a number than users do, so it is shown simple ones.
    rows = "\n".join(line for line in sample if any(mark in line for mark in found))
    rows = re.sub(
        r"[^,;|\t\n]+", lambda part: "1" if part[0][-1].isdigit() else "x", _ungrouped(rows)
    )
    dialect = Detector().detect(rows, delimiters=found, method="consistency")
    return str(dialect.delimiter) if dialect and dialect.delimiter in found else found[0]


def _ungrouped(text: str) -> str:
    return re.sub(r"(?<![\d.,])(\d{1,3})(,\d{3})+(?=\.\d|[;|\t\n])", r"\1", text)


def _outline(line: str) -> str:
    """The start of a line, without the quoted text and padding that could pass for delimiters."""
    bare = re.sub(r'"[^"]*("|$)', "x", line[:_SAMPLE_WIDTH])
    return re.sub(r" *([,;|])[ \t]*", r"\1", bare) if re.search(r"[,;|][ \t]", bare) else bare


def _spaced_numbers(line: str) -> bool:
    """Whether every comma in a line is the decimal mark of a number between spaces."""
    cells = line.split()
    inner = cells[:-1] if len(line) >= _SAMPLE_WIDTH else cells
    marked = [cell for cell in inner if "," in cell]
    return len(cells) > 1 and bool(marked) and all(readings(c) != (None, None) for c in marked)


def first_decimal_mark(rows: Sequence[Row]) -> str | None:
    """The decimal mark that the first telling cell proves."""
    cells = (cell for row in rows[:20] for cell in row[:20] if "." in cell or "," in cell)
    return next((mark for cell in cells if (mark := readings(cell.strip()).mark)), None)
