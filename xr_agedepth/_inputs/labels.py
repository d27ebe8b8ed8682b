"""The names and units of variables."""

from typing import Any

import numpy as np
import xarray as xr


def labels(long_name: str, units: str | None = None) -> dict[Any, str]:
    """The attributes of a variable, whose units may be unknown."""
    return {"long_name": long_name} | ({"units": units} if units else {})


def labelled(array: xr.DataArray, long_name: str, units: str = "") -> xr.DataArray:
    """``array`` with these attributes alone."""
    return array.drop_attrs(deep=False).assign_attrs(labels(long_name, units))


def value_units(cube: xr.DataArray) -> str:
    """The units of a cube's values, if they all have the same."""
    stated = cube.coords.get("proxy_units", cube.attrs.get("units", ""))
    units = np.unique(np.asarray(stated, dtype=str))
    return str(units[0]) if units.size == 1 else ""
