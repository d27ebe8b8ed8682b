"""Tables that give a central age and its limits at each depth."""

import re
from typing import Any, NamedTuple

import numpy as np

from xr_agedepth._types import Floats
from xr_agedepth.io.dates.columns import header_text, numbers
from xr_agedepth.io.files import listing
from xr_agedepth.io.proxies.sample_depths import depth_columns
from xr_agedepth.io.table.column_kinds import depth_role, depth_units_of, is_age, scale_of_label
from xr_agedepth.io.table.model import Table

_LIMIT = r"\b(q?min|q?max|low|upp|high|young|old|from\b|to\b|lo\b|hi\b|ci\b|hpd)"
_LIMIT += r"|\b[qpx] ?\d|\d.*%|^[\d ]+$|\b(2 5|97 5|5|95|16|84)$"
_OFFSET = r"\b(pos|neg|plus|minus)\w*"
_SD = r"\b(sd|std|stdev|se|sigma|err|error|unc|uncert\w*)\b|[σ±]"
_CENTRES = (r"\bmedian\b|\b[qpx]? ?50\b|\bq ?500\b", r"\b(best|w?mean)\b")
_OTHER = r"rate|acc|sed\b|ess\b|rhat|mcse|n eff|se mean|\bsar\b"


class Ranges(NamedTuple):
    depth: Floats
    centre: Floats
    lower: Floats
    upper: Floats
    probability: float  # That the limits hold.
    depth_units: str | None
    scale: str | None


def read_ranges(table: Table, probability: float, named: dict[str, Any]) -> Ranges:
    """The rows that are complete. ``named`` has the columns that the user chose, by option."""
    from scipy.special import ndtr

    given = {k: table.find(v, f"{k}=") for k, v in named.items() if v is not None}
    texts = {c: header_text(table, c) for c in range(len(table.headers)) if not table.is_text(c)}
    plain = [c for c in texts if depth_role(table.label(c)) in ("plain", "composite", "stand-in")]
    depths = (
        [given["depth"]] if "depth" in given else plain if len(plain) == 1 else depth_columns(table)
    )
    texts = {c: t for c, t in texts.items() if c not in depths and not re.search(_OTHER, t)}
    centre = given["age"] if "age" in given else _centre(table, texts)
    texts.pop(centre, None)  # type: ignore[arg-type]
    middle = numbers(table, centre)

    offsets = [c for c, text in texts.items() if re.search(_OFFSET, text)]
    errors = (
        [given["error"]] if "error" in given else [c for c in texts if re.search(_SD, texts[c])]
    )
    if {"lower", "upper"} <= given.keys():
        ends = [numbers(table, given[side]) for side in ("lower", "upper")]
    elif "error" not in given and len(offsets) == 2:
        signs = [1 if re.search(r"\b(pos|plus)", texts[c]) else -1 for c in offsets]
        ends = [middle + s * np.abs(numbers(table, c)) for s, c in zip(signs, offsets, strict=True)]
    elif "error" not in given and (pair := _limits(table, texts, probability)):
        probability, ends = pair[0], [numbers(table, c) for c in pair[1]]
    elif len(errors) == 1 and centre is not None:
        doubled = re.search(r"\b2 ?(σ|s|sd|se|sigma)\b|\b95\b", header_text(table, errors[0]))
        probability, spread = float(2 * ndtr(2 if doubled else 1) - 1), numbers(table, errors[0])
        ends = [middle - spread, middle + spread]
    else:
        raise ValueError(
            f"{table.source} needs a column of ages with either its two limits or its standard "
            f"deviation, and has {listing(table.names, 20)}. Name them with age= and either lower= "
            f"and upper=, or error=."
        )
    lower, upper = np.sort(ends, axis=0)
    middle = (lower + upper) / 2 if centre is None else middle
    rows = np.array([np.mean([numbers(table, c) for c in depths], axis=0), middle, lower, upper])
    rows = rows[:, np.isfinite(rows).all(axis=0)]
    labelled = [
        c for c in (centre, *texts) if c is not None and (c == centre or is_age(table.label(c)))
    ]
    scale = next(filter(None, (scale_of_label(table.label(c)) for c in labelled)), None)
    depth, middle, lower, upper = rows[:, np.argsort(rows[0], kind="stable")]
    return Ranges(
        depth, middle, lower, upper, probability, depth_units_of(table.label(depths[0])), scale
    )


def _centre(table: Table, texts: dict[int, str]) -> int | None:
    """The median, or else the mean, or else the one plain column of ages."""
    ages = [c for c, text in texts.items() if not re.search(f"{_LIMIT}|{_OFFSET}|{_SD}", text)]
    choices = [[c for c, text in texts.items() if re.search(form, text)] for form in _CENTRES]
    found = next(filter(None, [*choices, [c for c in ages if is_age(table.label(c))]]), [])
    if len(found) > 1:
        raise ValueError(
            f"{table.source} has several central ages: {listing(table.names[c] for c in found)}. "
            f"Choose one with age=."
        )
    return found[0] if found else None


def _limits(
    table: Table, texts: dict[int, str], probability: float
) -> tuple[float, list[int]] | None:
    """The pair of limits that holds most nearly ``probability``, and what it holds."""
    stated: dict[int, float | None] = {}
    for column in (c for c, text in texts.items() if re.search(_LIMIT, text)):
        header = table.headers[column].replace(",", ".")
        found = re.search(r"(\d+(?:\.\d+)?)(\s*(σ|s\b|sd|sigma))?", header, re.IGNORECASE)
        stated[column] = found and _percent(found[1], bool(found[2]))
    pairs: dict[float, list[int]] = {}
    for column, percent in stated.items():
        # The same number on two columns is what they hold. Otherwise it is a percentile.
        twice = list(stated.values()).count(percent) > 1
        level = (
            probability if percent is None else percent / 100 if twice else abs(1 - percent / 50)
        )
        pairs.setdefault(round(level, 6), []).append(column)
    whole = [
        (level, columns) for level, columns in pairs.items() if len(columns) == 2 and 0 < level < 1
    ]
    return min(whole, key=lambda pair: abs(pair[0] - probability), default=None)


def _percent(digits: str, in_sigmas: bool) -> float:
    """A percentage from a header, where ``q025``, ``0.025`` and ``2.5`` are the same."""
    if in_sigmas:
        return {"1": 68.27, "2": 95.45}.get(digits, 99.73)
    if "." not in digits and len(digits) == 3:
        return float(digits) / 10
    return float(digits) * (100 if float(digits) < 1 and digits != "0.5" else 1)
