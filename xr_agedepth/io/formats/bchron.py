"""Bchron: a saved ``BchronologyRun``, or its ``thetaPredict`` exported as CSV."""

import re
from pathlib import Path
from typing import Any

import xarray as xr

from xr_agedepth.io.formats.common.age_columns import (
    GivenDepths,
    bare_ages,
    core_from,
    given_depths,
)
from xr_agedepth.io.table.sources import rfiles
from xr_agedepth.io.table.sources.loading import load_table

_AGES, _DEPTHS = "thetaPredict", "predictPositions"


def recognise(path: Path) -> bool:
    """Whether a file is an R object from Bchron, or is named as its exported ages."""
    named = _AGES.lower() in path.name.lower() and path.is_file()
    return named or rfiles.mentions(path, _AGES.encode())


def read(
    path: Path, *, variable: str | None = None, depths: GivenDepths | None = None
) -> xr.Dataset:
    """Open a run. ``variable`` picks one of several, and ``depths`` are those of an export."""
    if depths is None and rfiles.mentions(path, _DEPTHS.encode()):
        run = rfiles.load(path, variable, _is_run, "result of Bchronology()")
        ages, positions, units = rfiles.floats(run[_AGES]), rfiles.floats(run[_DEPTHS]), None
    else:
        table = load_table(path, variable=variable)
        ages = bare_ages(table)
        positions, units = given_depths(_positions_file(path) if depths is None else depths)
    return core_from(
        ages, positions, source=path.name, kind="bchron", scale="BP", depth_units=units
    )


def _is_run(content: Any) -> bool:
    return (
        isinstance(content, dict)
        and _DEPTHS in content
        and getattr(content.get(_AGES), "ndim", 0) == 2
    )


def _positions_file(path: Path) -> Path:
    """The export of the depths, named as that of the ages is."""
    name = re.sub(_AGES, _DEPTHS, path.name, flags=re.I).lower()
    for sibling in path.parent.iterdir():
        if sibling.name.lower() == name and _DEPTHS.lower() in name:
            return sibling
    raise ValueError(
        f"{path.name} has Bchron's ages and no depths. Put {_DEPTHS}.csv beside it, from "
        f"write.csv(run${_DEPTHS}), give depths=, or open the whole run, saved with saveRDS()."
    )
