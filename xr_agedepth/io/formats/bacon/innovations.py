"""The curves that rbacon's sampler fitted, which since 2020 are not those that rbacon reports.

The sampler's parameters are innovations ``a`` and a memory ``w``. From the bottom up, the rates are

    x[K] = a[K],    x[k] = w x[k + 1] + (1 - w) a[k],

but for a section that holds a hiatus or boundary, where ``x[k] = a[k]``. The dates are compared
with the sum of the ``x``. rbacon writes the ``a`` to the ``.out`` file and reports their sum.
"""

import numpy as np

from xr_agedepth._types import Bools, Floats
from xr_agedepth.io.formats.bacon.chain import Rows
from xr_agedepth.io.formats.bacon.evidence import Evidence

# The two sets of curves are told apart by this shift of the mean, in sd, or this ratio of widths.
_SHIFT, _WIDENING = 0.5, 1.5
_STUCK_MEMORY = 0.95
# So many rows show both as well as all would.
_SAMPLE = 1000
# The file has six digits, and a spreadsheet may have kept fewer.
_ROUNDING = 1e-3


def _sample(evidence: Evidence, skip: int) -> Rows:
    rows = evidence.chain.head
    start = min(skip, len(rows.memory) // 2)
    return Rows(*(part[start :: len(rows.memory) // _SAMPLE + 1] for part in rows))


def restarts(knots: Floats, breaks: Floats) -> Bools:
    """The sections without memory. A break on an elbow belongs to the section above."""
    depths = np.round(breaks, 9)[:, None]
    return np.asarray(((knots[:-1] < depths) & (depths <= knots[1:])).any(axis=0))


def holds_innovations(evidence: Evidence, restarting: Bools) -> bool:
    """Whether a run's columns break ``x[k] > w x[k + 1]``, which true rates obey."""
    steps, memory, _ = evidence.chain.head
    floor = (1 - _ROUNDING) * memory[:, None] * steps[:, 2:]
    broken = (steps[:, 1:-1] < floor).any(axis=0) & ~restarting[:-1]
    # Without the .bacon file, one such section may be a hiatus that the settings do not list.
    return not evidence.plum and bool(broken.sum() > (evidence.sampler is None))


def warn_of_difference(evidence: Evidence, thick: float, restarting: Bools, skip: int) -> None:
    """Warn if the reported ages of any elbow are far from the sampled ones."""
    rows = _sample(evidence, skip)
    reported, sampled = rows.ages(thick), rows.ages(thick, restarting)
    spread = sampled.std(axis=0)
    widths = np.array([_width(reported), _width(sampled)])
    varied = widths.min(axis=0) > 0
    shift = (np.abs((reported - sampled).mean(axis=0))[varied] / spread[varied]).max(initial=0)
    ratio = (widths.max(axis=0)[varied] / widths.min(axis=0)[varied]).max(initial=1)
    if shift > _SHIFT or ratio > _WIDENING:
        evidence.warn(
            f"The curves that rbacon reports for {evidence.run.out.name} differ from those that "
            f"its sampler fitted to the dates: by up to {shift:.2f} sd in the mean age, and a "
            f"factor of {ratio:.2f} in the width of the 95% interval. These are the reported ones. "
            f"Give curves='sampled' for the fitted ones, or curves='reported' to keep these."
        )


def _width(ages: Floats) -> Floats:
    tail = round(0.025 * (len(ages) - 1))
    ranked = np.sort(ages, axis=0)
    return np.asarray(ranked[-1 - tail] - ranked[tail])


def warn_of_memory(evidence: Evidence, thick: float, skip: int) -> None:
    """Warn if the memory over one unit of depth, which is what rbacon plots, is stuck near 1."""
    memory = float((np.clip(_sample(evidence, skip).memory, 0, 1) ** (1 / thick)).mean())
    if memory > _STUCK_MEMORY:
        evidence.warn(
            f"The mean memory of {evidence.run.out.name} is {memory:.3f}. Above {_STUCK_MEMORY} "
            f"the chain has failed, and its ages need not fit the dates. Repeat the run with "
            f"thicker sections, or with a lower mem.mean and a higher mem.strength."
        )
