"""OxCal's ``MCMC_Sample`` output, whose depths are only in the model's text."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import xarray as xr

from xr_agedepth.io.files import first_line, listing
from xr_agedepth.io.formats.common.age_columns import core_from, filled_columns, numbers_in
from xr_agedepth.io.table.sources.loading import load_table


def recognise(path: Path) -> bool:
    """Whether a file starts with OxCal's counter."""
    return re.match(r"Pass *[,;\t]", first_line(path), re.I) is not None


def read(path: Path, *, depths: Mapping[str | int, float] | None = None) -> xr.Dataset:
    """Open a sample, in calendar years as OxCal writes them.

    ``depths`` maps each column that is the age of a depth to that depth. A column is its name or,
    where names are missing or repeated, its position, counting "Pass" as 0.
    """
    table = load_table(path)
    if not hasattr(depths, "items") or depths is None:
        raise ValueError(
            f"{path.name} is OxCal's MCMC_Sample, which has no depths. Map its columns to them, "
            f"as in depths={{{table.names[-len(table.names) // 2]!r}: 12.5, ...}}. The columns are "
            f"{listing((table.names[c] for c in filled_columns(table)[1:]), 60)}."
        )
    columns = [table.find(name, "depths=") for name, _ in depths.items()]
    for name in (name for name, _ in depths.items() if table.headers.count(str(name)) > 1):
        places = [at for at, header in enumerate(table.headers) if header == name]
        raise ValueError(f"{path.name} has several columns {name!r}. Use a position: {places}.")
    if 0 in columns or len(set(columns)) < len(columns):
        raise ValueError(f"depths= must name each column of {path.name} once, and not 'Pass'.")
    knots = np.array([depth for _, depth in depths.items()], dtype=float)
    ages = numbers_in(table, columns)
    # A P_Sequence is written bottom first, so at a shared depth the younger goes first.
    order = np.lexsort((-ages.mean(axis=0), knots))
    return core_from(ages[:, order], knots[order], source=path.name, kind="oxcal", scale="CE")
