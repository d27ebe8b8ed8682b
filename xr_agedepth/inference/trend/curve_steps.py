"""The update of the curve, with the coefficients integrated out.

The true ages either stay, which is cheap, or are carried to where the new curve would have them.
Only that lets a chain leave a curve which the ages have bent to fit.
"""

import numpy as np

from xr_agedepth._jit import inline_kernel, kernel, leaf_kernel
from xr_agedepth._mcmc.priors import log_prior
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend.age_steps import age_priors, true_ages
from xr_agedepth.inference.trend.algebra import assign, combine, regress, solve_upper
from xr_agedepth.inference.trend.curves import basis
from xr_agedepth.inference.trend.linearised import carry_ages, linearise, weigh
from xr_agedepth.inference.trend.state import (
    AMPLITUDE,
    CHANGEPOINT,
    INTERCEPT,
    LENGTH_SCALE,
    PIECEWISE,
    RESIDUAL,
    SIGMA,
    SLOPE,
    STUDENT,
    TABULATED,
    Chain,
    Problem,
    Tuning,
)

STUDENT_DEGREES = 4


@inline_kernel
def _draw_prior(problem: Problem, chain: Chain, tuning: Tuning, rng: np.random.Generator) -> None:
    """Draw the auxiliary variables given which the intercept and slopes have normal priors.

    Student's t is a normal with a random precision. Any other prior gets a normal tether about
    the present value, and is itself applied in the acceptance step.
    """
    for j in range(1 + problem.slopes):
        parameter = SLOPE if j else INTERCEPT
        mean, width = problem.moments[parameter, 0], problem.moments[parameter, 1]
        if problem.families[parameter] == STUDENT:
            squares = 0.0
            for _ in range(STUDENT_DEGREES + 1):
                squares += rng.standard_normal() ** 2
            score = (chain.coefficients[j] - mean) / width
            width *= np.sqrt((STUDENT_DEGREES + score**2) / squares)
        elif problem.families[parameter] == TABULATED:
            width = tuning.widths[j] * np.exp(3 * rng.random())
            mean = chain.coefficients[j] + width * rng.standard_normal()
        chain.prior_mean[j], chain.prior_precision[j] = mean, 1 / width**2


@leaf_kernel
def tabulated_prior(problem: Problem, coefficients: Floats) -> float:
    """The log prior of those coefficients whose prior is not conditionally normal."""
    total = 0.0
    for j in range(1 + problem.slopes):
        parameter = SLOPE if j else INTERCEPT
        if problem.families[parameter] == TABULATED:
            total += log_prior(problem.tables[parameter], coefficients[j])
    return total


@leaf_kernel
def changepoint_prior(table: Floats, changepoints: Floats) -> float:
    total = 0.0
    for j in range(changepoints.size):
        if j and changepoints[j] < changepoints[j - 1]:
            return -np.inf
        total += log_prior(table, changepoints[j])
    return total


@kernel
def _propose_changepoints(points: Floats, edges: Floats, rng: np.random.Generator) -> float:
    """Move one change point or two, and return the log of the Hastings ratio.

    A move is a step, from a nudge to the length of the record, or a jump into a random one of the
    bins between ``edges``. The jumps carry a chain between modes. A pair can jump to a bump that
    would not be worth the visit of one alone.
    """
    ratio, jump, first = 0.0, rng.random() < 0.65, int(points.size * rng.random())
    for move in range(2 if points.size > 1 and rng.random() < 0.25 else 1):
        j = (first + move * (1 + int((points.size - 1) * rng.random()))) % points.size
        if not jump:
            points[j] += 2 * np.exp(-7 * rng.random()) * (2 * rng.random() - 1)
            continue
        if not edges[0] <= points[j] < edges[-1]:
            return -np.inf
        old, new = 0, int((edges.size - 1) * rng.random())
        while edges[old + 1] <= points[j]:
            old += 1
        width = edges[new + 1] - edges[new]
        ratio += np.log(width / (edges[old + 1] - edges[old]))
        points[j] = edges[new] + width * rng.random()
    for j in range(1, points.size):
        for k in range(j, 0, -1):
            if points[k] < points[k - 1]:
                points[k], points[k - 1] = points[k - 1], points[k]
    return ratio


@inline_kernel
def _propose_gp(shape: Floats, tuning: Tuning, rng: np.random.Generator) -> float:
    """Change amplitude and length scale, and return the log of the Hastings ratio.

    Most proposals are independent draws from a t distribution fitted in the warm-up.
    """
    root = tuning.log_shape_root
    old_a = (np.log(shape[0]) - tuning.log_shape[0]) / root[0, 0]
    old_b = (np.log(shape[1]) - tuning.log_shape[1] - root[1, 0] * old_a) / root[1, 1]
    a, b, ratio = rng.standard_normal(), rng.standard_normal(), 0.0
    if rng.random() < 0.7:
        stretch = np.sqrt(-2 / np.log(rng.random() * rng.random()))  # Four degrees of freedom.
        a, b = a * stretch, b * stretch
        ratio = 3 * np.log((4 + a**2 + b**2) / (4 + old_a**2 + old_b**2))
    else:
        stretch = 2.5 * rng.random()
        a, b = old_a + a * stretch, old_b + b * stretch
    shape[0] = np.exp(tuning.log_shape[0] + root[0, 0] * a)
    shape[1] = np.exp(tuning.log_shape[1] + root[1, 0] * a + root[1, 1] * b)
    return ratio


@inline_kernel
def _shape_prior(problem: Problem, shape: Floats, sigma: float) -> float:
    """The log prior on the scales on which the proposals are made."""
    total = log_prior(problem.tables[SIGMA], sigma) + np.log(sigma)
    if problem.curve == PIECEWISE:
        return float(total + changepoint_prior(problem.tables[CHANGEPOINT], shape))
    if not shape[1] >= problem.shortest:
        return -np.inf
    total += log_prior(problem.tables[AMPLITUDE], shape[0]) + np.log(shape[0])
    return float(total + log_prior(problem.tables[LENGTH_SCALE], shape[1]) + np.log(shape[1]))


@kernel
def update_curve(
    problem: Problem,
    chain: Chain,
    tuning: Tuning,
    tries: int,
    carry: bool,
    rng: np.random.Generator,
) -> None:
    """Metropolis steps on the shape and on sigma, and then a draw of the coefficients."""
    _draw_prior(problem, chain, tuning, rng)
    shape, scores, own = chain.shape.copy(), chain.scores.copy(), chain.own.copy()
    new_shape, new_scores, new_own = shape.copy(), scores.copy(), own.copy()
    sigma, age = chain.scalars[RESIDUAL], true_ages(own, chain.shift)
    weights, innovations = weigh(problem, age, sigma), np.empty(scores.size + own.size)
    density, factor, solved = -np.inf, np.empty((1, 1)), np.empty(0)
    # A GP, or ages, that can fit every sample would hold sigma in place.
    sigma_share = 1.0 if not shape.size else 0.2 if carry or problem.curve != PIECEWISE else 0.0
    for attempt in range(1 + tries):  # The first only evaluates the present position.
        assign(new_shape, shape)
        new_sigma, new_weights, ratio = sigma, weights, 0.0
        if attempt and rng.random() < sigma_share:
            new_sigma = sigma * np.exp(2 * rng.random() * rng.standard_normal())
        elif attempt and problem.curve == PIECEWISE:
            ratio = _propose_changepoints(new_shape, tuning.edges, rng)
        elif attempt:
            ratio = _propose_gp(new_shape, tuning, rng)
        new_density = _shape_prior(problem, new_shape, new_sigma)
        if not new_density > -np.inf:
            continue
        if carry:
            guide = linearise(problem, chain, tuning, new_shape, new_sigma, 0.0)
            new_density += carry_ages(chain, guide, innovations, new_scores, new_own, attempt == 0)
            new_density += age_priors(problem, new_own).sum()
            age = true_ages(new_own, combine(problem.loadings, new_scores))
        if carry or new_sigma != sigma:
            new_weights = weigh(problem, age, new_sigma)
        weight, weighted, rest = new_weights
        rows = basis(problem, new_shape, age)[0]
        result = regress(rows, weight, weighted, chain.prior_mean, chain.prior_precision)
        new_density += rest + result[0]
        if rng.standard_exponential() > density - new_density - ratio:
            density, factor, solved = new_density, result[1], result[2]
            sigma, weights = new_sigma, new_weights
            assign(shape, new_shape)
            assign(scores, new_scores)
            assign(own, new_own)
        elif not attempt:
            return  # Rounding left no Cholesky factor here. The other steps move the chain on.
    for j in range(solved.size):
        solved[j] += rng.standard_normal()
    solve_upper(factor, solved)
    gain = tabulated_prior(problem, solved) - tabulated_prior(problem, chain.coefficients)
    if solved.size and rng.standard_exponential() > -gain:
        chain.scalars[RESIDUAL] = sigma
        move_to(problem, chain, solved, shape, scores, own)


@kernel
def move_to(
    problem: Problem, chain: Chain, coefficients: Floats, shape: Floats, scores: Floats, own: Floats
) -> None:
    assign(chain.coefficients, coefficients)
    assign(chain.shape, shape)
    assign(chain.scores, scores)
    assign(chain.own, own)
    assign(chain.shift, combine(problem.loadings, scores))
