"""Checking a cube of many records."""

import xarray as xr

from xr_agedepth._inputs.cubes import sorted_cube
from xr_agedepth._inputs.labels import value_units


def checked_records(cube: xr.DataArray, dim: str, step: str) -> xr.DataArray:
    cube = sorted_cube(cube, step)
    if dim not in cube.dims or dim in ("iteration", "age"):
        raise ValueError(
            f"{step} needs records along {dim!r}, and the cube's dimensions are {cube.dims}. "
            f"Stack cores with xr_agedepth.stack_sites, or name another dimension with dim=."
        )
    return cube


def common_units(cube: xr.DataArray, dim: str) -> str:
    stated = cube.coords.get("proxy_units")
    if stated is not None and dim in stated.dims:
        for units in stated.transpose(..., dim).to_numpy().reshape(-1, cube.sizes[dim]):
            if len(kinds := set(units.tolist()) - {""}) > 1:
                raise ValueError(
                    f"Records in different units ({', '.join(sorted(kinds))}) must be "
                    f"standardised. If they are the same, drop the coordinate 'proxy_units'."
                )
    return value_units(cube)
