"""The rows that a trend is fitted to, and reading them from the columns of a table."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_agedepth._inputs.numbers import as_measurements
from xr_agedepth._inputs.series import stated_scale, units_of
from xr_agedepth._types import Floats, Ints
from xr_agedepth.chronology import scales

COLUMNS = ("age", "value", "age_error", "value_error")


class Observations(NamedTuple):
    """Rows in the user's units. They may hold NaN until `complete_rows` has seen them."""

    columns: dict[str, Floats]  # Those of COLUMNS, `gia_rate` and, for a core, `depth`.
    loadings: Floats  # (factor, row): the parts of the age errors that rows share.
    scale: str | None
    name: str
    units: str


def from_table(columns: Mapping[str, Any], *, scale: str | None, units: str | None) -> Observations:
    """Observations from arrays, Series or DataArrays, with the labels that those carry."""
    age, value = columns["age"], columns["value"]
    numbers = as_columns(columns)
    name = getattr(value, "name", None)
    return Observations(
        columns=numbers,
        loadings=np.empty((0, numbers["age"].size)),
        scale=stated_scale(age) if scale is None else scales.named_scale(scale),
        name=name if isinstance(name, str) else "value",
        units=units or units_of(value),
    )


def as_columns(columns: Mapping[str, Any]) -> dict[str, Floats]:
    """Arrays of one length. Columns other than age and value may be single numbers."""
    _check_pairing(columns)
    numbers = {name: as_measurements(column, name) for name, column in columns.items()}
    size = numbers["age"].size
    for name, column in numbers.items():
        if column.ndim != 1 and (column.ndim or name in ("age", "value")):
            raise ValueError(
                f"{name} must be one column of numbers, and has the shape {column.shape}. For an "
                f"ensemble of ages, use core.agedepth.fit_trend."
            )
        if column.ndim and column.size != size:
            raise ValueError(
                f"age and {name} must have the same length, and have {size} and {column.size}."
            )
        if name.endswith("error") and (column < 0).any():
            raise ValueError(
                f"{name} is negative ({np.nanmin(column):g}). Errors are standard deviations: "
                f"give zero or more, and NaN for what is missing."
            )
    return {name: np.broadcast_to(column, size).copy() for name, column in numbers.items()}


def _check_pairing(columns: Mapping[str, Any]) -> None:
    """Rows pair by position, which is surely not meant if their labels are in another order."""
    labelled = [(k, c.index) for k, c in columns.items() if isinstance(c, pd.Series)]
    for name, index in labelled[1:]:
        first, labels = labelled[0]
        if len(index) == len(labels) and not index.equals(labels) and index.isin(labels).all():
            raise ValueError(
                f"{first} and {name} have the same index in different orders. Take both from one "
                f"table, or pass .to_numpy() to pair them by position."
            )


def complete_rows(observations: Observations) -> tuple[Observations, Ints]:
    """The rows with nothing missing, and their positions."""
    columns = observations.columns
    missing = np.isnan([columns[name] for name in (*COLUMNS, "gia_rate")]).any(axis=0)
    kept = np.flatnonzero(~missing)
    return take_rows(observations, kept), kept


def take_rows(observations: Observations, rows: Ints) -> Observations:
    return observations._replace(
        columns={name: column[rows] for name, column in observations.columns.items()},
        loadings=observations.loadings[:, rows],
    )
