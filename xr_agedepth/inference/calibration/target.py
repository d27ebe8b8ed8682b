"""The instrumental series: reading its time axis, and pairing it with the cube's ages."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xr_agedepth._types import Bools, Floats, Ints
from xr_agedepth.chronology.scales import SCALES, convert, parse_scale, require_scale, scale_of
from xr_agedepth.inference.labels import units_of

MIN_SHARED = 5
_BARE_YEARS = re.compile(r"\s*(calendar[ _])?(years?|yrs?|a)\s*", re.IGNORECASE)
_TIME_COLUMN = re.compile(rf"{_BARE_YEARS.pattern}|age|date|time", re.IGNORECASE)
_INSTRUMENTAL_ERA = (1500, 2200)


class Target(NamedTuple):
    """Measured values at distinct, rising ages on the cube's scale."""

    age: Floats
    value: Floats
    attrs: dict[str, str]


class Pairs(NamedTuple):
    """Values of the target, and the positions of their ages in the cube."""

    position: Ints
    value: Floats

    def where(self, keep: Bools) -> "Pairs":
        return Pairs(self.position[keep], self.value[keep])


def read_target(target: Any, grid: xr.DataArray) -> Target:
    """A Series or 1-D DataArray, without its gaps and on the scale of the cube's ages."""
    series, axis_attrs = _as_series(target)
    try:
        value = series.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise ValueError(
            "The target's values must be numbers. pd.to_numeric(target, errors='coerce') turns "
            "the others into gaps."
        ) from None
    if np.isinf(value).any():
        raise ValueError("The target has infinite values. Replace them with NaN.")
    labels, scale = _read_axis(series.index, axis_attrs, grid)
    measured = ~np.isnan(value) & np.isfinite(labels)
    labels, value = labels[measured], value[measured]
    if not value.size:
        raise ValueError("The target has no values: it is empty or all NaN.")
    _refuse_repeats(labels, dated=hasattr(series.index, "year"))
    if scale is not None:
        labels = convert(labels, scale, require_scale(grid, f"A target on the {scale} scale"))
    attrs = {"long_name": series.attrs.get("long_name", series.name), "units": units_of(series)}
    order = np.argsort(labels)
    return Target(labels[order], value[order], {k: str(v) for k, v in attrs.items() if v})


def _as_series(target: Any) -> tuple["pd.Series[Any]", dict[str, Any]]:
    if isinstance(target, pd.DataFrame) and target.shape[1] == 2:
        times = [c for c in target if parse_scale(c) or _TIME_COLUMN.fullmatch(str(c))]
        target = target.set_index(times[0]) if len(times) == 1 else target
    if isinstance(target, pd.DataFrame) and target.shape[1] == 1:
        target = target.iloc[:, 0]
    if isinstance(target, pd.Series) and target.index.nlevels == 1:
        return target, {}
    if not isinstance(target, xr.DataArray):
        raise TypeError(
            f"The target must be a Series indexed by age or a DataArray on age, not a "
            f"{type(target).__name__}. From a table, use table.set_index('year')['rainfall']."
        )
    if target.ndim != 1 or target.dims[0] not in target.coords:
        raise ValueError(
            f"The target needs one dimension, with its ages as the coordinate. It has the "
            f"dimensions {target.dims} and the coordinates {tuple(target.coords)}."
        )
    series = target.to_series()
    series.attrs = dict(target.attrs)
    return series, target[target.dims[0]].attrs


def _read_axis(
    index: "pd.Index[Any]", attrs: dict[str, Any], grid: xr.DataArray
) -> tuple[Floats, str | None]:
    """The index as numbers, and its scale if it states one."""
    if index.inferred_type in ("date", "datetime") and not hasattr(index, "year"):
        index = pd.DatetimeIndex(index)
    if hasattr(index, "year"):
        return np.asarray(index.year, dtype=float), "CE"
    try:
        labels = np.asarray(index, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(
            f"The target must be indexed by ages or dates, not by labels such as {index[0]!r}. "
            f"Dates in text can be read with pd.to_datetime."
        ) from None
    scale = scale_of(xr.DataArray(0, attrs=attrs)) or parse_scale(index.name)
    if scale is None:
        _refuse_doubtful_scale(labels, str(index.name), attrs.get("units"), grid)
    return labels, scale


def _refuse_doubtful_scale(labels: Floats, name: str, units: Any, grid: xr.DataArray) -> None:
    """Unlabelled ages are on the cube's scale, unless there is a sign that they are not."""
    remedy = (
        "State the target's scale, as in target.rename_axis('Year (CE)') for a Series or "
        "target['age'].attrs['units'] = 'CE' for a DataArray (or 'BP', 'ka', 'Ma', 'b2k')."
    )
    if units and units != grid.attrs.get("units") and not _BARE_YEARS.fullmatch(str(units)):
        raise ValueError(f"The target's ages are in {units!r}, which is no known scale. {remedy}")
    modern = ((labels > _INSTRUMENTAL_ERA[0]) & (labels < _INSTRUMENTAL_ERA[1])).all()
    in_years = _BARE_YEARS.fullmatch(name) or _BARE_YEARS.fullmatch(str(units))
    if modern and in_years and scale_of(grid) not in (None, "CE"):
        raise ValueError(
            f"The target's {name!r} looks like calendar years, but the cube's ages are in "
            f"{scale_of(grid)}, so they would overlap wrongly or not at all. {remedy}"
        )


def _refuse_repeats(labels: Floats, dated: bool) -> None:
    distinct, counts = np.unique(labels, return_counts=True)
    if counts.max() > 1:
        groups = "target.index.year.rename('CE')" if dated else "level=0"
        raise ValueError(
            f"The target has repeated years ({distinct[counts.argmax()]:g} appears "
            f"{counts.max()} times). Aggregate it to one value a year in the way that suits it: "
            f"for a Series, target.groupby({groups}).mean(), or .sum(), .max() or .count()."
        )


def pair(target: Target, ages: Floats, scale: str | None) -> Pairs:
    """Match the target to the cube's ages, in the cube's order. Nothing is interpolated."""
    order = np.argsort(ages)
    rising = ages[order]
    # Wide enough for ages stored in single precision or converted between scales.
    tolerance = min(2e-7 * np.abs(ages).max(), 0.01 * np.diff(rising).min(initial=np.inf))
    inside = (target.age >= rising[0] - tolerance) & (target.age <= rising[-1] + tolerance)
    if not inside.any():
        raise ValueError(
            f"The target ({target.age[0]:g} to {target.age[-1]:g}) and the cube ({rising[0]:g} to "
            f"{rising[-1]:g} {scale or 'with no scale'}) do not overlap. If the target is on "
            f"another scale, say which, as in target.rename_axis('Year (CE)')."
        )
    age, value = target.age[inside], target.value[inside]
    nearest = np.searchsorted(rising, age - tolerance).clip(max=ages.size - 1)
    shared = np.abs(rising[nearest] - age) <= tolerance
    if not shared.all():
        _report_unshared(age, shared, SCALES[scale].years if scale else 1.0)
    position = order[nearest[shared]]
    return Pairs(np.sort(position), value[shared][np.argsort(position)])


def _report_unshared(age: Floats, shared: Bools, years_per_unit: float) -> None:
    problem = (
        f"Only {shared.sum()} of the target's {age.size} ages within the cube's range are shared "
        f"with the cube's grid ({age[~shared][0]:g} is not)"
    )
    remedy = "Resample the core on a grid that includes the target's ages"
    if shared.sum() < MIN_SHARED:
        raise ValueError(f"{problem}, and at least {MIN_SHARED} are needed. {remedy}.")
    if np.median(np.diff(age)) * years_per_unit < 0.9:
        # Those on the grid would all be from one season.
        raise ValueError(f"{problem}. {remedy}, or aggregate the target to one value a year.")
    warnings.warn(f"{problem}, and the rest are left out. {remedy} to use them.", stacklevel=4)


def split(pairs: Pairs, ages: Floats, holdout: Any) -> tuple[Pairs, Pairs | None]:
    """The pairs to fit, and those from one end of ``holdout`` to the other, both included."""
    if holdout is None:
        return pairs, None
    try:
        start, end = holdout
        ends = float(-np.inf if start is None else start), float(np.inf if end is None else end)
    except (TypeError, ValueError):
        raise ValueError(
            f"holdout must be two ages on the cube's scale, (start, end), not {holdout!r}."
        ) from None
    age = ages[pairs.position]
    on_an_end = np.isclose(age[:, None], ends, rtol=2e-7, atol=0).any(axis=1)
    held = on_an_end | ((age >= min(ends)) & (age <= max(ends)))
    if not held.any():
        raise ValueError(
            f"holdout={holdout!r} holds none of the shared ages, which run from {age.min():g} to "
            f"{age.max():g}. Give it on the cube's scale."
        )
    return pairs.where(~held), pairs.where(held)
