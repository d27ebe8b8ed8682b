"""The curves, each a weighted sum of basis functions that depend on a few shape parameters.

A Gaussian process is a sum of sine waves with independent normal weights (Solin and Särkkä
2020). The box that the waves fill, and their number, follow the length scale, which keeps the
covariance within a few millionths of the squared-exponential one at any length scale.
"""

import numpy as np

from xr_agedepth._jit import inner_kernel, outer_kernel
from xr_agedepth._types import Floats, Ints
from xr_agedepth.inference.trend.algebra import add
from xr_agedepth.inference.trend.state import GP, PIECEWISE, SHAPE, Curve

_MARGIN = 2.6  # Length scales between the ages and the walls of the box.
_CUTOFF = 5.2  # Highest angular frequency, times the length scale.


@outer_kernel
def basis_size(curve: Curve, length_scale: float) -> int:
    if curve.kind == PIECEWISE:
        return 1 + curve.slopes
    return 2 + curve.slopes + int(2 / np.pi * _CUTOFF * (curve.reach / length_scale + _MARGIN))


def empty_basis(curve: Curve, ages: int) -> Floats:
    """Room for `basis`, which needs two spare rows."""
    return np.empty((2, basis_size(curve, curve.shortest) + 2, ages))


@inner_kernel
def basis(curve: Curve, hyper: Floats, age: Floats, out: Floats) -> int:
    """Fill (level or derivative, function, age), and return the number of functions."""
    for i in range(len(age)):
        out[0, 0, i], out[1, 0, i] = 1.0, 0.0
    for segment in range(curve.slopes):
        start = hyper[SHAPE + segment - 1] if segment else -1e300
        end = hyper[SHAPE + segment] if segment < curve.slopes - 1 else 1e300
        zero = curve.anchor if curve.slopes == 1 else start if segment else end
        for i in range(len(age)):
            out[0, 1 + segment, i] = min(max(age[i], start), end) - zero
            out[1, 1 + segment, i] = (start <= age[i]) & (age[i] < end)
    if curve.kind == PIECEWISE:
        return 1 + curve.slopes

    length_scale = np.exp(hyper[SHAPE + 1])
    count, half = basis_size(curve, length_scale), curve.reach + _MARGIN * length_scale
    lowest, wall = np.pi / (2 * half), curve.middle - half
    # Each wave is the last one, turned by the angle of the first.
    turn_cos, turn_sin, cos, sin = out[0, -1], out[1, -1], out[0, -2], out[1, -2]
    for i in range(len(age)):
        angle = lowest * (age[i] - wall)
        turn_cos[i], turn_sin[i], cos[i], sin[i] = np.cos(angle), np.sin(angle), 1.0, 0.0
    peak = np.exp(hyper[SHAPE]) * np.sqrt(np.sqrt(2 * np.pi) * length_scale / half)
    for row in range(1 + curve.slopes, count):
        frequency = lowest * (row - curve.slopes)
        size = peak * np.exp(-0.25 * frequency * frequency * length_scale * length_scale)
        for i in range(len(age)):
            x, y = cos[i], sin[i]
            cos[i], sin[i] = x * turn_cos[i] - y * turn_sin[i], y * turn_cos[i] + x * turn_sin[i]
        # The sine is the level of a GP and the rate of an IGP. The cosine is in the other.
        sine, slope, offset = 0, size * frequency, 0.0
        if curve.kind != GP:
            sine, slope = 1, -size / frequency
            offset = np.cos(frequency * (curve.anchor - wall))
        for i in range(len(age)):
            out[sine, row, i], out[1 - sine, row, i] = size * sin[i], slope * (cos[i] - offset)
    return count


def evaluate(
    curve: Curve, hyper: Floats, coefficients: Floats, age: Floats, draws: Ints | None = None
) -> Floats:
    """The curve of each draw, or each of ``draws``, as (level or derivative, draw, age)."""
    draws = np.arange(len(hyper)) if draws is None else np.ascontiguousarray(draws)
    age = np.array(np.broadcast_to(age, (len(draws), age.shape[-1])), order="C")
    out = np.zeros((2, *age.shape))
    _evaluate(curve, hyper, coefficients, draws, age, empty_basis(curve, age.shape[1]), out)
    return out


@outer_kernel
def _evaluate(
    curve: Curve,
    hyper: Floats,
    coefficients: Floats,
    draws: Ints,
    age: Floats,
    functions: Floats,
    out: Floats,
) -> None:
    for k in range(len(draws)):
        for j in range(basis(curve, hyper[draws[k]], age[k], functions)):
            for order in range(2):
                add(out[order, k], coefficients[draws[k], j], functions[order, j])
