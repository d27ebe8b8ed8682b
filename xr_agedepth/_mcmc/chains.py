"""Seeded chains, run side by side and for as long as they need to converge."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from xr_agedepth._inputs.choices import as_seed, whole_number
from xr_agedepth._mcmc.diagnostics import MIN_ESS, Checks, failures
from xr_agedepth.progress import steps

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

MAX_CHAINS = 1000
_STAGES = 10  # Of a run, between which the progress bar moves.


class Sampling(NamedTuple):
    """How many chains to run, the draws to keep of each, and the steps for each draw."""

    chains: int
    draws: int
    seed: int
    thin: int | None  # None lets the run choose.

    @classmethod
    def of(cls, chains: int, draws: int, seed: int | None, thin: int | None = None) -> "Sampling":
        """Refuse settings with which convergence could not be judged."""
        return cls(
            whole_number("chains", chains, 2, MAX_CHAINS),
            whole_number("draws", draws, 4),
            as_seed(seed),
            None if thin is None else whole_number("thin", thin, 1),
        )


class Sampler(Protocol[T_co]):
    """Chains that go on from where they last stopped."""

    def warm_up(self, thin: int) -> None:
        """Run and tune the chains, keeping nothing."""

    def sample(self, draws: int, thin: int) -> T_co:
        """Keep ``draws`` of each chain, one for every ``thin`` steps."""


def converge(
    sampler: Sampler[T_co],
    sampling: Sampling,
    judge: Callable[[T_co], tuple[T, Checks]],
    *,
    most_thin: int,
    least_ess: int = MIN_ESS,
) -> tuple[T, int]:
    """Warm up and sample, again and with more steps for each draw while the chains mix too slowly.

    ``judge`` turns a run into the result, and gives its checks. Returns the last result and its
    steps for each draw. It may have failed its checks, which is for the caller to report.
    """
    thin = sampling.thin or 1
    while True:
        sampler.warm_up(thin)
        result, checks = judge(sampler.sample(sampling.draws, thin))
        kept = sampling.chains * sampling.draws
        longer = min(_next_thin(thin, checks, kept, least_ess), most_thin)
        if sampling.thin is not None or longer == thin:
            return result, thin
        thin = longer
        del result  # So that two runs are never held at once.


def _next_thin(thin: int, checks: Checks, kept: int, least_ess: int) -> int:
    """More steps for each draw if the chains mixed slowly, and otherwise as many as before."""
    share = np.nan_to_num([ess for _, ess in checks.values()]).min() / kept
    # A short run can fail the check by chance, which thinning cannot cure.
    passed = kept <= 2 * least_ess or not failures(checks, least_ess)
    if passed and share >= 0.1:
        return thin
    return int(np.ceil(thin * np.clip(0.25 / (share + 1e-9), 2, 12)))


def generators(seed: int, count: int) -> list[np.random.Generator]:
    """Independent random streams. Asking for more leaves the first ones as they were."""
    return [np.random.default_rng(s) for s in np.random.SeedSequence(int(seed)).spawn(count)]


def side_by_side(advance: Callable[[int], object], chains: int) -> None:
    """Call ``advance`` with the number of each chain, on as many threads as there are cores."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(advance, range(chains)))


def stages(draws: int, description: str) -> Iterator[slice]:
    """The draws of a run in a few slices, with a progress bar if it is long."""
    ends = np.unique(np.linspace(0, draws, _STAGES + 1).astype(int)).tolist()
    return steps([slice(*pair) for pair in pairwise(ends)], description)
