"""The normal likelihood of a line through one proxy, in bases that make its covariance diagonal.

For a correlation ``R`` of the residuals, one generalised eigendecomposition makes both ``R`` and
the proxy's covariance diagonal, whatever the slope and sigma. That is done for a few values of rho.
At a fixed variance of the innovations the log likelihood is nearly quadratic in rho, so a cubic
through four of those values gives it in between.

A long calibration with AR(1) residuals is cut into blocks, each conditional on the ages just before
it (Vecchia 1988, Journal of the Royal Statistical Society B 50, 297), so its cost is linear.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from xr_agedepth._jit import kernel
from xr_agedepth._types import Floats, Ints
from xr_agedepth.inference.calibration.covariance import leave_one_out, moments
from xr_agedepth.inference.calibration.likelihood import Refined, residual_variance
from xr_agedepth.inference.calibration.residuals import add_residuals, correlation
from xr_agedepth.progress import steps

RHOS = np.array([0, 0.1, 0.22, 0.35, 0.48, 0.6, 0.71, 0.8, 0.87, 0.92, 0.96, 0.985, 0.997])
BLOCK, _OVERLAP = 300, 40


class _Basis(NamedTuple):
    """``rotated`` holds the target, the proxy's mean and a constant, in terms of ``vectors``."""

    vectors: Floats
    eigenvalues: Floats
    rotated: Floats
    log_determinant: float


class _Block:
    """Some neighbouring calibration ages, with a basis for each rho."""

    def __init__(self, proxy: Floats, target: Floats, times: Floats | None) -> None:
        from scipy.linalg import eigh

        mean, self.covariance = moments(proxy)
        data = np.stack([target, mean[:, 0], np.ones(target.size)])
        self.bases = []
        for pattern in [None] if times is None else correlation(RHOS, times):
            if pattern is None:
                (eigenvalues, vectors), size = np.linalg.eigh(self.covariance), 0.0
            else:
                eigenvalues, vectors = eigh(self.covariance, pattern)
                size = np.log1p(-np.square(pattern.diagonal(1))).sum()
            self.bases.append(_Basis(vectors, eigenvalues.clip(min=0), data @ vectors, size))


class _Node(NamedTuple):
    """The samples that draw on one value of rho, with its weight and their variance there."""

    number: int
    samples: Ints
    weight: Floats
    variance: Floats


class Diagonalised:
    """One proxy and a line. The residuals are AR(1) at ``times``, or independent with None."""

    def __init__(self, proxy: Floats, target: Floats, times: Floats | None) -> None:
        self._target, self._times = target, times
        count = 1 if times is None else -(-target.size // BLOCK)
        edges = np.linspace(0, target.size, count + 1).astype(int).tolist()
        self._spans = [slice(max(start - _OVERLAP, 0), stop) for start, stop in pairwise(edges)]

        def block(span: slice) -> _Block:
            return _Block(proxy[:, span], target[span], None if times is None else times[span])

        self._blocks = [block(span) for span in steps(self._spans, "Calibrating")]
        self._overlaps = [block(slice(edge - _OVERLAP, edge)) for edge in edges[1:-1]]

    def _nodes(self, parameters: Floats, order: int = 4) -> Iterator[_Node]:
        """Lagrange's interpolation through ``order`` values of rho. One is just the nearest."""
        variance = residual_variance(parameters[:, 2], self._target)
        if self._times is None:
            yield _Node(0, np.arange(variance.size), np.ones(variance.size), variance)
            return
        rho = parameters[:, 3]
        if order == 1:
            first = np.searchsorted((RHOS[1:] + RHOS[:-1]) / 2, rho)
        else:
            first = (np.searchsorted(RHOS, rho) - order // 2).clip(0, RHOS.size - order)
        used = RHOS[first + np.arange(order)[:, None]]
        weights = np.ones_like(used)
        for k, other in np.argwhere(~np.eye(order, dtype=bool)):
            weights[k] *= (rho - used[other]) / (used[k] - used[other])
        innovation = residual_variance(parameters[:, 2] * np.sqrt(1 - rho**2), self._target)
        for index, node in enumerate(RHOS):
            some = np.flatnonzero((first <= index) & (index < first + order))
            weight = weights[index - first[some], some]
            yield _Node(index, some, weight, innovation[some] / (1 - node**2))

    def __call__(self, parameters: Floats) -> Floats:
        # In units of the target's spread, so that products of variances stay in range.
        unit = self._target.std()
        total, units = np.zeros(len(parameters)), np.array([[unit], [1], [1]])
        for index, some, weight, variance in self._nodes(parameters):
            line = parameters[some, 0] / unit, parameters[some, 1] / unit, variance / unit**2
            for sign, blocks in ((1, self._blocks), (-1, self._overlaps)):
                for _, eigenvalues, rotated, size in (block.bases[index] for block in blocks):
                    found = _diagonal_normal(*line, rotated / units, eigenvalues) - size / 2
                    total[some] += sign * weight * found
            if self._times is not None:
                # The level's variance grows without limit as rho nears 1, which no cubic follows.
                ratio = (1 - parameters[some, 3] ** 2) / (1 - RHOS[index] ** 2)
                total[some] += weight * np.log(ratio) / 2
        return total

    def refine(self, parameters: Floats, curves: Floats, rng: np.random.Generator) -> Refined:
        slope, intercept = parameters[:, :1], parameters[:, 1:2]
        proxy, pointwise = curves[:, :, 0].copy(), np.zeros(curves.shape[:2])
        # Each block gives the ages from the middle of its overlap with the block before.
        cuts = [0, *(span.start + _OVERLAP // 2 for span in self._spans[1:]), self._target.size]
        parts = [
            (block, span, slice(start, stop), slice(start - span.start, stop - span.start))
            for block, span, (start, stop) in zip(
                self._blocks, self._spans, pairwise(cuts), strict=True
            )
        ]
        for index, some, _, variance in self._nodes(parameters, order=1):
            # Matheron's rule: move a whole curve by what it and a draw of noise leave unexplained.
            ar1 = None if self._times is None else (np.full(some.size, RHOS[index]), self._times)
            miss = self._target - slope[some] * proxy[some] - intercept[some]
            add_residuals(miss, np.sqrt(variance), ar1, rng)
            for block, span, ages, own in parts:
                vectors, eigenvalues, *_ = block.bases[index]
                gain = slope[some] / (slope[some] ** 2 * eigenvalues + variance[:, None])
                reach = block.covariance[own] @ vectors
                proxy[some, ages] += (miss[:, span] @ vectors * gain) @ reach.T
        for index, some, weight, variance in self._nodes(parameters):
            for block, _, ages, own in parts:
                vectors, eigenvalues, rotated, _ = block.bases[index]
                precision = 1 / (slope[some] ** 2 * eigenvalues + variance[:, None])
                solved = ((rotated[0] - parameters[some, :2] @ rotated[1:]) * precision) @ (
                    vectors[own].T
                )
                found = leave_one_out(solved, precision @ np.square(vectors[own].T))
                pointwise[some, ages] += weight[:, None] * found
        return Refined(proxy[:, :, None], slope * proxy + intercept, pointwise)


@kernel
def _diagonal_normal(
    slope: Floats, intercept: Floats, variance: Floats, rotated: Floats, eigenvalues: Floats
) -> Floats:
    total = np.zeros(slope.size)
    product = np.ones(slope.size)
    for i in range(eigenvalues.size):
        target, mean, one, eigenvalue = rotated[0, i], rotated[1, i], rotated[2, i], eigenvalues[i]
        for s in range(slope.size):
            spread = slope[s] * slope[s] * eigenvalue + variance[s]
            residual = target - slope[s] * mean - intercept[s] * one
            total[s] -= 0.5 * residual * residual / spread
            product[s] *= spread
        # One logarithm for twenty ages. Each factor is above 1e-12, so the product stays normal.
        if i % 20 == 19 or i == eigenvalues.size - 1:
            for s in range(slope.size):
                total[s] -= 0.5 * np.log(product[s])
                product[s] = 1.0
    return total
