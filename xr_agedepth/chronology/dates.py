"""A table of dates, and how a core keeps one.

The table lies on the dimension ``date``. Slices of 210Pb are rows like any other, on the curve
"210Pb". A core holds each column as the coordinate ``date_<column>``, which no arithmetic changes.
"""

import re

import numpy as np
import xarray as xr

CALENDAR, LEAD, USER = "calendar", "210Pb", "user"
#: What the numbers in Bacon's column ``cc`` stand for.
CURVE_CODES = (CALENDAR, "IntCal20", "Marine20", "SHCal20", USER)
#: The mean life of radiocarbon that conventional ages are reckoned with, in years.
LIBBY_LIFE = 8033.0

_PREFIX = "date_"
_FAMILIES = {"intcal": "IntCal", "marine": "Marine", "shcal": "SHCal", "terrestrial": "IntCal"}


def curve_name(text: str) -> str | None:
    """The usual spelling of a curve's name, such as ``IntCal20`` for ``intcal 2020``."""
    plain = re.sub(r"[\W_]|\.14c$", "", text.lower())
    if plain in ("calendar", "cal", "calbp", "normal", "none", "constcal"):
        return CALENDAR
    if plain in (USER, LEAD.lower()):
        return USER if plain == USER else LEAD
    found = re.fullmatch(rf"({'|'.join(_FAMILIES)})(?:(?:19|20)?(\d\d))?", plain)
    return found and f"{_FAMILIES[found[1]]}{found[2] or 20}"


def with_dates(core: xr.Dataset, dates: xr.Dataset) -> xr.Dataset:
    columns = dates.drop_vars("curve_is_stated", errors="ignore").data_vars.variables
    return core.assign_coords({f"{_PREFIX}{name}": column for name, column in columns.items()})


def dates_of(core: xr.Dataset) -> xr.Dataset | None:
    """The table that `with_dates` put on a core, if any."""
    columns = {
        str(name).removeprefix(_PREFIX): column
        for name, column in core.coords.variables.items()
        if "date" in column.dims and str(name).startswith(_PREFIX)
    }
    return xr.Dataset(columns).compute() if {"depth", "value", "curve"} <= set(columns) else None


def joined(dates: xr.Dataset, profile: xr.Dataset) -> xr.Dataset:
    """The dates and then the slices. A column that only one of them has is NaN in the other."""
    both = [
        one.assign(
            {
                n: ("date", np.full(one.sizes["date"], np.nan), other[n].attrs)
                for n in other
                if n not in one
            }
        )
        for one, other in ((dates, profile), (profile, dates))
    ]
    return xr.concat(both, "date").assign_attrs(profile.attrs)
