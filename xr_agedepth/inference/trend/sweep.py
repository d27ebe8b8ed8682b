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

from xr_agedepth._jit import inline_kernel, leaf_kernel
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend import state
from xr_agedepth.inference.trend.algebra import add, assign, dot
from xr_agedepth.inference.trend.curves import basis
from xr_agedepth.inference.trend.density import (
    age_prior,
    coefficient_prior,
    hyper_prior,
    log_density,
    misfit,
    scatter_parameters,
    set_ages,
)
from xr_agedepth.inference.trend.linearised import (
    add_response,
    carry,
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
    samples, priors, given, position = problem.samples, problem.priors, chain.given, chain.position
    for j in range(len(widths)):
        row, value = min(j, 1), position.coefficients[j]
        mean, width = priors.moments[row, 0], priors.moments[row, 1]
        if priors.families[row] == state.STUDENT:
            # Chi-squared with one more degree of freedom than the four of the t.
            score = rng.standard_normal()
            squares = score * score - 2 * np.log(rng.random() * rng.random())
            score = (value - mean) / width
            width *= np.sqrt((state.STUDENT_DEGREES + score * score) / squares)
        elif priors.families[row] == state.TABULATED:
            width = widths[j] * np.exp(3 * rng.random())
            mean = value + width * rng.standard_normal()
        given.mean[j], given.precision[j] = mean, 1 / (width * width)
    if priors.families[state.TRUE_AGE] == state.LEARNED:  # Then no score is shared.
        age = chain.work.age
        set_ages(samples.loadings, given, position.errors, age)
        mean, variance = update_population(samples, age, chain.scalars[state.AGE_VARIANCE], rng)
        chain.scalars[state.AGE_VARIANCE] = variance
        shrink_ages(samples, mean, variance, given, chain.work.gap)
        for i in range(len(age)):
            if given.root[i] > 0:
                position.errors[i] = (age[i] - given.centre[i]) / given.root[i]


@inline_kernel
def _guide(problem: Problem, chain: Chain, tuning: Tuning, rng: np.random.Generator) -> int:
    """Linearise for ``chain.trial.hyper``, and return the number of coefficients."""
    trial, given, noise, work, guide = (
        chain.trial,
        chain.given,
        chain.noise,
        chain.work,
        chain.guide,
    )
    samples, count = problem.samples, 0
    # With too small a sigma the curve would pass through every sample, at wild gradients.
    extra = max(tuning.sigma * tuning.sigma - np.exp(2 * trial.hyper[state.LOG_SIGMA]), 0.0)
    assign(trial.errors, tuning.errors)
    # Shared shifts take samples past a change point, so linearise again where they go.
    for again in range(2 if problem.curve.slopes > 1 and len(samples.loadings) else 1):
        if again:
            carry(guide, count, guide.zeros, trial.errors, work.gap)
        count = log_density(problem, given, noise, work, trial, extra, rng)[1]
        linearise(samples, given, noise, extra, count, work, guide)
    return count


@inline_kernel
def _trajectory(
    problem: Problem, chain: Chain, count: int, density: float, rng: np.random.Generator
) -> tuple[float, float]:
    """About a quarter turn from ``chain.trial``, whose regression is in ``chain.work``.

    The integrator is exact for the guide, so a nearly linear problem needs a single step. Returns
    the density at the end and the loss of kinetic energy.
    """
    trial, given, noise, work, guide = (
        chain.trial,
        chain.given,
        chain.noise,
        chain.work,
        chain.guide,
    )
    samples, factors = problem.samples, len(problem.samples.loadings)
    momentum, nothing = guide.momentum[: count + len(trial.errors)], work.gap[:0]
    for j in range(len(momentum)):
        momentum[j] = rng.standard_normal()
    # Now and then much shorter steps, for the corners of the posterior where sigma is small.
    longest = chain.scalars[state.STEP] * min(1.0, 0.15 + 3 * rng.random())
    steps = min(int(np.pi / 2 / longest) + 1, _MAX_STEPS)
    angle, before = min(longest, np.pi / 2 / steps), dot(momentum, momentum)
    drift, push = np.sin(angle), np.sin(angle) / (1 + np.cos(angle))
    for step in range(steps + 1):
        if step:
            assign(guide.shared, momentum[: count + factors])
            add_response(guide, count, drift, trial.errors, work.gap)
            for i in range(len(work.gap)):
                trial.errors[factors + i] += drift * guide.sd[i] * momentum[count + factors + i]
            density = log_density(problem, given, noise, work, trial, 0.0, rng)[0]
        misfit(samples, work.best, count, work)
        leave_out(noise, work.residual, work.gap, work.variance, nothing, nothing)
        time = 2 * push if 0 < step < steps else push
        kick(samples.loadings, given.root, trial.errors, count, time, work, guide)
    return density, 0.5 * (before - dot(momentum, momentum))


@inline_kernel
def _update_each_age(problem: Problem, chain: Chain, rng: np.random.Generator) -> None:
    """Leaves the residuals in ``work.rows[0]``, and ``chain.noise`` at the present scatter."""
    position, trial, given, work = chain.position, chain.trial, chain.given, chain.work
    samples, priors, factors = problem.samples, problem.priors, len(problem.samples.loadings)
    residual, odds, step = work.rows[0], work.rows[1], min(2 * rng.random(), 1.0)
    kept = np.sqrt(1 - step * step)
    assign(trial.errors, position.errors)
    for proposed in range(2):
        set_ages(samples.loadings, given, trial.errors, work.age)
        count = basis(problem.curve, position.hyper, work.age, work.functions)
        misfit(samples, position.coefficients, count, work)
        if not proposed:
            assign(residual, work.residual)
            for i in range(len(odds)):
                odds[i] = np.log(rng.random())
                fresh = step * rng.standard_normal()
                trial.errors[factors + i] = kept * trial.errors[factors + i] + fresh
        age_prior(priors, given.root, work.age, odds)
        for i in range(0 if proposed else len(odds)):
            odds[i] = -odds[i]
    sigma, memory, share = scatter_parameters(priors.tables, position.hyper)
    set_noise(chain.noise, samples, sigma, memory, share, 0.0)
    leave_out(chain.noise, residual, work.gap, work.variance, work.residual, odds)
    for i in range(len(odds)):
        if odds[i] > 0:
            position.errors[factors + i] = trial.errors[factors + i]


@inline_kernel
def _update_curve(
    problem: Problem, chain: Chain, tuning: Tuning, adapt: float, rng: np.random.Generator
) -> None:
    """Steps 2 and 3. The first attempt proposes only coefficients, and then the trajectory."""
    position, trial, work, guide = chain.position, chain.trial, chain.work, chain.guide
    curve, priors, points = problem.curve, problem.priors, problem.curve.slopes - 1
    density = jacobian = 0.0
    for attempt in range(1 + tuning.carried_tries + tuning.tries):
        carried, hastings, count = 0 < tuning.carried_tries >= attempt, 0.0, 0
        assign(trial.hyper, position.hyper)
        if attempt and points > 0 and rng.random() < tuning.points_share:
            hastings = propose_changepoints(trial.hyper[state.SHAPE :], tuning.edges, rng)
        elif attempt:
            free, root, centres = tuning.free, tuning.root, tuning.centres
            hastings = propose_jointly(trial.hyper, free, root, centres, guide.shared, rng)
        prior = hyper_prior(curve, priors.tables, trial.hyper)
        if not prior + hastings > -np.inf:
            continue
        if carried:
            count = _guide(problem, chain, tuning, rng)
        assign(trial.errors, position.errors)
        new_jacobian = jacobian
        if carried and attempt:
            new_jacobian = carry(guide, count, guide.departures, trial.errors, work.gap)
        new = prior + log_density(problem, chain.given, chain.noise, work, trial, 0.0, rng)[0]
        if not attempt:
            if not new > -np.inf:
                return  # Rounding left no Cholesky factor here. The other steps move the chain on.
            density = new
        if carried and not attempt:
            end, hastings = _trajectory(problem, chain, count, new - prior, rng)
            new = prior + end
            error = new + hastings - density
            acceptance = np.exp(min(error, 0.0)) if error > -np.inf else 0.0
            step = chain.scalars[state.STEP] * np.exp(adapt * (acceptance - _TARGET_ACCEPTANCE))
            chain.scalars[state.STEP] = min(max(step, 0.05), 3.0)
        gain = new - density + hastings + new_jacobian - jacobian
        gain += coefficient_prior(curve.slopes, priors, trial.coefficients)
        gain -= coefficient_prior(curve.slopes, priors, position.coefficients)
        if np.log(rng.random()) < gain:
            density, jacobian = new, new_jacobian
            assign(position.hyper, trial.hyper)
            assign(position.coefficients, trial.coefficients)
            assign(position.errors, trial.errors)
        if carried and not attempt:
            jacobian = find_departures(guide, count, position.errors, trial.errors, work.gap)


@leaf_kernel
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
    position, work, nothing = chain.position, chain.work, chain.work.gap[:0]
    for draw in range(len(out.hyper)):
        for _ in range(thin):
            _draw_priors(problem, chain, tuning.widths, rng)
            _update_curve(problem, chain, tuning, 1 / np.sqrt(draw + 4.0) if warming else 0.0, rng)
            _update_each_age(problem, chain, rng)
        assign(out.hyper[draw], position.hyper)
        assign(out.coefficients[draw], position.coefficients)
        assign(out.errors[draw], position.errors)
        assign(out.root[draw], chain.given.root)
        set_ages(problem.samples.loadings, chain.given, position.errors, out.age[draw])
        leave_out(chain.noise, work.rows[0], work.gap, out.variance[draw], nothing, nothing)
        assign(out.expected[draw], work.rows[0])
        add(out.expected[draw], -1.0, work.gap)
