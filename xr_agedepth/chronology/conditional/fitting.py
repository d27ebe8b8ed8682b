"""The posterior of a process's order, length, variances and level, by importance sampling.

Depths are in usual spacings, and values have a variance of about one. The priors are:

- order 1/2 with a chance of 0.75, and otherwise 3/2;
- the rate, which is the reciprocal of the length, log-uniform from 0.3 over the record's length to
  5 (order 1/2) or 1.5 (order 3/2);
- the process's standard deviation log-normal, with a median of 1 and 1.5 as the sd of its log;
- the nugget's standard deviation ``s`` from 0.0001 to 3, with a density of its logarithm that is
  proportional to ``1 + 5 * s / (s + 0.2)``, as few records have none;
- the level flat.

Each round proposes from a Student distribution that is fitted to the rounds before, and all rounds
are weighted together (Cornuet, Marin, Mira and Robert, 2012). Nothing here depends on the seed.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from xr_agedepth._types import Floats, Ints
from xr_agedepth.chronology import kernels

# A shorter step, in lengths of a smooth process, would lose its variance to rounding.
SHORTEST_STEP = 3e-4
_CHANCES, _FASTEST = (0.75, 0.25), (5.0, 1.5)
_NUGGETS, _LOG_SD = np.log([1e-4, 3.0]), 1.5
_POINTS, _ROUNDS, _ENOUGH, _FREEDOM = 2 * kernels.BATCH, 7, 70, 5
_RUNS, _RUN_LENGTH = 12, 128


class Settings(NamedTuple):
    """Draws from the posterior, one in each place of every array."""

    smooth: Floats  # 0 for order 1/2, and 1 for order 3/2.
    rate: Floats
    sd: Floats
    nugget: Floats
    level: Floats


def fitted_samples(count: int) -> Ints:
    """The samples that the fit uses: all, or runs that are spread evenly along a long record."""
    if count <= _RUNS * _RUN_LENGTH:
        return np.arange(count)
    starts = np.linspace(0, count - _RUN_LENGTH, _RUNS).astype(np.int64)
    return (starts[:, None] + np.arange(_RUN_LENGTH)).ravel()


@cache
def _standard_points() -> tuple[Floats, Floats, Floats]:
    """For each round, points of the unit cube, and standard normal and Student ones."""
    rng, shape = np.random.default_rng(0), (_ROUNDS, _POINTS, 3)
    strata = rng.permuted(np.broadcast_to(np.arange(_POINTS)[:, None], shape), axis=1)
    normal = rng.standard_normal(shape)
    student = normal / np.sqrt(rng.chisquare(_FREEDOM, (*shape[:2], 1)) / _FREEDOM)
    return (strata + 0.5) / _POINTS, normal, student


def _normalised(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max())
    return np.asarray(weights / weights.sum())


def _student_density(points: Floats, centre: Floats, factor: Floats) -> Floats:
    distances = (((points - centre) @ np.linalg.inv(factor).T) ** 2).sum(axis=1)
    # The constant is that of three dimensions and five degrees of freedom.
    height = 0.07250 / factor.diagonal().prod()
    return np.asarray(height * (1 + distances / _FREEDOM) ** (-(_FREEDOM + 3) / 2))


def _weighted_points(
    smooth: int, steps: Floats, values: Floats, errors: Floats, length: float
) -> tuple[Floats, Floats]:
    """Rows of log rate, log sd, log nugget, and the level's mean and sd; and their log weights."""
    rates = np.log([max(0.3 / length, smooth * SHORTEST_STEP), _FASTEST[smooth]])
    lowest, widths = np.array([rates[0], _NUGGETS[0]]), np.ptp([rates, _NUGGETS], axis=1)
    cube, normal, student = _standard_points()

    def prior(points: Floats) -> Floats:
        inside = (abs((points[:, ::2] - lowest) / widths - 0.5) <= 0.5).all(axis=1)
        density = np.exp(-((points[:, 1] / _LOG_SD) ** 2) / 2) / np.sqrt(2 * np.pi) / _LOG_SD
        return np.asarray(inside * density / widths.prod())

    new = np.insert(lowest + widths * cube[0, :, :2], 1, _LOG_SD * normal[0, :, 0], axis=1)
    points, found, proposals = np.empty((0, 3)), np.empty((0, 3)), list[tuple[Floats, Floats]]()
    for turn in range(1, _ROUNDS + 1):
        new = new[prior(new) > 0]
        results = np.empty((len(new), 3))
        kernels.likelihoods(steps, values, errors**2, float(smooth), np.exp(new), results)
        points, found = np.vstack([points, new]), np.vstack([found, results])
        priors = prior(points)
        proposed = priors + sum(_student_density(points, *proposal) for proposal in proposals)
        logs = np.nan_to_num(found[:, 0], nan=-1e300) + np.log(priors / proposed)
        logs += np.log(1 + 5 / (1 + 0.2 * np.exp(-points[:, 2])))
        weights = _normalised(logs)
        if turn == _ROUNDS or weights @ weights < 1 / _ENOUGH:
            break
        # While a few points have all the weight, the best dozen share it.
        weights = _normalised(np.minimum(logs, np.partition(logs, -12)[-12]))
        centre = weights @ points
        scatter = (weights * (points - centre).T) @ (points - centre)
        proposals.append((centre, np.asarray(np.linalg.cholesky(scatter + 1e-4 * np.eye(3)))))
        new = centre + student[turn] @ proposals[-1][1].T
    return np.hstack([points, found[:, 1:]]), logs + np.log(_CHANCES[smooth])


def _at_shares(key: Floats, weights: Floats, count: int) -> Ints:
    """The points at ``count`` evenly spaced quantiles of the ``key``."""
    order = np.argsort(key, kind="stable")
    below = np.cumsum(weights[order])
    return np.asarray(order[np.searchsorted(below, (np.arange(count) + 0.5) / count * below[-1])])


def draw_settings(positions: Floats, values: Floats, errors: Floats, side: int) -> Settings:
    """``side`` squared draws: rows of rising roughness, each in order of rising amplitude.

    Proxies that are alike so have like settings in the same place. ``positions`` jump at a hiatus.
    """
    steps = np.diff(positions, prepend=-np.inf).clip(max=kernels.UNRELATED)
    length = max(steps[steps < kernels.UNRELATED].sum(), 1.0)
    parts = [_weighted_points(smooth, steps, values, errors, length) for smooth in (0, 1)]
    smooth = np.repeat([0.0, 1.0], [len(points) for points, _ in parts])
    points = np.vstack([points for points, _ in parts])
    weights = _normalised(np.concatenate([logs for _, logs in parts]))
    rate, sd, nugget = np.exp(points[:, :3].T)

    def variogram(lag: float) -> Floats:
        return np.asarray(nugget**2 + sd**2 * (1 - (1 + smooth * rate * lag) * np.exp(-rate * lag)))

    amplitude = variogram(0.5)
    order = np.argsort(variogram(0.1) / variogram(2.0), kind="stable")
    ends = np.cumsum(weights[order]) * side
    starts, rows = ends - weights[order] * side, []
    for row in range(side):
        within = (np.minimum(ends, row + 1) - np.maximum(starts, row)).clip(0)
        rows.append(order[_at_shares(amplitude[order], within, side)])
    chosen = np.concatenate(rows)
    shifts = _standard_points()[1][1:].ravel()[: chosen.size]
    shifts = (shifts - shifts.mean()) / (shifts.std() or 1)
    level = points[chosen, 3] + points[chosen, 4] * shifts
    return Settings(smooth[chosen], rate[chosen], sd[chosen], nugget[chosen], level)
