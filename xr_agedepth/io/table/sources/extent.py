"""How far the cells of a workbook reach, learnt before a sheet is laid out in memory.

The reader makes room for every cell between a sheet's corners, so one stray note at the far end
costs as much as a full sheet.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree

#: A sheet may span this many cells, or one for each byte of the unpacked workbook if that is more.
MAX_CELLS = 10**6

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d+)"')
# A cell that is only formatted closes at once, and takes no room.
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)><(?!/)')
_ODS_CELL = re.compile(rb"<table:(?:covered-)?table-cell\b([^>]*)>")


def require_extent(source: str, sheet: str, rows: int, columns: int, nbytes: int) -> None:
    """Refuse a sheet that spans far more cells than a workbook of ``nbytes`` can fill."""
    if rows * columns > max(MAX_CELLS, nbytes):
        raise ValueError(
            f"{source}, sheet {sheet!r}, has content as far as row {rows:,} and column "
            f"{_letters(columns)}. That spans {rows * columns:,} cells, nearly all empty, and the "
            f"limit is {max(MAX_CELLS, nbytes):,}. Delete the stray cells (Ctrl+End finds the "
            f"last), or copy the table to a new workbook."
        )


def extents(archive: zipfile.ZipFile, nbytes: int) -> dict[str, tuple[int, int]]:
    """The rows and columns that each sheet of an ``.xlsx`` or ``.ods`` file spans, at most."""
    members = archive.namelist()
    if "content.xml" in members:
        return dict(_ods_extents(archive.read("content.xml")))
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(members):
        return {}
    by_name = {PurePosixPath(m).name: m for m in members if m.startswith("xl/worksheets/")}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.get("Id"): PurePosixPath(link.get("Target", "")).name for link in links}
    found = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        if member := by_name.get(files.get(link, "")):
            found[sheet.get("name", "")] = _xlsx_extent(archive, member, nbytes)
    return found


def _xlsx_extent(archive: zipfile.ZipFile, member: str, nbytes: int) -> tuple[int, int]:
    with archive.open(member) as file:
        block = file.read(4096)
        # The declared corner counts cells that are only formatted, so it can only clear a sheet.
        if corner := _DIMENSION.search(block):
            rows, columns = int(corner[2]), _number(corner[1])
            if rows * columns <= max(MAX_CELLS, nbytes):
                return rows, columns
        rows, letters = 0, set[bytes]()
        while True:
            if cells := _FILLED_CELL.findall(block):
                rows = max(rows, int(cells[-1][1]))
                letters.update(cell[0] for cell in cells)
            if not (more := file.read(2**20)):
                return rows, max(map(_number, letters), default=0)
            block = block[-256:] + more


def _ods_extents(content: bytes) -> Iterator[tuple[str, tuple[int, int]]]:
    for sheet in content.split(b"<table:table ")[1:]:
        passed = rows = columns = 0
        for row in sheet.split(b"<table:table-row")[1:]:
            passed += _repeats(row.partition(b">")[0], b"rows")
            if (last := row.rfind(b"office:value-type")) >= 0:
                cells = _ODS_CELL.findall(row[: row.find(b">", last) + 1])
                rows, columns = passed, max(columns, sum(_repeats(c, b"columns") for c in cells))
        name = re.search(rb'table:name="([^"]*)"', sheet)
        yield name[1].decode(errors="replace") if name else "", (rows, columns)


def _repeats(tag: bytes, what: bytes) -> int:
    count = tag.partition(b"number-" + what + b'-repeated="')[2]
    return int(count.partition(b'"')[0]) if count else 1


def _number(letters: bytes) -> int:
    """A column's number, from 1 for A."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _letters(number: int) -> str:
    before, last = divmod(number - 1, 26)
    return (_letters(before) if before else "") + chr(65 + last)
