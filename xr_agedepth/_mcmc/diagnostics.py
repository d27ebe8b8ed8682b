"""Whether chains have converged, by R-hat and effective sample sizes from ArviZ.

Both are the rank-normalised, split-chain versions of Vehtari, Gelman, Simpson, Carpenter and
Bürkner (2021), Bayesian Analysis 16, 667.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xr_agedepth._mcmc.draws import scalars
from xr_agedepth._types import Floats

MAX_RHAT = 1.01
MIN_ESS = 400
_MOST_LISTED = 8

# For the name of each number that is checked, its R-hat and its bulk effective sample size.
Checks = Mapping[str, tuple[float, float]]


class ConvergenceWarning(UserWarning):
    """The chains of a fit disagree or hold too few effective draws: do not use its numbers."""


def rhat_and_ess(draws: Floats) -> tuple[float, float]:
    """R-hat and the bulk effective sample size of draws (chain, draw)."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):  # Chains that never moved give NaN, which fails the check.
        return float(array_stats.rhat(draws)), float(array_stats.ess(draws))


def tail_ess(draws: Floats) -> float:
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        return float(array_stats.ess(draws, method="tail", prob=(0.05, 0.95)))


def diagnose(posterior: xr.Dataset, parameters: Sequence[str]) -> Checks:
    """The checks of each element of the named variables."""
    return {label: rhat_and_ess(draws) for label, draws, _ in scalars(posterior, parameters)}


def failures(checks: Checks, least_ess: int = MIN_ESS) -> Checks:
    return {k: (r, n) for k, (r, n) in checks.items() if not (r <= MAX_RHAT and n >= least_ess)}


def verdict(
    checks: Checks, remedy: str, *, least_ess: int = MIN_ESS, stacklevel: int
) -> dict[str, Any]:
    """Warn if any check failed, and give the attributes that record the outcome."""
    if failed := list(failures(checks, least_ess).items()):
        listed = [f"{k}: R-hat {r:.3f}, ESS {n:.0f}" for k, (r, n) in failed[:_MOST_LISTED]]
        warnings.warn(
            f"The fit has NOT CONVERGED, so do not use its numbers ({'; '.join(listed)}). R-hat "
            f"should be at most {MAX_RHAT} and the effective sample size (ESS) at least "
            f"{least_ess}. {remedy}",
            ConvergenceWarning,
            stacklevel=stacklevel + 1,
        )
    rhats, sizes = np.transpose(list(checks.values()))
    return {"converged": int(not failed), "max_r_hat": rhats.max(), "min_ess_bulk": sizes.min()}


def autocorrelation_times(draws: Floats) -> Floats:
    """Roughly how many of the draws (chain, draw, number) are worth one, for tuning a warm-up.

    Each chain is ranked on its own, so that chains in separate modes do not count as slow.
    """
    centred = draws.argsort(axis=1, kind="stable").argsort(axis=1) - (draws.shape[1] - 1) / 2
    centred *= np.ptp(draws, axis=1, keepdims=True) > 0
    power = np.abs(np.fft.rfft(centred, 2 * draws.shape[1], axis=1)) ** 2
    covariances = np.fft.irfft(power.mean(axis=0), axis=0)[: draws.shape[1]]
    correlations = covariances / np.maximum(covariances[0], 1e-300)
    return np.asarray(2 * (correlations * np.cumprod(correlations > 0.05, axis=0)).sum(axis=0) - 1)
