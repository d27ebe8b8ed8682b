"""Tables in text, whatever separates their columns."""

import re
from collections.abc import Sequence
from pathlib import Path

from xr_agedepth.io.table import aligned
from xr_agedepth.io.table.body import Body, read_body, read_regular, split_rows
from xr_agedepth.io.table.dialect import find_delimiter, first_decimal_mark
from xr_agedepth.io.table.headers import tidy
from xr_agedepth.io.table.layout import (
    HEAD_ROWS,
    Layout,
    Row,
    find_layout,
    has_row_names,
    is_number,
    no_numbers,
    without_notes,
)
from xr_agedepth.io.table.model import Table, empty_table
from xr_agedepth.io.table.rows import fill_from_rows

_HEAD_CHARACTERS = 2**15
# One line alone may be a header that starts with a name such as "% clay".
_PERCENT_COMMENTS = re.compile(r"%(?![,;\t]).*\n(?:\n*%(?![,;\t]).*\n)+|%+ ?(?i:depth|age)\b")
_QUOTED_START = re.compile(r'("[^"\n]+"(?:([ \t,;])"[^"\n]*")+)\n(".*)')


def parse_text(
    text: str,
    source: str,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    first_line: int = 1,
) -> Table:
    """The table in a text, of which ``first_line`` numbers the first line."""
    text = _with_usual_start(text)
    layout, body, first_row = _survey(text, source, delimiter, decimal, first_line)
    table = read_regular(body) if body.delimiter == " " else read_body(body)
    if table is None:
        cells = aligned.split_lines(text.replace("\u00a0", " ").split("\n"), layout.header, source)
        return parse_rows(cells, source, decimal=decimal, first_line=first_line)
    return _finish(table, layout, first_row)


def stream_file(path: Path, head: str, delimiter: str | None, decimal: str | None) -> Table | None:
    """The table in a regular file that starts with ``head``, without holding all of its text."""
    head = _with_usual_start(head)
    lines = _head(head)
    if len(lines) < 12 or not _has_reached_data(lines):
        return None
    layout, body, first_row = _survey(head, path.name, delimiter, decimal, 1)
    # A header cell with a line break in it would be skipped as one line or as two.
    table = read_regular(body._replace(path=path)) if body.first_line == layout.start + 1 else None
    return table and _finish(table, layout, first_row)


def split_text(text: str, source: str, delimiter: str | None) -> list[list[str]]:
    """The cells of each line, with no regard to where a table lies."""
    lines = text.split("\n")
    delimiter = delimiter or find_delimiter(_head(text))
    if delimiter == " ":
        return [aligned.split_words(line) for line in lines]
    rows = split_rows(text, delimiter, source)
    return [rows.get(index + 1, []) for index in range(len(lines))]


def _with_usual_start(text: str) -> str:
    """A text with MATLAB's comments marked by #, and an empty header over R's quoted row names."""
    if comments := _PERCENT_COMMENTS.match(text):
        return re.sub(r"(?m)^%+", "#", comments[0]) + text[comments.end() :]
    if start := _QUOTED_START.match(text):
        header, mark, row = start.groups()
        names = re.findall(r'"([^"]*)"', header)
        cells = re.sub(r'"[^"]*"', "x", row).split(mark)
        bare_numbers = any(map(is_number, cells))
        if len(cells) == len(names) + 1 and bare_numbers and not all(map(is_number, names)):
            return f'""{mark}{text}'
    return text


def _survey(
    text: str, source: str, delimiter: str | None, decimal: str | None, first_line: int
) -> tuple[Layout, Body, Row]:
    lines = _head(text)
    delimiter = delimiter or find_delimiter(lines)
    if delimiter == " ":
        rows = dict(enumerate(map(aligned.split_words, lines), first_line))
    else:
        rows = split_rows("\n".join(lines), delimiter, source, first_line)
    head = list(rows.values())
    layout = find_layout(head, source)
    data, line = head[layout.start :], list(rows)[layout.start]
    offset = sum(len(skipped) + 1 for skipped in lines[: line - first_line])
    headers = _all_headers(layout, data)
    likely = decimal or first_decimal_mark(data)
    body = Body(source, text[offset:], line, headers, delimiter, layout.numeric, likely, decimal)
    return layout, body, data[0]


def parse_rows(
    rows: Sequence[Row],
    source: str,
    *,
    decimal: str | None = None,
    first_line: int = 1,
    row_word: str = "line",
) -> Table:
    """The table among rows that are already split into cells."""
    layout = find_layout(rows[:HEAD_ROWS], source)
    data = rows[layout.start :]
    headers = _all_headers(layout, data[:HEAD_ROWS])
    headers += [""] * (max(map(len, data)) - len(headers))
    lines = range(first_line + layout.start, first_line + len(rows))
    table = empty_table(source, headers, lines, row_word=row_word)
    return _finish(fill_from_rows(table, data, decimal), layout, data[0])


def _head(text: str) -> list[str]:
    """Enough whole lines to show the layout: many short ones or a few long ones."""
    for limit in (100, HEAD_ROWS):
        lines, start = list[str](), 0
        while start < len(text) and len(lines) < limit:
            end = text.find("\n", start)
            end = len(text) if end < 0 else end
            lines.append(text[start:end])
            start = end + 1
            if limit < HEAD_ROWS and start > _HEAD_CHARACTERS and len(lines) >= 12:
                break
        if _has_reached_data(lines):
            break
    return lines


def _has_reached_data(lines: list[str]) -> bool:
    """Whether the later lines are mostly digits, as no preamble is."""
    starts = (line[:40] for line in lines[-len(lines) // 2 :: 4])
    return all(
        start[:1] != "#" and sum(map(str.isdigit, start)) > sum(map(str.isalpha, start))
        for start in starts
    )


def _all_headers(layout: Layout, data: Sequence[Row]) -> list[str]:
    """One header for each column, including those that the header row leaves out."""
    if layout.header is None:
        return [""] * max(map(len, data))
    return [""] * has_row_names(data[:50], len(layout.headers)) + layout.headers


def _finish(table: Table, layout: Layout, first_row: Row) -> Table:
    if layout.header is None:
        table.first_row = [tidy(cell) for cell in first_row]
    layout.describe(table)
    table = without_notes(table, layout)
    if not len(table.values):
        raise no_numbers(table.source)
    table.blank(layout.missing)
    return table
