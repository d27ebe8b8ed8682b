"""The sampler of a straight line, whose true ages are integrated out.

With normal age errors of covariance A about the ages m, and G = diag(slope + drift),

    value ~ Normal(level + G m, G A G + diag(value_variance) + scatter)

The level is integrated out too if its prior is normal. That leaves at most seven unknowns: the
slope, the three of the scatter, the level, and the mean and spread of the true ages of separately
dated samples. One step is an independence Metropolis-Hastings step on all of them. For each draw
that is kept, the level and the true ages are then drawn from their normal conditional.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from xr_agedepth._jit import outer_kernel
from xr_agedepth._mcmc.chains import Sampling, generators
from xr_agedepth._mcmc.independence import IndependenceSampler
from xr_agedepth._mcmc.priors import look_up
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend import state
from xr_agedepth.inference.trend.algebra import add, regress, solve_upper
from xr_agedepth.inference.trend.likelihood import log_normal
from xr_agedepth.inference.trend.population import first_given, log_population_prior, shrink_ages
from xr_agedepth.inference.trend.problem import free_scatter, into_support, scatter_of
from xr_agedepth.inference.trend.scatter import empty_noise, leave_out, set_noise, whiten
from xr_agedepth.inference.trend.state import Given, Noise, Problem, Samples, Trace

# The unknowns. The first three are those of `state.Position.hyper`.
_SLOPE, _LEVEL, _AGE_MEAN, _LOG_AGE_SPREAD = range(state.SHAPE, state.SHAPE + 4)
_CLOUD = 400


class _Lines(NamedTuple):
    """A batch of lines. The kernel fills `evidence`, and replaces `level` when it draws."""

    sigma: Floats
    memory: Floats
    share: Floats
    slope: Floats
    level: Floats  # Normal prior of the level in the middle of the record.
    age_mean: Floats  # Normal prior of the true ages.
    age_variance: Floats
    evidence: Floats


@outer_kernel
def _integrate(
    samples: Samples,
    lines: _Lines,
    learned: bool,
    given: Given,
    noise: Noise,
    rows: Floats,
    factor: Floats,
    spare: Floats,
    out: Floats,
    rng: np.random.Generator,
) -> None:
    """The log evidence of each line. If ``out`` has room, also draw what was integrated out.

    It gets the true ages, and each value's gap from what the others predict, with its variance.
    """
    size, count = len(samples.age), 1 + len(samples.loadings)
    gradient, residual, shared, nothing = spare[0], spare[1], factor[count], spare[0, :0]
    for k in range(len(lines.slope)):
        evidence, slope, level = 0.0, lines.slope[k], lines.level[k]
        if learned:
            mean, spread = lines.age_mean[k], lines.age_variance[k]
            evidence = shrink_ages(samples, mean, spread, given, residual)
        set_noise(noise, samples, lines.sigma[k], lines.memory[k], lines.share[k], 0.0)
        for i in range(size):
            gradient[i] = slope + samples.drift[i]
            noise.white[i] += gradient[i] * gradient[i] * given.root[i] * given.root[i]
        for i in range(size):
            residual[i] = samples.value[i] - level - gradient[i] * given.centre[i]
            rows[0, i], rows[count, i] = 1.0, residual[i]
        for j in range(1, count):
            for i in range(size):
                rows[j, i] = gradient[i] * samples.loadings[j - 1, i]
        evidence += whiten(noise, rows, count + 1)
        lines.evidence[k] = evidence + regress(rows, count, given.precision, factor)
        if not out.shape[1]:
            continue

        age, gap, variance = out[0, k], out[1, k], out[2, k]
        for j in range(count):
            shared[j] += rng.standard_normal()
        solve_upper(factor, count, shared)
        lines.level[k] += shared[0]
        for j in range(1, count):
            add(age, shared[j], samples.loadings[j - 1])
        for i in range(size):
            residual[i] -= shared[0] + gradient[i] * age[i]
        leave_out(noise, residual, gap, variance, nothing, nothing)
        # The part with a memory, from the last sample back, and given it each sample's own error.
        red, process, expected, unsure = noise.red[0], 0.0, spare[2], spare[3]
        mean, spread = 0.0, red
        for i in range(size if red > 0 else 0):
            weight = spread / (spread + noise.white[i])
            expected[i], unsure[i] = mean + weight * (residual[i] - mean), weight * noise.white[i]
            kept = noise.kept[i]
            mean, spread = kept * expected[i], red + kept * kept * (unsure[i] - red)
        for i in range(size - 1, -1, -1):
            if red > 0:
                kept = noise.kept[i]
                fresh = red * (1 - kept * kept)
                weight = unsure[i] / (fresh + kept * kept * unsure[i])
                process = expected[i] + weight * kept * (process - kept * expected[i])
                process += np.sqrt(weight * fresh) * rng.standard_normal()
            root = given.root[i]
            pull = gradient[i] * root / noise.white[i]
            sd = np.sqrt(max(1 - pull * gradient[i] * root, 0.0))
            own = pull * (residual[i] - process) + sd * rng.standard_normal()
            age[i] += given.centre[i] + root * own


class LineSampler:
    """Chains for a line, unless the user's prior on the true ages is not normal."""

    def __init__(self, problem: Problem, grid: Floats, sampling: Sampling) -> None:
        self._problem, self._grid = problem, grid
        (self._rng,) = generators(sampling.seed, 1)
        families = problem.priors.families
        self._free = [_SLOPE, *free_scatter(problem.priors)]
        self._free += [_LEVEL] * int(families[state.INTERCEPT] == state.TABULATED)
        self._free += [_AGE_MEAN, _LOG_AGE_SPREAD] * int(families[state.TRUE_AGE] == state.LEARNED)
        cloud = _cloud(problem, self._rng)[:, self._free]
        self._sampler = IndependenceSampler(self._density, [cloud], sampling.chains, self._rng)

    def warm_up(self, thin: int) -> None:
        self._sampler.warm_up(thin)

    def sample(self, draws: int, thin: int) -> Trace:
        """Draws in standard units, with the leading dimensions (chain, draw)."""
        points = self._sampler.sample(draws, thin)
        leading = points.shape[:2]
        unknowns = self._unknowns(points.reshape(-1, len(self._free)))
        lines, (age, gap, variance) = self._integrated(unknowns, draw=True)
        level = np.multiply.outer(lines.slope, self._grid)
        level += lines.level[:, None]
        found = Trace(
            hyper=unknowns[: state.SHAPE].T,
            linear=np.column_stack([self._intercept(lines.level, lines.slope), lines.slope]),
            age=age,
            level=level,
            rate=np.repeat(lines.slope, self._grid.size),
            log_likelihood=log_normal(gap, variance),
        )
        return Trace(*(array.reshape(*leading, -1) for array in found))

    def _intercept(self, level: Floats, slope: Floats) -> Floats:
        return level + slope * self._problem.curve.anchor

    def _unknowns(self, points: Floats) -> Floats:
        """All seven, as (unknown, line)."""
        unknowns = np.zeros((_LOG_AGE_SPREAD + 1, len(points)))
        unknowns[self._free] = points.T
        return unknowns

    def _density(self, points: Floats) -> Floats:
        (families, moments, tables), unknowns = self._problem.priors, self._unknowns(points)
        slope, log_sigma = unknowns[_SLOPE], unknowns[state.LOG_SIGMA]
        total = log_sigma + look_up(tables[state.SIGMA], np.exp(log_sigma))
        total -= 0.5 * (unknowns[state.MEMORY_SCORE] ** 2 + unknowns[state.SHARE_SCORE] ** 2)
        squared = ((slope - moments[state.SLOPE, 0]) / moments[state.SLOPE, 1]) ** 2
        if families[state.SLOPE] == state.TABULATED:
            total += look_up(tables[state.SLOPE], slope)
        elif families[state.SLOPE] == state.STUDENT:
            total -= (state.STUDENT_DEGREES + 1) / 2 * np.log1p(squared / state.STUDENT_DEGREES)
        else:
            total -= squared / 2
        if _LEVEL in self._free:
            total += look_up(tables[state.INTERCEPT], self._intercept(unknowns[_LEVEL], slope))
        if _AGE_MEAN in self._free:
            total += log_population_prior(unknowns[_AGE_MEAN], unknowns[_LOG_AGE_SPREAD])
        return np.asarray(total + self._integrated(unknowns, draw=False)[0].evidence)

    def _integrated(self, unknowns: Floats, *, draw: bool) -> tuple[_Lines, Floats]:
        _, samples, priors = self._problem
        size, count, slope = samples.age.size, 1 + len(samples.loadings), unknowns[_SLOPE]
        given = first_given(self._problem, count)
        level, given.precision[0] = unknowns[_LEVEL].copy(), 1e24
        if _LEVEL not in self._free:
            mean, sd = priors.moments[state.INTERCEPT]
            level, given.precision[0] = self._intercept(mean, -slope), sd**-2
        population = unknowns[_AGE_MEAN], np.exp(2 * unknowns[_LOG_AGE_SPREAD])
        scatter = scatter_of(priors, unknowns.T)
        lines = _Lines(*scatter, slope, level, *population, np.empty(slope.size))
        out = np.zeros((3, slope.size if draw else 0, size))
        rooms = np.empty((count + 1, size)), np.empty((count + 1, count + 1)), np.empty((4, size))
        learned = _AGE_MEAN in self._free
        _integrate(samples, lines, learned, given, empty_noise(size), *rooms, out, self._rng)
        return lines, out


def _cloud(problem: Problem, rng: np.random.Generator) -> Floats:
    """Points spread widely about the least-squares line, and inside the priors' supports."""
    curve, samples, (families, _, _) = problem
    age, value = samples.age, samples.value - samples.drift * samples.age
    slope, level = np.polyfit(age, value, 1)
    scatter = np.sqrt(np.var(value - slope * age) + samples.value_variance.min())
    blur = np.sqrt(np.mean(samples.age_variance + (samples.loadings**2).sum(axis=0)))
    width = (2 * scatter + abs(slope) * blur) / (age.std() * age.size**0.4)
    cloud = rng.standard_normal((_CLOUD, _LOG_AGE_SPREAD + 1))
    place = partial(into_support, problem.priors, rng)
    sigma = place(state.SIGMA, scatter * np.exp(cloud[:, state.LOG_SIGMA] - 0.5), scatter)
    cloud[:, state.LOG_SIGMA] = np.log(sigma)
    cloud[:, _SLOPE] = slope + width * cloud[:, _SLOPE]
    if families[state.SLOPE] == state.TABULATED:
        cloud[:, _SLOPE] = place(state.SLOPE, cloud[:, _SLOPE], width)
    if families[state.INTERCEPT] == state.TABULATED:
        rise = cloud[:, _SLOPE] * curve.anchor
        intercept = level + width * cloud[:, _LEVEL] + rise
        cloud[:, _LEVEL] = place(state.INTERCEPT, intercept, width) - rise
    if families[state.TRUE_AGE] == state.LEARNED:
        dated = age[samples.age_variance > 0]
        spread, error = np.hypot(dated.std(), 0.1 * blur), 1.5 / np.sqrt(dated.size)
        cloud[:, _AGE_MEAN] = dated.mean() + spread * error * cloud[:, _AGE_MEAN]
        cloud[:, _LOG_AGE_SPREAD] = np.log(spread) + error * cloud[:, _LOG_AGE_SPREAD]
    return cloud
