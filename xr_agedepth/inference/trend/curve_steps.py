"""The update of the curve: its shape and sigma, and then its coefficients.

Given the shape s, sigma and the true ages t, the model is a linear regression of the values y on
the basis B(s, t), with weights W = 1 / (value_variance + sigma**2). If the coefficients c have the
prior Normal(m, 1 / p), they can be integrated out. With P = B W B' + diag(p) and h = B W y + p m,

    log p(y | s, sigma, t) = (h' inv(P) h - log det P - y' W y + sum(log W)) / 2 + constant
    c | s, sigma, t, y ~ Normal(inv(P) h, inv(P))

One update is:

1. Make the prior of c normal, by drawing auxiliary variables (`_draw_prior`).
2. Propose a new shape or a new sigma, some number of times (`_propose`). Accept each by the
   Metropolis-Hastings rule, on the density above times the priors of s and sigma.
3. Draw c from its normal conditional.
4. If the user gave c a prior that is not normal, accept or reject all of 2 and 3 by that prior.

In step 2 the true ages either stay, which is cheap, or move with the proposal: they keep their
standardised departure from where the proposed curve would put them (`transport_ages`). That map is
one to one, so the density gains the prior of the ages and the map's Jacobian. Only this lets a
chain leave a curve that the ages have bent to fit.

Steps 2 and 3 together are a partially collapsed Gibbs step (van Dyk and Park 2008, Journal of the
American Statistical Association 103, 790).
"""

import numpy as np

from xr_agedepth._jit import inline_kernel, kernel, leaf_kernel
from xr_agedepth._mcmc.priors import log_prior
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend.age_steps import age_priors, true_ages
from xr_agedepth.inference.trend.algebra import assign, combine, regress, solve_upper
from xr_agedepth.inference.trend.curves import basis
from xr_agedepth.inference.trend.linearised import linearise, transport_ages, weigh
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

    Student's t is a normal with a random precision. For any other prior the auxiliary variable is a
    noisy copy of the coefficient, which acts as its normal prior; the real one is applied last.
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
    # The two logarithms as scores a and b, which are independent under that distribution.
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


@inline_kernel
def _propose(
    problem: Problem,
    tuning: Tuning,
    shape: Floats,
    sigma: float,
    ages_move: bool,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Change ``shape`` in place, or else sigma. Returns sigma and the log Hastings ratio."""
    # A GP, or ages, that can fit every sample would hold sigma in place.
    sigma_is_held = ages_move or problem.curve != PIECEWISE
    sigma_share = 1.0 if not shape.size else 0.2 if sigma_is_held else 0.0
    if rng.random() < sigma_share:
        return sigma * np.exp(2 * rng.random() * rng.standard_normal()), 0.0
    if problem.curve == PIECEWISE:
        return sigma, _propose_changepoints(shape, tuning.edges, rng)
    return sigma, _propose_gp(shape, tuning, rng)


@kernel
def update_curve(
    problem: Problem,
    chain: Chain,
    tuning: Tuning,
    tries: int,
    ages_move: bool,
    rng: np.random.Generator,
) -> None:
    """The four steps at the head of this module, with ``tries`` proposals in the second."""
    _draw_prior(problem, chain, tuning, rng)

    # The accepted position, and the proposed one.
    shape, scores, unshared = chain.shape.copy(), chain.scores.copy(), chain.unshared.copy()
    new_shape, new_scores, new_unshared = shape.copy(), scores.copy(), unshared.copy()
    sigma, age = chain.scalars[RESIDUAL], true_ages(unshared, chain.shift)
    weights, departures = weigh(problem, age, sigma), np.empty(scores.size + unshared.size)
    # Its log density, the Cholesky factor L of P, and inv(L) h.
    density, factor, solved = -np.inf, np.empty((1, 1)), np.empty(0)
    for attempt in range(1 + tries):
        is_start = attempt == 0  # The first round only evaluates the present position.
        assign(new_shape, shape)
        new_sigma, new_weights, hastings = sigma, weights, 0.0
        if not is_start:
            new_sigma, hastings = _propose(problem, tuning, new_shape, sigma, ages_move, rng)
        new_density = _shape_prior(problem, new_shape, new_sigma)
        if not new_density > -np.inf:
            continue
        if ages_move:
            guide = linearise(problem, chain, tuning, new_shape, new_sigma, 0.0)
            new_density += transport_ages(
                chain, guide, departures, new_scores, new_unshared, is_start
            )
            new_density += age_priors(problem, new_unshared).sum()
            age = true_ages(new_unshared, combine(problem.loadings, new_scores))
        if ages_move or new_sigma != sigma:
            new_weights = weigh(problem, age, new_sigma)
        weight, weighted_values, evidence_of_values = new_weights
        evidence_of_basis, new_factor, new_solved = regress(
            basis(problem, new_shape, age)[0],
            weight,
            weighted_values,
            chain.prior_mean,
            chain.prior_precision,
        )
        new_density += evidence_of_values + evidence_of_basis
        if rng.standard_exponential() > density - new_density - hastings:
            density, factor, solved = new_density, new_factor, new_solved
            sigma, weights = new_sigma, new_weights
            assign(shape, new_shape)
            assign(scores, new_scores)
            assign(unshared, new_unshared)
        elif is_start:
            return  # Rounding left no Cholesky factor here. The other steps move the chain on.

    coefficients = solved  # inv(L') (inv(L) h + z) has the mean inv(P) h and the covariance inv(P).
    for j in range(coefficients.size):
        coefficients[j] += rng.standard_normal()
    solve_upper(factor, coefficients)

    gain = tabulated_prior(problem, coefficients) - tabulated_prior(problem, chain.coefficients)
    if coefficients.size and rng.standard_exponential() > -gain:
        chain.scalars[RESIDUAL] = sigma
        move_to(problem, chain, coefficients, shape, scores, unshared)


@kernel
def move_to(
    problem: Problem,
    chain: Chain,
    coefficients: Floats,
    shape: Floats,
    scores: Floats,
    unshared: Floats,
) -> None:
    assign(chain.coefficients, coefficients)
    assign(chain.shape, shape)
    assign(chain.scores, scores)
    assign(chain.unshared, unshared)
    assign(chain.shift, combine(problem.loadings, scores))
