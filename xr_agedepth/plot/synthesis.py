"""What many records share: their composite and their principal components."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.ticker import MaxNLocator

from xr_agedepth.plot.parts import labels, layout
from xr_agedepth.plot.parts.bands import centre_of
from xr_agedepth.plot.parts.colours import BLUE, GREY, VERMILION
from xr_agedepth.plot.parts.histograms import draw_rows
from xr_agedepth.plot.parts.layout import Drawn, Panels, Size, Target
from xr_agedepth.plot.parts.reducing import Intervals, computed, quantiles_of, thinned
from xr_agedepth.plot.parts.time_axes import on_scale_of_axes
from xr_agedepth.plot.series import draw_series

_MOST_NAMED, _MOST_MODES = 30, 24
_MODE_VARIABLES = ("scores", "loadings", "variance_explained")


@on_scale_of_axes
def composite(
    found: xr.Dataset,
    *,
    intervals: Intervals | None = None,
    iterations: int = 0,
    legend: bool = True,
    ax: Target = None,
    figsize: Size = None,
) -> Drawn:
    """Draw the shared signal as ribbons, with the records' mean, above their mean number.

    Given one axes, or composites of several proxies, the number is left out. With no signal, as for
    one record, the ribbons are the mean's spread over iterations. The parameters are those of
    `ribbons`.

    Returns
    -------
    Axes, or an array of them for several panels

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> cube = xa.tutorial.core(iterations=50).agedepth.resample()
    >>> [ax.get_ylabel() for ax in cube.agedepth.composite("proxy").agedepth.plot()]
    ['Composite (mean z-score)', 'Records']
    """
    mean, signal = found["composite"], found.get("signal")
    dims = layout.other_dims(mean, "age")
    count = layout.count_panels(mean, dims)
    reduced = computed(
        "age",
        mean=quantiles_of(mean, intervals),
        mean_singles=thinned(mean, iterations),
        signal=None if signal is None else quantiles_of(signal, intervals),
        signal_singles=None if signal is None else thinned(signal, iterations),
        count=None if dims or "count" not in found else found["count"].mean("iteration"),
    )
    records = reduced.pop("count", None)
    if records is None:
        panels = Panels.grid(count, ax, figsize)
    else:
        panels = Panels.column([2.8, 0.8], ax, figsize)
    entries: dict[str, Any] = {}
    for axes, place in zip(panels.axes, layout.places(mean, dims), strict=False):
        part = {name: values.isel(place) for name, values in reduced.items()}
        if _has_values(part.get("signal")):
            shown, singles = part["signal"], part.get("signal_singles")
            entries |= draw_series(axes, "age", shown, singles, label="Shared signal")
            name, median = "Mean of the records", centre_of(part["mean"])[1]
            (entries[name],) = axes.plot(shown["age"], median, color=VERMILION, lw=0.8, label=name)
        else:
            shown = part["mean"]
            entries |= _as_spread(draw_series(axes, "age", shown, part.get("mean_singles")))
        if found.attrs.get("standardised"):
            shown = shown.assign_attrs(units="mean z-score")
        labels.value_axis(axes.yaxis, shown.assign_attrs(long_name="composite"))
        panels.title(axes, labels.panel_name(shown, dims) if dims else "")
    if records is not None and len(panels.axes) > 1:
        axes = panels.axes[1]
        axes.fill_between(records["age"], records, step="mid", color=GREY, alpha=0.5, lw=0)
        axes.set(ylabel="Records", ylim=(0, None), xmargin=0)
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        labels.age_axis(axes.xaxis, records["age"])
    return panels.finish(entries, legend=legend)


def _has_values(quantiles: xr.DataArray | None) -> bool:
    return quantiles is not None and bool(quantiles.notnull().any())


def _as_spread(entries: dict[str, Any]) -> dict[str, Any]:
    """Rename the intervals of a result within iterations, which seldom hold the truth."""
    for name, artist in entries.items():
        artist.set_label(name.replace("interval", "of iterations (ages and measurements only)"))
    return {artist.get_label(): artist for artist in entries.values()}


@on_scale_of_axes
def pca(
    found: xr.Dataset,
    *,
    modes: int = 2,
    intervals: Intervals | None = None,
    legend: bool = True,
    ax: Target = None,
    figsize: Size = None,
) -> Drawn:
    """Draw each mode's scores against age, beside its loadings, under the variance it explains.

    They are those of the true records. The variance is given no interval, since its draws
    too often miss the truth. The other parameters are those of `ribbons`.

    Parameters
    ----------
    modes : int
        How many of the leading modes to draw, at most.

    Returns
    -------
    array of Axes
        One row for each mode: scores, then loadings.

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> cube = xa.tutorial.core(iterations=50).agedepth.resample()
    >>> cube.agedepth.pca("proxy").agedepth.plot().shape
    (2, 2)
    """
    if modes < 1:
        raise ValueError(f"modes must be at least 1, not {modes}.")
    found = found.isel(mode=slice(modes)) if "mode" in found.dims else found
    dims = layout.other_dims(found["scores"], "age")
    within = layout.other_dims(found["loadings"], *dims)
    count = layout.count_panels(found["scores"], dims, _MOST_MODES)
    records = int(np.prod([found.sizes[dim] for dim in within]))
    is_true = all(f"{name}_true" in found for name in _MODE_VARIABLES)
    reduced = _mode_quantiles(found, "_true" * is_true, intervals)
    if is_true and not _has_values(reduced["variance_explained"]):
        is_true, reduced = False, _mode_quantiles(found, "", intervals)
    panels = _pairs(count, records, ax, figsize)
    pairs = np.array(panels.axes, dtype=object).reshape(count, 2)
    entries: dict[str, Any] = {}
    for (left, right), place in zip(pairs, layout.places(found["scores"], dims), strict=True):
        scores, loadings, shares = (values.isel(place) for values in reduced.values())
        drawn = draw_series(left, "age", scores)
        entries |= drawn if is_true else _as_spread(drawn)
        labels.set_label(left.yaxis, labels.with_units("Score", scores.attrs.get("units")))
        name = labels.panel_name(scores, [*dims, "mode"], proxy=True)
        is_first = scores.coords.get("mode", 1) == 1
        share = f"about {100 * centre_of(shares)[1]:.0f}% of variance" + " within iterations" * (
            not is_true
        )
        Panels([left]).title(left, f"{name}: {share}")
        draw_rows(right, loadings, within, color=BLUE)
        if not is_true:
            _as_spread({str(bars.get_label()): bars for bars in right.collections})
        right.axvline(0, color=GREY, lw=0.6)
        right.set_xlabel("Loading")
        if is_true and not is_first:
            Panels([right]).title(right, "Bars may be too short")
        if records > _MOST_NAMED:
            right.set(yticks=[], ylabel=f"{records} records, in order")
    panels.finish(entries, legend=legend)
    return pairs


def _mode_quantiles(
    found: xr.Dataset, suffix: str, intervals: Intervals | None
) -> dict[str, xr.DataArray]:
    wanted = zip(_MODE_VARIABLES, (intervals, intervals, 0.95), strict=True)
    return computed("age", **{n: quantiles_of(found[n + suffix], own) for n, own in wanted})


def _pairs(count: int, records: int, ax: Target, figsize: Size) -> Panels:
    if ax is not None:
        return Panels(layout.given_axes(ax, 2 * count))
    height = max(2.0, 0.5 + 0.15 * min(records, _MOST_NAMED))
    figure = layout.new_figure(figsize, (layout.WIDTH + 0.5, 0.8 + count * height))
    axes = figure.subplots(count, 2, sharex="col", squeeze=False, width_ratios=[3, 1])
    return Panels(list(axes.flat), figure, columns=2, shared=True)
