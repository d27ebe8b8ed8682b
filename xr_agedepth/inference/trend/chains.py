"""The sampler of every trend model: starting, tuning and running its chains.

The model, in the standard units of `state`, is

    value[i] ~ Normal(f(t[i]) + drift[i] * t[i], value_variance[i] + sigma**2)
    t = unshared + scores @ loadings
    unshared[i] ~ Normal(age[i], age_variance[i]),    scores ~ Normal(0, 1)

The curve f is a weighted sum of basis functions. Their weights are the *coefficients*, and the few
parameters that the functions depend on are the *shape*: change points, or an amplitude and a length
scale. For a table, the true ages t also come from a normal distribution that is learned.

One sweep has these steps, each of which leaves the posterior unchanged.

1. `update_curve`: the shape and sigma with the coefficients integrated out, then the coefficients.
   This is done with the ages fixed and, where they matter, with the ages moving too.
2. `update_jointly`, where ages and curve are strongly coupled: a Hamiltonian step on all ages.
3. `update_on_tangents`: sigma together with the unshared ages, then each of those alone.
4. `update_on_curve`, for a bent curve: each unshared age again, with no approximation.
5. `update_population`, for a table: the mean and spread of the true ages.
"""

from functools import partial
from typing import Any

import numpy as np

from xr_agedepth._jit import kernel
from xr_agedepth._mcmc.chains import Sampling, generators, side_by_side, stages
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend import state
from xr_agedepth.inference.trend.age_steps import (
    residuals,
    shrink_ages,
    true_ages,
    update_on_curve,
    update_on_tangents,
    update_population,
)
from xr_agedepth.inference.trend.algebra import assign
from xr_agedepth.inference.trend.curve_steps import update_curve
from xr_agedepth.inference.trend.curves import evaluate, wave_count
from xr_agedepth.inference.trend.joint_step import update_jointly
from xr_agedepth.inference.trend.likelihood import log_likelihood
from xr_agedepth.inference.trend.state import Chain, Problem, Trace, Tuning

_WARMUP = (25, 25, 50, 100)
_TARGET_ACCEPTANCE = 0.65
# Share of the scatter that age errors explain, below which plain Gibbs steps mix well.
_WEAK_COUPLING = 0.2


@kernel
def _advance(
    problem: Problem,
    chain: Chain,
    tuning: Tuning,
    out: Trace,
    grid: Floats,
    thin: int,
    warming: bool,
    rng: np.random.Generator,
) -> None:
    for draw in range(out.sigma.size):
        for _ in range(thin):
            for ages_move, tries in enumerate(tuning.tries):
                if tries or not ages_move:
                    update_curve(problem, chain, tuning, tries, ages_move == 1, rng)
            if tuning.coupled:
                gain = update_jointly(problem, chain, tuning, rng)
                if warming:
                    acceptance = np.exp(min(gain, 0.0)) if np.isfinite(gain) else 0.0
                    change = np.exp((acceptance - _TARGET_ACCEPTANCE) / np.sqrt(draw + 4))
                    step = chain.scalars[state.STEP] * change
                    chain.scalars[state.STEP] = min(max(step, 0.05), 3.0)
            update_on_tangents(problem, chain, tuning, rng)
            if chain.shape.size or problem.families[state.TRUE_AGE] == state.TABULATED:
                update_on_curve(problem, chain, tuning, rng)
            if problem.families[state.TRUE_AGE] == state.LEARNED:
                update_population(problem, chain, rng)
                shrink_ages(problem, chain)
        out.sigma[draw] = chain.scalars[state.RESIDUAL]
        assign(out.shape[draw], chain.shape)
        assign(out.linear[draw], chain.coefficients[: 1 + problem.slopes])
        assign(out.age[draw], true_ages(chain.unshared, chain.shift))
        if warming:
            assign(out.unshared[draw], chain.unshared)
        else:
            level, rate = evaluate(problem, chain.shape, chain.coefficients, grid)
            assign(out.level[draw], level)
            assign(out.rate[draw], rate)
            log_likelihood(problem, chain, out.log_likelihood[draw])


class TrendSampler:
    """Chains that have been warmed up, and can be run for as long as it takes."""

    def __init__(self, problem: Problem, shape_size: int, grid: Floats, sampling: Sampling) -> None:
        self._problem, self._grid = problem, grid
        self._rngs = generators(sampling.seed, sampling.chains)
        self._chains = [_start(problem, shape_size, rng) for rng in self._rngs]
        self._tuning = _first_tuning(problem)

    def warm_up(self, thin: int) -> None:
        for length in _WARMUP:
            draws = self._run(length, thin, np.empty(0), warming=True)
            self._tuning = _retune(self._problem, self._chains, self._tuning, draws)

    def sample(self, draws: int, thin: int) -> Trace:
        """Draws in standard units, with the leading dimensions (chain, draw)."""
        return self._run(draws, thin, self._grid, warming=False)

    def _run(self, draws: int, thin: int, grid: Floats, *, warming: bool) -> Trace:
        problem, leading = self._problem, (len(self._chains), draws)
        samples = problem.age.size
        out = Trace(
            sigma=np.empty(leading),
            shape=np.empty((*leading, self._chains[0].shape.size)),
            linear=np.empty((*leading, 1 + problem.slopes)),
            age=np.empty((*leading, samples)),
            unshared=np.empty((*leading, samples if warming else 0)),
            level=np.empty((*leading, grid.size)),
            rate=np.empty((*leading, grid.size)),
            log_likelihood=np.empty((*leading, 0 if warming else samples)),
        )

        def advance(stage: slice, index: int) -> None:
            chain, part = self._chains[index], Trace(*(array[index, stage] for array in out))
            _advance(problem, chain, self._tuning, part, grid, thin, warming, self._rngs[index])

        for stage in [slice(None)] if warming else stages(draws, "Fitting the trend"):
            side_by_side(partial(advance, stage), len(self._chains))
        return out


def _start(problem: Problem, shape_size: int, rng: np.random.Generator) -> Chain:
    """A chain at a random place, so that R-hat can tell if chains stay apart."""

    def supported(parameter: int, values: Floats, room: float = 1.0) -> Floats:
        lower, upper = problem.tables[parameter, 0, [0, -1]]
        if parameter in (state.SIGMA, state.AMPLITUDE, state.LENGTH_SCALE):
            lower = max(lower, 0)
        margin = min(upper - lower, room) * rng.uniform(0.01, 0.1, values.shape)
        return np.clip(values, lower + margin, upper - margin).astype(float)

    size = 1 + problem.slopes
    if problem.curve == state.PIECEWISE:
        shape = np.sort(supported(state.CHANGEPOINT, rng.uniform(-1, 1, shape_size)))
    else:
        size += wave_count(problem.reach, problem.shortest)
        # From a long length scale, a chain could take real wiggles for noise and stay there.
        short = problem.shortest * rng.uniform(1, 2, 1)
        length_scale = supported(state.LENGTH_SCALE, short, problem.shortest)
        amplitude = supported(state.AMPLITUDE, rng.uniform(0.5, 2, 1))
        shape = np.concatenate([amplitude, np.maximum(length_scale, problem.shortest)])
    coefficients, unshared = np.zeros(size), problem.age.copy()
    for index in range(1 + problem.slopes):
        parameter = state.SLOPE if index else state.INTERCEPT
        if problem.families[parameter] == state.TABULATED:
            coefficients[index] = supported(parameter, np.zeros(1))[0]
    if problem.families[state.TRUE_AGE] == state.TABULATED:
        unshared = np.where(problem.age_variance > 0, supported(state.TRUE_AGE, unshared), unshared)
    sigma = supported(state.SIGMA, rng.uniform(0.1, 0.5, 1))[0]
    chain = Chain(
        scalars=np.array([sigma, *problem.moments[state.TRUE_AGE], 0.5]),
        shape=shape,
        coefficients=coefficients,
        prior_mean=np.zeros(size),
        prior_precision=np.ones(size),
        unshared=unshared,
        unshared_mean=problem.age.copy(),
        unshared_variance=problem.age_variance.copy(),
        scores=np.zeros(len(problem.loadings)),
        shift=np.zeros(unshared.size),
    )
    if problem.families[state.TRUE_AGE] in (state.NORMAL, state.LEARNED):
        shrink_ages(problem, chain)
    return chain


def _first_tuning(problem: Problem) -> Tuning:
    return Tuning(
        age=problem.age,
        unshared=problem.age,
        sigma=0.1,
        widths=np.ones(1 + problem.slopes),
        edges=np.array([-1.0, 1.0]),
        log_shape=np.array([0.0, -1.5]),
        log_shape_root=0.7 * np.eye(2),
        **_effort(problem, coupled=bool(problem.loadings.size)),
    )


def _effort(problem: Problem, *, coupled: bool) -> dict[str, Any]:
    """Whether ages move with the curve, and the proposals in a step that leave and move them."""
    points = problem.slopes - 1
    if problem.curve != state.PIECEWISE:
        tries = (2, 2) if coupled else (4, 0)
    elif points:
        tries = (12 * points - 5, 3 + 3 * points if coupled else 0)
    else:
        tries = (0, 2 if problem.loadings.size else 0)
    return {"coupled": coupled, "tries": tries}


def _retune(problem: Problem, chains: list[Chain], old: Tuning, draws: Trace) -> Tuning:
    """Tune to the latest draws of all chains, less those that were still settling."""
    recent = Trace(*(array[:, array.shape[1] // 4 :] for array in draws))
    coupling = max(_coupling(problem, chain) for chain in chains)
    new = old._replace(
        age=recent.age.mean((0, 1)),
        unshared=recent.unshared.mean((0, 1)),
        sigma=float(np.median(recent.sigma)),
        widths=np.maximum(recent.linear.std((0, 1)), old.widths / 30),
        **_effort(problem, coupled=bool(problem.loadings.size) or coupling > _WEAK_COUPLING),
    )
    if not recent.shape.size:
        return new
    if problem.curve == state.PIECEWISE:
        # Rounded, or a change point could sit on an edge and rounding errors decide its bin.
        visited = np.quantile(recent.shape, np.linspace(0, 1, 24)).round(9)
        return new._replace(edges=np.union1d(visited, np.linspace(-1, 1, 13)))
    logs = np.log(recent.shape.reshape(-1, 2))
    root = np.linalg.cholesky(np.cov(logs.T) + 1e-4 * np.eye(2))
    return new._replace(log_shape=logs.mean(0), log_shape_root=root)


@kernel
def _coupling(problem: Problem, chain: Chain) -> float:
    """The share of what the values say about the curve that is lost to the age errors."""
    gradient, left, total = residuals(problem, chain, chain.unshared)[1], 0.0, 0.0
    for i in range(gradient.size):
        noise = problem.value_variance[i] + chain.scalars[state.RESIDUAL] ** 2
        left += 1 / (noise + gradient[i] ** 2 * chain.unshared_variance[i])
        total += 1 / noise
    return 1 - left / total
