"""The spread of one number over the iterations: as a histogram, or as a row of intervals."""

from collections.abc import Callable, Hashable, Sequence
from math import prod
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from xr_agedepth._types import Floats
from xr_agedepth.plot.parts import labels, layout
from xr_agedepth.plot.parts.bands import draw_bars
from xr_agedepth.plot.parts.colours import GREY, INK, SKY
from xr_agedepth.plot.parts.layout import Panels, Size, Target
from xr_agedepth.plot.parts.reducing import Intervals, computed, quantiles_of

_MOST_HISTOGRAMS, _MOST_ROWS, _BINS = 4, 300, 40
_EVENTS = ("peak", "trough", "onset")

Describe = Callable[[dict[str, xr.DataArray]], tuple[str, str]]


def draw_spreads(
    array: xr.DataArray,
    intervals: Intervals | None,
    ax: Target,
    figsize: Size,
    *,
    what: str = "value",
    behind: xr.DataArray | None = None,
    describe: Describe | None = None,
    **extras: xr.DataArray,
) -> Panels:
    """Histograms for a few records and rows for many. Histograms outline the draws ``behind``.

    ``describe`` gives a record's name and a remark on it, from its part of the quantiles and of
    the ``extras``.
    """
    count = layout.count_panels(array, layout.other_dims(array), _MOST_ROWS)
    # The values of different proxies have different units, and so cannot share an axis.
    apart = _proxy_dims(array) if what == "value" and not labels.is_age(array) else []
    rows = count // prod(array.sizes[dim] for dim in apart)
    quantiles = quantiles_of(array, intervals, min_coverage=0)
    if "iteration" not in array.dims:
        return _rows(computed(None, quantiles=quantiles), apart, what, ax, figsize)
    if rows > 1 and (count > _MOST_HISTOGRAMS or isinstance(ax, Axes)):
        share = array.notnull().mean("iteration")
        found = computed(None, quantiles=quantiles, share=share, **extras)
        return _rows(found, apart, what, ax, figsize, describe)
    dims = layout.other_dims(array)
    layout.count_panels(array, dims)
    found = computed(None, quantiles=quantiles, draws=array, behind=behind, **extras)
    panels = Panels.grid(count, ax, figsize, shared=not apart)
    for axes, place in zip(panels.axes, layout.places(array, dims), strict=True):
        part = {name: values.isel(place) for name, values in found.items()}
        _draw_histogram(axes, part["quantiles"], part["draws"], part.get("behind"))
        name = labels.panel_name(part["draws"], dims, proxy=None if what == "value" else True)
        name, remark = describe(part) if describe else (name, "")
        note = _note(part["draws"].notnull().mean(), remark, what, " of iterations")
        panels.title(axes, ": ".join(filter(None, (name, note))) if name else labels.sentence(note))
    return panels


def name_as_spread(ax: Axes) -> None:
    """Call the intervals drawn so far shares of the iterations: they need not hold the truth."""
    for artist in ax.collections:
        artist.set_label(str(artist.get_label()).replace("% interval", "% of iterations"))


def _proxy_dims(array: xr.DataArray) -> list[Hashable]:
    """The dimensions along which the quantity changes."""
    names = [n for n in ("proxy", "site_proxy", "variable") if n in array.coords]
    return [dim for n in names if np.unique(array[n]).size > 1 for dim in array[n].dims]


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _note(share: xr.DataArray | None, remark: str, what: str, whole: str = "") -> str:
    """A remark, and the ``share`` of iterations that have a value, if not all."""
    stated = share is not None and (float(share) < 1 or (whole and what in _EVENTS))
    counted = f"{what} in {_percent(float(share))}{whole}" if stated and share is not None else ""
    return ", ".join(filter(None, (remark, counted)))


def _edges(values: Floats) -> Floats:
    """Even bins. Values on a grid get whole steps of it, since other widths make a false comb."""
    distinct = np.unique(values)
    if np.ptp(distinct) <= 1e-9 * abs(distinct[0]):
        return np.asarray(distinct[0] + np.array([-0.5, 0.5]) * (1e-3 * abs(distinct[0]) or 1))
    step, span = np.median(np.diff(distinct)), np.ptp(distinct)
    if distinct.size > values.size / 2:
        return np.linspace(distinct[0], distinct[-1], _BINS + 1)
    width = step * np.ceil(span / _BINS / step)
    return np.asarray(distinct[0] - step / 2 + width * np.arange((span + step / 2) // width + 2))


def _draw_histogram(
    ax: Axes, quantiles: xr.DataArray, draws: xr.DataArray, behind: xr.DataArray | None
) -> None:
    labels.value_axis(ax.xaxis, draws)
    ax.set_ylabel("Iterations")
    known = np.isfinite(draws.to_numpy())
    if not known.any():
        layout.mark_empty(ax)
        return
    values = draws.to_numpy()[known].astype(float)
    counts, edges = np.histogram(values, _edges(values))
    ax.stairs(counts, edges, fill=True, facecolor=SKY, edgecolor=SKY, lw=0.8)
    if behind is not None and (others := behind.to_numpy()[behind.notnull()]).size:
        # Its spread may be far narrower, so it is scaled to the same height.
        heights, steps = np.histogram(others, 15, (others.min() - 0.005, others.max() + 0.005))
        ax.stairs(heights * counts.max() / heights.max(), steps, color=GREY, label=str(behind.name))
    draw_bars(ax, 1.1 * counts.max(), quantiles)
    ax.set_ylim(0, 1.2 * counts.max())


def _rows(
    found: dict[str, xr.DataArray],
    across: Sequence[Hashable],
    what: str,
    ax: Target,
    figsize: Size,
    describe: Describe | None = None,
) -> Panels:
    """One row for each record, in one panel for each place ``across``."""
    whole = found["quantiles"]
    dims = layout.other_dims(whole, *across)
    count, rows = layout.count_panels(whole, across), layout.count_panels(whole, dims, _MOST_ROWS)
    if count <= 6:
        figsize = figsize or (layout.WIDTH, 0.6 + count * (0.9 + 0.22 * rows))
    panels = Panels.grid(count, ax, figsize, shared=False)
    for axes, place in zip(panels.axes, layout.places(whole, across), strict=True):
        part = {name: values.isel(place) for name, values in found.items()}
        each = [{n: v.isel(row) for n, v in part.items()} for row in layout.places(whole, dims)]
        notes = [
            _note(row.get("share"), describe(row)[1] if describe else "", what) for row in each
        ]
        draw_rows(axes, part["quantiles"], dims, notes)
        first = part["quantiles"].isel(dict.fromkeys(dims, 0))
        labels.value_axis(
            axes.xaxis, part["quantiles"] if _proxy_dims(part["quantiles"]) else first
        )
        if (what != "value" or labels.is_age(whole)) and dims and not _proxy_dims(whole):
            panels.title(axes, labels.proxy_name(first))
    return panels


def draw_rows(
    ax: Axes,
    quantiles: xr.DataArray,
    dims: Sequence[Hashable],
    notes: Sequence[str] = (),
    *,
    color: Any = INK,
) -> None:
    """A named row of intervals for each place along ``dims``."""
    rows = [quantiles.isel(place) for place in layout.places(quantiles, dims)]
    # The proxy is named only if it differs from row to row.
    named = len({labels.proxy_name(row) for row in rows}) > 1 or not dims
    names = [labels.panel_name(row, dims, proxy=named) for row in rows]
    flat = quantiles.transpose("quantile", *dims).to_numpy().reshape(-1, len(rows))
    table = xr.DataArray(flat, {"quantile": quantiles["quantile"].values}, ("quantile", "row"))
    if "mean" in quantiles.coords:
        table.coords["mean"] = ("row", [float(row["mean"]) for row in rows])
    draw_bars(ax, np.arange(len(rows)), table, color=color)
    labels.name_ticks(ax.yaxis, names)
    for row, note in enumerate(notes):
        if note:
            ax.text(1.02, row, note, transform=ax.get_yaxis_transform(), va="center", size="small")
