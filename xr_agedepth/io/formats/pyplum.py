"""Runs of PyPlum, whose ``.out`` file has the columns of Bacon's."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from xr_agedepth.chronology.core import make_core
from xr_agedepth.io.files import read_text
from xr_agedepth.io.formats.bacon import folder
from xr_agedepth.io.formats.bacon.chain import Chain, glance
from xr_agedepth.io.formats.bacon.reader import is_pyplum, runs_at
from xr_agedepth.io.formats.bacon.sections import elbows


def _look_alike(path: Path) -> str | None:
    if path.is_dir():
        return None
    # PyPlum spells it "Simulaltions".
    if re.fullmatch(r"Simulal?tions_.+_\d+_[\d.]+\.txt", path.name):
        return "holds ages that were sorted at each depth, so its columns are not age-depth curves"
    if re.match(rb'[\s"]*#\W*depth\W+min\W+max\W+mean\W+median\W*[\r\n]', glance(path)):
        return "is a summary of ages by depth, not an ensemble"
    runs = folder.runs_in(path.parent) if "settings" in path.name.lower() else []
    if any(run.settings == path and is_pyplum(run) for run in runs):
        return "holds the settings of a run, not an ensemble"
    return None


def recognise(path: Path) -> bool:
    """Whether ``path`` is a run of PyPlum, or a file that could be taken for one."""
    runs = runs_at(path)
    return all(map(is_pyplum, runs)) if runs else _look_alike(path) is not None


def _geometry(settings: Path) -> tuple[float, int, float]:
    """The thickness and number of the sections, and the top depth, which go by line number."""
    lines = [line.strip() for line in read_text(settings).strip().splitlines()]
    try:
        depths = [float(depth) for depth in lines[19].split(",") if depth.strip()]
        # Line 14 has the thickness too, but rounded to three decimals.
        thick, sections = (depths[-1] - depths[0]) / (len(depths) - 1), int(float(lines[14]))
    except (IndexError, ValueError, ZeroDivisionError):
        raise ValueError(
            f"{settings} is damaged or is not from PyPlum: line 15 should be the number of "
            f"sections, and line 20 their depths. Restore it."
        ) from None
    if lines[18] != "False":
        raise ValueError(
            f"{settings}: line 19 is {lines[18]!r}, so the run's columns are not accumulation "
            f"rates. Only runs that have False there can be read."
        )
    return float(f"{thick:.12g}"), sections, depths[0]


def read(
    path: Path,
    *,
    run: int | str | None = None,
    thick: float | None = None,
    top: float | None = None,
    chunks: Any = None,
) -> xr.Dataset:
    """Open a run of PyPlum, without its first row, which is the sampler's starting point.

    Parameters
    ----------
    path : Path
        The run's folder or its ``.out`` file.
    run : int or str, optional
        Which of several runs to open: its number of sections or its name.
    thick, top : float, optional
        The thickness of a section and the top depth in cm, if the settings are missing or are of
        another run. The top is then 0 by default.
    chunks : optional
        If given, or if the file is over 128 MB, rows are parsed when needed.

    Returns
    -------
    Dataset
        A core, in years BP.
    """
    if content := _look_alike(path):
        raise folder.refusal(path, content)
    found = folder.find_run(path, run)
    chain, settings = Chain(found.out), found.settings
    stated, sections, first = _geometry(settings) if settings else (np.nan, 0, 0.0)
    source = "given"
    if settings and sections == chain.sections:
        if thick is not None and not np.isclose(thick, stated):
            raise ValueError(f"thick={thick:g} contradicts {settings}, which gives {stated:g}.")
        thick, source = stated, settings.name
    if thick is None or not 0 < thick < np.inf:
        raise ValueError(
            f"The settings of {found.out}, with {chain.sections} sections, are missing or of "
            f"another run. Give the thickness of its sections in cm as thick=."
        )
    top = first if top is None else top
    ages = chain.ages(thick, skip=1, lazy=chunks is not None)
    attrs = {"source": found.out.name, "source_format": "pyplum", "sections": chain.sections}
    attrs |= {"thick": float(thick), "thick_source": source, "top": float(top), "burn_in": 1}
    depths = elbows(top, thick, chain.sections)
    return make_core(ages, depths, scale="BP", depth_units="cm", attrs=attrs)
