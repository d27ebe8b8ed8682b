"""An ensemble in a table of no tool in particular: a matrix, or a long table."""

from pathlib import Path
from typing import Any

import xarray as xr

from xr_agedepth.io.formats import long, matrix, sisal
from xr_agedepth.io.formats.common.age_columns import GivenDepths
from xr_agedepth.io.table.model import Table
from xr_agedepth.io.table.sources.loading import load_table


def read(
    path: Path,
    *,
    rows: str | None = None,
    depths: GivenDepths | None = None,
    iteration: str | int | None = None,
    depth: str | int | None = None,
    age: str | int | None = None,
    sheet: str | int | None = None,
    variable: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    format: str | None = None,
) -> xr.Dataset:
    """Open a table as whichever of the two it is. The options are those of both."""
    table = load_table(path, sheet=sheet, variable=variable, delimiter=delimiter, decimal=decimal)
    options = {"rows": rows, "depths": depths, "iteration": iteration, "depth": depth, "age": age}
    return from_table(table, options, format)


def from_table(table: Table, options: dict[str, Any], format: str | None) -> xr.Dataset:
    """The core in a table, given the options of `read` that are about its layout."""
    iteration, depth, age = options["iteration"], options["depth"], options["age"]
    named = iteration is not None or age is not None or format in ("long", "hamstr")
    open_ended = format != "matrix" and options["rows"] is None and options["depths"] is None
    if named or (open_ended and long.fits(table)):
        return long.from_table(table, iteration, depth, age, format)
    if options["depths"] is None and sisal.fits(table):
        return sisal.from_table(table, format)
    return matrix.from_table(table, options["rows"], options["depths"], depth, format)
