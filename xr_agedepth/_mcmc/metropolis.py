"""The parts of a Metropolis step whose size tunes itself, for use inside kernels."""

import numpy as np

from xr_agedepth._jit import leaf_kernel
from xr_agedepth._types import Floats

_GROW, _SHRINK = 1.16, 1 / 1.1  # These balance where two moves in five are accepted.


@leaf_kernel
def symmetric_step(size: float, rng: np.random.Generator) -> float:
    """A step of about ``size``. One in eight is far longer, to reach other modes."""
    u = 2 * rng.random() - 1
    reach = 0.25 + abs(u) * 1.5 if abs(u) < 0.875 else 1.5 + 800 * (abs(u) - 0.875) ** 2
    return float(np.copysign(size * reach, u))


@leaf_kernel
def accepts(log_ratio: float, rng: np.random.Generator) -> bool:
    return log_ratio > 0 or rng.random() < np.exp(log_ratio)


@leaf_kernel
def tuned(size: float, accepted: bool) -> float:
    """The size of the next step. Only a warm-up may change it."""
    return min(size * _GROW, 1e9) if accepted else max(size * _SHRINK, 1e-12)


def slow_directions(state: Floats, watched: Floats, least: float) -> Floats:
    """The lines along which chains take over ``least`` draws to move, the slowest first.

    Each is as long as one standard deviation. The arrays are (chain, draw, number). The slowest
    combinations of the ``watched`` numbers are those that differ least between one draw and the
    next, for their variance (Molgedey and Schuster 1994, Physical Review Letters 72, 3634). A line
    is the change of the ``state`` that goes with one.
    """
    flat = watched.reshape(-1, watched.shape[2]) - watched[0, 0]
    flat -= flat.mean(axis=0)
    scores, sizes, _ = np.linalg.svd(flat / (flat.std(axis=0) + 1e-300), full_matrices=False)
    scores = scores[:, sizes > 1e-7 * sizes[0]] * np.sqrt(len(flat))
    steps = np.diff(scores.reshape(*watched.shape[:2], -1), axis=1).reshape(-1, scores.shape[1])
    jumps, vectors = np.linalg.eigh(steps.T @ steps / len(steps))
    slowest = scores @ vectors[:, jumps < 4 / (1 + least)]  # As for a first-order autoregression.
    return np.asarray(slowest.T @ (state - state[0, 0]).reshape(len(flat), -1) / len(flat))
