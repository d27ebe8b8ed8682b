"""R-hat and effective sample sizes (Vehtari et al. 2021), from arviz-stats."""

from functools import lru_cache

import numpy as np

from xr_agedepth._types import Floats


def rhat_and_ess(draws: Floats) -> tuple[float, float]:
    """The rank-normalised split R-hat and the bulk effective sample size of (chain, draw).

    ArviZ would rank the draws anew for each, which is most of the cost. Given the
    normal scores instead, it returns the same numbers.
    """
    from arviz_stats.base import array_stats

    chains, half = len(draws), draws.shape[1] // 2
    with np.errstate(all="ignore"):  # Chains that never moved give NaN, which fails the check.
        if chains < 2 or half < 4 or not np.isfinite(draws).all():
            return float(array_stats.rhat(draws)), float(array_stats.ess(draws))
        halves = np.concatenate([draws[:, :half], draws[:, -half:]])
        bulk, tails = _normal_scores(halves), _normal_scores(abs(halves - np.median(halves)))
        rhat = max(float(array_stats.rhat(scores, method="identity")) for scores in (bulk, tails))
        return rhat, float(array_stats.ess(bulk, method="identity"))


def tail_ess(draws: Floats) -> float:
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        return float(array_stats.ess(draws, method="tail", prob=(0.05, 0.95)))


def _normal_scores(values: Floats) -> Floats:
    """The normal quantile of each value's rank. Equal values share their mean rank."""
    _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
    scores: Floats = _blom_scores(values.size)[2 * counts.cumsum() - counts]
    return scores[group].reshape(values.shape)


@lru_cache(maxsize=1)
def _blom_scores(count: int) -> Floats:
    """Indexed by twice the rank, less one."""
    from scipy.special import ndtri

    return np.asarray(ndtri((np.arange(1, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4)))
