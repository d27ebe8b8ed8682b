"""Updates of sigma, of each sample's own age error and of the distribution of true ages.

Where age errors explain the scatter, the true ages and sigma hold each other in place. So sigma
is drawn with the ages integrated out along a tangent to the curve, and the ages are carried with
it. For a line that is exact. For the other curves a Metropolis step makes it so.
"""

from typing import NamedTuple

import numpy as np

from xr_agedepth._jit import inline_kernel, kernel, leaf_kernel
from xr_agedepth._mcmc.priors import log_prior
from xr_agedepth._mcmc.slice_sampling import SLICE_STATE, slice_begin, slice_next
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend.algebra import assign, log_normal
from xr_agedepth.inference.trend.curves import evaluate, misfit
from xr_agedepth.inference.trend.state import (
    AGE_MEAN,
    AGE_SPREAD,
    RESIDUAL,
    SIGMA,
    TABULATED,
    TRUE_AGE,
    Chain,
    Problem,
    Tuning,
)


@kernel
def true_ages(unshared: Floats, shift: Floats) -> Floats:
    out = np.empty(unshared.size)
    for i in range(unshared.size):
        out[i] = unshared[i] + shift[i]
    return out


@kernel
def residuals(problem: Problem, chain: Chain, unshared: Floats) -> tuple[Floats, Floats]:
    """The samples' residuals if their unshared parts were ``unshared``, and the gradients there."""
    age = true_ages(unshared, chain.shift)
    level, gradient = evaluate(problem, chain.shape, chain.coefficients, age)
    misfit(problem, age, level, gradient)
    return level, gradient


@kernel
def age_priors(problem: Problem, unshared: Floats) -> Floats:
    """Each sample's log prior, if the user gave one for the true ages that is not normal."""
    out = np.zeros(unshared.size)
    if problem.families[TRUE_AGE] == TABULATED:
        for i in range(unshared.size):
            if problem.age_variance[i] > 0:
                out[i] = log_prior(problem.tables[TRUE_AGE], unshared[i])
    return out


@kernel
def _draw_sigma(
    table: Floats,
    sigma: float,
    typical: float,
    residual: Floats,
    variance: Floats,
    rng: np.random.Generator,
) -> float:
    state = np.empty(SLICE_STATE)
    density = log_prior(table, sigma) + log_normal(residual, variance, sigma**2)
    sigma, done = slice_begin(state, sigma, density, 3 * typical, rng), False
    while not done:
        density = log_prior(table, sigma) if sigma > 0 else -np.inf
        if density > -np.inf:
            density += log_normal(residual, variance, sigma**2)
        sigma, done = slice_next(state, density, rng)
    return sigma


@inline_kernel
def _on_tangent(gap: float, gradient: float, prior: float, noise: float) -> tuple[float, float]:
    """Mean and sd of an age error of variance ``prior`` on a line that misses by ``gap``."""
    share = prior / (noise + gradient**2 * prior)
    return share * gradient * gap, np.sqrt(share * noise)


class _Tangents(NamedTuple):
    mean: Floats  # Normal prior of each unshared part.
    prior: Floats
    gap: Floats  # Residual from the tangent at that mean.
    gradient: Floats


@inline_kernel
def _tangents(
    problem: Problem, chain: Chain, tuning: Tuning, rng: np.random.Generator
) -> _Tangents:
    """Tangents at points that, for the step to be reversible, may not depend on the present ages.

    They are the typical ages, or else noisy copies of the present ones that join the prior. Those
    fit a tight bend, and follow an age that can lie on either side of a crest.
    """
    mean, prior, touch = (
        chain.unshared_mean.copy(),
        chain.unshared_variance.copy(),
        tuning.unshared.copy(),
    )
    if tuning.coupled and chain.shape.size and rng.random() < 0.7:
        blur = np.exp(-5 * rng.random())
        for i in range(mean.size):
            touch[i] = chain.unshared[i] + np.sqrt(blur * prior[i]) * rng.standard_normal()
            mean[i] += (touch[i] - mean[i]) / (1 + blur)
            prior[i] *= blur / (1 + blur)
    gap, gradient = residuals(problem, chain, touch)
    for i in range(mean.size):
        gap[i] -= gradient[i] * (mean[i] - touch[i])
    return _Tangents(mean, prior, gap, gradient)


@leaf_kernel
def _draw_on_tangents(
    problem: Problem, lines: _Tangents, sigma: float, out: Floats, rng: np.random.Generator
) -> None:
    mean, prior, gap, gradient = lines
    noise = problem.value_variance
    for i in range(out.size):  # Apart from the arithmetic, which then vectorises.
        out[i] = rng.standard_normal()
    for i in range(out.size):
        centre, sd = _on_tangent(gap[i], gradient[i], prior[i], noise[i] + sigma**2)
        out[i] = mean[i] + centre + sd * out[i]


@kernel
def _excess(
    problem: Problem, chain: Chain, lines: _Tangents, unshared: Floats, sigma: float
) -> Floats:
    """Each sample's log density on the curve, less that on its tangent."""
    out = age_priors(problem, unshared)
    if chain.shape.size:
        residual = residuals(problem, chain, unshared)[0]
        for i in range(unshared.size):
            straight = lines.gap[i] - lines.gradient[i] * (unshared[i] - lines.mean[i])
            noise = problem.value_variance[i] + sigma**2
            out[i] += 0.5 * (straight**2 - residual[i] ** 2) / noise
    return out


@kernel
def update_on_tangents(
    problem: Problem, chain: Chain, tuning: Tuning, rng: np.random.Generator
) -> None:
    """Draw sigma together with the ages, and then each age afresh."""
    unshared, noise, sigma = chain.unshared, problem.value_variance, chain.scalars[RESIDUAL]
    lines = _tangents(problem, chain, tuning, rng)
    mean, prior, gap, gradient = lines
    variance, trial = np.empty(unshared.size), np.empty(unshared.size)
    for i in range(unshared.size):
        variance[i] = noise[i] + gradient[i] ** 2 * prior[i]
    drawn = _draw_sigma(problem.tables[SIGMA], sigma, tuning.sigma, gap, variance, rng)
    if not chain.shape.size and problem.families[TRUE_AGE] != TABULATED:
        chain.scalars[RESIDUAL] = drawn  # The tangent is the line, so nothing is left to correct.
        _draw_on_tangents(problem, lines, drawn, unshared, rng)
        return
    for i in range(unshared.size):
        old, old_sd = _on_tangent(gap[i], gradient[i], prior[i], noise[i] + sigma**2)
        new, new_sd = _on_tangent(gap[i], gradient[i], prior[i], noise[i] + drawn**2)
        trial[i] = mean[i] + new + (unshared[i] - mean[i] - old) * new_sd / (old_sd + 1e-300)
    excess = _excess(problem, chain, lines, unshared, sigma)
    trial_excess = _excess(problem, chain, lines, trial, drawn)
    if np.log(rng.random()) < trial_excess.sum() - excess.sum():
        sigma = chain.scalars[RESIDUAL] = drawn
        excess = trial_excess
        assign(unshared, trial)

    _draw_on_tangents(problem, lines, sigma, trial, rng)
    trial_excess = _excess(problem, chain, lines, trial, sigma)
    for i in range(unshared.size):
        if _accept(trial_excess[i] - excess[i], rng):
            unshared[i] = trial[i]


@inline_kernel
def _accept(gain: float, rng: np.random.Generator) -> bool:
    # On a straight stretch the gain is zero, and its rounding must not decide what is drawn next.
    return gain > -1e-9 or rng.standard_exponential() > -gain


@kernel
def update_on_curve(
    problem: Problem, chain: Chain, tuning: Tuning, rng: np.random.Generator
) -> None:
    """Updates that need no tangent, for ages that straddle a bend or could lie on either side."""
    unshared, mean, sigma = chain.unshared, chain.unshared_mean, chain.scalars[RESIDUAL]
    step = min(2 * rng.random(), 1.0)
    kept, trial = np.sqrt(1 - step**2), unshared.copy()
    for i in range(unshared.size):
        fresh = step * np.sqrt(chain.unshared_variance[i]) * rng.standard_normal()
        trial[i] = mean[i] + kept * (unshared[i] - mean[i]) + fresh
    old, new = residuals(problem, chain, unshared)[0], residuals(problem, chain, trial)[0]
    old_prior, new_prior = age_priors(problem, unshared), age_priors(problem, trial)
    for i in range(unshared.size):
        gain = 0.5 * (old[i] ** 2 - new[i] ** 2) / (problem.value_variance[i] + sigma**2)
        if _accept(gain + new_prior[i] - old_prior[i], rng):
            unshared[i], old[i] = trial[i], new[i]
    table = problem.tables[SIGMA]
    chain.scalars[RESIDUAL] = _draw_sigma(
        table, sigma, tuning.sigma, old, problem.value_variance, rng
    )


@inline_kernel
def _spread_density(x: float, count: int, squares: float) -> float:
    """The log posterior of ``x``, the log sd of the true ages. Its prior vanishes at zero."""
    variance = np.exp(2 * x)
    return float((2 - count) * x - 1.5 * np.log(1 + variance) - 0.5 * squares / variance)


@kernel
def update_population(problem: Problem, chain: Chain, rng: np.random.Generator) -> None:
    """Learn the mean and spread of the true ages of the dated samples."""
    count, total, squares = 0, 0.0, 0.0
    for i in range(chain.unshared.size):
        if problem.age_variance[i] > 0:
            count, total, squares = (
                count + 1,
                total + chain.unshared[i],
                squares + chain.unshared[i] ** 2,
            )
    spread = chain.scalars[AGE_SPREAD]
    weight = count + (spread / 10) ** 2  # The prior of the mean is N(0, 10).
    mean = total / weight + spread / np.sqrt(weight) * rng.standard_normal()
    squares += count * mean**2 - 2 * mean * total
    state = np.empty(SLICE_STATE)
    x = np.log(spread)
    x, done = slice_begin(state, x, _spread_density(x, count, squares), 0.5, rng), False
    while not done:
        x, done = slice_next(state, _spread_density(x, count, squares), rng)
    chain.scalars[AGE_MEAN], chain.scalars[AGE_SPREAD] = mean, np.exp(x)


@leaf_kernel
def shrink_ages(problem: Problem, chain: Chain) -> None:
    """Combine each measured age with the normal distribution of true ages."""
    mean, variance = chain.scalars[AGE_MEAN], chain.scalars[AGE_SPREAD] ** 2
    for i in range(chain.unshared.size):
        pull = problem.age_variance[i] / (problem.age_variance[i] + variance)
        chain.unshared_mean[i] = problem.age[i] + pull * (mean - problem.age[i])
        chain.unshared_variance[i] = pull * variance
