"""One sweep of the sampler of bent curves.

The model, in the standard units of `state`, is

    value[i] ~ Normal(f(t[i]) + drift[i] * t[i] + scatter[i], value_variance[i])
    t = centre + root * own + shared @ loadings,    own, shared ~ Normal(0, 1)

The curve f is a weighted sum of basis functions. Their weights are the *coefficients*, and the few
parameters that the functions depend on are the *shape*: change points, or an amplitude and a length
scale. The scatter is always integrated out. One sweep has these steps, each of which leaves the
posterior unchanged.

1. `_draw_priors`: the variables given which the coefficients and the true ages have normal priors.
2. `_trajectory`, where ages and curve are coupled: a Hamiltonian step on all the ages. Stretching
   them and flattening the curve fits equally well, so steps that change one at a time would crawl.
3. Metropolis-Hastings steps on the shape and the parameters of the scatter. Where coupled, the
   first few carry the ages along: they keep their standardised departure from where the proposed
   curve would put them. Only this lets a chain leave a curve that the ages have bent to fit.
4. `_update_each_age`, which needs no linearised model, for ages that straddle a bend.

Steps 2 and 3 integrate the coefficients out and draw them afresh with each proposal: a partially
collapsed Gibbs step (van Dyk and Park 2008, Journal of the American Statistical Association 103,
790).
"""

import numpy as np

from xr_agedepth._jit import inline_kernel, outer_kernel
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend import state
from xr_agedepth.inference.trend.algebra import assign, dot
from xr_agedepth.inference.trend.curves import basis
from xr_agedepth.inference.trend.density import (
    age_prior,
    coefficient_gain,
    hyper_prior,
    log_density,
    misfit,
    scatter_parameters,
    set_ages,
)
from xr_agedepth.inference.trend.linearised import (
    carry,
    drift,
    find_departures,
    kick,
    linearise,
)
from xr_agedepth.inference.trend.population import shrink_ages, update_population
from xr_agedepth.inference.trend.proposals import propose_changepoints, propose_jointly
from xr_agedepth.inference.trend.scatter import leave_out, set_noise
from xr_agedepth.inference.trend.state import Chain, Problem, Record, Tuning

_MAX_STEPS = 16
_TARGET_ACCEPTANCE = 0.65


@inline_kernel
def _draw_priors(problem: Problem, chain: Chain, widths: Floats, rng: np.random.Generator) -> None:
    """Student's t is a normal with a random precision. For any other prior of a coefficient, a
    noisy copy of it acts as its normal prior, and the real one counts in each acceptance."""
    _, samples, (families, moments, _) = problem
    scalars, (_, coefficients, errors), _, given, _, work, _ = chain
    for j in range(len(widths)):
        row, value = min(j, 1), coefficients[j]
        mean, width = moments[row, 0], moments[row, 1]
        if families[row] == state.STUDENT:
            # Chi-squared with one more degree of freedom than the four of the t.
            score = rng.standard_normal()
            squares = score * score - 2 * np.log(rng.random() * rng.random())
            score = (value - mean) / width
            width *= np.sqrt((state.STUDENT_DEGREES + score * score) / squares)
        elif families[row] == state.TABULATED:
            width = widths[j] * np.exp(3 * rng.random())
            mean = value + width * rng.standard_normal()
        given.mean[j], given.precision[j] = mean, 1 / (width * width)
    if families[state.TRUE_AGE] == state.LEARNED:  # Then no score is shared.
        age = work.age
        set_ages(samples.loadings, given, errors, age)
        mean, variance = update_population(samples, age, scalars[state.AGE_VARIANCE], rng)
        scalars[state.AGE_VARIANCE] = variance
        shrink_ages(samples, mean, variance, given, work.gap)
        for i in range(len(age)):
            if given.root[i] > 0:
                errors[i] = (age[i] - given.centre[i]) / given.root[i]


@inline_kernel
def _trajectory(
    problem: Problem, chain: Chain, count: int, density: float, rng: np.random.Generator
) -> tuple[float, float]:
    """About a quarter turn from ``chain.trial``, whose regression is in ``chain.work``.

    The integrator is exact for the guide, so a nearly linear problem needs a single step. Returns
    the density at the end and the loss of kinetic energy.
    """
    scalars, _, trial, given, noise, work, guide = chain
    samples, errors, gap = problem.samples, trial.errors, work.gap
    momentum, nothing = guide.momentum[: count + len(errors)], gap[:0]
    for j in range(len(momentum)):
        momentum[j] = rng.standard_normal()
    # Now and then much shorter steps, for the corners of the posterior where sigma is small.
    longest = scalars[state.STEP] * min(1.0, 0.15 + 3 * rng.random())
    steps = min(int(np.pi / 2 / longest) + 1, _MAX_STEPS)
    angle, before = min(longest, np.pi / 2 / steps), dot(momentum, momentum)
    push = np.sin(angle) / (1 + np.cos(angle))
    for step in range(steps + 1):
        if step:
            drift(guide, count, np.sin(angle), errors, gap)
            density = log_density(problem, given, noise, work, trial, 0.0, rng)[0]
        misfit(samples, work.best, count, work)
        leave_out(noise, work.residual, gap, work.variance, nothing, nothing)
        time = 2 * push if 0 < step < steps else push
        kick(samples.loadings, given.root, errors, count, time, work, guide)
    return density, 0.5 * (before - dot(momentum, momentum))


@inline_kernel
def _update_curve(
    problem: Problem, chain: Chain, tuning: Tuning, adapt: float, rng: np.random.Generator
) -> None:
    """Steps 2 and 3. The first attempt keeps ``hyper``, and is the trajectory if there is one."""
    curve, samples, priors = problem
    scalars, (hyper, coefficients, errors), trial, given, noise, work, guide = chain
    typical, sigma, _, edges, free, roots, centres, carried_tries, tries, points_share = tuning
    new_hyper, new_coefficients, new_errors = trial
    spare, density, jacobian = work.gap, 0.0, 0.0
    # Shared shifts take samples past a change point, so linearise again where they go.
    rounds = 2 if curve.slopes > 1 and len(samples.loadings) else 1
    for attempt in range(1 + carried_tries + tries):
        carried, hastings, new_jacobian = 0 < carried_tries >= attempt, 0.0, jacobian
        assign(new_hyper, hyper)
        if attempt and rng.random() < points_share:
            hastings = propose_changepoints(new_hyper[state.SHAPE :], edges, rng)
        elif attempt:
            hastings = propose_jointly(new_hyper, free, roots, centres, guide.shared, rng)
        prior = hyper_prior(curve, priors.tables, new_hyper)
        if not prior + hastings > -np.inf:
            continue
        assign(new_errors, typical)
        for left in range(rounds if carried else 0, 0, -1):
            # With too small a sigma the curve would pass through every sample, at wild gradients.
            extra = max(sigma * sigma - np.exp(2 * new_hyper[state.LOG_SIGMA]), 0.0)
            size = log_density(problem, given, noise, work, trial, extra, rng)[1]
            linearise(samples, given, noise, extra, size, work, guide)
            departures = guide.zeros if left > 1 else guide.departures
            new_jacobian = carry(guide, size, departures, new_errors, spare)
        if not (carried and attempt):
            assign(new_errors, errors)
        new, count = log_density(problem, given, noise, work, trial, 0.0, rng)
        if not attempt:
            if not new > -np.inf:
                return  # Rounding left no Cholesky factor here. The other steps move the chain on.
            density, jacobian = prior + new, new_jacobian
        if carried and not attempt:
            new, hastings = _trajectory(problem, chain, count, new, rng)
            error = prior + new + hastings - density
            acceptance = np.exp(min(error, 0.0)) if error > -np.inf else 0.0
            step = scalars[state.STEP] * np.exp(adapt * (acceptance - _TARGET_ACCEPTANCE))
            scalars[state.STEP] = min(max(step, 0.05), 3.0)
        gain = prior + new - density + hastings + new_jacobian - jacobian
        gain += coefficient_gain(curve.slopes, priors, coefficients, new_coefficients)
        if np.log(rng.random()) < gain:
            density, jacobian = prior + new, new_jacobian
            assign(hyper, new_hyper)
            assign(coefficients, new_coefficients)
            assign(errors, new_errors)
        if carried and not attempt:
            find_departures(guide, count, errors, new_errors, spare)


@inline_kernel
def _update_each_age(problem: Problem, chain: Chain, rng: np.random.Generator) -> None:
    """Leaves the residuals in ``work.rows[0]``, and ``chain.noise`` at the present scatter."""
    curve, samples, priors = problem
    _, (hyper, coefficients, errors), (_, _, new_errors), given, noise, work, _ = chain
    residual, odds, step = work.rows[0], work.rows[1], min(2 * rng.random(), 1.0)
    kept, factors = np.sqrt(1 - step * step), len(samples.loadings)
    for proposed in range(2):
        set_ages(samples.loadings, given, new_errors if proposed else errors, work.age)
        misfit(samples, coefficients, basis(curve, hyper, work.age, work.functions), work)
        if not proposed:
            assign(residual, work.residual)
            assign(new_errors, errors)
            for i in range(len(odds)):
                odds[i] = -np.log(rng.random())
                new_errors[factors + i] = kept * errors[factors + i] + step * rng.standard_normal()
        age_prior(priors, given.root, work.age, 2.0 * proposed - 1, odds)
    sigma, memory, share = scatter_parameters(priors.tables, hyper)
    set_noise(noise, samples, sigma, memory, share, 0.0)
    leave_out(noise, residual, work.gap, work.variance, work.residual, odds)
    for i in range(len(odds)):
        if odds[i] > 0:
            errors[factors + i] = new_errors[factors + i]


@outer_kernel
def advance(
    problem: Problem,
    chain: Chain,
    tuning: Tuning,
    out: Record,
    thin: int,
    warming: bool,
    rng: np.random.Generator,
) -> None:
    """Fill ``out``, with ``thin`` sweeps for each draw."""
    _, position, _, given, noise, work, _ = chain
    hyper, coefficients, errors, age, root, residual, gap, variance = out
    for draw in range(len(hyper)):
        for _sweep in range(thin):
            _draw_priors(problem, chain, tuning.widths, rng)
            _update_curve(problem, chain, tuning, 1 / np.sqrt(draw + 4.0) if warming else 0.0, rng)
            _update_each_age(problem, chain, rng)
        assign(hyper[draw], position.hyper)
        assign(coefficients[draw], position.coefficients)
        assign(errors[draw], position.errors)
        assign(root[draw], given.root)
        assign(residual[draw], work.rows[0])
        set_ages(problem.samples.loadings, given, position.errors, age[draw])
        leave_out(noise, residual[draw], gap[draw], variance[draw], gap[0, :0], gap[0, :0])
