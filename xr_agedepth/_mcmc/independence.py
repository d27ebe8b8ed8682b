"""Independence Metropolis-Hastings, for densities of a few unconstrained parameters.

A mixture of Student-t distributions is fitted to the density by tempered importance sampling,
then frozen and used as the proposal. Proposals do not depend on the chain's state, so the density
is evaluated in large batches, needs no gradient, and the chains jump between its modes.

One step draws a point y from the proposal q, and moves there from x with the probability
``min(1, w(y) / w(x))``, where ``w = density / q`` (Tierney 1994, Annals of Statistics 22, 1701).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from xr_agedepth._jit import kernel
from xr_agedepth._types import Floats, Ints

LogDensity = Callable[[Floats], Floats]

_FREEDOM = 7.0
_COMPONENTS = 4
_PARTICLES_PER_PARAMETER = 250
_MAX_ROUNDS = 150
_MAX_THINNING = 24
_MAX_RUNS = 4
_WARM_UP = 50


class _Mixture(NamedTuple):
    weights: Floats
    centres: Floats
    factors: Floats

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Points as (parameter, count), in random order."""
        sizes = rng.multinomial(count, self.weights)
        noise = rng.standard_normal((self.centres.shape[1], count))
        noise *= np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, count))
        parts = np.split(noise, np.cumsum(sizes)[:-1], axis=1)
        moved = zip(self.centres, self.factors, parts, strict=True)
        points = np.hstack([centre[:, None] + factor @ part for centre, factor, part in moved])
        return points.take(rng.permutation(count), axis=1)

    def terms(self, points: Floats) -> tuple[Floats, Floats]:
        """Each component's log density (up to one constant), and its weight in a t refit."""
        size = len(points)
        scaled = np.linalg.inv(self.factors) @ (points - self.centres[:, :, None])
        spread = _FREEDOM + np.einsum("kdn,kdn->kn", scaled, scaled)
        heights = np.log(self.weights) - np.log(self.factors.diagonal(0, 1, 2)).sum(axis=1)
        return heights[:, None] - (_FREEDOM + size) / 2 * np.log(spread), (_FREEDOM + size) / spread

    def guarded(self) -> "_Mixture":
        """With wide copies of the components, so that no tail of the density is starved."""
        return _Mixture(
            np.concatenate([0.92 * self.weights, 0.08 * self.weights]),
            np.concatenate([self.centres, self.centres]),
            np.concatenate([self.factors, 2.5 * self.factors]),
        )


class IndependenceSampler:
    """Chains for a density that maps (n, parameter) to (n,).

    Each of ``starts`` is a wide cloud of some hundreds of points, (n, parameter), from which a
    separate search for the density's mass sets out.
    """

    def __init__(
        self, density: LogDensity, starts: Sequence[Floats], chains: int, rng: np.random.Generator
    ) -> None:
        self._density, self._chains, self._rng = density, chains, rng
        self._mixtures, self._efficiency = [_from_cloud(cloud) for cloud in starts], 1.0

    def warm_up(self, thin: int) -> None:
        """Fit the proposal to the density."""
        found = [_adapt(self._density, mixture, self._rng) for mixture in self._mixtures]
        if len(found) > 1:
            parts = zip(*(mixture for mixture, _ in found), strict=True)
            weights, centres, factors = (np.concatenate(part) for part in parts)
            pooled = _Mixture(weights / len(found), centres, factors)
            found = [_adapt(self._density, pooled, self._rng)]
        self._mixtures, self._efficiency = [found[0][0]], found[0][1]

    def sample(self, draws: int, thin: int) -> Floats:
        """Draws as (chain, draw, parameter). A step is as many proposals as give one fresh draw."""
        (mixture,), efficiency, rng = self._mixtures, self._efficiency, self._rng
        for _ in range(_MAX_RUNS):
            thinning = thin * int(min(np.ceil(1.5 / efficiency), _MAX_THINNING))
            shape = (self._chains, _WARM_UP + draws * thinning)
            points, log_weights = _propose(self._density, mixture, shape[0] * shape[1], rng)
            visited = _walk(log_weights.reshape(shape), rng.exponential(size=shape))
            kept = visited[:, _WARM_UP + thinning - 1 :: thinning]
            stays = np.bincount(kept.ravel())
            if stays @ stays < 2 * kept.size and stays.max() <= 8 + draws / 200:
                break
            # A chain stuck where the proposal is too thin, so put a component there.
            mixture = _extended(mixture, points[:, stays.argmax()])
            weights, efficiency = _tempered(log_weights)
            efficiency = min(efficiency, 0.75 * thin / thinning)
            mixture = _refit(mixture, points, weights, steps=10)
        self._mixtures = [mixture]
        return np.asarray(points.T[kept])


def _from_cloud(cloud: Floats) -> _Mixture:
    """Components side by side along the first parameter, each as wide as the cloud."""
    parts = np.array_split(cloud[np.argsort(cloud[:, 0])], _COMPONENTS)
    factor = _cholesky(np.atleast_2d(np.cov(cloud.T)))
    return _Mixture(
        np.full(_COMPONENTS, 1 / _COMPONENTS),
        np.stack([part.mean(axis=0) for part in parts]),
        np.stack([factor] * _COMPONENTS),
    )


def _adapt(
    log_density: LogDensity, mixture: _Mixture, rng: np.random.Generator
) -> tuple[_Mixture, float]:
    """The mixture fitted to the density, and the share of its draws that were effective."""
    count = _PARTICLES_PER_PARAMETER * max(mixture.centres.shape[1], len(mixture.weights))
    settled = 0
    for _ in range(_MAX_ROUNDS):
        points, log_weights = _propose(log_density, mixture, count, rng)
        weights, efficiency = _tempered(log_weights)
        mixture = _refit(mixture, points, weights, steps=3)
        settled += efficiency > 0.2
        if efficiency > 0.6 or settled == 5:
            break
    return mixture, efficiency


def _propose(
    log_density: LogDensity, mixture: _Mixture, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Points as (parameter, count), and their log importance weights."""
    proposal = mixture.guarded()
    points = proposal.draw(count, rng)
    with np.errstate(all="ignore"):  # The proposal's tails reach values at which models overflow.
        log_weights = log_density(points.T) - _normalise(proposal.terms(points)[0])[1]
    log_weights[~np.isfinite(log_weights)] = -np.inf
    if np.isinf(log_weights).all():
        raise ValueError(
            "The model gives the data no probability at any parameter value that was tried. "
            "Check that the priors are in the units of the data."
        )
    return points, log_weights


def _normalise(logs: Floats) -> tuple[Floats, Floats]:
    """Shares along the first axis, and the log of the total."""
    top = logs.max(axis=0)
    shares = np.exp(logs - top)
    total = shares.sum(axis=0)
    return shares / total, top + np.log(total)


def _tempered(log_weights: Floats) -> tuple[Floats, float]:
    """Weights flattened until enough points count, and the effective share before that."""
    weights = _normalise(log_weights)[0]
    efficiency = 1 / (weights @ weights) / weights.size
    enough = 0.2 * np.isfinite(log_weights).sum()
    while 1 / (weights @ weights) < enough:
        log_weights = 0.6 * log_weights
        weights = _normalise(log_weights)[0]
    return weights, float(efficiency)


def _refit(mixture: _Mixture, points: Floats, weights: Floats, steps: int) -> _Mixture:
    """Steps of expectation-maximisation on weighted points."""
    effective = 1 / (weights @ weights)
    for _ in range(steps):
        logs, closeness = mixture.terms(points)
        shares = _normalise(logs)[0] * weights
        mass = shares.sum(axis=1)
        alive = mass > 1e-4
        mass, pull = mass[alive], (shares * closeness)[alive]
        centres = pull @ points.T / pull.sum(axis=1)[:, None]
        offsets = points - centres[:, :, None]
        scatter = (offsets * pull[:, None]) @ offsets.mT * effective
        # A few points' worth of the old shape keeps a light component from collapsing.
        old, memory = mixture.factors[alive], len(points)
        shapes = (scatter + memory * old @ old.mT) / (effective * mass + memory)[:, None, None]
        mass = np.maximum(mass, 0.02)
        mixture = _Mixture(mass / mass.sum(), centres, _cholesky(shapes))
    return _replenished(mixture)


def _extended(mixture: _Mixture, point: Floats) -> _Mixture:
    """With one more component at ``point``: a smaller copy of the one that reaches it best."""
    nearest = mixture.terms(point[:, None])[0].argmax()
    return _Mixture(
        np.append(0.9 * mixture.weights, 0.1),
        np.vstack([mixture.centres, point]),
        np.concatenate([mixture.factors, 0.5 * mixture.factors[[nearest]]]),
    )


def _replenished(mixture: _Mixture) -> _Mixture:
    """With the heaviest component split in two, if any has been lost."""
    if len(mixture.weights) >= _COMPONENTS:
        return mixture
    heaviest = int(mixture.weights.argmax())
    weights, centres, factors = (np.concatenate([part, part[[heaviest]]]) for part in mixture)
    weights[[heaviest, -1]] /= 2
    centres[[heaviest, -1]] += np.outer([0.4, -0.4], factors[-1, :, 0])
    return _Mixture(weights, centres, factors)


def _cholesky(covariance: Floats) -> Floats:
    return np.asarray(np.linalg.cholesky(covariance * (1 + 1e-13 * np.eye(covariance.shape[-1]))))


@kernel
def _walk(log_weights: Floats, slack: Floats) -> Ints:
    """The flat index of the proposal at which each chain stands after each step."""
    chains, steps = log_weights.shape
    visited = np.empty((chains, steps), np.int64)
    for chain in range(chains):
        current = 0
        for step in range(steps):
            if log_weights[chain, step] + slack[chain, step] > log_weights[chain, current]:
                current = step
            visited[chain, step] = chain * steps + current
    return visited
