"""Mean rates over periods, draw by draw."""

import numpy as np
import xarray as xr

from xr_agedepth._inputs.windows import Periods, read_periods
from xr_agedepth._types import Floats
from xr_agedepth.chronology.scales import scale_of
from xr_agedepth.inference.trend.problem import years_per_unit


def period_rate(fit: xr.DataTree, periods: Periods) -> xr.DataArray:
    """The mean rate of a fitted trend over each period, in every draw.

    Draws are paired across periods, so the share of them in which one rate exceeds another is the
    probability that it does.

    Parameters
    ----------
    fit : DataTree
        From `fit_trend`.
    periods : mapping
        For each name its two ends, in either order, within the ages of ``fit.predictions``.
        Between those ages the curve is interpolated from its level and its rate.

    Returns
    -------
    DataArray
        ``(chain, draw, period)``, in the units of ``fit.predictions["rate"]``.

    Notes
    -----
    In each draw it is ``(f(end) - f(start)) / years``, the mean of the curve's rate over the
    period.

    References
    ----------
    Cahill, Kemp, Horton and Parnell (2015), Annals of Applied Statistics 9, 547.

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> data = xa.tutorial.changepoint_trend()
    >>> fit = xa.fit_trend(data.age, data.value, age_error=data.age_error, model="changepoint")
    >>> rate = xa.period_rate(fit, {"early": (200, 800), "late": (1200, 1800)})
    >>> float((rate.sel(period="late") > rate.sel(period="early")).mean()) > 0.99
    True
    """
    from scipy.interpolate import CubicHermiteSpline

    if "predictions" not in fit.children or "rate" not in fit["predictions"].data_vars:
        raise ValueError("period_rate needs the whole fit that fit_trend returns.")
    curve = fit["predictions"].to_dataset().transpose(..., "age")
    ages, order = np.unique(curve["age"].to_numpy(), return_index=True)
    ends = _ends(periods, ages[0], ages[-1])
    years = years_per_unit(scale_of(curve["age"]))
    # Only the grid ages on either side of an end bear on it.
    above = np.clip(np.searchsorted(ages, ends.ravel()), 1, ages.size - 1)
    near = curve.isel(age=order[np.union1d(above - 1, above)])
    level = CubicHermiteSpline(near["age"], near["level"], near["rate"] * years, axis=-1)(ends)
    return xr.DataArray(
        (level[..., 1] - level[..., 0]) / ((ends[:, 1] - ends[:, 0]) * years),
        dims=(*curve["rate"].dims[:-1], "period"),
        coords={**curve.drop_vars("age").coords, "period": list(periods)},
        name="rate",
        attrs=curve["rate"].attrs,
    )


def _ends(periods: Periods, low: float, high: float) -> Floats:
    """Each period's limits. An open end stops at the predictions' ages, ``low`` to ``high``."""
    ends = []
    for name, span in read_periods(periods).items():
        start, end = np.nan_to_num([span.low, span.high], neginf=low, posinf=high)
        if not (low <= start <= high and low <= end <= high):
            raise ValueError(
                f"The period {name!r}, {start:g} to {end:g}, reaches beyond the predictions, "
                f"{low:g} to {high:g}. Shorten it, or fit with a grid= that covers it."
            )
        if start == end:
            raise ValueError(f"The period {name!r} has no length. Give two different ages.")
        ends.append((start, end))
    return np.array(ends)
