"""The depth of each row of a proxy table."""

import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xr_agedepth._types import Floats
from xr_agedepth.chronology.depths import in_unit
from xr_agedepth.io.files import listing
from xr_agedepth.io.table.column_kinds import (
    depth_role,
    depth_units_of,
    is_age,
    is_sample_label,
    names_a_depth,
    share_in_order,
)
from xr_agedepth.io.table.headers import words
from xr_agedepth.io.table.model import Table
from xr_agedepth.io.table.numbers import RANGE, to_number

DepthColumns = str | int | Sequence[str | int] | None

_SHIFTS = {"top": 0.5, "middle": 0.0, "bottom": -0.5}


class Depths(NamedTuple):
    """The middle of each sample, NaN for a row that has no depth."""

    values: Floats
    units: str | None
    columns: list[int]
    thickness: Floats | None = None  # Of the slices, if the table or the user gave it.


def depth_columns(table: Table, depth: DepthColumns = None, units: str | None = None) -> list[int]:
    """The column of depths, or the columns of top and bottom depths.

    Of columns that differ only in their unit, the one in ``units`` is taken, if that is given.
    """
    if depth is not None:
        wanted = [depth] if isinstance(depth, str | int) else list(depth)
        if len(wanted) not in (1, 2):
            raise ValueError("depth= takes the name of one column, or of the top and the bottom.")
        return [table.find(name, "depth=") for name in wanted]
    roles = {role: _distinct(table, found, units) for role, found in depth_roles(table).items()}
    ends = roles.get("top", []) + roles.get("bottom", [])
    pair = "top" in roles and "bottom" in roles
    whole = roles.get("plain", []) + roles.get("composite", []) + roles.get("unknown", [])
    if pair and len(ends) == 2 and not whole:
        return ends
    rivals = whole + ends if pair and "plain" not in roles else whole
    rivals = rivals or ends or roles.get("partial") or roles.get("stand-in", [])
    rivals = _distinct(table, rivals, units)
    if len(rivals) > 1:
        raise ValueError(
            f"{table.source} has several columns that could be the depth: "
            f"{listing(table.names[c] for c in rivals)}. Name the one that the age model uses "
            f"with depth=, or two for the top and the bottom."
        )
    if not rivals:
        found = f"Its columns are {listing(table.names, 40)}" if any(table.headers) else ""
        raise ValueError(
            f"{table.source} has no column that is named as a depth. {found or 'It has no header'}"
            f". Give the name of the depth column, or its position from 0, with depth=."
            + table.remedy
        )
    return rivals


def _distinct(table: Table, columns: list[int], units: str | None) -> list[int]:
    """The columns without those that only repeat another's depths."""

    def preference(column: int) -> tuple[int, bool, bool]:
        own = depth_units_of(table.labels[column])
        return np.isnan(table.values[:, column]).sum(), not own, own != (units or own)

    kept: list[int] = []
    for column in sorted(columns, key=preference):
        # Two that differ are already a question for the user, and more would cost their square.
        if len(kept) > 12 or not any(same_depths(table, other, column) for other in kept):
            kept.append(column)
    return sorted(kept)


def same_depths(table: Table, column: int, other: int) -> bool:
    """Whether each depth in ``other`` is the one in ``column``, perhaps in another unit."""
    filled = ~np.isnan(table.values[:, other])
    if table.text.get(column, {}) != table.text.get(other, {}):
        return False
    ours, theirs = (depth_units_of(table.labels[c]) for c in (column, other))
    values = in_unit(table.values[filled, other], theirs, ours)
    factors = 10.0 ** np.arange(-3, 4) if ours and not theirs else [1.0]
    return any(np.allclose(values * f, table.values[filled, column], 1e-7, 0) for f in factors)


def limits(table: Table) -> list[int]:
    """The columns named like the ends of a slice that are the limits of an age or a measurement."""
    ends = {
        column: role
        for column, label in enumerate(table.labels)
        if (role := depth_role(label)) in ("top", "bottom") and not names_a_depth(label)
    }
    found, columns = [], list(ends)
    while columns:
        size = 2 if len({ends[column] for column in columns[:2]}) == 2 else 1
        pair, columns = sorted(columns[:size], key=lambda c: ends[c] != "top"), columns[size:]
        found += pair * _are_limits(table, pair)
    return found


def _are_limits(table: Table, ends: list[int]) -> bool:
    label, sides = table.labels[ends[0]], table.values[:, ends]
    rows = ~np.isnan(sides).any(axis=1)
    sides, vague = sides[rows], bool({"upper", "lower"} & set(words(label.name)))
    # The upper end of a slice has the smaller number, and the upper limit the larger.
    if vague and not (sides[:, 0] < sides[:, -1]).any():
        wanders = len(sides) > 2 and share_in_order(sides[None, :, 0]) < 0.9
        if wanders or not depth_units_of(label):
            return True
    low, high = sides.min(axis=1, keepdims=True), sides.max(axis=1, keepdims=True)
    enclosed = ((low < table.values[rows]) & (table.values[rows] < high)).sum(axis=0)
    return any(
        is_age(table.labels[c])
        or (vague and not depth_role(table.labels[c]) and not is_sample_label(table.labels[c], low))
        for c in np.flatnonzero(enclosed > 0.9 * rows.sum()).tolist()
    )


def depth_roles(table: Table) -> dict[str, list[int]]:
    """The columns that have to do with depth in the core, by their `depth_role`."""
    roles: dict[str, list[int]] = {}
    others = {*limits(table), *table.excluded}
    for column, label in enumerate(table.labels):
        role = depth_role(label)
        if role and column not in others and _holds_depths(table, column):
            roles.setdefault(role, []).append(column)
    if "unknown" in roles and len(roles) + len(roles["unknown"]) > 2:
        # Beside another depth, one that wanders up and down is a proxy, such as a thaw depth.
        ordered = [c for c in roles["unknown"] if _follows_rows(table, c, roles)]
        roles["unknown"] = ordered or ([] if len(roles) > 1 else roles["unknown"])
    return {role: columns for role, columns in roles.items() if columns}


def _holds_depths(table: Table, column: int) -> bool:
    cells = table.text.get(column, {}).values()
    return not np.isnan(table.values[:, column]).all() or any(map(RANGE.fullmatch, cells))


def _follows_rows(table: Table, column: int, roles: dict[str, list[int]]) -> bool:
    """Whether a column is in order, as the rows stand or when sorted by the plain depth."""
    values = table.values[:, column]
    order = np.argsort(table.values[:, roles.get("plain", [column])[0]], kind="stable")
    by_depth = share_in_order(values[order][None]) if "plain" in roles else 0
    return max(share_in_order(values[None]), by_depth) > 0.9


def sample_depths(
    table: Table, columns: list[int], position: str | None, thickness: float | str | None
) -> Depths:
    """The middle of each row's slice."""
    units = [depth_units_of(table.labels[column]) for column in columns]
    unit = next(filter(None, units), None)
    read = [in_unit(_column(table, c), u, unit) for c, u in zip(columns, units, strict=True)]
    sides = [middles for middles, _ in read]
    middle = np.mean(sides, axis=0)
    if (half := np.flatnonzero(np.isnan(sides).sum(axis=0) == 1)).size and len(columns) == 2:
        raise ValueError(
            f"{table.source}, {table.row_word} {table.lines[half[0]]} has only one of its top and "
            f"bottom depths. Fill in the other, or name one column with depth=."
        )
    sizes = np.ptp(sides, axis=0) if len(columns) == 2 else read[0][1]
    if position is not None or thickness is not None:
        shift = _shift(columns, position or "middle", thickness)
        if thickness is not None:
            sizes = _stated_thickness(table, columns[0], thickness, unit)
            middle = middle + shift * sizes
    return Depths(middle, unit, columns, sizes if (sizes > 0).any() else None)


def _column(table: Table, column: int) -> Floats:
    """A column of depths, with ranges such as 10-11 as their middles; and the ranges' widths."""
    values, widths, others = table.values[:, column].copy(), np.zeros(len(table.values)), {}
    for row, cell in table.text.get(column, {}).items():
        match = RANGE.fullmatch(cell)
        top, bottom = (to_number(end, table.decimal) for end in (match.groups() if match else "--"))
        if top is None or bottom is None:
            others[row] = cell
        else:
            values[row], widths[row] = (top + bottom) / 2, abs(bottom - top)
    last = np.flatnonzero(~np.isnan(values)).max(initial=-1)
    for row, cell in others.items():
        if row < last or last < 0 or (len(others) == 1 and re.search(r"^\W*\d", cell)):
            raise ValueError(
                f"{table.place(row, column)}: {cell!r} is not a depth. Write a number or a range "
                f"such as 10-11, or empty the cell to leave the row out."
            )
    return np.array([values, widths])


def _shift(columns: list[int], position: str, thickness: float | str | None) -> float:
    """From a single depth to the middle of its slice, in thicknesses."""
    if position not in _SHIFTS or len(columns) > 1:
        raise ValueError(
            f"depth_position says where in its slice a single depth column lies: one of "
            f"{list(_SHIFTS)}. It is {position!r}, for {len(columns)} depth column(s)."
        )
    if thickness is None and position != "middle":
        raise ValueError(f"depth_position={position!r} needs thickness=, a number or a column.")
    return _SHIFTS[position]


def _stated_thickness(table: Table, depth: int, thickness: float | str, unit: str | None) -> Floats:
    if isinstance(thickness, str):
        column = table.find(thickness, "thickness=")
        table.require_numbers([column], "a thickness")
        sizes = in_unit(table.values[:, column], depth_units_of(table.labels[column]), unit)
    else:
        sizes = np.full(len(table.values), float(thickness))
    wrong = ~(np.isfinite(sizes) & (sizes >= 0)) & ~np.isnan(table.values[:, depth])
    if wrong.any():
        raise ValueError(
            f"{table.source}, {table.row_word} {table.lines[np.argmax(wrong)]}: the thickness is "
            f"missing or negative. Give one of zero or more for every sample."
        )
    return sizes


def warn_of_unplaced(table: Table, depths: Depths, proxies: list[int]) -> None:
    """Tell of rows that have measurements and no depth, such as a last row of means."""
    lost = np.isnan(depths.values) & ~np.isnan(table.values[:, proxies]).all(axis=1)
    if lost.any():
        warnings.warn(
            f"{table.source}: {lost.sum()} row(s) with values have no depth and are left out, "
            f"first {table.row_word} {table.lines[np.argmax(lost)]}.",
            stacklevel=2,
        )
