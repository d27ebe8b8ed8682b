"""PANGAEA's tab-separated downloads."""

import re

from xr_agedepth.io.table.codes import declared_missing
from xr_agedepth.io.table.delimited import parse_text
from xr_agedepth.io.table.headers import Label
from xr_agedepth.io.table.model import Table


def recognise(text: str) -> bool:
    """Whether a text starts with PANGAEA's description."""
    return "/* DATA DESCRIPTION" in text[:100]


def parse(text: str, source: str, decimal: str | None = None) -> Table:
    """The table under the description."""
    end = re.search(r'^"?\*/[ \t",;]*$', text, re.M)
    if end is None:
        raise ValueError(f"{source} stops inside its description, before '*/'. Download it again.")
    notes = text[: end.start()]
    table = parse_text(
        text[end.end() + 1 :],
        source,
        decimal=decimal or (None if ";" in end[0] else "."),
        first_line=notes.count("\n") + 2,
    )
    table.blank(declared_missing([line] for line in notes.split("\n")))
    for column, header in enumerate(table.headers):
        if "[" not in header.split(" (")[0] and not re.search(r" \[[^\[\]]*\]($| \()", header):
            table.described[column] = _without_unit(header, notes)
    return table


def _without_unit(header: str, notes: str) -> Label:
    """Round brackets hold a comment, unless the parameter list has them in the short name."""
    starts = [match.start() for match in re.finditer(r" \(", header)]
    listed = [end for end in [*starts, len(header)] if f"({header[:end]})" in notes]
    end = max(listed) if listed else min(starts, default=len(header))
    return Label(header[:end], "", header[end + 2 : -1])
