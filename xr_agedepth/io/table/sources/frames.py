"""Any table as a DataFrame."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from xr_agedepth.io.files import PathLike, existing
from xr_agedepth.io.table.headers import numbered
from xr_agedepth.io.table.measurements import Missing, Treatment, clean, obstacle
from xr_agedepth.io.table.model import Table
from xr_agedepth.io.table.sources.loading import load_table


def read_table(
    path: PathLike,
    *,
    sheet: str | int | None = None,
    table: str | int | None = None,
    variable: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: Missing = None,
    below_detection: Treatment = None,
    above_detection: Treatment = None,
) -> pd.DataFrame:
    """Read a table that needs no depths, such as sea levels or an instrumental series.

    It takes the files that `read_proxies` takes, and keeps every column that has content.

    Parameters
    ----------
    path : str or path
        CSV, TSV, aligned text, Excel, ODS, NOAA template, PANGAEA, LiPD or R data.
    sheet, table, variable, delimiter, decimal, missing, below_detection, above_detection
        As in `read_proxies`.

    Returns
    -------
    DataFrame
        Columns are named as in the header, with their units, and ``attrs["units"]`` maps them to
        the units alone. Numbers are floats, and missing values NaN. A column of numbers with text
        among them gives a warning and keeps that text, so that it cannot be used unawares.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import xr_agedepth as xa
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "rain.csv")
    ...     _ = path.write_text("Year (AD);Rain (mm)\\n2001;812,5\\n2002;n/a\\n")
    ...     xa.read_table(path)
       Year (AD)  Rain (mm)
    0     2001.0      812.5
    1     2002.0        NaN
    """
    found = load_table(
        existing(path),
        sheet=sheet,
        table=table,
        variable=variable,
        delimiter=delimiter,
        decimal=decimal,
    )
    clean(found, missing, below_detection, above_detection)
    filled = np.asarray(~np.isnan(found.values).all(axis=0))
    kept = [c for c, header in enumerate(found.headers) if header or filled[c] or c in found.text]
    names = dict(zip(numbered([_title(found, column) for column in kept]), kept, strict=True))
    frame = pd.DataFrame({name: _cells(found, column) for name, column in names.items()})
    frame.attrs["units"] = {
        n: found.label(c).units for n, c in names.items() if found.label(c).units
    }
    return frame


def _title(table: Table, column: int) -> str:
    header, units = table.headers[column] or f"column {column + 1}", table.label(column).units
    return (
        f"{header} ({units})" if units and not header.endswith((")", "]", f" {units}")) else header
    )


def _cells(table: Table, column: int) -> Any:
    if not table.text.get(column):
        return table.values[:, column]
    if not table.is_text(column):
        warnings.warn(str(obstacle(table, column)), stacklevel=3)
    cells = table.values[:, column].astype(object)
    cells[list(table.text[column])] = list(table.text[column].values())
    return cells
