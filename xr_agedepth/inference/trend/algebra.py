"""Linear algebra on small matrices, where calls to BLAS would cost more than the arithmetic."""

import numpy as np

from xr_agedepth._jit import inner_kernel
from xr_agedepth._types import Floats


@inner_kernel
def regress(rows: Floats, count: int, precision: Floats, factor: Floats) -> float:
    """Bayesian regression of ``rows[count]`` on the rows before it, with noise of unit variance.

    The weights have independent normal priors about zero. Returns the log evidence, up to a
    constant, or NaN if rounding defeats it. ``factor`` gets the Cholesky factor L of the posterior
    precision, and in the row ``count`` a vector that `solve_upper` turns into the posterior mean.
    """
    for j in range(count + 1):
        # Four sums at a time share the loads of row j.
        for a in range(0, j + 1, 4):
            b, c, d = min(a + 1, j), min(a + 2, j), min(a + 3, j)
            sum_a = sum_b = sum_c = sum_d = 0.0
            for i in range(rows.shape[1]):
                x = rows[j, i]
                sum_a += x * rows[a, i]
                sum_b += x * rows[b, i]
                sum_c += x * rows[c, i]
                sum_d += x * rows[d, i]
            factor[j, a], factor[j, b], factor[j, c], factor[j, d] = sum_a, sum_b, sum_c, sum_d
    evidence, squares = 0.0, factor[count, count]
    for j in range(count):
        inverse = 0.0
        for i in range(j, count + 1):
            total = factor[i, j]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            if i == j:
                total += precision[j]
                inverse = 1 / np.sqrt(total)
            factor[i, j] = total * inverse
        evidence += np.log(inverse)
        squares -= factor[count, j] * factor[count, j]
    return float(evidence - 0.5 * squares)


@inner_kernel
def solve_upper(factor: Floats, count: int, x: Floats) -> None:
    """Replace the first ``count`` of ``x`` by ``inv(factor.T) @ x``."""
    for j in range(count - 1, -1, -1):
        solved = x[j] = x[j] / factor[j, j]
        for k in range(j):
            x[k] -= factor[j, k] * solved


@inner_kernel
def add(out: Floats, weight: float, x: Floats) -> None:
    """``out += weight * x``."""
    for i in range(len(x)):
        out[i] += weight * x[i]


@inner_kernel
def dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@inner_kernel
def assign(target: Floats, source: Floats) -> None:
    """``target[:source.size] = source``, which Numba takes seconds to compile."""
    for i in range(len(source)):
        target[i] = source[i]


@inner_kernel
def log_product(x: Floats) -> float:
    """``log(x).sum()``. A logarithm for every number would cost ten times as much."""
    total, product = 0.0, 1.0
    for i in range(len(x)):
        product *= x[i]
        if i & 15 == 15:
            total += np.log(product)
            product = 1.0
    return float(total + np.log(product))
