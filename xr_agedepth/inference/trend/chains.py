"""The sampler of bent curves: starting, tuning and running its chains. `sweep` has the steps."""

from functools import partial
from typing import Any

import numpy as np

from xr_agedepth._mcmc.chains import Sampling, generators, side_by_side, stages
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend import state
from xr_agedepth.inference.trend.curves import empty_basis, evaluate
from xr_agedepth.inference.trend.likelihood import log_likelihood
from xr_agedepth.inference.trend.population import first_given
from xr_agedepth.inference.trend.problem import free_scatter, into_support
from xr_agedepth.inference.trend.scatter import empty_noise
from xr_agedepth.inference.trend.state import Chain, Position, Problem, Record, Trace, Tuning
from xr_agedepth.inference.trend.sweep import advance

_WARMUP = (25, 25, 50, 50, 100, 100)
# Share of the scatter that age errors explain, below which plain Gibbs steps mix well.
_WEAK_COUPLING = 0.2
# The mixture that proposes `hyper`: the widths of its global components, and the number of local
# ones. Each of those covers a share of the draws, and has a multiple of their variance.
_WIDE, _LOCAL, _NEAR, _INFLATION = (1.0, 1.0, 1.0, 1.0, 1.3, 1.6), 18, 0.25, 1.5


class CurveSampler:
    """Chains that have been warmed up, and can be run for as long as it takes."""

    def __init__(self, problem: Problem, grid: Floats, sampling: Sampling) -> None:
        self._problem, self._grid = problem, grid
        self._rngs = generators(sampling.seed, sampling.chains)
        self._chains = [_start(problem, rng) for rng in self._rngs]
        self._tuning = _first_tuning(problem, self._chains)
        self._visited: list[Floats] = []

    def warm_up(self, thin: int) -> None:
        for length in _WARMUP:
            records: list[Any] = [None] * len(self._chains)
            side_by_side(partial(self._warm, records, length, thin), len(self._chains))
            # The first draws were still settling.
            parts = zip(*records, strict=True)
            recent = Record(*(np.concatenate([a[length // 4 :] for a in part]) for part in parts))
            self._visited = [*self._visited[-1:], recent.hyper]
            self._tuning = _retune(self._problem, self._tuning, recent, np.vstack(self._visited))

    def sample(self, draws: int, thin: int) -> Trace:
        """Draws in standard units, with the leading dimensions (chain, draw)."""
        curve, rows, grid = self._problem.curve, self._problem.samples.age.size, self._grid.size
        sizes = (self._chains[0].position.hyper.size, 1 + curve.slopes, rows, grid, grid, rows)
        out = Trace(*(np.empty((len(self._chains), draws, size)) for size in sizes))
        for stage in stages(draws, "Fitting the trend"):
            side_by_side(partial(self._keep, out, stage, thin), len(self._chains))
        return out

    def _warm(self, records: list[Record], draws: int, thin: int, index: int) -> None:
        records[index] = self._run(index, draws, thin, warming=True)

    def _keep(self, out: Trace, stage: slice, thin: int, index: int) -> None:
        record, curve = self._run(index, stage.stop - stage.start, thin), self._problem.curve
        level, rate = evaluate(curve, record.hyper, record.coefficients, self._grid)
        linear, density = (
            record.coefficients[:, : 1 + curve.slopes],
            log_likelihood(self._problem, record),
        )
        for array, part in zip(
            out, (record.hyper, linear, record.age, level, rate, density), strict=True
        ):
            array[index, stage] = part

    def _run(self, index: int, draws: int, thin: int, *, warming: bool = False) -> Record:
        chain = self._chains[index]
        sizes = [part.size for part in chain.position] + [chain.work.age.size] * 5
        record = Record(*(np.empty((draws, size)) for size in sizes))
        advance(self._problem, chain, self._tuning, record, thin, warming, self._rngs[index])
        return record


def _start(problem: Problem, rng: np.random.Generator) -> Chain:
    """A chain at a random place, so that R-hat can tell if chains stay apart."""
    curve, samples, priors = problem
    supported = partial(into_support, priors, rng)
    if curve.kind == state.PIECEWISE:
        shape = np.sort(supported(state.CHANGEPOINT, rng.uniform(-1, 1, curve.slopes - 1)))
    else:
        # From a long length scale, a chain could take real wiggles for noise and stay there.
        length = supported(
            state.LENGTH_SCALE, curve.shortest * rng.uniform(1, 2, 1), curve.shortest
        )
        amplitude = supported(state.AMPLITUDE, rng.uniform(0.5, 2, 1))
        shape = np.log([*amplitude, *np.maximum(length, 1.001 * curve.shortest)])
    scores = rng.standard_normal(2) * (len(free_scatter(priors)) > 1)
    hyper = np.r_[np.log(supported(state.SIGMA, rng.uniform(0.1, 0.5, 1))), scores, shape]
    rows, factors = samples.age.size, len(samples.loadings)
    functions = empty_basis(curve, rows)
    most, coefficients = functions.shape[1] + factors, np.zeros(functions.shape[1])
    for index in range(1 + curve.slopes):
        if priors.families[min(index, 1)] == state.TABULATED:
            coefficients[index] = supported(min(index, 1), np.zeros(1))[0]
    given, errors = first_given(problem, most), np.zeros(factors + rows)
    if priors.families[state.TRUE_AGE] == state.TABULATED:
        move = supported(state.TRUE_AGE, samples.age) - samples.age
        np.divide(move, given.root, out=errors, where=given.root > 0)

    def regression() -> tuple[Floats, Floats]:
        return np.empty((most, rows)), np.empty((most, most))

    position = Position(hyper, coefficients, errors)
    return Chain(
        np.array([1.0, 0.5]),
        position,
        Position(*(part.copy() for part in position)),
        given,
        empty_noise(rows),
        state.Work(np.empty(rows), functions, *regression(), np.empty(most), *np.zeros((4, rows))),
        state.Guide(*regression(), *np.empty((2, rows)), *np.zeros((4, most + rows))),
    )


def _first_tuning(problem: Problem, chains: list[Chain]) -> Tuning:
    free = free_scatter(problem.priors)
    free += [state.SHAPE, state.SHAPE + 1] * (problem.curve.kind != state.PIECEWISE)
    return Tuning(
        errors=chains[0].position.errors.copy(),
        sigma=0.1,
        widths=np.ones(1 + problem.curve.slopes),
        edges=np.array([-1.0, 1.0]),
        free=np.array(free),
        roots=np.tile(0.7 * np.eye(len(free)), (len(chains), 1, 1)),
        centres=np.stack([chain.position.hyper[free] for chain in chains]),
        **_effort(problem, coupled=False),
    )


def _effort(problem: Problem, *, coupled: bool) -> dict[str, Any]:
    """The proposals in a sweep that carry the ages and that leave them."""
    points, extra = problem.curve.slopes - 1, len(free_scatter(problem.priors)) - 1
    if problem.curve.kind != state.PIECEWISE:
        carried, tries = (2, 2 + extra) if coupled else (0, 3 + 2 * extra)
    else:
        carried, tries = (4 + 3 * points) * coupled, max(12 * points - 3, 2) + extra
    if problem.samples.loadings.size:  # Shared shifts move only with the trajectory and these.
        carried = max(carried, 1 + 3 * max(points, 0))
    share = 1 - (3 + extra) / (carried + tries) if points > 0 else 0.0
    return {"carried_tries": carried, "tries": tries, "points_share": share}


def _retune(problem: Problem, old: Tuning, recent: Record, visited: Floats) -> Tuning:
    """Tune to the latest draws of all chains, and to a longer history of ``hyper``."""
    centres, roots = _mixture(visited[:, old.free], old.roots[0])
    new = old._replace(
        errors=recent.errors.mean(axis=0),
        sigma=float(np.exp(np.median(recent.hyper[:, state.LOG_SIGMA]))),
        widths=np.maximum(recent.coefficients[:, : old.widths.size].std(axis=0), old.widths / 30),
        roots=roots,
        centres=centres,
        **_effort(problem, coupled=_coupling(problem, recent) > _WEAK_COUPLING),
    )
    if problem.curve.slopes < 2:
        return new
    # Rounded, or a change point could sit on an edge and rounding errors decide its bin.
    points = np.quantile(recent.hyper[:, state.SHAPE :], np.linspace(0, 1, 24)).round(9)
    return new._replace(edges=np.union1d(points, np.linspace(-1, 1, 13)))


def _coupling(problem: Problem, recent: Record) -> float:
    """The share of what the values say about the curve that is lost to the age errors."""
    few = Record(*(np.ascontiguousarray(part[::8]) for part in recent))
    gradient = evaluate(problem.curve, few.hyper, few.coefficients, few.age)[1]
    age_variance = few.root**2 + (problem.samples.loadings**2).sum(axis=0)
    blurred = few.variance + (gradient + problem.samples.drift) ** 2 * age_variance
    return float(np.quantile(1 - (1 / blurred).sum(axis=1) / (1 / few.variance).sum(axis=1), 0.8))


def _mixture(visited: Floats, old_root: Floats) -> tuple[Floats, Floats]:
    """Centres and roots of components: some as wide as all the draws, the rest as parts of them."""
    spread = np.atleast_2d(np.cov(visited.T)) + 0.02 * old_root @ old_root.T
    scores = np.linalg.solve(np.linalg.cholesky(spread), visited.T).T
    centres, widths = [visited.mean(axis=0)] * len(_WIDE), [w**2 * spread for w in _WIDE]
    for score in scores[np.linspace(0, len(scores) - 1, _LOCAL).astype(int)]:
        distance = ((scores - score) ** 2).sum(axis=1)
        near = visited[distance <= np.quantile(distance, _NEAR)]
        centres.append(near.mean(axis=0))
        widths.append(_INFLATION * np.atleast_2d(np.cov(near.T)) + 0.03 * spread)
    return np.array(centres), np.linalg.cholesky(widths).astype(float)
