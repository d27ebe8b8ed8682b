"""NOAA's palaeoclimate template."""

import re

from xr_agedepth.io.table.codes import declared_missing
from xr_agedepth.io.table.delimited import parse_text
from xr_agedepth.io.table.headers import Label, tidy
from xr_agedepth.io.table.model import Table

_VARIABLES = re.compile(r"^# *Variables\b", re.M | re.I)
_DATA = re.compile(r"^# *Data *:?[ \t]*$|^# *Data lines follow", re.M | re.I)
_UNCOMMENTED = re.compile(r"^[ \t]*[^#\s]", re.M)


def recognise(text: str) -> bool:
    """Whether a text follows the template."""
    return text[:1] == "#" and "\n##" in text and _VARIABLES.search(text) is not None


def parse(text: str, source: str, decimal: str | None = None) -> Table:
    """The data table. A chronology table higher up may look the same, and is skipped."""
    variables = next(_VARIABLES.finditer(text)).start()
    section = _DATA.search(text, variables)
    first = _UNCOMMENTED.search(text, section.end() if section else variables)
    if first is None:
        raise ValueError(f"{source} has no data under its '# Data' heading. Download it again.")
    notes, data = text[variables : first.start()], text[first.start() :]
    table = parse_text(
        data,
        source,
        delimiter="\t" if "\t" in data[: data.find("\n")].strip() else None,
        decimal=decimal,
        first_line=text.count("\n", 0, first.start()) + 1,
    )
    table.blank(declared_missing([[line] for line in notes.split("\n")]))
    units = _units(notes)
    for column, header in enumerate(table.headers):
        if units.get(header.casefold()):
            table.described[column] = Label(header, units[header.casefold()])
    return table


def _units(notes: str) -> dict[str, str]:
    units = {}
    for line in re.findall(r"^## *(\S.*)", notes, re.M):
        name, *rest = re.split(r"\t" if "\t" in line.split(",")[0] else r"\s", line, maxsplit=1)
        fields = "".join(rest).split(",")
        if len(fields) > 3:
            units[tidy(name).casefold()] = tidy(fields[3])
    return units
