"""One sweep of the sampler of Bacon and Plum.

The core is cut into sections k = 1 to K from the top, each with a constant deposition time x[k]:

    x[k] = w[k] * x[k + 1] + (1 - w[k]) * a[k],    w[k] = R ** thickness[k]
    a[k] ~ Gamma(acc_shape, mean acc_mean),        R ~ Beta

The a are the *innovations* and R is the *memory*. At the bottom, and above a hiatus or a boundary,
w is 0. The top age is uniform, or known for Plum. A date y has the log likelihood

    -(t_a + 1/2) * log(t_b + (y - curve(age))**2 / (2 * variance))

and so has a slice of 210Pb, whose expected activity is

    supported + supply / (decay * mass) * (exp(-decay * time at top) - exp(-decay * time at bottom))

One sweep is these Metropolis steps:

1. Time is moved between blocks of sections, at every scale (`blocks`).
2. The memory, with the innovations fixed. This mixes well where the dates say little.
3. Each acc_mean that is learned: with its innovations fixed, and together with them (Yu and Meng
   2011, Journal of Computational and Graphical Statistics 20, 531).
4. Steps along fixed lines in the space of the deposition times x, the top age, the memory, the
   supply and the supported activity. Two lines change one number each. The warm-up adds those along
   which the other steps are slowest. The density of x is that of a, divided by each (1 - w).
5. For Plum, each level of supported activity.
"""

import math

import numpy as np

from xr_agedepth._jit import leaf_kernel, looping_kernel
from xr_agedepth._mcmc.metropolis import accepts, symmetric_step, tuned
from xr_agedepth._types import Floats
from xr_agedepth.agemodels.bacon.blocks import move_blocks
from xr_agedepth.agemodels.bacon.likelihood import (
    copy_all,
    date_points,
    gain,
    set_memory,
    slice_gain,
)
from xr_agedepth.agemodels.bacon.state import (
    MEMORY,
    SUPPLY,
    TOP_AGE,
    Chain,
    Evidence,
    Position,
    Prior,
)

# A learned mean is log-normal about its guess: 95% of it lies within a factor of ten.
MEAN_SPREAD = 1.2


@leaf_kernel
def _propose_memory(prior: Prior, new: Position, step: float) -> float:
    """A step in the log odds of the memory. Returns the log of the prior ratio and the Jacobian."""
    before = new.scalars[MEMORY]
    after = new.scalars[MEMORY] = 1 / (1 + (1 - before) / before * math.exp(-step))
    ratio = prior.memory[0] * math.log(after / before)
    return ratio + prior.memory[1] * math.log((1 - after) / (1 - before))


@leaf_kernel
def _supported_ratio(prior: Prior, level: int, before: float, after: float) -> float:
    shape, rate = prior.supported[level, 0], prior.supported[level, 1]
    mean, precision = prior.supported[level, 2], prior.supported[level, 3]
    ratio = (
        (shape - 1) * math.log(after / before) - rate * (after - before) if after > 0 else -np.inf
    )
    return float(ratio + 0.5 * precision * ((before - mean) ** 2 - (after - mean) ** 2))


@leaf_kernel
def _propose_along(prior: Prior, old: Position, new: Position, line: Floats, step: float) -> float:
    """A step along a line of `Chain.directions`. Returns the log of the ratio of the priors."""
    for k in range(3):
        new.scalars[k] += step * line[k]
    before, after, supply = old.scalars[MEMORY], new.scalars[MEMORY], new.scalars[SUPPLY]
    if not (0 < after < 1 and supply > 0):
        return -np.inf
    ratio = (prior.memory[0] - 1) * math.log(after / before)
    ratio += (prior.memory[1] - 1) * math.log((1 - after) / (1 - before))
    ratio += (prior.supply[0] - 1) * math.log(supply / old.scalars[SUPPLY])
    ratio -= prior.supply[1] * (supply - old.scalars[SUPPLY])
    if old.supported.size == 1:
        new.supported[0] += step * line[3]
        ratio += _supported_ratio(prior, 0, old.supported[0], new.supported[0])
    set_memory(prior, new)
    old_pace, new_pace, growth, widening = 0.0, 0.0, 1.0, 1.0
    for k in range(prior.thickness.size - 1, -1, -1):
        old_pace += (1 - old.kept[k]) * (old.innovations[k] - old_pace)
        below, new_pace, scale = new_pace, old_pace + step * line[4 + k], 1 / (1 - new.kept[k])
        new.innovations[k] = (new_pace - new.kept[k] * below) * scale
        if not new.innovations[k] > 0:
            return -np.inf
        ratio -= old.rates[k] * (new.innovations[k] - old.innovations[k])
        growth *= new.innovations[k] / old.innovations[k]
        widening *= (1 - old.kept[k]) * scale
        if k % 16 == 0 or prior.shape[k] != prior.shape[k - 1]:  # Logarithms are taken seldom.
            ratio += (prior.shape[k] - 1) * math.log(growth) + math.log(widening)
            growth = widening = 1.0
    return float(ratio)


@leaf_kernel
def _propose_mean(
    prior: Prior, new: Position, segment: int, step: float, stretch: bool, rng: np.random.Generator
) -> float:
    """A step in the log of a segment's mean, which may ``stretch`` its innovations with it."""
    first, end = prior.segments[segment, 0], prior.segments[segment, 1]
    before = math.log(prior.shape[first] / new.rates[first] / prior.guesses[segment])
    ratio, factor = (before**2 - (before + step) ** 2) / (2 * MEAN_SPREAD**2), math.exp(step)
    added = 0.0
    for k in range(first, end):
        if stretch:
            added += (factor - 1) * new.years[k] * new.innovations[k]
            new.innovations[k] *= factor
        else:
            ratio += new.rates[k] * new.innovations[k] * (1 - 1 / factor) - prior.shape[k] * step
        new.rates[k] /= factor
    if prior.top_age[0] < prior.top_age[1]:
        new.scalars[TOP_AGE] -= rng.random() * added  # About some level, and not always the top.
    return ratio


@leaf_kernel
def _move_whole(
    prior: Prior,
    evidence: Evidence,
    chain: Chain,
    kind: int,
    step: float,
    elbows: Floats,
    rng: np.random.Generator,
) -> bool:
    """The move of this ``kind``: the memory, two for each learned mean, and then the lines."""
    old, new, line = chain.position, chain.trial, kind - 1 - 2 * len(prior.segments)
    if kind == 0:
        ratio = _propose_memory(prior, new, step)
        set_memory(prior, new)
    elif line < 0:
        ratio = _propose_mean(prior, new, (kind - 1) // 2, step, kind % 2 == 0, rng)
    else:
        ratio = _propose_along(prior, old, new, chain.directions[line], step)
    allowed = prior.top_age[0] <= new.scalars[TOP_AGE] <= prior.top_age[1]
    if allowed and new.scalars[MEMORY] < 1 - 1e-9 and abs(ratio) < np.inf:
        date_points(prior, evidence, new, elbows)
        accepted = accepts(
            ratio + gain(prior, evidence, old, new, 0, new.ages.size, chain.powers), rng
        )
    else:
        accepted = False
    if accepted:
        copy_all(evidence, new, old)
    else:
        copy_all(evidence, old, new)
    return accepted


@leaf_kernel
def _move_supported(
    prior: Prior,
    evidence: Evidence,
    chain: Chain,
    level: int,
    step: float,
    rng: np.random.Generator,
) -> bool:
    old, new, dates = chain.position, chain.trial, evidence.date_point.size
    new.supported[level] += step
    ratio = _supported_ratio(prior, level, old.supported[level], new.supported[level])
    first, end = (level, level + 1) if old.supported.size > 1 else (0, len(evidence.slice_points))
    ratio += chain.powers[1] * slice_gain(evidence, old, new, first, end)
    accepted = accepts(ratio, rng)
    old.supported[level] = new.supported[level] = (new if accepted else old).supported[level]
    for j in range(dates + first, dates + end):
        old.terms[j] = new.terms[j] = new.terms[j] if accepted else old.terms[j]
    return accepted


@looping_kernel
def refresh(prior: Prior, evidence: Evidence, chain: Chain, elbows: Floats) -> None:
    """Work out all that follows from the position, which undoes any drift from rounding."""
    position = chain.position
    set_memory(prior, position)
    date_points(prior, evidence, position, elbows)
    gain(prior, evidence, chain.trial, position, 0, position.ages.size, chain.powers)
    copy_all(evidence, position, chain.trial)


@looping_kernel
def advance(
    prior: Prior,
    evidence: Evidence,
    chain: Chain,
    sweeps: int,
    tuning: bool,
    out: Floats,
    rng: np.random.Generator,
) -> None:
    """Fill each row of ``out`` after some sweeps: the elbows' ages, then the other parameters."""
    position, steps = chain.position, chain.other_steps
    whole = steps.size - position.supported.size
    for row in out:
        for sweep in range(sweeps):
            if sweep % 16 == 15:
                refresh(prior, evidence, chain, row)
            move_blocks(prior, evidence, chain, tuning, rng)
            for kind in range(steps.size):
                step, level = symmetric_step(steps[kind], rng), kind - whole
                if level < 0:
                    accepted = _move_whole(prior, evidence, chain, kind, step, row, rng)
                else:
                    accepted = _move_supported(prior, evidence, chain, level, step, rng)
                if tuning:
                    steps[kind] = tuned(steps[kind], accepted)
        refresh(prior, evidence, chain, row)
        k = prior.thickness.size + 1
        row[k], row[k + 1] = position.scalars[MEMORY], position.scalars[SUPPLY]
        for segment in range(len(prior.segments)):
            first = prior.segments[segment, 0]
            row[k + 2 + segment] = prior.shape[first] / position.rates[first]
        for level in range(position.supported.size):
            row[k + 2 + len(prior.segments) + level] = position.supported[level]
