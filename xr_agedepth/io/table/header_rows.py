"""Headers that take two or three rows."""

import re
from collections import Counter
from collections.abc import Sequence

from xr_agedepth.io.table.headers import split_header, words

# Words that say which of several columns this is, and not what it holds.
_QUALIFIERS = {"top", "bottom", "bot", "base", "from", "to", "upper", "lower", "start", "end"}
_QUALIFIERS |= {"min", "max", "mid", "middle", "midpoint", "mean", "median", "best", "sd", "error"}
_QUALIFIERS |= {"composite", "section", "water"}
_AXIS = re.compile(r"(?:\w+ )?(?:depths?|ages?|years?)", re.I)


def joined(rows: Sequence[list[str]], main: int) -> list[str]:
    """One header for each column, from rows of which ``main`` has most of the names.

    Another row adds to a name only where that is empty or does not say what the column holds.
    """
    width = max(map(len, rows))
    padded = [row + [""] * (width - len(row)) for row in rows]
    headers = padded[main]
    for index in sorted(range(len(rows)), key=lambda index: abs(index - main))[1:]:
        other, repeats = padded[index], Counter(headers)
        upper, lower = (other, headers) if index < main else (headers, other)
        # A row that tells every column apart has their names, and the other adds a detail.
        distinct = all(other) and len(set(other)) == width
        headers = [
            _name(first, second, own, own == "" or repeats[own] > 1, distinct)
            for first, second, own in zip(_spread(upper, lower), lower, headers, strict=True)
        ]
    # Only a name may make the header longer: its length tells of row names.
    while len(headers) > len(rows[main]) and not headers[-1]:
        headers.pop()
    return headers


def _qualifies(cell: str) -> bool:
    found = set(words(split_header(cell).name))
    return bool(found) and found <= _QUALIFIERS


def _is_axis(cell: str) -> bool:
    return _AXIS.fullmatch(split_header(cell).name) is not None


def _spread(upper: list[str], lower: list[str]) -> list[str]:
    """A merged cell is written in its first column alone, and stands over the others too."""
    spread = upper[:1]
    for column in range(1, len(upper)):
        merged = not upper[column] and _qualifies(lower[column]) and _qualifies(lower[column - 1])
        spread.append(spread[-1] if merged else upper[column])
    return spread


def _name(upper: str, lower: str, own: str, unclear: bool, distinct: bool) -> str:
    if not (upper and lower) or upper == lower:
        return upper or lower
    qualified = _qualifies(upper) or _qualifies(lower)
    wrapped = (own == upper and lower.lower() in ("age", "depth")) or (unclear and distinct)
    if not (wrapped or (qualified and (unclear or _is_axis(upper) or _is_axis(lower)))):
        return own
    first, second = split_header(upper), split_header(lower)
    units = second.units or first.units
    return f"{first.name} {second.name}" + (f" ({units})" if units else "")
