"""clam: its variable ``chron``, exported beside the run's ``_ages.txt``."""

import re
import warnings
from pathlib import Path

import numpy as np
import xarray as xr

from xr_agedepth._types import Floats
from xr_agedepth.chronology.depths import parse_depth_units
from xr_agedepth.io.files import first_line, listing, read_text
from xr_agedepth.io.formats.common.age_columns import (
    GivenDepths,
    bare_ages,
    core_from,
    given_depths,
)
from xr_agedepth.io.formats.common.interchangeability import RANGES_ADVICE
from xr_agedepth.io.table.headers import words
from xr_agedepth.io.table.sources import rfiles
from xr_agedepth.io.table.sources.loading import load_table

_SUMMARY = re.compile(r"depth\s+min([\d.]+)%?\s+max[\d.]+%?\s+best", re.I)


def _summaries(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*_ages.txt")) if _SUMMARY.match(first_line(path))]


def recognise(path: Path) -> bool:
    """Whether a file is clam's summary, or a bare matrix called chron or lying beside one."""
    line = first_line(path)
    if _SUMMARY.match(line):
        return True
    named = path.stem.lower() == "chron"
    if re.match(r"[,;\s]*V1[,;\s]+V2\b", line):
        return named or bool(_summaries(path.parent))
    hinted = "chron" in words(path.stem) and not re.search("depth", line, re.I)
    return path.is_file() and (hinted or rfiles.recognise(path)) and bool(_summaries(path.parent))


def read(
    path: Path, *, depths: GivenDepths | None = None, variable: str | None = None
) -> xr.Dataset:
    """Open ``chron``, without its first column, which is the curve through the point estimates.

    ``depths`` is the run's ``_ages.txt``, if that is not beside it, or the depths themselves.
    """
    if _SUMMARY.match(first_line(path)):
        raise ValueError(
            f"{path.name} is clam's summary by depth, not its ensemble. After running clam, do "
            f"write.csv(chron, 'chron.csv') in R, put that file in this folder and open it. "
            f"{RANGES_ADVICE}"
        )
    variable = variable or ("chron" if rfiles.mentions(path, b"\5chron") else None)
    ages = bare_ages(load_table(path, variable=variable))[:, 1:].T
    given = Path(depths) if isinstance(depths, str | Path) else None
    if depths is None or (given and _SUMMARY.match(first_line(given))):
        knots, units = _from_summary(path, ages, [given] if given else _summaries(path.parent))
    else:
        knots, units = given_depths(depths)
    # clam writes years BP, or with BCAD calendar years, which fall with depth.
    falling = np.nansum((ages[:, -1] - ages[:, 0]) * (knots[-1] - knots[0])) < 0
    scale = "CE" if falling else "BP"
    return core_from(ages, knots, source=path.name, kind="clam", scale=scale, depth_units=units)


def _from_summary(path: Path, ages: Floats, summaries: list[Path]) -> tuple[Floats, str | None]:
    """The depths in the summary that was made from these ages, and their unit."""
    fits = {summary: _compare(summary, ages) for summary in summaries}
    best = min(fits, key=lambda summary: fits[summary][0], default=None)
    if best is None or fits[best][0] > 0.25:
        found = f"The ages in {listing(s.name for s in summaries)} are of another run. " * bool(
            fits
        )
        raise ValueError(
            f"{path.name} has clam's ages and no depths. {found}Put the _ages.txt of the same run "
            f"beside it, or give depths=."
        )
    depths = fits[best][1]
    knots = depths[-ages.shape[1] :]
    if len(knots) < len(depths):
        warnings.warn(
            f"{path.name} covers only depths {knots[0]:g} to {knots[-1]:g} of {depths[0]:g} to "
            f"{depths[-1]:g}: with a hiatus, clam keeps the curves of the deepest part alone.",
            stacklevel=2,
        )
    return knots, _depth_units(best.with_name(best.name.replace("_ages.txt", "_settings.txt")))


def _compare(summary: Path, ages: Floats) -> tuple[float, Floats]:
    """How far the ensemble's limits are from a summary's, in their widths, and its depths."""
    values = load_table(summary).values
    header = _SUMMARY.match(first_line(summary))
    if header is None or len(values) < ages.shape[1] or not len(ages):
        return np.inf, values[:, 0]
    tail = (1 - float(header[1]) / 100) / 2
    ranks = np.round(np.array([tail, 1 - tail]) * (len(ages) - 1)).astype(int)
    step = max(1, ages.shape[1] // 16)
    limits = np.sort(values[-ages.shape[1] :: step, 1:3], axis=1).T
    own = np.sort(ages[:, ::step], axis=0)[ranks]
    return float(np.nanmean(np.abs(own - limits) / (limits[1] - limits[0] + 4))), values[:, 0]


def _depth_units(settings: Path) -> str | None:
    match = re.search(r"(\S+) \[depth\]", read_text(settings)) if settings.is_file() else None
    return parse_depth_units(match[1]) if match else None
