"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from pathlib import Path

from xr_agedepth.io.files import ZIP_SIGNATURE, first_bytes, listing, open_zip, reading
from xr_agedepth.io.table.delimited import parse_rows
from xr_agedepth.io.table.layout import HEAD_ROWS, Row, is_number
from xr_agedepth.io.table.model import Table
from xr_agedepth.io.table.sources import tilia
from xr_agedepth.io.table.sources.extent import extents, require_extent
from xr_agedepth.io.table.stacked import read_block

_KIND = "an Excel or OpenDocument workbook"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def recognise(start: bytes) -> bool:
    """Whether a file that starts with these bytes can be a workbook."""
    return start.startswith((ZIP_SIGNATURE, _OLD_EXCEL))


def load(
    path: Path,
    sheet: str | int | None,
    decimal: str | None = None,
    block: str | int | None = None,
    *,
    by_sample: bool = False,
) -> Table:
    """The table on one sheet. With no sheet named, only one may hold a table of numbers."""
    sheets = _sheets(path, sheet)
    # A table may have hardly a value beside its depths, and is then the sheet with most numbers.
    tables = [name for name in sheets if _rows_with(sheets[name], 2) > 1]
    tables = tables or [max(sheets, key=lambda name: _rows_with(sheets[name], 1))]
    if len(tables) > 1:
        raise ValueError(
            f"{path.name} has tables on several sheets: {listing(tables)}. Choose one with sheet=."
        )
    source, rows = f"{path.name}, sheet {tables[0]!r}", _from_first_column(sheets[tables[0]])

    def parse(start: int, stop: int | None) -> Table:
        part = rows[start:stop]
        return parse_rows(part, source, decimal=decimal, first_line=start + 1, row_word="row")

    turned = tilia.from_rows(rows, source, decimal) if by_sample else None
    return turned or read_block(parse, lambda: rows, block, source)


def _sheets(path: Path, sheet: str | int | None) -> dict[str, Sequence[Row]]:
    """The rows of one sheet or of all, if none of those is past the limit on cells."""
    from python_calamine import CalamineWorkbook

    nbytes, spans = path.stat().st_size, dict[str, tuple[int, int]]()
    if first_bytes(path, 4) == ZIP_SIGNATURE:
        with open_zip(path) as archive, reading(path.name, _KIND):
            nbytes = sum(member.file_size for member in archive.infolist())
            spans, eager = extents(archive, nbytes), "content.xml" in archive.namelist()
        # Opening an OpenDocument file lays out all of its sheets.
        for name in spans if eager else ():
            require_extent(path.name, name, *spans[name], nbytes)
    sheets: dict[str, Sequence[Row]] = {}
    with path.open("rb") as file:
        with reading(path.name, _KIND):
            book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names if sheet is None else [_named(book.sheet_names, sheet, path.name)]
        for name in names:
            require_extent(path.name, name, *spans.get(name, (0, 0)), nbytes)
            with reading(path.name, _KIND):
                cells = book.get_sheet_by_name(name, load_merged_cells=False)
            # The binary formats show their extent only now.
            last_row, last_column = cells.end or (0, 0)
            require_extent(path.name, name, last_row + 1, last_column + 1, nbytes)
            with reading(path.name, _KIND):
                sheets[name] = cells.to_python(skip_empty_area=False)
    return sheets


def _named(names: list[str], sheet: str | int, source: str) -> str:
    if isinstance(sheet, int) and -len(names) <= sheet < len(names):
        return names[sheet]
    if isinstance(sheet, str):
        for name in sorted(names, key=lambda name: name != sheet):
            if name.strip().casefold() == sheet.strip().casefold():
                return name
    raise ValueError(f"{source} has no sheet {sheet!r}. Its sheets are {listing(names)}.")


def _rows_with(rows: Sequence[Row], numbers: int) -> int:
    return sum(sum(map(is_number, row[:64])) >= numbers for row in rows[:HEAD_ROWS])


def _from_first_column(rows: Sequence[Row]) -> Sequence[Row]:
    """The rows without the empty columns on their left."""
    starts = (next((i for i, cell in enumerate(row) if cell != ""), len(row)) for row in rows)
    margin = min(starts, default=0)
    return [row[margin:] for row in rows] if margin else rows
