"""What figures of a correlation say, and the panel of correlation against lag."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from xr_agedepth.plot.parts import labels
from xr_agedepth.plot.parts.bands import draw_ribbons
from xr_agedepth.plot.parts.colours import GREY, INK, VERMILION
from xr_agedepth.plot.parts.histograms import name_as_spread


def record_names(found: xr.Dataset, part: xr.DataArray) -> tuple[str, str]:
    """The names of the cube's record and of the other, in one panel."""
    own = str(found.attrs.get("record", ""))
    ours = labels.proxy_name(part) or (own if own not in ("", "proxies") else "this record")
    other = part.coords.get("other_proxy", found.attrs.get("other") or "the other record")
    theirs = str(np.asarray(other))
    return (f"this {ours}", f"the other {theirs}") if ours == theirs else (ours, theirs)


def pair_name(found: xr.Dataset, part: xr.DataArray, joined: str) -> str:
    """What sets a panel apart, such as its site, and then the two names ``joined``."""
    apart = [name for name, coord in part.coords.items() if str(name).startswith("other_")]
    place = part.drop_vars("other_proxy", errors="ignore")
    return ", ".join(filter(None, [labels.panel_name(place, apart, proxy=False), joined]))


def rows_name(found: xr.Dataset, rows: xr.DataArray) -> str:
    """The title over rows that all share their other record."""
    ours, other = record_names(found, rows)
    return f"{ours} and {other}" if labels.proxy_name(rows) else f"With {other}"


def verdict(p: xr.DataArray, alpha: float) -> str:
    """Such as ``p = 0.21, not significant``."""
    if np.isnan(value := float(p)):
        return ""
    return f"{str(p.name)[0]} = {value:.2g}" + ", not significant" * (not value < alpha)


def draw_lags(ax: Axes, names: tuple[str, str], alpha: float, **part: xr.DataArray) -> str:
    """Draw one pair of records against lag, and say which of them leads."""
    lag, (ours, other) = part["spread"]["lag"], names
    draw_ribbons(ax, lag.to_numpy(), part["spread"])
    name_as_spread(ax)
    ax.axhline(0, color=GREY, lw=0.6)
    units = lag.attrs.get("units")
    labels.set_label(ax.xaxis, labels.with_units(f"Lag of {other} behind {ours}", units))
    ax.margins(x=0.02, y=0.12)
    for side, text, shown in (
        (0, f"← {other} leads", lag.min() < 0),
        (1, f"{ours} leads →", lag.max() > 0),
    ):
        if shown:
            place: dict[str, Any] = {
                "ha": ("left", "right")[side],
                "va": "top",
                "transform": ax.transAxes,
            }
            ax.text(0.01 + 0.98 * side, 0.99, text, size="small", **place, **labels.literal(text))
    if "best_lag" not in part:
        return f"{ours} and {other}"
    mean, passed = part["r_ensemble"], part["p_lag"].to_numpy() < alpha
    ax.plot(lag, mean, color=INK, lw=1, label="Ensemble means")
    name = f"p < {alpha:g}, allowing for the search"
    ax.plot(lag[passed], mean[passed], "o", color=VERMILION, ms=4, zorder=4, label=name)
    if (best := float(part["best_lag"])) not in lag:
        return f"{ours} and {other}"
    low, high = part["true"].sel(lag=best).to_numpy()[[0, -1]]
    if np.isfinite(low):
        name = "True correlation at the best lag, 95% interval"
        ax.vlines(best, low, high, color=VERMILION, lw=1.2, label=name)
    said = verdict(part["p"], alpha)
    if not float(part["p"]) < alpha:
        return f"{ours} and {other}: {said}"
    if best == 0:
        return f"{ours} and {other} agree best with no lag: {said}"
    first, second = names if best > 0 else names[::-1]
    agreeing = float(part["leading"].sel(side=np.sign(best)))
    length = f"{abs(best):.6g} {'years' if units == 'year' else units}"
    return f"{first} leads {second} by {length} (leads in {agreeing:.0%} of iterations): {said}"


def leading_shares(r: xr.DataArray, sign: xr.DataArray) -> xr.DataArray:
    """The shares of iterations whose ``r``, times ``sign``, is largest below lag 0 and above."""
    signed = (r * sign).fillna(-np.inf)
    peak = signed.max("lag")
    sides = xr.DataArray([-1, 1], {"side": [-1, 1]})
    won = (signed.where(np.sign(r["lag"]) == sides, -np.inf).max("lag") == peak) & (peak > -np.inf)
    return won.mean("iteration")
