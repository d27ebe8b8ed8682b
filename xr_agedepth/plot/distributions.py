"""Results with one number for each iteration: event timings, correlations and the like."""

import xarray as xr

from xr_agedepth.plot.parts import correlations, layout
from xr_agedepth.plot.parts.colours import GREY
from xr_agedepth.plot.parts.histograms import draw_spreads, name_as_spread
from xr_agedepth.plot.parts.layout import Drawn, Panels, Size, Target
from xr_agedepth.plot.parts.reducing import Intervals, Names, as_array, computed, quantiles_of
from xr_agedepth.plot.parts.time_axes import on_scale_of_axes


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
    array = as_array(draws, proxies)
    panels = draw_spreads(array, intervals, ax, figsize)
    if array.attrs.get("long_name") == "correlation coefficient":
        for axes in panels.axes:
            name_as_spread(axes)
    return panels.finish(legend=legend)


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
    """Draw the result of ``correlate``: the true correlation, under the ensemble's p-value.

    A grey outline shows the single iterations' ``r``. With lags, the figure is of ``r`` against
    lag. It marks the significant lags, and says which record leads. The other parameters are those
    of `distribution`.

    Parameters
    ----------
    alpha : float
        A p-value under this is significant. It is ``q_ensemble``, if there is one.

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
    found = found.squeeze("lag") if found.sizes.get("lag") == 1 else found
    fields = {str(name): as_array(found[name], proxies) for name in found.data_vars}
    one_lag = "p_lag" in fields and "lag" not in found.dims
    tests = ("p_lag",) if one_lag else ("q_ensemble", "p_ensemble")
    if test := next((name for name in tests if name in fields), None):
        fields["tested"] = fields[test]
    draw = _against_lag if "lag" in found.dims else _at_one_lag
    panels = draw(found, fields, intervals, alpha, ax, figsize)
    label = "Rank correlation" if found.attrs.get("method") == "spearman" else "Correlation, r"
    for axes in panels.axes:
        (axes.set_ylabel if "lag" in found.dims else axes.set_xlabel)(label)
    return panels.finish(legend=legend)


def _at_one_lag(
    found: xr.Dataset,
    fields: dict[str, xr.DataArray],
    intervals: Intervals | None,
    alpha: float,
    ax: Target,
    figsize: Size,
) -> Panels:
    def describe(part: dict[str, xr.DataArray]) -> tuple[str, str]:
        names = " and ".join(correlations.record_names(found, part["quantiles"]))
        said = correlations.verdict(part["p"], alpha) if "p" in part else ""
        return correlations.pair_name(found, part["quantiles"], names), said

    extras = {"p": fields["tested"]} if "tested" in fields else {}
    if "r_true" in fields:
        extras["behind"] = fields["r"].rename("Single iterations, diluted by age errors")
    draws = fields.get("r_true", fields["r"])
    panels = draw_spreads(
        draws, intervals, ax, figsize, what="correlation", describe=describe, **extras
    )
    for axes in panels.axes:
        axes.axvline(0, color=GREY, lw=0.6)
        if not axes.get_ylabel() and "other_proxy" not in draws.dims:
            panels.title(axes, correlations.rows_name(found, draws))
        if "r_true" not in fields:
            name_as_spread(axes)
        elif axes.get_ylabel() == "Iterations":
            axes.set_ylabel("Draws of the true correlation")
    return panels


def _against_lag(
    found: xr.Dataset,
    fields: dict[str, xr.DataArray],
    intervals: Intervals | None,
    alpha: float,
    ax: Target,
    figsize: Size,
) -> Panels:
    r = fields["r"]
    dims = layout.other_dims(r, "lag")
    count, wanted = layout.count_panels(r, dims), {"spread": quantiles_of(r, intervals)}
    if {"tested", "r_true", "r_ensemble", "p_lag", "best_lag"} <= set(fields):
        wanted |= {name: fields[name] for name in ("r_ensemble", "p_lag", "best_lag")}
        at_best = fields["r_ensemble"].where(r["lag"] == fields["best_lag"]).sum("lag")
        wanted["leading"] = correlations.leading_shares(r, at_best)
        wanted |= {"p": fields["tested"], "true": quantiles_of(fields["r_true"], 0.95)}
    reduced = computed("lag", **wanted)
    panels = Panels.grid(count, ax, figsize, shared=False)
    for axes, place in zip(panels.axes, layout.places(r, dims), strict=True):
        part = {name: values.isel(place) for name, values in reduced.items()}
        names = correlations.record_names(found, part["spread"])
        said = correlations.draw_lags(axes, names, alpha, **part)
        panels.title(axes, correlations.pair_name(found, part["spread"], said))
    return panels
