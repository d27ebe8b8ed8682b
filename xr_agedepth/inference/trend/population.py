"""The normal distribution that the true ages of separately dated samples come from.

Noisy ages spread wider than true ones, which flattens a slope. Learning their distribution undoes
that (Kelly 2007, Astrophysical Journal 665, 1489).
"""

import numpy as np

from xr_agedepth._jit import inner_kernel
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend.algebra import log_product
from xr_agedepth.inference.trend.state import NORMAL, TRUE_AGE, Given, Problem, Samples

_MEAN_VARIANCE = 100.0


def log_population_prior(mean: Floats, log_spread: Floats) -> Floats:
    """The prior of the mean and of the log sd. That of the sd vanishes at zero."""
    spread = 2 * log_spread - 1.5 * np.log1p(np.exp(2 * log_spread))
    return np.asarray(spread - 0.5 * mean**2 / _MEAN_VARIANCE)


def first_given(problem: Problem, count: int) -> Given:
    """Standard priors for ``count`` unknowns, and the ages under the user's normal prior if any."""
    samples, priors = problem.samples, problem.priors
    centre, variance = samples.age.copy(), samples.age_variance
    if priors.families[TRUE_AGE] == NORMAL:
        mean, sd = priors.moments[TRUE_AGE]
        pull = variance / (variance + sd**2)
        centre, variance = centre + pull * (mean - centre), pull * sd**2
    return Given(np.zeros(count), np.ones(count), centre, np.sqrt(variance))


@inner_kernel
def shrink_ages(
    samples: Samples, mean: float, variance: float, given: Given, spare: Floats
) -> float:
    """Combine each measured age with the distribution. Returns the log density of those ages."""
    age, errors, squares = samples.age, samples.age_variance, 0.0
    for i in range(len(age)):
        weight = 1 / (errors[i] + variance)
        spare[i] = weight if errors[i] > 0 else 1.0
        squares += weight * (age[i] - mean) * (age[i] - mean) if errors[i] > 0 else 0.0
    for i in range(len(age)):
        given.centre[i] = age[i] + errors[i] * spare[i] * (mean - age[i])
    for i in range(len(age)):
        given.root[i] = np.sqrt(errors[i] * spare[i] * variance)
    return 0.5 * (log_product(spare) - squares)


@inner_kernel
def update_population(
    samples: Samples, age: Floats, variance: float, rng: np.random.Generator
) -> tuple[float, float]:
    """Draw the mean given the true ages, and propose the variance from its likelihood."""
    count = total = squares = chi_squared = 0.0
    for i in range(len(age)):
        if samples.age_variance[i] > 0:
            score = rng.standard_normal()
            count, total, squares = count + 1, total + age[i], squares + age[i] * age[i]
            chi_squared += score * score
    weight = count + variance / _MEAN_VARIANCE
    mean = total / weight + np.sqrt(variance / weight) * rng.standard_normal()
    trial = (squares + mean * (count * mean - 2 * total)) / chi_squared
    ratio = (1 + variance) / (1 + trial)
    accepted = rng.random() < trial / variance * ratio * np.sqrt(ratio)
    return mean, trial if accepted else variance
