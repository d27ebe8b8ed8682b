"""Results with one number for each iteration: event timings, correlations and the like."""

import numpy as np
import xarray as xr

from xr_agedepth.plot.parts import labels, layout
from xr_agedepth.plot.parts.colours import GREY
from xr_agedepth.plot.parts.histograms import draw_spreads
from xr_agedepth.plot.parts.layout import Drawn, Panels, Size, Target
from xr_agedepth.plot.parts.reducing import Intervals, Names, as_array
from xr_agedepth.plot.parts.time_axes import on_scale_of_axes
from xr_agedepth.plot.series import ribbons


@on_scale_of_axes
def distribution(
    draws: xr.DataArray | xr.Dataset,
    *,
    proxies: Names = None,
    intervals: Intervals | None = None,
    legend: bool = True,
    ax: Target = None,
    figsize: Size = None,
) -> Drawn:
    """Draw the spread of one number for each iteration, such as a cube at one age.

    Up to four records each get a histogram, under its median and intervals. More, or a summary,
    get one row each. Where some iterations have no value, the share that has one is stated. The
    other parameters are those of `ribbons`.

    Returns
    -------
    Axes, or an array of them for several panels

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> cube = xa.tutorial.core(iterations=100).agedepth.resample([1000])
    >>> cube.sel(proxy="Pb").agedepth.plot().get_xlabel()
    'Pb (µg/g)'
    """
    return draw_spreads(as_array(draws, proxies), intervals, ax, figsize).finish(legend=legend)


@on_scale_of_axes
def events(
    found: xr.Dataset,
    *,
    proxies: Names = None,
    intervals: Intervals | None = None,
    legend: bool = True,
    ax: Target = None,
    figsize: Size = None,
) -> Drawn:
    """Draw the ages that ``peak`` or ``onset`` found, as `distribution` does.

    Returns
    -------
    Axes, or an array of them for several panels

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> cube = xa.tutorial.core(iterations=100).agedepth.resample(proxies="Pb")
    >>> cube.agedepth.peak((500, 1500)).agedepth.plot().get_xlabel()
    'Age (cal yr BP)'
    """
    event = str(found.attrs.get("agedepth_kind", "event"))
    event = "trough" if found.attrs.get("extreme") == "min" else event
    panels = draw_spreads(as_array(found["age"], proxies), intervals, ax, figsize, what=event)
    return panels.finish(legend=legend)


def correlation(
    found: xr.Dataset,
    *,
    proxies: Names = None,
    intervals: Intervals | None = None,
    alpha: float = 0.05,
    legend: bool = True,
    ax: Target = None,
    figsize: Size = None,
) -> Drawn:
    """Draw the result of ``correlate``: ribbons against lag, or else as `distribution` does.

    Parameters
    ----------
    alpha : float
        Iterations whose ``p``, or ``q`` if there is one, is under this are marked and counted.

    Returns
    -------
    Axes, or an array of them for several panels

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> cube = xa.tutorial.core(iterations=100).agedepth.resample()
    >>> cube.sel(proxy="Pb").agedepth.correlate(cube.sel(proxy="clay")).agedepth.plot().get_xlabel()
    'Correlation, r'
    """
    r, name = as_array(found["r"], proxies), "q" if "q" in found else "p"
    label = "Rank correlation" if found.attrs.get("method") == "spearman" else "Correlation, r"
    if r.sizes.get("lag", 0) > 1:
        dims = layout.other_dims(r, "lag")
        drawn = ribbons(r, intervals=intervals, iterations=0, legend=legend, ax=ax, figsize=figsize)
        for axes, place in zip(
            np.ravel(np.array(drawn, object)), layout.places(r, dims), strict=True
        ):
            axes.axhline(0, color=GREY, lw=0.6)
            axes.set_ylabel(label)
            Panels([axes]).title(axes, labels.panel_name(r.isel(place), dims, proxy=True))
        return drawn
    marked = (as_array(found[name], proxies) < alpha).rename(f"{name} < {alpha:g}")
    panels = draw_spreads(r, intervals, ax, figsize, marked=marked, what="correlation")
    for axes in panels.axes:
        axes.axvline(0, color=GREY, lw=0.6)
        axes.set_xlabel(label)
    return panels.finish(legend=legend)
