"""Power spectra against red noise."""

from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from xr_agedepth._inputs.choices import one_of
from xr_agedepth.plot.parts import labels, layout
from xr_agedepth.plot.parts.bands import draw_ribbons
from xr_agedepth.plot.parts.colours import VERMILION
from xr_agedepth.plot.parts.layout import Drawn, Panels, Size, Target
from xr_agedepth.plot.parts.reducing import Intervals, Names, as_array, computed, quantiles_of


def spectrum(
    found: xr.Dataset | xr.DataArray,
    *,
    proxies: Names = None,
    intervals: Intervals | None = None,
    x: Literal["period", "frequency"] = "period",
    legend: bool = True,
    ax: Target = None,
    figsize: Size = None,
) -> Drawn:
    """Draw the result of ``spectrum`` as ribbons on logarithmic axes, with the red-noise level.

    The other parameters are those of `ribbons`.

    Parameters
    ----------
    found : Dataset or DataArray
        The result, or its ``power``, or a summary of that.
    x : {"period", "frequency"}
        Either way, the slowest cycles are on the left.

    Returns
    -------
    Axes, or an array of them for several panels

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> cube = xa.tutorial.core(iterations=50).agedepth.resample(proxies="Pb")
    >>> cube.agedepth.spectrum().agedepth.plot().get_xlabel()
    'Period (year)'
    """
    one_of("x", x, ("period", "frequency"))
    held = found.data_vars if isinstance(found, xr.Dataset) else {}
    power = as_array(held.get("power", found), proxies)
    if "frequency" not in power.dims:
        raise ValueError("There are no frequencies here. Draw the result of .agedepth.spectrum().")
    level = as_array(held["red_noise_level"], proxies) if "red_noise_level" in held else None
    dims = layout.other_dims(power, "frequency")
    count = layout.count_panels(power, dims)
    reduced = computed("frequency", quantiles=quantiles_of(power, intervals), level=level)
    panels = Panels.grid(count, ax, figsize)
    for axes, place in zip(panels.axes, layout.places(power, dims), strict=True):
        part = reduced["quantiles"].isel(place)
        draw_ribbons(axes, part[x].to_numpy(), part)
        if level is not None:
            name = f"Red noise, {100 * found.attrs.get('confidence', 0.95):.6g}% level"
            axes.plot(part[x], reduced["level"].isel(place), "--", c=VERMILION, lw=1, label=name)
        if (part > 0).any():
            axes.set_yscale("log")
        else:
            layout.mark_empty(axes)
        _frequency_axis(axes, part[x])
        labels.set_label(axes.yaxis, labels.with_units("Power", _power_units(part)))
        panels.title(axes, labels.panel_name(part, dims, proxy=True))
    return panels.finish(legend=legend)


def _power_units(power: xr.DataArray) -> str:
    """Proxies in different units leave the spectrum with none, so each panel finds its own."""
    values, time = labels.value_units(power), power["period"].attrs.get("units")
    if "units" in power.attrs:
        return values
    return f"({values})2 {time}" if values and time else ""


def _frequency_axis(ax: Any, grid: xr.DataArray) -> None:
    ax.set(xscale="log", xmargin=0)
    decades = np.ptp(np.log10(grid.to_numpy()))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.7 else (1,)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.xaxis.set_inverted(grid.name == "period")
    name = str(grid.name).capitalize()
    labels.set_label(ax.xaxis, labels.with_units(name, grid.attrs.get("units")))
