"""Metropolis-Hastings proposals for the shape of a curve and the parameters of the scatter."""

import numpy as np

from xr_agedepth._jit import inner_kernel
from xr_agedepth._types import Floats, Ints

_FREEDOM_AND_SIZE = 10  # A component's degrees of freedom plus its dimensions.


@inner_kernel
def propose_changepoints(points: Floats, edges: Floats, rng: np.random.Generator) -> float:
    """Move one change point or two, and return the log of the Hastings ratio.

    A move is a step, from a nudge to the length of the record, or a jump into a random one of the
    bins between ``edges``. The jumps carry a chain between modes. A pair can jump to a bump that
    would not be worth the visit of one alone.
    """
    size, bins = len(points), len(edges) - 1
    ratio, jump, j = 0.0, rng.random() < 0.65, int(size * rng.random())
    for _ in range(2 if size > 1 and rng.random() < 0.25 else 1):
        if not jump:
            points[j] += 2 * np.exp(-7 * rng.random()) * (2 * rng.random() - 1)
        elif edges[0] <= points[j] < edges[bins]:
            old, new = 0, int(bins * rng.random())
            while edges[old + 1] <= points[j]:
                old += 1
            width = edges[new + 1] - edges[new]
            ratio += np.log(width / (edges[old + 1] - edges[old]))
            points[j] = edges[new] + width * rng.random()
        else:
            ratio = -np.inf
        j = (j + 1 + int((size - 1) * rng.random())) % size
    for j in range(1, size):
        for k in range(j, 0, -1):
            if points[k] < points[k - 1]:
                points[k], points[k - 1] = points[k - 1], points[k]
    return ratio


@inner_kernel
def _mixture_density(
    hyper: Floats, free: Ints, roots: Floats, centres: Floats, scores: Floats
) -> float:
    total = 0.0
    for k in range(len(centres)):
        spread, volume = float(_FREEDOM_AND_SIZE - len(free)), 1.0
        for j in range(len(free)):
            score = hyper[free[j]] - centres[k, j]
            for i in range(j):
                score -= roots[k, j, i] * scores[i]
            scores[j] = score = score / roots[k, j, j]
            spread, volume = spread + score * score, volume * roots[k, j, j]
        total += 1 / (volume * spread * spread * spread * spread * spread)
    return total


@inner_kernel
def propose_jointly(
    hyper: Floats,
    free: Ints,
    roots: Floats,
    centres: Floats,
    spare: Floats,
    rng: np.random.Generator,
) -> float:
    """Change the entries ``free``, and return the log of the Hastings ratio.

    Most proposals are independent draws from a mixture of t distributions about places that the
    warm-up visited. So a chain jumps between a wiggly curve and scatter with a long memory.
    """
    k, jump, stretch = int(len(centres) * rng.random()), rng.random() < 0.85, 2 * rng.random()
    before = 1.0
    if jump:
        before = _mixture_density(hyper, free, roots, centres, spare)
        squares, freedom = 0.0, _FREEDOM_AND_SIZE - len(free)
        for _ in range(freedom):
            score = rng.standard_normal()
            squares += score * score
        stretch = np.sqrt(freedom / squares)
        for j in range(len(free)):
            hyper[free[j]] = centres[k, j]
    for i in range(len(free)):
        score = stretch * rng.standard_normal()
        for j in range(i, len(free)):
            hyper[free[j]] += roots[k, j, i] * score
    return (
        float(np.log(before / _mixture_density(hyper, free, roots, centres, spare)))
        if jump
        else 0.0
    )
