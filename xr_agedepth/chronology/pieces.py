"""A proxy as a piecewise function of slump-free depth: where it is read, and where it is blank."""

import numpy as np

from xr_agedepth._types import Bools, Floats
from xr_agedepth.chronology.breaks import Breaks
from xr_agedepth.chronology.curves import Frame, apart, lookup
from xr_agedepth.chronology.gaps import long_gaps
from xr_agedepth.chronology.kernels import Pieces


def hiatus_sides(frame: Frame, breaks: Breaks) -> Floats:
    """The slump-free depths above and below each hiatus, as rows."""
    knots, upper = apart(frame), np.flatnonzero(frame.gaps)
    sides = np.column_stack([knots[upper], knots[upper + 1]])
    # A hiatus beyond the knots that a selection kept still parts the samples around it.
    outer = breaks.slump_free(breaks.hiatuses)
    outer = outer[(outer < knots[0]) | (outer >= knots[-1])]
    return np.sort(np.vstack([sides, np.column_stack([outer, np.nextafter(outer, np.inf)])]), 0)


def parted(depths: Floats, gaps: Floats) -> Bools:
    """Whether a hiatus lies between each two samples. Each row of ``gaps`` is one's two sides."""
    begun, ended = np.searchsorted(gaps[:, 0], depths), np.searchsorted(gaps[:, 1], depths, "right")
    return np.asarray(begun[1:] != ended[:-1])


def pieces_of(depths: Floats, gaps: Floats, *, nearest: bool, max_gap: float | None) -> Pieces:
    """The pieces for samples at rising ``depths``. Each row of ``gaps`` is a hiatus's sides."""
    if not depths.size:
        return Pieces(lookup(np.zeros(1)), np.zeros(2, np.uint32), np.zeros(2), np.full(2, np.nan))
    # The age of an end sample may be inverted to a depth that misses it by rounding.
    reach = 1e-11 * max(np.abs(depths).max(), 1e-3)
    steps = np.diff(depths)
    ended = np.searchsorted(gaps[:, 1], depths, "right")
    joined = ~(parted(depths, gaps) | long_gaps(depths, max_gap))
    to_next, to_last = np.append(joined, False), np.insert(joined, 0, False)
    lower_sides = np.concatenate([[-np.inf], gaps[:, 1], [np.inf]])
    spacing = np.concatenate([[np.inf], steps, [np.inf]])

    # Each sample has up to three pieces: one just above it, its own, and a blank one below.
    top = np.maximum(depths - np.minimum(reach, spacing[:-1] / 4), lower_sides[ended])
    bottom = np.minimum(depths + np.minimum(reach, spacing[1:] / 4), lower_sides[ended + 1])
    rate = np.zeros(depths.size)
    if nearest:
        midway = np.nextafter(depths - spacing[:-1] / 2, np.inf)
        top = np.where(to_last, np.minimum(midway, depths), top)
    else:
        # Rounded down, so that a share never exceeds one and a value never overshoots a sample.
        rate[:-1] = np.where(joined & (steps > 0), 1 / np.where(steps > 0, steps, 1), 0)
        rate *= 1 - 2.0**-50
    always = np.ones(depths.size, bool)
    present = np.column_stack([always if nearest else ~to_last, always ^ nearest, ~to_next])
    edges = np.column_stack([top, depths, bottom])[present]
    rates = np.column_stack([np.zeros(depths.size), rate, np.full(depths.size, np.nan)])[present]
    sample = np.nonzero(present)[0]
    return Pieces(
        lookup(edges),
        np.insert(sample, 0, 0).astype(np.uint32),
        np.insert(depths[sample], 0, 0.0),
        np.insert(rates, 0, np.nan),
    )
