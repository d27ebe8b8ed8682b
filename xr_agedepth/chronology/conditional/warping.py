"""The scale on which a proxy is nearest to normal, and the limits that its values keep to."""

import re

import numpy as np

from xr_agedepth._types import Floats, Ints
from xr_agedepth.chronology.kernels import Warp
from xr_agedepth.chronology.proxies import Record

_PERCENT = re.compile(r"%|(?<![a-z])(per ?cent(age)?|pct|pc)(?![a-z])", re.IGNORECASE)
# From the most extreme sample to the pole of a logarithm, in distances from it to the mean.
_MARGINS = 0.04 * 2.0 ** np.arange(8)
# In log likelihood: what a logarithm must gain, and how much less if its pole is a natural limit.
_COST, _NATURAL = 2.0, 2.0
_FEWEST, _REACH = 8, 1.5


def limits_of(record: Record) -> tuple[float, float]:
    """Zero for a proxy with no negative sample, and 100 for one that is also a percentage."""
    if record.value.min() < 0:
        return -np.inf, np.inf
    percent = _PERCENT.search(record.units or record.name) and record.value.max() <= 100
    return 0.0, 100.0 if percent else np.inf


def _forward(values: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """``log((y - low) / (high - y))`` without any infinite side, and its slope."""
    if np.isinf(low) and np.isinf(high):
        return values, np.ones(values.size)
    above = np.log(values - low) if np.isfinite(low) else 0.0
    below = np.log(high - values) if np.isfinite(high) else 0.0
    return np.asarray(above - below), 1 / (values - low) + 1 / (high - values)


def _poles(values: Floats, errors: Floats, limit: float) -> dict[float, float]:
    """Where the pole of a logarithm might lie below the values, and what each place costs."""
    least = values.min()
    # Nearer than an error, or than half the step of counts, a pole would make outliers.
    nearest = min((values - errors).min(), least - (values[values > least].min() - least) / 2)
    # The fewer the samples, the further the proxy may reach beyond them.
    poles = least - _MARGINS.clip(6 / values.size) * (values.mean() - least)
    found = dict.fromkeys(np.minimum(poles, nearest).tolist(), _COST)
    if limit < (values - errors).min() and least - limit > 1e-3 * (values.mean() - least):
        found[limit] = _COST - _NATURAL
    return {pole: cost for pole, cost in found.items() if -np.inf < pole < least}


def _best_poles(
    values: Floats, errors: Floats, fitted: Ints, limits: tuple[float, float]
) -> tuple[float, float]:
    """The poles under which each sample is likeliest, given the two above it."""
    costs = {(-np.inf, np.inf): 0.0}
    if values.size < _FEWEST or not np.ptp(values[fitted]):
        return next(iter(costs))
    lows = _poles(values, errors, limits[0])
    highs = {-pole: cost for pole, cost in _poles(-values, errors, -limits[1]).items()}
    costs |= {(low, np.inf): cost for low, cost in lows.items()}
    costs |= {(-np.inf, high): cost for high, cost in highs.items()}
    if np.isfinite(limits[1]):
        costs |= {(low, 100 - low): cost for low, cost in lows.items() if low <= 0}
        costs = {poles: cost for poles, cost in costs.items() if poles[1] > values.max()}

    def misfit(poles: tuple[float, float]) -> float:
        warped, slopes = _forward(values[fitted], *poles)
        spread = warped.std()
        if not spread:
            return np.inf
        warped = (warped - warped.mean()) / spread
        lagged = np.array([np.ones(warped.size - 2), warped[:-2], warped[1:-1], warped[2:]])
        factor = np.linalg.cholesky(lagged @ lagged.T + 1e-6 * warped.size * np.eye(4))
        return float(costs[poles] + np.log(factor[-1, -1] * spread / slopes[2:]).sum())

    return min(costs, key=misfit)


def warped(record: Record, fitted: Ints) -> tuple[Warp, Floats, Floats]:
    """The way back, and the warped samples and their errors, scaled to a variance of about one.

    The samples at ``fitted`` choose the warp.
    """
    values, limits = record.value, limits_of(record)
    errors = np.zeros(values.size) if record.error is None else record.error
    low, high = _best_poles(values, errors, fitted, limits)
    normal, slopes = _forward(values, low, high)
    errors = errors * slopes
    centre = float(np.median(normal))
    spread = max(
        float(np.std(normal - centre, ddof=min(normal.size - 1, 1))), float(np.median(errors))
    )
    # Draws bend towards a limit from halfway between it and the nearest sample.
    knees = (limits[0] + values.min()) / 2, (limits[1] + values.max()) / 2
    reach = normal.min() - _REACH, normal.max() + _REACH
    back = Warp(*map(float, (centre, spread, low, high, *reach, *limits, *knees)))
    return back, (normal - centre) / (spread or 1), errors / (spread or 1)
