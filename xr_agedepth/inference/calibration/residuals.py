"""Residuals: independent, or AR(1) on ages that may be unevenly spaced."""

import numpy as np

from xr_agedepth._mcmc.autoregression import red_noise
from xr_agedepth._types import Floats
from xr_agedepth.inference.calibration.likelihood import batches


def correlation(rho: Floats, times: Floats) -> Floats:
    """AR(1) correlation matrices, (sample, age, age). ``times`` counts steps of lag one."""
    lags = np.abs(times[:, None] - times)
    distinct, index = np.unique(lags.round(9), return_inverse=True)
    return np.asarray((rho[:, None] ** distinct).take(index, axis=1))


def add_residuals(
    values: Floats, sigma: Floats, ar1: tuple[Floats, Floats] | None, rng: np.random.Generator
) -> Floats:
    """Add stationary residuals to (sample, age) in place. ``ar1`` is each rho, and the times."""
    lags, index = np.unique(np.abs(np.diff(ar1[1])) if ar1 else [], return_inverse=True)
    for rows in batches(len(values), values.shape[1]):
        memory = (ar1[0][rows, None] ** lags)[:, index] if ar1 else np.zeros(1)
        part = values[rows]
        part += sigma[rows, None] * red_noise((len(part), part.shape[1]), memory, rng)
    return values
