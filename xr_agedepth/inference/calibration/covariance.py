"""The likelihood that treats the proxy at all calibration ages as one multivariate normal."""

import numpy as np

from xr_agedepth._types import Floats
from xr_agedepth.inference.calibration.likelihood import (
    LOG_TWO_PI,
    Refined,
    batches,
    joined,
    residual_variance,
)
from xr_agedepth.inference.calibration.relations import Line, Relation
from xr_agedepth.inference.calibration.residuals import add_residuals, correlation

_NODES = 24


def moments(proxy: Floats) -> tuple[Floats, Floats]:
    """The mean as (age, proxy), and the covariance of that flattened, skipping NaN.

    Gaps count as no deviation and each variance is then restored. Unlike pairwise deletion, that
    cannot give a negative eigenvalue.
    """
    gaps = np.isnan(proxy)
    counts = len(proxy) - np.count_nonzero(gaps, axis=0)
    deviations = np.where(gaps, 0, proxy)
    mean = deviations.sum(axis=0) / counts
    deviations -= mean
    deviations[gaps] = 0
    flat = deviations.reshape(len(proxy), -1)
    weight = np.maximum(counts.ravel() - 1, 1) ** -0.5
    return mean, flat.T @ flat * np.outer(weight, weight)


def leave_one_out(solved: Floats, precision: Floats) -> Floats:
    """Log density of each value given the others, from inv(S) r and the diagonal of inv(S)."""
    return np.asarray(0.5 * (np.log(precision) - solved**2 / precision - LOG_TWO_PI))


class Dense:
    """Several proxies or a curve: each sample has its own matrix to factorise."""

    def __init__(
        self, proxy: Floats, target: Floats, relation: Relation, times: Floats | None
    ) -> None:
        self._mean, covariance = moments(proxy)
        ages, proxies = self._mean.shape
        self._blocks = covariance.reshape(ages, proxies, ages, proxies).transpose(1, 3, 0, 2).copy()
        self._target, self._relation, self._times = target, relation, times
        self._count = len(relation.names)
        if not isinstance(relation, Line):
            self._nodes = np.stack([_stratum_means(column) for column in proxy[:, :, 0].T])

    def _marginal(self, parameters: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The target's residual from its mean, its gradient in the proxies as (sample, age or 1,
        proxy), and the covariances that come from the proxies and from the residuals."""
        coefficients, ages = parameters[:, : self._count], self._target.size
        if isinstance(self._relation, Line):
            slopes = coefficients[:, :-1]
            mean, gradient = slopes @ self._mean.T + coefficients[:, -1:], slopes[:, None]
            signal = np.tensordot(slopes[:, :, None] * slopes[:, None], self._blocks)
        else:
            mean, slopes, scatter = self._linearised(coefficients)
            gradient = slopes[:, :, None]
            signal = gradient * self._blocks[0, 0] * slopes[:, None]
            signal.reshape(len(signal), -1)[:, :: ages + 1] += scatter
        pattern = (
            np.eye(ages) if self._times is None else correlation(parameters[:, -1], self._times)
        )
        variance = residual_variance(parameters[:, self._count], self._target)
        # Rounding in a signal that dwarfs the noise must not make the sum indefinite.
        signal.reshape(len(signal), -1)[:, :: ages + 1] *= 1 + 1e-11
        return self._target - mean, gradient, signal, variance[:, None, None] * pattern

    def _linearised(self, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """The curve's mean at each age, its regression on the proxy, and the variance left."""
        values = self._relation(self._nodes.reshape(1, -1, 1), coefficients)
        values = values.reshape(-1, *self._nodes.shape)
        mean = values.mean(axis=2)
        values -= mean[:, :, None]
        offsets = self._nodes - self._nodes.mean(axis=1, keepdims=True)
        spread = np.square(offsets).sum(axis=1)
        slopes = np.einsum("sak,ak->sa", values, offsets) / np.where(spread > 0, spread, 1)
        left = np.einsum("sak,sak->sa", values, values) - slopes**2 * spread
        return mean, slopes, left.clip(min=0) / _NODES

    def __call__(self, parameters: Floats) -> Floats:
        out = np.empty(len(parameters))
        for batch in batches(len(parameters), self._target.size**2):
            residual, _, signal, noise = self._marginal(parameters[batch])
            signal += noise
            out[batch] = _dense_normal(signal, residual)
        return out

    def refine(self, parameters: Floats, curves: Floats, rng: np.random.Generator) -> Refined:
        rho = None if self._times is None else (parameters[:, -1], self._times)
        expected = self._relation(curves, parameters[:, : self._count])
        misses = add_residuals(self._target - expected, parameters[:, self._count], rho, rng)
        parts = []
        for batch in batches(len(parameters), self._target.size**2):
            residual, gradient, signal, noise = self._marginal(parameters[batch])
            precision = np.linalg.inv(signal + noise)
            pull = np.matvec(precision, misses[batch])
            shift = np.tensordot(gradient * pull[:, :, None], self._blocks, ([1, 2], [3, 1]))
            diagonal = np.asarray(precision.diagonal(0, 1, 2), float)
            pointwise = leave_one_out(np.matvec(precision, residual), diagonal)
            fitted = expected[batch] + np.matvec(signal, pull)
            parts.append(Refined(curves[batch] + shift.mT, fitted, pointwise))
        return joined(parts)


def _stratum_means(values: Floats) -> Floats:
    """Equally likely values that stand for a sample: the means of its quantile classes."""
    ranked = np.sort(values[~np.isnan(values)])
    if ranked[-1] - ranked[0] <= 1e-12 * abs(ranked[0]):
        return np.full(_NODES, ranked[0])
    return np.asarray(ranked.repeat(_NODES).reshape(_NODES, -1).mean(axis=1))


def _dense_normal(covariances: Floats, residuals: Floats) -> Floats:
    """Log densities up to a constant; NaN where a matrix is not positive definite."""
    from scipy.linalg.blas import dtrsv
    from scipy.linalg.lapack import dpotrf

    out = np.full(len(residuals), np.nan)
    scaled = np.zeros_like(residuals)
    # NumPy's stacked Cholesky fails as a whole if one wild proposal does.
    for s, covariance in enumerate(covariances):
        factor, failed = dpotrf(covariance.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            scaled[s] = dtrsv(factor, residuals[s], lower=True)
            out[s] = np.log(factor.diagonal()).sum()
    return np.asarray(-out - 0.5 * np.square(scaled).sum(axis=1))
