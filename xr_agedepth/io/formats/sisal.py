"""SISAL's speleothem ensembles: sample, depth, then a column for each member."""

import re
from pathlib import Path

import numpy as np
import xarray as xr

from xr_agedepth.chronology.scales import age_attrs
from xr_agedepth.io.files import first_line
from xr_agedepth.io.formats import matrix
from xr_agedepth.io.formats.common.age_columns import (
    GivenDepths,
    build_core,
    filled_columns,
    is_apart,
)
from xr_agedepth.io.formats.common.interchangeability import (
    follows_depth,
    refuse_summary,
    require_draws,
)
from xr_agedepth.io.proxies.sample_ids import names_sample_id, with_sample_ids
from xr_agedepth.io.table.column_kinds import depth_units_of
from xr_agedepth.io.table.headers import words
from xr_agedepth.io.table.model import Table
from xr_agedepth.io.table.sources import rfiles
from xr_agedepth.io.table.sources.loading import load_table

_METHODS = "bacon|bchron|copra|lininterp|linreg|oxcal|stalage"
# Every entity's text files have the same names, so people add to them.
_NAME = re.compile(
    rf"(mc_.*|bchron)_ensemble\.txt|.*mc_(linint|{_METHODS})_ensemble.*\.txt|"
    rf"\d+-.+-({_METHODS})\.rdata",
    re.I,
)
# SISAL's scripts run these two models on depths in cm, and their text files keep that unit.
_IN_CM = re.compile(r"(bacon|bchron)_ensemble.*\.txt$", re.I)


def recognise(path: Path) -> bool:
    """Whether a file is named as SISAL names them, or has its first columns."""
    if _NAME.fullmatch(path.name) or re.match(r"\W*sample_id\W+depth_sample\b", first_line(path)):
        return path.is_file()
    return rfiles.mentions(path, b"\x09sample_id") and rfiles.mentions(path, b"depth_sample")


def read(
    path: Path,
    *,
    variable: str | None = None,
    depths: GivenDepths | None = None,
    format: str | None = None,
) -> xr.Dataset:
    """Open a table. A hiatus is a row of NA, so nothing is dated between its neighbours.

    ``depths`` are for a file of ages alone, which some versions of the scripts write for Bchron.
    """
    table = load_table(path, variable=variable)
    if depths is not None:
        core = matrix.from_table(table, None, depths, None, format)
        return core.assign(age=core["age"].assign_attrs(age_attrs("BP")))
    return from_table(table, format)


def fits(table: Table) -> bool:
    """Whether a table has SISAL's names for the sample and its depth, however they are spelled."""
    names = {"".join(words(label.name)) for label in map(table.label, _first_columns(table))}
    return names >= {"sampleid", "depthsample"}


def _first_columns(table: Table) -> range:
    return range(min(len(table.headers), 4))


def from_table(table: Table, format: str | None) -> xr.Dataset:
    """The core in a table, with the number of the sample at each depth if the table has it."""
    columns = filled_columns(table)
    if len(columns) < 3:
        raise ValueError(f"{table.source} has {len(columns)} columns, so it is no SISAL ensemble.")
    depth, *others = columns[_depth_column(table) :]
    ids = [column for column in _first_columns(table) if names_sample_id(table.label(column).name)]
    ids = ids if any(table.headers) else [*range(depth)]
    others = [column for column in others if column not in ids]
    refuse_summary(table.source, [table.headers[column] for column in others])
    members = matrix.members_among(table, others)
    names = [table.headers[column] for column in members]
    _place_hiatuses(table, depth, members)
    units = depth_units_of(table.label(depth)) or ("cm" if _IN_CM.search(table.source) else "mm")
    core = build_core(table, depth, members, kind="sisal", scale="BP", depth_units=units)
    core = matrix.noting_others(core, table, others, members)
    if ids:
        rows = np.argsort(table.values[:, depth], kind="stable")[: core.sizes["depth"]]
        core = with_sample_ids(core, table.values[rows, ids[0]])
    return core if format else require_draws(core, names, format="sisal")


def _depth_column(table: Table) -> int:
    """The column of depths. Without names, it is the last of the first two that is no member."""
    for word, offset in (("depth", 0), ("sample", 1)):
        for column, header in enumerate(table.headers[:4]):
            if word in header.lower():
                return column + offset
    samples = table.values[:, 0]
    whole = not (samples % 1 > 0).any()
    if whole and _is_no_member(table, 1):
        return 1
    if _is_no_member(table, 0) and follows_depth(np.fmax.reduce(table.values[:, 1:], axis=1)):
        return 0
    raise ValueError(
        f"{table.source} has no column of depths before its ages. Give the depths of the "
        f"entity's samples with depths=, as an array or a file."
    )


def _is_no_member(table: Table, column: int) -> bool:
    return is_apart(table.values[:, column], table.values[:, column + 1 : column + 201].T)


def _place_hiatuses(table: Table, depth: int, members: list[int]) -> None:
    """Give a hiatus row that has no depth one between its neighbours, so that it is kept."""
    depths = table.values[:, depth]
    for row in np.flatnonzero(np.isnan(depths[1:-1])) + 1:
        if np.isnan(table.values[row, members]).all():
            depths[row] = (depths[row - 1] + depths[row + 1]) / 2
