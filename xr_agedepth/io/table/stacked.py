"""Several tables in one file or sheet, one under the other."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from xr_agedepth.io.table.headers import tidy
from xr_agedepth.io.table.layout import Row, is_number, is_word
from xr_agedepth.io.table.model import Table
from xr_agedepth.io.table.numbers import to_number


class _Block(NamedTuple):
    """Row numbers, from 0: where its titles start, its header, and where its numbers stop."""

    start: int
    header: int
    stop: int


def read_block(
    parse: Callable[[int, int | None], Table],
    split: Callable[[], Sequence[Row]],
    wanted: str | int | None,
    source: str,
) -> Table:
    """The ``wanted`` table, or the only one.

    ``parse`` reads the rows from a start to a stop. ``split`` gives the cells of all the rows,
    which takes time and is put off until they are needed.
    """
    if wanted is None:
        try:
            return parse(0, None)
        except ValueError as error:
            if len(blocks := _blocks(rows := split())) < 2:
                raise
            raise ValueError(f"{error} {_choices(blocks, rows)}") from None
    blocks = _blocks(rows := split())
    if not (isinstance(wanted, int) and -len(blocks) <= wanted < len(blocks)):
        raise ValueError(f"{source} has no table {wanted!r}. {_choices(blocks, rows)}")
    return parse(blocks[wanted].start, blocks[wanted].stop)


def _choices(blocks: list[_Block], rows: Sequence[Row]) -> str:
    shown = [
        f"{number} (line {block.header + 1}: {', '.join(_names(rows[block.header])[:4])})"
        for number, block in enumerate(blocks[:12])
    ]
    return f"It holds {len(blocks)} table(s). Choose by number with table=: {'; '.join(shown)}."


def _names(row: Row) -> list[str]:
    return [tidy(cell) for cell in row if is_word(cell)]


def _is_data(row: Row) -> bool:
    """Whether a row is of measurements. A title such as "Part 1 of 2" is not."""
    numbers = sum(map(is_number, row[:32]))
    if not numbers or str(row[0]).startswith("#"):
        return False
    return numbers > min(2, len(_names(row[:32]))) or (is_number(row[0]) and numbers > 1)


def _blocks(rows: Sequence[Row]) -> list[_Block]:
    """Each run of numbers under a header of its own."""
    blocks, notes = list[_Block](), list[int]()
    filled = (index for index, row in enumerate(rows) if any(cell != "" for cell in row))
    for data, group in groupby(filled, lambda index: _is_data(rows[index])):
        run = list(group)
        if not data:
            notes = run
            continue
        needed = max(2, sum(map(is_number, rows[run[0]])) - 1)
        headers = [
            index
            for index in notes[-3:]
            if len(_names(rows[index])) >= needed and not any(map(is_number, rows[index]))
        ]
        header = min(headers, key=lambda i: abs(len(rows[i]) - len(rows[run[0]])), default=None)
        if blocks and (header is None or _continues(rows, blocks[-1], header, run[0])):
            blocks[-1] = blocks[-1]._replace(stop=run[-1] + 1)
        elif header is not None:
            blocks.append(_Block(notes[0] if blocks else 0, header, run[-1] + 1))
    return blocks


def _continues(rows: Sequence[Row], block: _Block, header: int, first: int) -> bool:
    """Whether a header is repeated at the top of a page, with the first column rising on."""
    last, following = (to_number(str(rows[index][0])) for index in (block.stop - 1, first))
    same = list(rows[header]) == list(rows[block.header])
    return same and last is not None and following is not None and following > last
