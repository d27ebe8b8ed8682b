"""The update of true ages and change points together, with the coefficients integrated out.

Stretching the ages and flattening the curve fits the values equally well, so steps that change
one at a time crawl. This Hamiltonian step is whitened by the model linearised at typical ages.
Its integrator is exact for that Gaussian: nearly linear problems need a single step, and the
step shrinks as far as the curvature demands.

Along the trajectory the coefficients are kept at their best fit, and at its end they are drawn.
"""

import numpy as np

from xr_agedepth._jit import inline_kernel, kernel
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend.age_steps import age_priors, true_ages
from xr_agedepth.inference.trend.algebra import assign, combine, project, solve_lower, solve_upper
from xr_agedepth.inference.trend.curve_steps import changepoint_prior, move_to, tabulated_prior
from xr_agedepth.inference.trend.linearised import Linearised, best_fit, linearise
from xr_agedepth.inference.trend.state import (
    CHANGEPOINT,
    RESIDUAL,
    STEP,
    Chain,
    Problem,
    Tuning,
)

_MAX_STEPS = 16


@kernel
def _other_terms(
    problem: Problem, coefficients: Floats, shape: Floats, unshared: Floats, factor: Floats
) -> float:
    """The terms of the log density that exert no force, and count only in the acceptance."""
    total = tabulated_prior(problem, coefficients) + age_priors(problem, unshared).sum()
    if problem.slopes > 1:
        total += changepoint_prior(problem.tables[CHANGEPOINT], shape)
    for j in range(factor.shape[0]):
        total -= np.log(factor[j, j])
    return float(total)


@inline_kernel
def _guide(problem: Problem, chain: Chain, tuning: Tuning, rng: np.random.Generator) -> Linearised:
    """The linearised model. To be reversible it may not look at anything that the step moves.

    So it sees the change points only through noisy copies, which then act as their prior. They
    may move about as far as ages do.
    """
    shape, sample = chain.shape.copy(), int(chain.unshared.size * rng.random())
    variance = 1e-12 + problem.age_variance[sample]
    for j in range(chain.scores.size):
        variance += problem.loadings[j, sample] ** 2
    point_sd = 2 * np.sqrt(variance)
    for j in range(problem.slopes - 1):
        shape[j] += point_sd * rng.standard_normal()
    return linearise(problem, chain, tuning, shape, chain.scalars[RESIDUAL], point_sd)


@inline_kernel
def _force(
    problem: Problem, chain: Chain, guide: Linearised, shared: Floats, unshared: Floats
) -> tuple[float, Floats, Floats]:
    """Refit the coefficients. Returns the log of the normal terms of the density, its whitened
    gradient, and the Cholesky factor of the coefficients' precision."""
    first_score, points = shared.size - chain.scores.size, max(problem.slopes - 1, 0)
    shape = shared[first_score - points : first_score] if points else chain.shape
    age = true_ages(unshared, combine(problem.loadings, shared[first_score:]))
    sigma, density = chain.scalars[RESIDUAL], 0.0
    best, factor, residual, by_unshared, rows = best_fit(problem, chain, shape, sigma, age, points)
    assign(shared, best)
    out, noise = np.empty(shared.size + unshared.size), sigma**2
    for i in range(unshared.size):
        pull = residual[i] / (problem.value_variance[i] + noise)
        error = unshared[i] - chain.unshared_mean[i]
        restoring = error / chain.unshared_variance[i] if chain.unshared_variance[i] else 0.0
        density -= 0.5 * (pull * residual[i] + restoring * error)
        total = pull * by_unshared[i] - restoring
        out[shared.size + i] = total * guide.sd[i]
        residual[i], by_unshared[i] = pull, total * guide.gain[i]
    by_shared, through_unshared = project(rows, residual), project(guide.rows, by_unshared)
    for j in range(shared.size):
        restoring = guide.precision[j] * (shared[j] - guide.mean[j])
        density -= 0.5 * restoring * (shared[j] - guide.mean[j])
        out[j] = by_shared[j] - through_unshared[j] - restoring
    solve_lower(guide.factor, out[: shared.size])
    return density, out, factor


@inline_kernel
def _drift(
    guide: Linearised, shared: Floats, unshared: Floats, momentum: Floats, time: float
) -> None:
    move = momentum[: shared.size].copy()
    solve_upper(guide.factor, move)
    rise = combine(guide.rows, move)
    for j in range(shared.size):
        shared[j] += time * move[j]
    for i in range(unshared.size):
        unshared[i] += time * (guide.sd[i] * momentum[shared.size + i] - guide.gain[i] * rise[i])


@kernel
def update_jointly(
    problem: Problem, chain: Chain, tuning: Tuning, rng: np.random.Generator
) -> float:
    """One trajectory of about a quarter turn. Returns the error in its energy."""
    guide = _guide(problem, chain, tuning, rng)
    shared, unshared = np.empty(guide.mean.size), chain.unshared.copy()
    first_score, points = shared.size - chain.scores.size, max(problem.slopes - 1, 0)
    size = first_score - points
    assign(shared[size:], chain.shape[:points])
    assign(shared[first_score:], chain.scores)
    momentum = np.empty(shared.size + unshared.size)
    for j in range(momentum.size):
        momentum[j] = rng.standard_normal()

    # Now and then much shorter steps, for the corners of the posterior where sigma is small.
    longest = chain.scalars[STEP] * min(1.0, 0.15 + 3 * rng.random())
    steps = min(int(np.ceil(np.pi / 2 / longest)), _MAX_STEPS)
    angle = min(longest, np.pi / 2 / steps)
    gain = before = 0.0
    for step in range(steps + 1):
        density, force, factor = _force(problem, chain, guide, shared, unshared)
        kick = np.tan(angle / 2) * (2 if 0 < step < steps else 1)
        for j in range(momentum.size):
            gain -= kick * force[j] * (momentum[j] + 0.5 * kick * force[j])
            momentum[j] += kick * force[j]
        if step == 0:
            gain -= density
            before = _other_terms(problem, chain.coefficients, chain.shape, unshared, factor)
        if step < steps:
            _drift(guide, shared, unshared, momentum, np.sin(angle))
    gain += density

    coefficients, shape = np.empty(size), shared[size:first_score]
    for j in range(size):
        coefficients[j] = rng.standard_normal()
    solve_upper(factor, coefficients)
    for j in range(size):
        coefficients[j] += shared[j]
    after = _other_terms(problem, coefficients, shape, unshared, factor)
    if np.log(rng.random()) < gain + after - before:
        move_to(problem, chain, coefficients, shape, shared[first_score:], unshared)
    return float(gain)
