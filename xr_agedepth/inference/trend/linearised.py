"""The model linearised at typical ages: a Gaussian that guides the steps which move all ages.

Its shared unknowns are one vector: coefficients, change points if they are free, and scores.
"""

from typing import NamedTuple

import numpy as np

from xr_agedepth._jit import kernel
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend.algebra import assign, combine, log_normal, regress, solve_upper
from xr_agedepth.inference.trend.curves import basis, misfit
from xr_agedepth.inference.trend.state import Chain, Problem, Tuning


class Linearised(NamedTuple):
    mean: Floats  # Normal prior of the shared unknowns.
    precision: Floats
    rows: Floats  # Derivatives of the fitted values by the shared unknowns.
    target: Floats  # What the rows have to explain, if the change points are not free.
    factor: Floats  # From `regress` of the target on the rows, unshared parts integrated out.
    solved: Floats
    gain: Floats  # Mean of an unshared part's error, for each unit of the target left unexplained.
    sd: Floats  # Of an unshared part, given the shared unknowns.


@kernel
def weigh(problem: Problem, age: Floats, sigma: float) -> tuple[Floats, Floats, float]:
    """Weights and weighted values for `regress`, and the rest of its log evidence."""
    weight, values = np.empty(age.size), np.empty(age.size)
    for i in range(age.size):
        values[i] = problem.value[i] - problem.drift[i] * age[i]
        weight[i] = 1 / (problem.value_variance[i] + sigma**2)
    evidence = log_normal(values, problem.value_variance, sigma**2)
    for i in range(age.size):
        values[i] *= weight[i]
    return weight, values, evidence


@kernel
def best_fit(
    problem: Problem, chain: Chain, shape: Floats, sigma: float, age: Floats, points: int
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The best coefficients at these ages, and what follows from them.

    That is the Cholesky factor of their precision, the residuals, and the derivatives of the fitted
    values by age and by the shared unknowns, among which are ``points`` change points.
    """
    functions = basis(problem, shape, age)
    weight, weighted, _ = weigh(problem, age, sigma)
    _, factor, best = regress(
        functions[0], weight, weighted, chain.prior_mean, chain.prior_precision
    )
    solve_upper(factor, best)
    residual, gradient = combine(functions[0], best), combine(functions[1], best)
    misfit(problem, age, residual, gradient)
    rows = np.empty((best.size + points + chain.scores.size, age.size))
    for j in range(best.size):
        assign(rows[j], functions[0, j])
    for j in range(points):
        # The intercept is the level at the first change point, which so carries the curve along.
        below = 0.0 if j else -best[1]
        point, above = shape[j], below + best[j + 1] - best[j + 2]
        for i in range(age.size):
            rows[best.size + j, i] = above if age[i] > point else below
    for j in range(chain.scores.size):
        row = rows[best.size + points + j]
        for i in range(age.size):
            row[i] = gradient[i] * problem.loadings[j, i]
    return best, factor, residual, gradient, rows


@kernel
def linearise(
    problem: Problem, chain: Chain, tuning: Tuning, shape: Floats, sigma: float, point_sd: float
) -> Linearised:
    """With a ``point_sd`` above zero the change points are free, with that sd about ``shape``."""
    points = max(problem.slopes - 1, 0) if point_sd else 0
    best, _, _, gradient, rows = best_fit(
        problem, chain, shape, max(sigma, tuning.sigma), tuning.age, points
    )
    mean, precision = np.empty(rows.shape[0]), np.empty(rows.shape[0])
    for j in range(mean.size):
        if j < best.size:
            mean[j], precision[j] = chain.prior_mean[j], chain.prior_precision[j]
        elif j < best.size + points:
            mean[j], precision[j] = shape[j - best.size], 1 / point_sd**2
        else:
            mean[j], precision[j] = 0.0, 1.0
    count = gradient.size
    target, weight, weighted = np.empty(count), np.empty(count), np.empty(count)
    gain, sd = np.empty(count), np.empty(count)
    for i in range(count):
        noise, prior, age = (
            problem.value_variance[i] + sigma**2,
            chain.unshared_variance[i],
            tuning.age[i],
        )
        target[i] = (
            problem.value[i] - problem.drift[i] * age + gradient[i] * (age - chain.unshared_mean[i])
        )
        weight[i] = 1 / (noise + gradient[i] ** 2 * prior)
        weighted[i] = weight[i] * target[i]
        gain[i], sd[i] = weight[i] * prior * gradient[i], np.sqrt(weight[i] * prior * noise)
    _, factor, solved = regress(rows, weight, weighted, mean, precision)
    return Linearised(mean, precision, rows, target, factor, solved, gain, sd)


@kernel
def transport_ages(
    chain: Chain,
    guide: Linearised,
    departures: Floats,
    scores: Floats,
    unshared: Floats,
    find: bool,
) -> float:
    """Set ``scores`` and ``unshared`` from their standardised departures from the guide's best fit.

    With ``find``, the departures are first found from them. Returns the log of their normal prior,
    times the Jacobian of this map.
    """
    shared, first, total = guide.solved.copy(), guide.solved.size - scores.size, 0.0
    for j in range(scores.size):
        if find:
            departures[j] = -shared[first + j]
            for k in range(j, scores.size):
                departures[j] += guide.factor[first + k, first + j] * scores[k]
        shared[first + j] += departures[j]
    solve_upper(guide.factor, shared)
    for j in range(scores.size):
        scores[j] = shared[first + j]
        total -= 0.5 * scores[j] ** 2 + np.log(guide.factor[first + j, first + j])
    fitted = combine(guide.rows, shared)
    for i in range(unshared.size):
        if guide.sd[i] > 0:
            centre = chain.unshared_mean[i] + guide.gain[i] * (guide.target[i] - fitted[i])
            if find:
                departures[scores.size + i] = (unshared[i] - centre) / guide.sd[i]
            unshared[i] = centre + guide.sd[i] * departures[scores.size + i]
            total += np.log(guide.sd[i])
            total -= 0.5 * (unshared[i] - chain.unshared_mean[i]) ** 2 / chain.unshared_variance[i]
    return total
