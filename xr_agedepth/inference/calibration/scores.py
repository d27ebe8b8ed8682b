"""Skill of a reconstruction in years that were held out of its calibration."""

import numpy as np
import xarray as xr

from xr_agedepth._inputs.labels import labels
from xr_agedepth._types import Floats


def skill(
    draws: Floats, observed: Floats, calibration_mean: float, units: str | None
) -> xr.Dataset:
    """Scores of ``draws`` (sample, age) against ``observed`` (age)."""
    ranked = np.sort(draws, axis=0)
    count = len(ranked)
    low, high = np.quantile(ranked, [0.025, 0.975], axis=0)
    half_spread = (2 * np.arange(count) + 1 - count) @ ranked / count**2
    crps = np.abs(ranked - observed).mean(axis=0) - half_spread
    error = np.mean(np.square(ranked.mean(axis=0) - observed))

    def beyond(reference: float) -> float:
        baseline = np.mean(np.square(observed - reference))
        return float(1 - error / baseline) if baseline > 0 else np.nan

    inside = np.mean((low <= observed) & (observed <= high))
    scores = {
        "coverage": (inside, "share of held-out values inside the 95% interval", "1"),
        "rmse": (np.sqrt(error), "root mean square error of the mean reconstruction", units),
        "crps": (crps.mean(), "mean continuous ranked probability score", units),
        "re": (beyond(calibration_mean), "reduction of error", "1"),
        "ce": (beyond(observed.mean()), "coefficient of efficiency", "1"),
    }
    return xr.Dataset({name: ((), value, labels(t, u)) for name, (value, t, u) in scores.items()})
