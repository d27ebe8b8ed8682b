"""The log likelihood of each value given the others, with its own age error integrated out.

Given its true age a sample would be fitted by a parameter of its own, and leave-one-out estimates
would fail. The shifts that samples share are parameters like any other. Where the scatter has a
memory, it is the density given the other values that leave-one-out needs (Bürkner, Gabry and
Vehtari 2021, Computational Statistics 36, 1243).
"""

import numpy as np

from xr_agedepth._mcmc.priors import look_up
from xr_agedepth._types import Floats, Ints
from xr_agedepth.inference.trend.curves import evaluate
from xr_agedepth.inference.trend.state import TABULATED, TRUE_AGE, Problem, Record

_KNOTS = np.linspace(-4, 4, 17)  # Ends of the chords, in standard deviations of age.
_ENDS = np.r_[-np.inf, _KNOTS[1:-1], np.inf]
# Departure from the tangent at 2.5 standard deviations of age on either side, over the spread of
# the value, up to which the curve counts as straight.
_BEND = 0.15


def log_normal(gap: Floats, variance: Floats) -> Floats:
    """The normal log density, in place of ``gap``. It spoils ``variance``."""
    gap *= gap
    gap /= variance
    variance *= 2 * np.pi
    gap += np.log(variance, out=variance)
    gap *= -0.5
    return gap


def log_likelihood(problem: Problem, draws: Record) -> Floats:
    """By (draw, sample). Where the curve is straight across an age error, it is a normal."""
    curve, samples, priors = problem
    mean = draws.age - draws.root * draws.errors[:, len(samples.loadings) :]
    level, gradient = evaluate(curve, draws.hyper, draws.coefficients, mean)
    gap = samples.value - samples.drift * mean - level - draws.residual + draws.gap
    variance = draws.variance + ((gradient + samples.drift) * draws.root) ** 2
    bent = np.full(gap.shape, priors.families[TRUE_AGE] == TABULATED) & (draws.root > 0)
    if draws.root.any():
        for reach in (-2.5 * draws.root, 2.5 * draws.root):
            aside = evaluate(curve, draws.hyper, draws.coefficients, mean + reach)[0]
            bent |= (aside - level - gradient * reach) ** 2 > _BEND**2 * variance
    out = log_normal(gap, variance)
    if bent.any():
        draw, sample = np.nonzero(bent)
        density = _along_chords(problem, draws, draw, sample, mean[bent])
        # It underflows only for an outlier, which the tangent marks as such.
        out[bent] = np.log(density, out=out[bent], where=density > 0)
    return out


def _along_chords(
    problem: Problem, draws: Record, draw: Ints, sample: Ints, mean: Floats
) -> Floats:
    """The density of each of these values, integrated exactly along chords of the curve."""
    from scipy.special import ndtr

    (curve, samples, priors), where = problem, (draw, sample, None)
    age = mean[:, None] + draws.root[where] * _KNOTS
    level = evaluate(curve, draws.hyper, draws.coefficients, age, draw)[0]
    level += samples.drift[sample, None] * age
    slope, noise = np.diff(level) / np.diff(_KNOTS), draws.variance[where]
    expected = draws.residual[where] - draws.gap[where]
    gap = samples.value[sample, None] - expected - level[:, :-1] + slope * _KNOTS[:-1]
    variance = noise + slope**2
    centre, spread = slope * gap / variance, np.sqrt(noise / variance)
    mass = ndtr((_ENDS[1:] - centre) / spread) - ndtr((_ENDS[:-1] - centre) / spread)
    if priors.families[TRUE_AGE] == TABULATED:
        prior = np.exp(look_up(priors.tables[TRUE_AGE], (age[:, 1:] + age[:, :-1]) / 2))
        mass *= prior / np.maximum(prior @ np.diff(ndtr(_ENDS)), 1e-300)[:, None]
    return np.asarray((mass * np.exp(log_normal(gap, variance))).sum(axis=1))
