"""Priors: SciPy distributions in the user's units, in a form that kernels can evaluate."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from xr_agedepth._jit import leaf_kernel
from xr_agedepth._types import Floats

# Nodes of a table: even in normal scores through the prior's bulk, and ever wider beyond it,
# because data can pull a parameter far into the tail of a prior that was badly chosen.
_SCORES = np.linspace(-8, 8, 1025)
_REACH = np.sinh(np.linspace(-24, 24, 3071))


class Prior(NamedTuple):
    """A user's distribution, behind the same four members whichever SciPy interface it has."""

    logpdf: Any
    ppf: Any
    support: tuple[float, float]
    description: str


def check_priors(priors: Mapping[str, Any] | None, known: Iterable[str]) -> dict[str, Prior]:
    """The user's ``priors=``, refusing names that are not ``known`` and non-distributions."""
    if priors is None:
        return {}
    if not isinstance(priors, Mapping):
        raise TypeError(
            "priors must map parameter names to SciPy distributions, as in "
            "priors={'slope': scipy.stats.norm(0, 10)}."
        )
    names = list(known)
    if unknown := [name for name in priors if name not in names]:
        raise ValueError(
            f"priors names {unknown}, which this model does not have. Its parameters are {names}."
        )
    return {name: as_prior(name, distribution) for name, distribution in priors.items()}


def as_prior(name: str, distribution: Any) -> Prior:
    """One continuous SciPy distribution, such as ``norm(0, 1)`` or ``Normal(mu=0, sigma=1)``."""
    ppf = getattr(distribution, "ppf", None) or getattr(distribution, "icdf", None)
    if ppf is None or not hasattr(distribution, "logpdf") or callable(distribution):
        raise TypeError(
            f"The prior for {name!r} must be a continuous SciPy distribution with its parameters "
            f"given, such as scipy.stats.norm(0, 10), not {type(distribution).__name__}."
        )
    lower, upper = distribution.support()
    if np.ndim(lower) or not lower < upper:
        raise ValueError(
            f"The prior for {name!r} has invalid parameters. Give single numbers, and a scale "
            f"above zero."
        )
    return Prior(distribution.logpdf, ppf, (float(lower), float(upper)), _describe(distribution))


def _describe(distribution: Any) -> str:
    if not hasattr(distribution, "dist"):
        return str(distribution)
    arguments = [f"{value:g}" for value in distribution.args]
    arguments += [f"{key}={value:g}" for key, value in distribution.kwds.items()]
    return f"{distribution.dist.name}({', '.join(arguments)})"


def tabulate(prior: Prior, offset: float = 0.0, scale: float = 1.0) -> Floats:
    """A table for `log_prior` of ``x``, where ``offset + scale * x`` is in the user's units.

    ``scale`` may be negative. Every table has the same shape, so several can be stacked.
    """
    from scipy.special import ndtr

    low, middle, high = prior.ppf(np.array([0.25, 0.5, 0.75]))
    nodes = np.concatenate([prior.ppf(ndtr(_SCORES)), middle + (high - low) * _REACH])
    with np.errstate(all="ignore"):
        density = prior.logpdf(nodes)
    usable = np.isfinite(density) & np.isfinite(nodes)
    x, first = np.unique((nodes[usable] - offset) / scale, return_index=True)
    table = np.stack([x, density[usable][first] + np.log(abs(scale))])
    return np.pad(table, ((0, 0), (0, nodes.size - x.size)), mode="edge")


def look_up(table: Floats, x: Floats) -> Floats:
    """`log_prior` for an array, outside a kernel."""
    return np.asarray(np.interp(x, table[0], table[1], left=-np.inf, right=-np.inf))


@leaf_kernel
def log_prior(table: Floats, x: float) -> float:
    """The log density at ``x`` from a table made by `tabulate`; -inf outside its support."""
    if not table[0, 0] <= x < table[0, -1]:
        return -np.inf
    left, right = 0, table.shape[1] - 1
    while right - left > 1:
        middle = (left + right) >> 1
        if table[0, middle] <= x:
            left = middle
        else:
            right = middle
    share = (x - table[0, left]) / (table[0, right] - table[0, left])
    return float(table[1, left] + share * (table[1, right] - table[1, left]))
