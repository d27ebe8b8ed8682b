"""The dates that a run was fitted to, from the tables in its folder."""

import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import xarray as xr

from xr_agedepth.chronology.dates import CALENDAR, CURVE_CODES, LEAD, curve_name, joined
from xr_agedepth.io.dates.reading import as_dates
from xr_agedepth.io.formats.bacon.evidence import Evidence

_LARGEST_BYTES, _MOST_TABLES = 200_000, 20


def run_dates(evidence: Evidence, bottom: float, *, in_ce: bool) -> xr.Dataset | None:
    """The run's own table and, for Plum, its other dates. A run opens without them too."""
    own = next(filter(None, map(_read, evidence.run.tables)), None)
    if own is None or (LEAD in own["curve"]) != evidence.plum:
        return None
    if not evidence.plum:
        return _as_fitted(own, evidence, bottom, in_ce)
    for path in sorted(evidence.run.out.parent.glob("*.[cC][sS][vV]"))[:_MOST_TABLES]:
        other = None if path in evidence.run.tables else _read(path)
        if (
            other
            and LEAD not in other["curve"]
            and (used := _as_fitted(other, evidence, bottom, in_ce))
        ):
            return joined(used, own)
    return own


def _read(path: Path) -> xr.Dataset | None:
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        return as_dates(path) if path.stat().st_size <= _LARGEST_BYTES else None
    return None


def _as_fitted(
    table: xr.Dataset, evidence: Evidence, bottom: float, in_ce: bool
) -> xr.Dataset | None:
    """The rows that the run used, on the curves and with the offsets of its settings."""
    settings, curves = evidence.settings, table["curve"].to_numpy().astype(object)
    if settings.text("cc") in tuple("01234"):
        curves[~table["curve_is_stated"].to_numpy()] = CURVE_CODES[int(settings.text("cc"))]
    for code in (1, 2, 3):
        curves[curves == CURVE_CODES[code]] = (
            curve_name(settings.text(f"cc{code}")) or CURVE_CODES[code]
        )
    is_calendar, values = curves == CALENDAR, table["value"].to_numpy()
    columns = {
        "curve": curves.astype(str),
        "value": np.where(is_calendar & in_ce, 1950 - values, values),
    }
    kept = table["depth"].to_numpy() <= bottom
    if evidence.sampler:
        # rbacon's years CE have had no year zero in some versions.
        value, error, _ = evidence.sampler.dates.T
        same = np.isclose(table["error"].to_numpy()[:, None], error, rtol=1e-3)
        kept = (same & (np.abs(columns["value"][:, None] - value) <= 1)).any(axis=1)
    # rplum's settings have a stray 1 in this place.
    if not (evidence.plum or table["delta_r"].any() or table["delta_r_error"].any()):
        for name, keys in (
            ("delta_r", ("delta.R", "d.R")),
            ("delta_r_error", ("delta.STD", "d.STD")),
        ):
            stated = [number for key in keys for number in settings.numbers(key)]
            columns[name] = np.where(is_calendar, 0, stated[0] if stated else 0.0)
    table = table.assign({name: table[name].copy(data=data) for name, data in columns.items()})
    return table.isel(date=kept) if kept.any() else None
