"""The columns of a profile of 210Pb, in the units that Plum works in."""

import re
from typing import Any

import numpy as np

from xr_agedepth.chronology.dates import LEAD
from xr_agedepth.chronology.depths import metres, parse_depth_units
from xr_agedepth.io.dates import columns
from xr_agedepth.io.dates.columns import Roles, header_text, numbers, only
from xr_agedepth.io.table.column_kinds import depth_units_of
from xr_agedepth.io.table.model import Table

#: Bq/kg in one of each unit of activity.
ACTIVITY_UNITS = {"Bq/kg": 1.0, "mBq/g": 1.0, "dpm/g": 50 / 3, "Bq/g": 1000.0, "pCi/g": 37.0}
_SETTINGS = ("coring_year", "n_supported", "radium_case")


def profile_columns(table: Table, roles: Roles) -> tuple[dict[str, Any], str, dict[str, Any]]:
    """The columns in cm, g/cm3 and Bq/kg, the unit of depth, and what the table says of itself."""
    leads = [column for column, role in enumerate(roles) if role == "lead"]
    excess = [c for c in leads if re.search(r"excess|unsup|xs\b|ex\b", header_text(table, c))]
    if len(excess) < len(leads):
        roles = [None if column in excess else role for column, role in enumerate(roles)]
    lead, density = only(table, roles, "lead"), only(table, roles, "density")
    assert lead is not None and density is not None
    unit = _activity_unit(table, lead)
    found: dict[str, Any] = dict(zip(("depth", "thickness"), _slices(table, roles), strict=True))
    for name, error, column in (
        ("value", "error", lead),
        ("radium", "radium_error", only(table, roles, "radium")),
    ):
        if column is not None:
            factor = ACTIVITY_UNITS[_activity_unit(table, column) or unit or "Bq/kg"]
            found[name] = factor * numbers(table, column)
            found[error] = factor * columns.errors_of(table, roles, column)
    per_cubic_metre = re.search(r"\bkg m", header_text(table, density))
    found["density"] = numbers(table, density) / (1000 if per_cubic_metre else 1)
    found["curve"] = [LEAD] * len(table.values)

    settings = numbers(table, only(table, roles, "settings"))[:3].tolist()
    attrs: dict[str, Any] = {k: x for k, x in zip(_SETTINGS, settings, strict=False) if x >= 0}
    attrs |= {"stated_activity_units": unit} if unit else {}
    return found, "cm", attrs | ({"is_excess": 1} if lead in excess else {})


def _activity_unit(table: Table, column: int) -> str | None:
    text = f" {header_text(table, column)} ".replace("m bq", "mbq")
    return next((u for u in ACTIVITY_UNITS if f" {u.lower().replace('/', ' ')} " in text), None)


def _slices(table: Table, roles: Roles) -> tuple[Any, Any]:
    """The bottom and the thickness of each slice, in cm."""
    ends, unit = columns.depth_limits(table, roles)
    given = only(table, roles, "thickness")

    def in_cm(column: int) -> Any:
        own = parse_depth_units(depth_units_of(table.label(column)) or unit) or "cm"
        return np.round(numbers(table, column) * (metres(own) / 0.01), 9)

    depth = in_cm(ends[-1])
    if len(ends) == 2:
        return depth, depth - in_cm(ends[0])
    if given is None:
        raise ValueError(
            f"{table.source} does not say how thick its slices are. Add a column 'thickness', or "
            f"give their 'top' and 'bottom'."
        )
    thickness, name = in_cm(given), header_text(table, ends[0])
    below = (
        1.0 if roles[ends[0]] == "top" else 0.5 if re.search(r"mid|cent(re|er)\b", name) else 0.0
    )
    return depth + below * thickness, thickness
