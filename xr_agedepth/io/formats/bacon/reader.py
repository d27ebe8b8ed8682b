"""From the files of a Bacon or Plum run to a core."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from xr_agedepth._inputs.choices import one_of
from xr_agedepth._types import Bools, Floats
from xr_agedepth.chronology.breaks import insert_slumps, with_boundary, with_hiatus
from xr_agedepth.chronology.core import make_core, to_scale
from xr_agedepth.chronology.dates import with_dates
from xr_agedepth.chronology.scales import parse_scale
from xr_agedepth.io.formats.bacon import folder, innovations, sections
from xr_agedepth.io.formats.bacon.breaks import find_breaks
from xr_agedepth.io.formats.bacon.chain import first_rows, opening
from xr_agedepth.io.formats.bacon.dates import run_dates
from xr_agedepth.io.formats.bacon.evidence import Evidence, gather
from xr_agedepth.io.formats.bacon.slumps import Slumps, find_slumps, paired


def is_pyplum(run: folder.Run) -> bool:
    """Whether PyPlum made a run: its settings have no names, and its rows three decimals."""
    if run.bacon:
        return False
    if settings := run.settings:
        return re.match(rb"\s*[\d.]+\s*[\r\n][^#]*$", opening(settings)) is not None
    fields = [field for row in first_rows(run.out, 8) for field in row]
    return b"," in opening(run.out) and all(re.fullmatch(rb"-?\d+\.\d{3}", f) for f in fields)


def runs_at(path: Path) -> list[folder.Run]:
    """The runs that a folder holds, or the one that a file is the ensemble of."""
    if path.is_dir():
        return folder.runs_in(path) if folder.is_run_folder(path) else []
    if folder.look_alike(path) or not folder.is_chain(path):
        return []
    return [folder.find_run(path)]


def recognise(path: Path) -> bool:
    """Whether ``path`` is a run of Bacon or Plum, or a file that could be taken for one."""
    if runs := runs_at(path):
        return not all(map(is_pyplum, runs))
    if path.is_dir():
        return folder.is_run_folder(path)
    return folder.is_sampler_input(path) or folder.look_alike(path) is not None


def read(
    path: Path,
    *,
    run: int | str | None = None,
    thick: float | None = None,
    top: float | None = None,
    slumps: ArrayLike | None = None,
    hiatuses: ArrayLike | None = None,
    boundaries: ArrayLike | None = None,
    burn_in: int | None = None,
    curves: str | None = None,
    chunks: Any = None,
) -> xr.Dataset:
    """Open a run of rbacon or rplum. The options are for what its folder cannot tell.

    Parameters
    ----------
    path : Path
        The run's folder, or its ``.out`` or ``.bacon`` file.
    run : int or str, optional
        Which of several runs to open: its number of sections, K, or its name.
    thick, top : float, optional
        The thickness of a section and the depth of the top elbow.
    slumps : sequence of (top, bottom), optional
        The slumps that the run was given, in true depths.
    hiatuses, boundaries : sequence of float, optional
        The hiatuses or boundaries that the run was given, in true depths.
    burn_in : int, optional
        The number of leading rows to drop. A finished run has no burn-in left.
    curves : {"reported", "sampled"}, optional
        The curves that rbacon reported, or those that its sampler fitted to the dates. The default
        is the reported ones, with a warning if the two differ much.
    chunks : optional
        If given, or if the file is over 128 MB, rows are parsed when needed.

    Returns
    -------
    Dataset
        A core, in years BP or, for a run with ``BCAD=TRUE``, in years CE. A run whose
        ``age.unit`` is kyr or Myr is in ka or Ma.
    """
    one_of("curves", curves, ("reported", "sampled", None))
    evidence = gather(folder.find_run(path, run))
    slumped = find_slumps(evidence) if slumps is None else paired(slumps)
    gaps, bends = find_breaks(evidence, slumped, hiatuses, boundaries)
    thick, thick_source = sections.find_thick(evidence, slumped, thick)
    given_top = top
    top = sections.find_top(evidence, thick, slumped) if top is None else top
    if thick_source == "inferred" and not evidence.sampler:
        sections.check_inferred(evidence, top, thick, slumped)
    skip = _burn_in(evidence) if burn_in is None else burn_in
    scale = _own_scale(evidence)

    # The sampler starts its sections at d.min itself, which rbacon rounds down when it reports.
    fitted_top = evidence.sampler.dmin if evidence.sampler else top
    if evidence.sampler is None and given_top is None and evidence.depth_range:
        fitted_top = evidence.depth_range[0]
    restarts = _restarts(evidence, fitted_top, thick, np.concatenate([gaps, bends]))
    innovations.warn_of_memory(evidence, thick, skip)
    if restarts is not None and curves is None:
        innovations.warn_of_difference(evidence, thick, restarts, skip)
    if curves != "sampled":
        restarts = None
    elif restarts is not None and given_top is None:
        top = fitted_top

    ages = evidence.chain.ages(thick, skip=skip, lazy=chunks is not None, restarts=restarts)
    core = make_core(
        ages,
        sections.elbows(top, thick, evidence.chain.sections),
        scale=scale,
        depth_units=evidence.settings.text("depth.unit") or evidence.settings.text("unit") or None,
    )
    for depth in gaps:
        core = with_hiatus(core, depth, side="above")
    for depth in bends:
        core = with_boundary(core, depth)
    if slumped:
        core = insert_slumps(core, list(slumped))
    if scale is None:
        core["age"].attrs["units"] = evidence.settings.text("age.unit")
    elif scale == "BP" and _reports_ce(evidence):
        core = to_scale(core, "CE")
    core = core.assign_attrs(
        _provenance(evidence),
        curves=curves or "reported",
        thick=float(thick),
        thick_source=thick_source,
        top=float(top),
        burn_in=skip,
        **_breaks_report(slumped, gaps, bends),
    )
    if dates := run_dates(evidence, float(core["depth"].max()), in_ce=_reports_ce(evidence)):
        core = with_dates(core, dates) if scale == "BP" else core
    small = isinstance(ages, np.ndarray) and core.variables["age"].chunks
    return core.load(scheduler="synchronous") if small else core


def _restarts(evidence: Evidence, top: float, thick: float, breaks: Floats) -> Bools | None:
    """The sections without memory, or None if the run's columns are true rates already."""
    restarts = innovations.restarts(sections.elbows(top, thick, evidence.chain.sections), breaks)
    return restarts if innovations.holds_innovations(evidence, restarts) else None


def _breaks_report(slumps: Slumps, gaps: Floats, bends: Floats) -> dict[str, str]:
    def true(free: float) -> float:
        for top, bottom in slumps:
            free += (bottom - top) * (free > top - 1e-9)
        return free

    listed = {
        "slumps": [f"{top:.10g}-{bottom:.10g}" for top, bottom in slumps],
        "hiatuses": [f"{true(depth):.10g}" for depth in gaps],
        "boundaries": [f"{true(depth):.10g}" for depth in bends],
    }
    return {f"run_{name}": ", ".join(depths) or "none" for name, depths in listed.items()}


def _burn_in(evidence: Evidence) -> int:
    if not evidence.chain.is_raw:
        return 0
    rows = evidence.chain.burn_in()
    evidence.warn(
        f"{evidence.run.out.name} is raw sampler output, left by a run that was cut short. "
        f"{rows} rows were dropped as burn-in; set another number with burn_in=."
    )
    return rows


def _own_scale(evidence: Evidence) -> str | None:
    """The scale of the ``.out`` file. That is the scale of the dates, which age.unit names."""
    unit = evidence.settings.text("age.unit")
    scale = parse_scale(unit)
    in_years = re.search(r"(?i)^$|\b(a|y|yrs?|years?|jahre?|años|anos|ans)\b", unit)
    if scale in ("BP", "CE") or (scale is None and in_years):
        return "BP"
    if evidence.plum or (evidence.sampler and evidence.sampler.calibrates):
        evidence.warn(
            f"The settings of {evidence.run.out.name} have the age.unit {unit!r}, which is only a "
            f"label to rbacon. A run with radiocarbon or 210Pb is in years BP, and is read so."
        )
        return "BP"
    return scale


def _reports_ce(evidence: Evidence) -> bool:
    """Whether the run reported calendar years. The ``.out`` file is in BP regardless."""
    bcad = evidence.settings.text("BCAD")
    return bcad in ("1", "TRUE", "T") if bcad else evidence.summary_is_ce


def _provenance(evidence: Evidence) -> dict[str, Any]:
    attrs: dict[str, Any] = {
        "source": evidence.run.out.name,
        "source_format": "plum" if evidence.plum else "bacon",
        "sections": evidence.chain.sections,
    }
    if evidence.settings.entries:
        attrs["run_settings"] = json.dumps(evidence.settings.entries)
    if evidence.sampler and evidence.sampler.seed is not None:
        attrs["run_seed"] = evidence.sampler.seed
    if evidence.notes:
        attrs["notes"] = " ".join(evidence.notes)
    return attrs
