"""What many records share: their composite and their principal components."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.ticker import MaxNLocator

from xr_agedepth.plot.parts import labels, layout
from xr_agedepth.plot.parts.colours import BLUE, GREY
from xr_agedepth.plot.parts.histograms import draw_rows
from xr_agedepth.plot.parts.layout import Drawn, Panels, Size, Target
from xr_agedepth.plot.parts.reducing import Intervals, computed, quantiles_of, thinned
from xr_agedepth.plot.parts.time_axes import on_scale_of_axes
from xr_agedepth.plot.series import draw_series, ribbons

_MOST_NAMED, _MOST_MODES = 30, 24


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
    """Draw a composite as ribbons, above the mean number of records in it.

    Given one axes, or composites of several proxies, the number is left out. The parameters are
    those of `ribbons`.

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
    array = found["composite"]
    if found.attrs.get("standardised"):
        array = array.assign_attrs(units="mean z-score")
    if layout.other_dims(array, "age") or "count" not in found:
        options: dict[str, Any] = {"legend": legend, "ax": ax, "figsize": figsize}
        return ribbons(array, intervals=intervals, iterations=iterations, **options)
    reduced = computed(
        "age",
        quantiles=quantiles_of(array, intervals),
        singles=thinned(array, iterations),
        count=found["count"].mean("iteration"),
    )
    count, panels = reduced.pop("count"), Panels.column([2.8, 0.8], ax, figsize)
    entries = draw_series(panels.axes[0], "age", reduced["quantiles"], reduced.get("singles"))
    labels.value_axis(panels.axes[0].yaxis, reduced["quantiles"])
    for axes in panels.axes[1:]:
        axes.fill_between(count["age"], count, step="mid", color=GREY, alpha=0.5, lw=0)
        axes.set(ylabel="Records", ylim=(0, None), xmargin=0)
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        labels.age_axis(axes.xaxis, count["age"])
    return panels.finish(entries, legend=legend)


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

    The other parameters are those of `ribbons`.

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
    reduced = computed(
        "age",
        scores=quantiles_of(found["scores"], intervals),
        loadings=quantiles_of(found["loadings"], intervals),
        shares=quantiles_of(found["variance_explained"], 0.95),
    )
    panels = _pairs(count, records, ax, figsize)
    pairs = np.array(panels.axes, dtype=object).reshape(count, 2)
    entries: dict[str, Any] = {}
    for (left, right), place in zip(pairs, layout.places(found["scores"], dims), strict=True):
        scores, loadings, shares = (values.isel(place) for values in reduced.values())
        entries |= draw_series(left, "age", scores)
        labels.set_label(left.yaxis, labels.with_units("Score", scores.attrs.get("units")))
        low, median, high = 100 * shares.to_numpy()
        name = labels.panel_name(scores, [*dims, "mode"], proxy=True)
        share = f"{median:.0f}% of variance (95% interval {low:.0f}–{high:.0f}%)"
        Panels([left]).title(left, f"{name}: {share}")
        draw_rows(right, loadings, within, color=BLUE)
        right.axvline(0, color=GREY, lw=0.6)
        right.set_xlabel("Loading")
        if records > _MOST_NAMED:
            right.set(yticks=[], ylabel=f"{records} records, in order")
    panels.finish(entries, legend=legend)
    return pairs


def _pairs(count: int, records: int, ax: Target, figsize: Size) -> Panels:
    if ax is not None:
        return Panels(layout.given_axes(ax, 2 * count))
    height = max(2.0, 0.5 + 0.15 * min(records, _MOST_NAMED))
    figure = layout.new_figure(figsize, (layout.WIDTH + 0.5, 0.8 + count * height))
    axes = figure.subplots(count, 2, sharex="col", squeeze=False, width_ratios=[3, 1])
    return Panels(list(axes.flat), figure, columns=2, shared=True)
