"""Which cells are numbers: decimal and thousands marks, missing values and detection limits."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from xr_agedepth._types import Floats

_MISSING = {"", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "none", "<na>", "missing"}
_MISSING |= {"nd", "n.d.", "n.d", "n/d", "nm", "n.m.", "no data", "nodata", "not measured"}
_MISSING |= {"-", "--", "---", "–", "—", "−", ".", "?", "#n/a", "#na", "#nv", "#div/0!", "#value!"}
_MISSING |= {"#ref!", "#num!", "#null!", "#name?", "#wert!"}
#: The commonest of the marks above, as they are spelt, for the fast parser.
COMMON_MISSING = ["NA", "NaN", "nan", "N/A", "n/a", "#N/A", "NULL"]

#: A slice given in one cell, such as ``10-11``.
RANGE = re.compile(r"([\d.,]+) ?(?:[-–—]|to) ?([\d.,]+) ?(?:[cm]?m)?")

_TYPOGRAPHY = str.maketrans("−–－．，\u00a0\u202f\u2009’", "---.,   '")
_NUMERIC = (float, int, np.floating, np.integer)
_SWAP_MARKS = str.maketrans(".,", ",.")
_NUMBER = re.compile(
    r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?P<mark>[, '])\d{3}(?:(?P=mark)\d{3})*)(?:\.\d*)?|\.\d+)"
    r"(?:[eE][+-]?\d+)?"
)
# Most cells: whole numbers, and those whose point cannot be a thousands mark.
_PLAIN = re.compile(r"-?\d{1,99}(?:\.(?:\d{1,2}|\d{4,}))?|-?0\.\d+")
_LIMIT = r"\s*([-+−.,]?\d.*|[a-z. ]*)"
_BELOW = re.compile(rf"(?:<=?|≤){_LIMIT}|b\.?d\.?l?\.?|b?lo[dq]|(?:below|not) det.*", re.I)
_ABOVE = re.compile(rf"(?:>=?|≥){_LIMIT}", re.I)
# A number with a flag, brackets or an error: 12*, (3.1), ~5 or 4.2 ± 0.1.
_MARKED = re.compile(r"[^\w#]*\d+(?:[.,]\d*)?\W*(?:(?:±|\+/-).*)?")


class Readings(NamedTuple):
    """What a cell is worth with a decimal point and with a decimal comma, or None."""

    point: float | None
    comma: float | None

    @property
    def mark(self) -> str | None:
        """The decimal mark that this cell proves."""
        if (self.point is None) == (self.comma is None):
            return None
        return "." if self.comma is None else ","

    @property
    def ambiguous(self) -> bool:
        return None not in self and self.point != self.comma


def is_missing(cell: str) -> bool:
    """Whether a stripped cell is empty or one of the usual missing-value marks."""
    return cell.lower() in _MISSING


def readings(cell: str) -> Readings:
    """Both readings of a stripped cell."""
    if _PLAIN.fullmatch(cell):
        value = float(cell)
        return Readings(value, None if "." in cell else value)
    plain = cell if cell.isascii() else cell.translate(_TYPOGRAPHY)
    return Readings(_with_point(plain), _with_point(plain.translate(_SWAP_MARKS)))


def _with_point(cell: str) -> float | None:
    match = _NUMBER.fullmatch(cell)
    if match is None:
        return None
    value = float(cell.replace(match["mark"], "") if match["mark"] else cell)
    return value if math.isfinite(value) else None


def to_number(cell: str, decimal: str | None = None) -> float | None:
    """A number inside other text, such as a limit. ``decimal`` settles an ambiguous one."""
    point, comma = readings(cell.strip())
    first, second = (comma, point) if decimal == "," else (point, comma)
    return second if first is None else first


def censoring(cell: str) -> tuple[str, str] | None:
    """For a cell such as ``<0.1``: "below" or "above", and the text of the limit."""
    for side, pattern in (("below", _BELOW), ("above", _ABOVE)):
        if match := pattern.fullmatch(cell):
            return side, match[1] or ""
    return None


def is_marked_number(cell: str) -> bool:
    """Whether text is meant as a measurement, though it is no plain number."""
    return bool(censoring(cell) or _MARKED.fullmatch(cell))


class Parsed(NamedTuple):
    """Columns as numbers, the cells that hold other text, and the table's decimal mark."""

    values: dict[int, Floats]
    text: dict[int, dict[int, str]]
    decimal: str | None


def parse_columns(
    columns: Mapping[int, Sequence[Any]],
    place: Callable[[int, int], str],
    *,
    decimal: str | None = None,
    delimiter: str | None = None,
) -> Parsed:
    """Read columns of cells, which are text or numbers already.

    A cell such as ``1,234`` follows the other cells of its column, or else those of the table, or
    else the convention that goes with the delimiter.
    """
    known = {key: _read_distinct(cells) for key, cells in columns.items()}
    votes = {key: Counter(r.mark for r in read.values() if r.mark) for key, read in known.items()}
    overall = decimal or _majority(sum(votes.values(), Counter()))
    parsed = Parsed({}, {}, overall or ("," if delimiter == ";" else None))
    for key, cells in columns.items():
        mark = decimal or _majority(votes[key]) or overall or _convention(known[key], delimiter)
        if mark is None:
            cell = next(cell for cell, both in known[key].items() if both.ambiguous)
            point, comma = known[key][cell]
            raise ValueError(
                f"{place(list(cells).index(cell), key)}: {cell!r} can mean {point:g} or {comma:g}, "
                f"and no other cell settles it. Pass decimal='.' or decimal=','."
            )
        lookup = {cell: _choose(both, mark, bool(decimal)) for cell, both in known[key].items()}
        parsed.values[key], text = _fill(cells, lookup)
        if text:
            parsed.text[key] = text
    return parsed


def _read_distinct(cells: Sequence[Any]) -> dict[str, Readings]:
    return {cell: readings(cell.strip()) for cell in {c for c in cells if isinstance(c, str)}}


def _majority(votes: Counter[str]) -> str | None:
    return None if votes["."] == votes[","] else max(".,", key=votes.__getitem__)


def _convention(cells: dict[str, Readings], delimiter: str | None) -> str | None:
    """The decimal mark of a column that proves none, or None if it would be a guess."""
    unsettled = "".join(cell for cell, both in cells.items() if both.ambiguous)
    if "," in unsettled:
        return None if "." in unsettled else {";": ",", ",": "."}.get(delimiter or "")
    # Between semicolons, 987 above 1.234 is as likely to be counts with thousands marks.
    hundreds = any(re.fullmatch(r"[1-9]\d\d", cell.strip()) for cell in cells)
    return None if unsettled and delimiter == ";" and hundreds else "."


def _choose(both: Readings, mark: str, stated: bool) -> float | None:
    first, second = both if mark == "." else both[::-1]
    return second if first is None and not stated else first


def _fill(cells: Sequence[Any], lookup: dict[str, float | None]) -> tuple[Floats, dict[int, str]]:
    found = [lookup[cell] if isinstance(cell, str) else _as_float(cell) for cell in cells]
    values = np.array(found, dtype=float)
    others = {row: str(cells[row]).strip() for row in np.flatnonzero(np.isnan(values)).tolist()}
    return values, {row: cell for row, cell in others.items() if not is_missing(cell)}


def _as_float(cell: Any) -> float | None:
    numeric = isinstance(cell, _NUMERIC) and not isinstance(cell, bool)
    return cell if numeric and math.isfinite(cell) else None
