"""Calibrations and trends."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from xr_agedepth._inputs.windows import age_tolerance
from xr_agedepth._mcmc.draws import SAMPLE_DIMS
from xr_agedepth.chronology.scales import scale_of
from xr_agedepth.inference.calibration.least_squares import predicted_quantiles
from xr_agedepth.plot.parts import labels
from xr_agedepth.plot.parts.bands import draw_outlines, draw_ribbons
from xr_agedepth.plot.parts.colours import GREY, INK, ORANGE, VERMILION
from xr_agedepth.plot.parts.layout import Drawn, Panels, Size, Target
from xr_agedepth.plot.parts.reducing import NESTED, Intervals, levels_of
from xr_agedepth.plot.parts.time_axes import on_scale, on_scale_of_axes
from xr_agedepth.plot.series import draw_series
from xr_agedepth.reductions.summary import summary

_METHODS = {"ols": "Least squares", "per_iteration": "Least squares by iteration"}


def _quantiles(draws: Any, intervals: Intervals) -> xr.DataArray:
    dims = [dim for dim in SAMPLE_DIMS if dim in draws.dims]
    found: xr.DataArray = draws.compute().quantile(
        levels_of(intervals), dims, skipna=False, keep_attrs=True
    )
    return found.sortby("age") if "age" in found.dims else found


def _require(fit: object, kind: str) -> None:
    if not isinstance(fit, xr.DataTree) or fit.attrs.get("agedepth_kind") != kind:
        source = "calibrate" if kind == "calibration" else "fit_trend"
        raise ValueError(f"This is not a {kind}. Draw the whole result of {source}.")


@on_scale_of_axes
def calibration(
    fit: xr.DataTree,
    *,
    classical: bool | xr.DataTree | xr.DataArray = True,
    intervals: Intervals = 0.95,
    legend: bool = True,
    ax: Target = None,
    figsize: Size = None,
) -> Drawn:
    """Draw a reconstruction with the observations, any held out, and the classical fit.

    The intervals are for the target itself, so they include the residual noise. The other
    parameters are those of `ribbons`.

    Parameters
    ----------
    fit : DataTree
        From ``calibrate``.
    classical : bool, DataTree or DataArray
        Whether to draw least squares on the proxy's median, fitted to the same observations. Or
        another calibration to draw in its place, or a cube to fit it to.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> cube = xa.tutorial.lake().agedepth.resample(range(1850, 2014), proxies="clay")
    >>> cube.agedepth.calibrate(xa.tutorial.lake_rainfall()).agedepth.plot().get_xlabel()
    'Year (CE)'
    """
    _require(fit, "calibration")
    found = _quantiles(fit["predictions"]["target"], intervals)
    other = _classical(fit, classical, float(np.max(intervals)))
    panels = Panels.grid(1, ax, figsize)
    (axes,) = panels.axes
    name = _METHODS.get(fit.attrs["method"], "Reconstruction")
    entries = draw_series(axes, "age", found, label=name)
    if other is not None:
        limits, method = other
        name = _METHODS.get(method, f"Method {method!r}")
        entries |= draw_outlines(axes, limits["age"].to_numpy(), limits, label=name, width=0.9)
    for group, name, face in (("observed_data", "Observed", INK), ("validation", "Held out", "w")):
        if group in fit.children:
            seen = fit[group]["target"]
            style: dict[str, Any] = {"ms": 3.5, "mec": INK, "mfc": face, "mew": 0.8, "zorder": 4}
            axes.plot(seen["age"], seen, "o", label=name, clip_on=False, **style)
    labels.value_axis(axes.yaxis, found)
    return panels.finish(entries, legend=legend)


def _classical(
    fit: xr.DataTree, given: bool | xr.DataTree | xr.DataArray, interval: float
) -> tuple[xr.DataArray, str] | None:
    """The median and the limits of the comparison, and the name of its method."""
    observed = fit["observed_data"].to_dataset()["target"]
    scale = scale_of(observed["age"])
    if isinstance(given, xr.DataTree):
        _require(given, "calibration")
        limits = _quantiles(on_scale(given, scale)["predictions"]["target"], interval)
        return limits, given.attrs["method"]
    if isinstance(given, xr.DataArray):
        median = summary(on_scale(given, scale), [0.5])["quantiles"].isel(quantile=0)
    elif not given or fit.attrs["method"] == "ols" or "constant_data" not in fit.children:
        return None
    else:
        median = fit["constant_data"].to_dataset()["proxy_median"]
    median, levels = median.sortby("age").transpose("age", ...), levels_of(interval)
    ages = median["age"].to_numpy()
    target = observed.sortby("age").reindex(
        age=ages, method="nearest", tolerance=age_tolerance(ages)
    )
    found = predicted_quantiles(median.to_numpy().reshape(ages.size, -1), target.to_numpy(), levels)
    return xr.DataArray(found, {"quantile": levels, "age": ages}), "ols"


@on_scale_of_axes
def trend(
    fit: xr.DataTree,
    *,
    intervals: Intervals = NESTED,
    rate_in: tuple[float, str] | None = None,
    legend: bool = True,
    ax: Target = None,
    figsize: Size = None,
) -> Drawn:
    """Draw the data with their errors and the fitted level, above its rate and change points.

    Error bars are one standard deviation. Values are shown less any land motion, as they were
    fitted. Given one axes, only the level is drawn. The other parameters are those of `ribbons`.

    Parameters
    ----------
    fit : DataTree
        From ``fit_trend``.
    rate_in : (float, str), optional
        A factor for the rate and the units that it gives, as ``(1000, "mm/year")`` for metres.

    Returns
    -------
    Axes, or an array of them for several panels

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> data = xa.tutorial.linear_trend()
    >>> len(xa.fit_trend(data.age, data.value, age_error=data.age_error).agedepth.plot())
    2
    """
    _require(fit, "trend")
    level, rate = (_quantiles(fit["predictions"][name], intervals) for name in ("level", "rate"))
    factor, units = rate_in or (1, rate.attrs.get("units"))
    changes = fit["posterior"].to_dataset().get("changepoint")
    panels = Panels.column([2.7, 1.5] + [0.8] * (changes is not None), ax, figsize)
    top, *lower = panels.axes
    entries = draw_series(top, "age", level)
    _draw_data(top, fit["observed_data"].to_dataset())
    labels.value_axis(top.yaxis, level)
    for axes in lower[:1]:
        draw_ribbons(axes, rate["age"].to_numpy(), rate * factor)
        axes.axhline(0, color=GREY, lw=0.6)
        per_year = "per year" in rate.attrs.get("long_name", "")
        name = "Rate per year" if per_year and not units else "Rate"
        labels.set_label(axes.yaxis, labels.with_units(name, units))
        labels.in_full(axes.yaxis)
    if changes is not None:
        _draw_changes(panels.axes, changes.transpose("change", ...).to_numpy(), level["age"].values)
    for axes in panels.axes:
        labels.age_axis(axes.xaxis, level["age"])
        axes.set_xmargin(0.01)
    return panels.finish(entries, legend=legend)


def _draw_data(ax: Axes, data: xr.Dataset) -> None:
    corrected = "corrected_value" in data
    errors = {"xerr": data["age_error"].to_numpy(), "yerr": data["value_error"].to_numpy()}
    given: dict[str, Any] = {key: error for key, error in errors.items() if error.any()}
    name = "Data" + " less land motion" * corrected + ", ±1 s.d." * bool(given)
    values = data["corrected_value" if corrected else "value"].to_numpy()
    style: dict[str, Any] = {"ms": 2.5, "color": INK, "ecolor": "0.55", "elinewidth": 0.6}
    ax.errorbar(data["age"].to_numpy(), values, fmt="o", label=name, zorder=0.9, **style, **given)


def _draw_changes(axes: list[Axes], changes: Any, ages: Any) -> None:
    """Each change point's median through all panels, and its density in the third."""
    edges = np.linspace(min(ages.min(), changes.min()), max(ages.max(), changes.max()), 151)
    for k, draws in enumerate(changes):
        for ax in axes:
            ax.axvline(np.median(draws), c=VERMILION, lw=0.9, ls="--", label="Change point, median")
        for ax in axes[2:]:
            heights = np.histogram(draws, edges, density=True)[0]
            ax.stairs(heights, edges, fill=True, color=(VERMILION, ORANGE)[k % 2], alpha=0.55)
            ax.set(yticks=[], ylabel="Change point")
