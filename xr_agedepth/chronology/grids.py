"""One-dimensional grids of ages, depths and values."""

import numpy as np

from xr_agedepth._inputs.windows import Span
from xr_agedepth._types import Floats


def cell_edges(points: Floats) -> Floats:
    """Edges of the cells around two or more sorted points.

    Cells meet midway between points, and the end cells reach as far outwards as inwards.
    """
    middles = (points[:-1] + points[1:]) / 2
    return np.concatenate([[2 * points[0] - middles[0]], middles, [2 * points[-1] - middles[-1]]])


def round_grid(low: float, high: float, step: float) -> Floats:
    """From ``low`` to ``high``, multiples of 1, 2 or 5 times a power of ten, at most ``step``."""
    power = int(np.floor(np.log10(step * (1 + 1e-9))))
    digit = max(d for d in (1, 2, 5) if d * 10.0**power <= step * (1 + 1e-8))
    step = digit * 10.0**power
    multiples = np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1)
    return np.asarray(np.round(multiples * step, max(-power, 0)) + 0.0)


def cell_widths(points: Floats) -> Floats:
    """The time that each of some points stands for, in any order. Repeated ones share theirs."""
    distinct, place, repeats = np.unique(points, return_inverse=True, return_counts=True)
    widths = np.diff(cell_edges(distinct)) if distinct.size > 1 else np.ones(1)
    return np.asarray((widths / repeats)[place])


def time_shares(ages: Floats, span: Span) -> Floats:
    """The share of a span's time that each of the ``ages`` inside it stands for.

    The shares add up to less than one where the span reaches beyond the ages.
    """
    inside, distinct = ages[span.holds(ages)], np.unique(ages)
    widths = cell_widths(inside)
    if np.ptp(inside) == 0:
        widths *= cell_widths(distinct)[np.searchsorted(distinct, inside[0])]
    return np.asarray(widths / (widths.sum() + span.time_beyond(distinct)))
