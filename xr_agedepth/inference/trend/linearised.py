"""The model linearised at typical ages: a Gaussian that guides the steps which move all ages.

Its shared unknowns are the coefficients and the shared scores. Given those, each sample's own score
is taken as independent of the others. The guide shapes proposals only, so it need not be exact, but
it may not depend on the ages that it moves.
"""

import numpy as np

from xr_agedepth._jit import inner_kernel
from xr_agedepth._types import Floats
from xr_agedepth.inference.trend.algebra import (
    add,
    assign,
    dot,
    log_product,
    regress,
    solve_upper,
)
from xr_agedepth.inference.trend.density import misfit
from xr_agedepth.inference.trend.scatter import whiten
from xr_agedepth.inference.trend.state import Given, Guide, Noise, Samples, Work


@inner_kernel
def linearise(
    samples: Samples, given: Given, noise: Noise, extra: float, count: int, work: Work, guide: Guide
) -> None:
    """Build the guide about what `log_density` left, less its ``extra``. This spoils ``noise``."""
    rows, last, gradient = guide.rows, count + len(samples.loadings), work.gradient
    misfit(samples, given.mean, count, work)
    assign(rows[last], work.residual)
    misfit(samples, work.best, count, work)
    for j in range(count):
        assign(rows[j], work.functions[0, j])
    for j in range(count, last):
        for i in range(len(gradient)):
            rows[j, i] = gradient[i] * samples.loadings[j - count, i]
    for i in range(len(gradient)):
        rows[last, i] += gradient[i] * (work.age[i] - given.centre[i])
        guide.lever[i] = lever = gradient[i] * given.root[i]
        noise.white[i] += lever * lever - extra
    whiten(noise, rows, last + 1)
    regress(rows, last, given.precision, guide.factor)
    for i in range(len(gradient)):
        guide.lever[i] = lever = guide.lever[i] * noise.scale[i]
        guide.sd[i] = np.sqrt(max(1 - lever * lever, 1e-12))


@inner_kernel
def _add_response(guide: Guide, count: int, weight: float, errors: Floats, spare: Floats) -> None:
    """Add to the scores ``weight`` times their response to the standardised ``guide.shared``."""
    factors = len(errors) - len(spare)
    solve_upper(guide.factor, count + factors, guide.shared)
    add(errors, weight, guide.shared[count : count + factors])
    for i in range(len(spare)):
        spare[i] = 0.0
    for j in range(count + factors):
        add(spare, guide.shared[j], guide.rows[j])
    for i in range(len(spare)):
        errors[factors + i] -= weight * guide.lever[i] * spare[i]


@inner_kernel
def carry(guide: Guide, count: int, departures: Floats, errors: Floats, spare: Floats) -> float:
    """Set the scores from their departures from the guide's best fit. Returns the log Jacobian."""
    factors = len(errors) - len(spare)
    last, jacobian = count + factors, log_product(guide.sd)
    assign(guide.shared, guide.factor[last, :last])
    for j in range(factors):
        guide.shared[count + j] += departures[j]
        errors[j] = 0.0
        jacobian -= np.log(guide.factor[count + j, count + j])
    for i in range(len(spare)):
        errors[factors + i] = guide.lever[i] * guide.rows[last, i]
        errors[factors + i] += guide.sd[i] * departures[factors + i]
    _add_response(guide, count, 1.0, errors, spare)
    return jacobian


@inner_kernel
def find_departures(guide: Guide, count: int, errors: Floats, other: Floats, spare: Floats) -> None:
    """The inverse of `carry`, into ``guide.departures``."""
    factors, departures = len(errors) - len(spare), guide.departures
    for j in range(factors):
        departures[j] = -guide.factor[count + factors, count + j]
        for k in range(j, factors):
            departures[j] += guide.factor[count + k, count + j] * errors[k]
    for i in range(len(spare)):
        departures[factors + i] = 0.0
    carry(guide, count, departures, other, spare)
    for i in range(len(spare)):
        departures[factors + i] = (errors[factors + i] - other[factors + i]) / guide.sd[i]


@inner_kernel
def drift(guide: Guide, count: int, time: float, errors: Floats, spare: Floats) -> None:
    """Move the scores by the momentum, which is in the guide's standardised coordinates."""
    factors = len(errors) - len(spare)
    assign(guide.shared, guide.momentum[: count + factors])
    _add_response(guide, count, time, errors, spare)
    for i in range(len(spare)):
        errors[factors + i] += time * guide.sd[i] * guide.momentum[count + factors + i]


@inner_kernel
def kick(
    loadings: Floats,
    root: Floats,
    errors: Floats,
    count: int,
    time: float,
    work: Work,
    guide: Guide,
) -> None:
    """Push the momentum by the gradient of the log density, whitened by the guide.

    ``work`` holds the gradient of the best curve and the gaps from `scatter.leave_out`.
    """
    pull, through, factors = work.gap, work.variance, len(loadings)
    last = count + factors
    for i in range(len(pull)):
        pull[i] *= work.gradient[i] / work.variance[i]
        force = pull[i] * root[i] - errors[factors + i]
        guide.momentum[last + i] += time * guide.sd[i] * force
        through[i] = guide.lever[i] * force
    for j in range(last):
        force = -dot(guide.rows[j], through) - dot(guide.factor[j, :j], guide.shared)
        if j >= count:
            force += dot(loadings[j - count], pull) - errors[j - count]
        guide.shared[j] = force / guide.factor[j, j]
        guide.momentum[j] += time * guide.shared[j]
