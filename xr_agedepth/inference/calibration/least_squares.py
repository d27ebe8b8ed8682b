"""The classical comparisons: least squares on each curve, with its sampling error."""

import numpy as np

from xr_agedepth._types import Bools, Floats
from xr_agedepth.inference.calibration.likelihood import LOG_TWO_PI, Refined, residual_variance


def varies(curves: Floats) -> Bools:
    """Whether each proxy of each curve, (curve, age, proxy), changes by more than rounding."""
    high, low = np.fmax.reduce(curves, axis=1), np.fmin.reduce(curves, axis=1)
    return np.asarray(high - low > 1e-12 * np.abs(high))


def draw_lines(curves: Floats, target: Floats, rng: np.random.Generator) -> Floats:
    """Slopes, intercept and sigma for each curve, drawn so that intervals are Student's."""
    count, ages, proxies = curves.shape
    centres = curves.mean(axis=1)
    offsets = curves - centres[:, None]
    root = np.linalg.inv(np.linalg.cholesky(offsets.mT @ offsets)).mT
    centred = target - target.mean()
    slopes = np.matvec(root @ root.mT, centred @ offsets)
    squares = np.square(centred - np.matvec(offsets, slopes)).sum(axis=1)
    squares = residual_variance(np.sqrt(squares), target)
    sigma = np.sqrt(squares / rng.chisquare(ages - proxies - 1, count))
    slopes += sigma[:, None] * np.matvec(root, rng.standard_normal((count, proxies)))
    level = target.mean() + sigma * rng.standard_normal(count) / np.sqrt(ages)
    return np.column_stack([slopes, level - np.vecdot(slopes, centres), sigma])


def unrefined(curves: Floats, fitted: Floats, target: Floats, sigma: Floats) -> Refined:
    """These methods take each curve as known, so the target teaches them nothing about it."""
    scores = (target - fitted) / sigma[:, None]
    return Refined(curves, fitted, -0.5 * (scores**2 + LOG_TWO_PI) - np.log(sigma)[:, None])


def predicted_quantiles(proxy: Floats, target: Floats, levels: Floats) -> Floats:
    """Student's prediction limits, (level, age), from least squares on a proxy (age, proxy).

    ``target`` is NaN at the ages that are not fitted.
    """
    from scipy.special import stdtrit

    fitted = ~np.isnan(target + proxy.sum(axis=1))
    freedom = int(fitted.sum()) - proxy.shape[1] - 1
    if freedom < 1:
        raise ValueError("The proxy has values at too few of the calibration ages to fit a line.")
    design = np.column_stack([np.ones(len(proxy)), proxy - proxy[fitted].mean(axis=0)])
    solver = np.linalg.pinv(design[fitted])
    line = design @ (solver @ target[fitted])
    variance = np.square(target - line)[fitted].sum() / freedom
    leverage = np.einsum("ap,pq,aq->a", design, solver @ solver.T, design)
    return np.asarray(line + stdtrit(freedom, levels)[:, None] * np.sqrt(variance * (1 + leverage)))
