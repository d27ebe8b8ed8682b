"""The posterior density of a bent curve, with its coefficients and the scatter integrated out.

Given the shape, the parameters of the scatter and the true ages, the model is a linear regression
of the values on the basis, with normal priors. `scatter.whiten` makes its noise white, and
`algebra.regress` gives its evidence and the normal distribution of the coefficients.
"""

import numpy as np

from xr_agedepth._jit import inner_kernel
from xr_agedepth._mcmc.priors import log_prior
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend import state
from xr_agedepth.inference.trend.algebra import add, assign, dot, regress, solve_upper
from xr_agedepth.inference.trend.curves import basis
from xr_agedepth.inference.trend.scatter import set_noise, whiten
from xr_agedepth.inference.trend.state import (
    Curve,
    Given,
    Noise,
    Position,
    Priors,
    Problem,
    Samples,
    Work,
)


@inner_kernel
def from_table(tables: Floats, row: int, x: float) -> float:
    return log_prior(tables[row], x)


@inner_kernel
def hyper_prior(curve: Curve, tables: Floats, hyper: Floats) -> float:
    """The log prior, on the scales on which the proposals are made."""
    log_sigma, memory, share = hyper[0], hyper[1], hyper[2]
    total = from_table(tables, state.SIGMA, np.exp(log_sigma)) + log_sigma
    total -= 0.5 * (memory * memory + share * share)
    for j in range(len(hyper) - state.SHAPE):
        x = hyper[state.SHAPE + j]
        if curve.kind == state.PIECEWISE:
            total += from_table(tables, state.CHANGEPOINT, x)
        elif j == 0 or np.exp(x) > curve.shortest:
            total += from_table(tables, state.AMPLITUDE + j, np.exp(x)) + x
        else:
            return -np.inf
    return float(total) if max(abs(memory), abs(share)) < state.MAX_SCORE else -np.inf


@inner_kernel
def scatter_parameters(tables: Floats, hyper: Floats) -> tuple[float, float, float]:
    memory = np.exp(from_table(tables, state.MEMORY, hyper[state.MEMORY_SCORE]))
    share = from_table(tables, state.SHARE, hyper[state.SHARE_SCORE])
    return np.exp(hyper[state.LOG_SIGMA]), memory, share


@inner_kernel
def coefficient_gain(slopes: int, priors: Priors, old: Floats, new: Floats) -> float:
    """The gain in the log prior of those coefficients whose prior is not conditionally normal."""
    total = 0.0
    for j in range(1 + slopes):
        if priors.families[min(j, 1)] == state.TABULATED:
            total += from_table(priors.tables, min(j, 1), new[j])
            total -= from_table(priors.tables, min(j, 1), old[j])
    return total


@inner_kernel
def age_prior(priors: Priors, root: Floats, age: Floats, sign: float, out: Floats) -> float:
    """The log prior of the true ages, if it is not normal. ``out`` gains each signed term."""
    total = 0.0
    if priors.families[state.TRUE_AGE] == state.TABULATED:
        for i in range(len(age)):
            term = from_table(priors.tables, state.TRUE_AGE, age[i]) if root[i] > 0 else 0.0
            total, out[i] = total + term, out[i] + sign * term
    return total


@inner_kernel
def set_ages(loadings: Floats, given: Given, errors: Floats, age: Floats) -> None:
    own = errors[len(loadings) :]
    for i in range(len(age)):
        age[i] = given.centre[i] + given.root[i] * own[i]
    for j in range(len(loadings)):
        add(age, errors[j], loadings[j])


@inner_kernel
def misfit(samples: Samples, coefficients: Floats, count: int, work: Work) -> None:
    """The residuals from the basis in ``work``, and their gradient with the land motion."""
    for i in range(len(work.age)):
        work.residual[i] = samples.value[i] - samples.drift[i] * work.age[i]
    assign(work.gradient, samples.drift)
    for j in range(count):
        add(work.residual, -coefficients[j], work.functions[0, j])
        add(work.gradient, coefficients[j], work.functions[1, j])


@inner_kernel
def log_density(
    problem: Problem,
    given: Given,
    noise: Noise,
    work: Work,
    position: Position,
    extra: float,
    rng: np.random.Generator,
) -> tuple[float, int]:
    """Regress with ``extra`` white variance, and draw the coefficients of ``position`` afresh.

    Returns the log density with them integrated out, less `hyper_prior`, and their number.
    """
    curve, samples, priors = problem
    sigma, memory, share = scatter_parameters(priors.tables, position.hyper)
    set_noise(noise, samples, sigma, memory, share, extra)
    set_ages(samples.loadings, given, position.errors, work.age)
    count = basis(curve, position.hyper, work.age, work.functions)
    misfit(samples, given.mean, 1 + curve.slopes, work)
    assign(work.rows[count], work.residual)
    for j in range(count):
        assign(work.rows[j], work.functions[0, j])
    total = whiten(noise, work.rows, count + 1)
    total += regress(work.rows, count, given.precision, work.factor)
    best, drawn = work.best, position.coefficients
    for j in range(count):
        best[j], drawn[j] = work.factor[count, j], rng.standard_normal()
    solve_upper(work.factor, count, best)
    solve_upper(work.factor, count, drawn)
    for j in range(count):
        best[j] += given.mean[j]
        drawn[j] += best[j]
    total += age_prior(priors, given.root, work.age, 0.0, work.gap)
    return total - 0.5 * dot(position.errors, position.errors), count
