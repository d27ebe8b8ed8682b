"""Joining proxies to an ensemble by SISAL's ``sample_id``.

A speleothem that was measured from its base is modelled on depths from its top, while its proxy
tables keep the depths from the base. Joined by depth, such a record comes out upside down.
"""

import dataclasses
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xr_agedepth._types import Floats
from xr_agedepth.io.proxies.sample_depths import DepthColumns, depth_columns
from xr_agedepth.io.table.headers import Label, words
from xr_agedepth.io.table.model import Table

SAMPLE_ID = "sample_id"

# The table's depths and the ensemble's may each be in m, cm or mm, whatever their labels say.
_FACTORS = 10.0 ** np.arange(-3, 4)
_ABOUT_DEPTHS = ("depth_units", "depth_position", "thickness")


class Placed(NamedTuple):
    """A table, its depth column, and the options of `read_proxies` that still apply to it."""

    table: Table
    depth: DepthColumns
    options: dict[str, Any]


def names_sample_id(header: str) -> bool:
    return "".join(words(header)) in ("sampleid", "sampleids")


def with_sample_ids(core: xr.Dataset, ids: Floats) -> xr.Dataset:
    """The core with the number of the sample at each of its depths."""
    return core.assign_coords({SAMPLE_ID: ("depth", ids, {"long_name": "number of the sample"})})


def place_samples(core: xr.Dataset, given: Placed, *, depth_named: bool) -> Placed:
    """The table on the core's depths, if the two number their samples alike, or else as given.

    Where the numbers cannot be used, a user who has named the depth column is trusted.
    """
    if SAMPLE_ID not in core.coords or core[SAMPLE_ID].dims != ("depth",):
        return given
    table, knots = given.table, core["depth"].to_numpy()
    try:
        own = depth_columns(table, given.depth)
    except ValueError:
        if depth_named:
            raise
        own = []
    measured = table.values[:, own].mean(axis=1) if own else np.full(len(table.values), np.nan)
    by_id = pd.Series(knots, core[SAMPLE_ID].to_numpy()).groupby(level=0).first()
    ids = [column for column, header in enumerate(table.headers) if names_sample_id(header)]
    modelled = by_id.reindex(table.values[:, ids[0]]).to_numpy() if ids else np.empty(0)
    if np.isnan(modelled).all():
        if own and not depth_named:
            _check_direction(table.source, measured, knots)
        return given
    if not _agree(measured, modelled):
        if depth_named:
            return given
        raise ValueError(
            f"{table.source} puts its samples at other depths than the ensemble has for the same "
            f"{SAMPLE_ID}, so the two do not number them alike. To join the table by depth, name "
            f"its depth column with depth=."
        )
    columns = own or ids[:1]
    options = {key: value for key, value in given.options.items() if key not in _ABOUT_DEPTHS}
    label = Label("depth", core["depth"].attrs.get("units", ""))
    return Placed(_with_depths(table, columns, modelled, label), columns[0], options)


def _with_depths(table: Table, columns: list[int], depths: Floats, label: Label) -> Table:
    """A copy of a table with other depths in some of its columns."""
    values = table.values.copy()
    values[:, columns] = depths[:, None]
    text = {column: cells for column, cells in table.text.items() if column not in columns}
    described = table.described | dict.fromkeys(columns, label)
    return dataclasses.replace(table, values=values, text=text, described=described)


def _agree(measured: Floats, modelled: Floats) -> bool:
    """Whether a table's depths are the model's in some unit, from the top or from the base."""
    both = ~np.isnan(measured + modelled)
    if both.sum() < 2:
        return True
    scaled, modelled = _FACTORS[:, None] * measured[both], modelled[both]
    from_top, from_base = np.abs(scaled - modelled).max(axis=1), np.ptp(scaled + modelled, axis=1)
    return bool(min(from_top.min(), from_base.min()) <= 0.01 * np.ptp(modelled))


def _check_direction(source: str, measured: Floats, knots: Floats) -> None:
    """Without sample numbers, only the spacing of the samples can show which end is the top."""
    measured = measured[~np.isnan(measured)]
    if not measured.size:
        return
    from_top, from_base = (
        max(np.isin((factor * depths).round(6), knots.round(6)).mean() for factor in _FACTORS)
        for depths in (measured, measured.max() - measured)
    )
    remedy = (
        f"Give a table with SISAL's column {SAMPLE_ID}, which read_proxies keeps with "
        f"keep={SAMPLE_ID!r}. If its depths are from the top, name their column with depth=."
    )
    if from_base > max(0.9, from_top):
        raise ValueError(
            f"The depths of {source} fit the ensemble's best when measured from the base, so "
            f"joined by depth the record would be upside down. {remedy}"
        )
    if not from_top > 0.9 > from_base:
        warnings.warn(
            f"{source} has none of the ensemble's sample numbers, and is joined by depth. If the "
            f"speleothem was measured from its base, the record is upside down. {remedy}",
            stacklevel=4,
        )
