"""The process and its slope at the samples, in a form of which any part can be drawn alone.

Their posterior is a Markov chain, so its precision is block tridiagonal. Cyclic reduction removes
every second sample, again and again. Numbering the samples from 1, it gives the distribution of
sample ``k`` given samples ``k - b`` and ``k + b``, where ``b`` is the lowest set bit of ``k``. One
sample is drawn by halving the record down to it, and the next costs little more.
"""

import numpy as np

from xr_agedepth._types import Floats

# Matrices are 2 by 2, and have those axes first.


def _product(a: Floats, b: Floats) -> Floats:
    return np.asarray(a[:, :1] * b[:1] + a[:, 1:] * b[1:])


def _transposed(a: Floats) -> Floats:
    return a.swapaxes(0, 1)


def _inverse(a: Floats) -> Floats:
    """Of symmetric matrices."""
    adjugate = np.array([[a[1, 1], -a[0, 1]], [-a[0, 1], a[0, 0]]])
    return np.asarray(adjugate / (a[0, 0] * a[1, 1] - a[0, 1] ** 2))


def _transitions(steps: Floats, smooth: Floats) -> tuple[Floats, Floats]:
    """What carries a state of unit variance over each step, and the variance that is added."""
    from scipy.special import gammainc

    kept, turn = np.exp(-steps), smooth * steps
    value = np.where(smooth, gammainc(3, 2 * steps) if smooth.any() else 0, -np.expm1(-2 * steps))
    both, slope = 2 * (turn * kept) ** 2, value + 4 * turn * kept**2
    carried = kept * np.array([[1 + turn, turn], [-turn, 1 - turn]])
    return carried, np.array([[value, both], [both, slope]])


def conditionals(steps: Floats, smooth: Floats, values: Floats, variances: Floats) -> Floats:
    """The `kernels.TERMS` that give each sample's state from two others, along the first axis.

    The arguments are over (setting, sample), for a process of unit variance and length. ``steps``
    lead to each sample, and ``variances`` are those of the ``values`` about the process. The
    result has two constants, two matrices by rows, and the lower triangle of a Cholesky factor.
    """
    carried, added = _transitions(steps, smooth)
    diagonal = _inverse(added)
    upward = -_product(diagonal, carried)  # The block that joins each sample to the one above.
    diagonal[..., :-1] -= _product(_transposed(carried), upward)[..., 1:]
    diagonal[0, 0] += 1 / variances
    pull = np.array([[values / variances], [np.zeros(values.shape)]])
    found, stride = np.empty((13, *values.shape)), 1
    while count := diagonal.shape[-1]:
        kept = count // 2
        covariance = _inverse(diagonal[..., ::2])
        downward = np.zeros(covariance.shape)
        downward[..., :kept] = _transposed(upward[..., 1::2])
        constant = _product(covariance, pull[..., ::2])
        above, below = -_product(covariance, upward[..., ::2]), -_product(covariance, downward)
        first = np.sqrt(covariance[0, 0])
        factor = [first, covariance[0, 1] / first, diagonal[1, 1, :, ::2] ** -0.5]
        parts = [*constant[:, 0], *above[0], *above[1], *below[0], *below[1], *factor]
        found[..., stride - 1 :: 2 * stride] = parts

        to_above, to_below = upward[..., 1::2], _transposed(upward[..., 2::2])
        diagonal = diagonal[..., 1::2] + _product(to_above, below[..., :kept])
        pull = pull[..., 1::2] - _product(to_above, constant[..., :kept])
        diagonal[..., : (count - 1) // 2] += _product(to_below, above[..., 1:])
        pull[..., : (count - 1) // 2] -= _product(to_below, constant[..., 1:])
        upward, stride = _product(to_above, above[..., :kept]), 2 * stride
    return found
