"""The log likelihood of each value, with the sample's own age error integrated out.

Given its true age a sample would be fitted by a parameter of its own, and leave-one-out
estimates would fail. The shifts that samples share are parameters like any other: given them the
values are independent.
"""

import math

import numpy as np

from xr_agedepth._jit import inline_kernel, kernel
from xr_agedepth._mcmc.priors import log_prior
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend.age_steps import residuals
from xr_agedepth.inference.trend.curves import evaluate
from xr_agedepth.inference.trend.state import RESIDUAL, TABULATED, TRUE_AGE, Chain, Problem

_PIECES = 16
_REACH = 4.0  # Standard deviations of age that the pieces span on either side.
# Departure from the tangent at 2.5 standard deviations of age, over the spread of the value, up to
# which the curve counts as straight.
_BEND = 0.15


@inline_kernel
def _normal_mass(lower: float, upper: float) -> float:
    if lower > 0:
        lower, upper = -upper, -lower
    return 0.5 * (math.erfc(-upper / math.sqrt(2)) - math.erfc(-lower / math.sqrt(2)))


@inline_kernel
def _along_chords(problem: Problem, chain: Chain, i: int, noise: float) -> float:
    """The density of value ``i``, integrated exactly along chords of the curve."""
    mean, sd = chain.unshared_mean[i] + chain.shift[i], np.sqrt(chain.unshared_variance[i])
    width, age = 2 * _REACH / _PIECES, np.empty(_PIECES + 1)
    for k in range(age.size):
        age[k] = mean + sd * (k * width - _REACH)
    level = evaluate(problem, chain.shape, chain.coefficients, age)[0]
    total = normaliser = 0.0
    for k in range(_PIECES):
        start = k * width - _REACH
        slope = (level[k + 1] - level[k]) / width + problem.drift[i] * sd
        gap = problem.value[i] - problem.drift[i] * age[k] - level[k] + slope * start
        variance = noise + slope**2
        centre, spread = slope * gap / variance, np.sqrt(noise / variance)
        lower, upper = start if k else -np.inf, start + width if k < _PIECES - 1 else np.inf
        mass = _normal_mass((lower - centre) / spread, (upper - centre) / spread)
        if problem.families[TRUE_AGE] == TABULATED:
            prior = np.exp(log_prior(problem.tables[TRUE_AGE], (age[k] + age[k + 1]) / 2))
            mass *= prior
            normaliser += prior * _normal_mass(lower, upper)
        total += mass * np.exp(-0.5 * gap**2 / variance) / np.sqrt(2 * np.pi * variance)
    return total / normaliser if normaliser else total


@kernel
def log_likelihood(problem: Problem, chain: Chain, out: Floats) -> None:
    """Fill ``out``. Where the curve is straight across an age error, the integral is normal."""
    gap, gradient = residuals(problem, chain, chain.unshared_mean)
    variance, scatter = np.empty(out.size), chain.scalars[RESIDUAL] ** 2
    for i in range(out.size):  # Apart from the logarithms, so that this vectorises.
        variance[i] = (
            problem.value_variance[i] + scatter + gradient[i] ** 2 * chain.unshared_variance[i]
        )
        out[i] = gap[i] ** 2 / variance[i]
    for i in range(out.size):
        out[i] = -0.5 * (out[i] + np.log(2 * np.pi * variance[i]))
    tabulated = problem.families[TRUE_AGE] == TABULATED
    if not (chain.shape.size or tabulated):
        return
    bend = np.zeros(out.size)
    for side in range(2 if chain.shape.size else 0):
        unshared = chain.unshared_mean.copy()
        for i in range(out.size):
            unshared[i] += (5 * side - 2.5) * np.sqrt(chain.unshared_variance[i])
        aside = residuals(problem, chain, unshared)[0]
        for i in range(out.size):
            bend[i] += (
                aside[i] - gap[i] + gradient[i] * (unshared[i] - chain.unshared_mean[i])
            ) ** 2
    for i in range(out.size):
        if chain.unshared_variance[i] > 0 and (tabulated or bend[i] > _BEND**2 * variance[i]):
            density = _along_chords(problem, chain, i, problem.value_variance[i] + scatter)
            if density > 0:  # It underflows only for an outlier, which the tangent marks as such.
                out[i] = np.log(density)
