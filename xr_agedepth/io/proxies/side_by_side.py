"""Tables that stand side by side on a sheet, of which only one has the chosen depths."""

import re
from bisect import bisect_right
from itertools import pairwise

import numpy as np

from xr_agedepth._types import Bools, Floats
from xr_agedepth.io.proxies.sample_depths import depth_roles, same_depths
from xr_agedepth.io.table.column_kinds import (
    is_age,
    is_sample_label,
    scale_of_label,
    share_in_order,
)
from xr_agedepth.io.table.headers import words
from xr_agedepth.io.table.model import Table

_ERRORS = re.compile(r"\b(?:err|errors?|sd|uncertainty|range)\b|sigma|σ|±")


def other_tables(table: Table, depth: list[int]) -> dict[int, str]:
    """The columns that go with depths or ages of their own, each with that as a reason."""
    # A LiPD table or a Dataset says itself that its columns belong together.
    if table.chosen is not None:
        return {}
    roles = {c: role for role, columns in depth_roles(table).items() for c in columns}
    ages = [c for c, label in enumerate(table.labels) if is_age(label, table.values[:, c])]
    if len({*roles, *ages, *depth}) == len(depth):
        return {}
    empty = np.asarray(np.isnan(table.values).all(axis=0))
    gaps = [c for c in np.flatnonzero(empty).tolist() if _is_gap(table, c)]
    rivals = [c for c in roles if c not in depth and _is_rival(table, c, depth[0], roles, gaps)]
    measured: Bools = ~empty
    measured[[column for column in table.text if not table.is_text(column)]] = True
    measured[[*roles, *ages, *depth]] = False
    for column in np.flatnonzero(measured).tolist():
        measured[column] = not is_sample_label(table.labels[column], table.values[:, column])
    rivals += [c for c in ages if _has_own_rows(table, c, depth[0], ages, gaps, measured)]
    if not rivals:
        return {}
    ours = [c for c in roles if c in depth or same_depths(table, depth[0], c)] + depth
    starts = _starts(sorted({*rivals, *ours}), gaps, measured.tolist())
    read = {bisect_right(starts, column) for column in ours}
    others = [c for c in range(len(table.headers)) if bisect_right(starts, c) not in read]
    return dict.fromkeys(others, "belongs to a table beside this one")


def _is_gap(table: Table, column: int) -> bool:
    """Whether a column with no numbers is wholly empty. pandas and R make up a name for it."""
    return not table.text.get(column) and _stem(table, column) in ("", "unnamed", "x")


def _stem(table: Table, column: int) -> str:
    """A name without the number that tells it from a repeat."""
    return " ".join(words(table.labels[column].name)).rstrip("0123456789 ")


def _apart(column: int, other: int, gaps: list[int]) -> bool:
    return bisect_right(gaps, column) != bisect_right(gaps, other)


def _length(table: Table, column: int) -> int:
    return int(np.flatnonzero(~np.isnan(table.values[:, column])).max(initial=-1))


def _is_rival(
    table: Table, column: int, depth: int, roles: dict[int, str], gaps: list[int]
) -> bool:
    """Whether a depth is that of other samples, and not another scale for the same ones."""
    role, ours = roles[column], roles.get(depth)
    if same_depths(table, depth, column):
        return False
    if role == ours:
        return role != "stand-in" or _stem(table, column) == _stem(table, depth)
    if role in ("stand-in", "partial") or {role, ours} == {"top", "bottom"}:
        return False
    if _length(table, column) != _length(table, depth):
        return _apart(column, depth, gaps) or {role, ours} <= {"plain", "unknown"}
    return _apart(column, depth, gaps) and {role, ours} <= {"plain", "unknown"}


def _has_own_rows(
    table: Table, column: int, depth: int, ages: list[int], gaps: list[int], measured: Bools
) -> bool:
    """Whether ages start a table that has no depths, and do not date the rows of ours."""
    values = table.values[:, column]
    # An ensemble pasted beside the proxies has too many ages to compare in pairs.
    near = sorted(ages, key=lambda c: abs(c - depth))[:8] if len(ages) < 200 else []
    ours = [c for c in near if abs(c - depth) < abs(column - depth) and not _apart(c, depth, gaps)]
    equal = (np.allclose(values, table.values[:, c], equal_nan=True) for c in ours)
    is_error = _ERRORS.search(" ".join(words(table.labels[column].name)))
    if is_error or any(equal) or share_in_order(values[None]) < 0.9:
        return False
    repeats = [
        c
        for c in ours
        if _stem(table, c) == _stem(table, column)
        and scale_of_label(table.labels[c]) == scale_of_label(table.labels[column])
    ]
    unrelated = not any(_are_alike(values, table.values[:, c]) for c in ours)
    following = [c for c in (column + 1, column + 2) if c < len(table.headers) and c not in ages]
    # An age model that stops short of the samples leaves the columns after it as long as before.
    ends, our_end = _length(table, column), _length(table, depth)
    own_length = ends != our_end and any(_length(table, c) == ends for c in following)
    if not _apart(column, depth, gaps):
        if any(table.headers[c] == table.headers[column] for c in repeats):
            return True
        return bool(ours) and unrelated and (bool(repeats) or (own_length and ends > our_end))
    our_block = [c for c in range(len(table.headers)) if not _apart(c, depth, gaps)]
    names = {_stem(table, c) for c in our_block} - {"", "unnamed"}
    if repeats or own_length or (ours and any(_stem(table, c) in names for c in following)):
        return True
    # Ages that head their own values, when the depths have values of their own.
    has_values = any(measured[c] for c in our_block)
    return unrelated and has_values and any(measured[column + 1 : column + 2])


def _are_alike(ages: Floats, others: Floats) -> bool:
    """Whether two columns could date the same samples, in years or thousands, BP or CE."""
    both = ~np.isnan(ages + others)
    ages, others = ages[both], others[both]
    scales = (others, others * 1e3, others / 1e3, 1950 - others, 1950 - others * 1e3)
    return not both.any() or any(np.median(abs(ages - s)) <= 0.2 * np.ptp(s) for s in scales)


def _starts(axes: list[int], gaps: list[int], measured: list[bool]) -> list[int]:
    """The first column of each table after the first, given their depths or ages."""
    before = np.cumsum([0, *measured])
    # With nothing between them, tables end at their depths if each has its values to the left.
    trailing = before[axes[-1]] == before[-1] and 0 < before[axes[0]] * len(axes) == before[-1]
    starts = []
    for left, right in pairwise(axes):
        if _apart(left, right, gaps) and (before[right] > before[left] or before[left]):
            starts.append(gaps[bisect_right(gaps, right) - 1])
        elif before[right] > before[left]:
            last = max(c for c in range(left, right) if measured[c])
            starts.append(left + 1 if trailing else last + 1)
    return starts
