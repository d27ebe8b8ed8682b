"""Cutting a core into sections, and choosing the prior of their deposition times."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from xr_agedepth._inputs.numbers import as_floats
from xr_agedepth._types import Bools, Floats, Ints

MOST_SECTIONS = 2000
# On layer-counted lakes, bands from so many sections hold the true age with few dates or many.
DEFAULT_SECTIONS = 60
_MOST_HALVINGS = 6


class Sections(NamedTuple):
    """Sections on the slump-free scale. The depth of a hiatus is two elbows."""

    elbows: Floats
    segment: Ints  # Of each section. A hiatus has that of the sediment above it.
    is_gap: Bools

    @property
    def thickness(self) -> Floats:
        return np.where(self.is_gap, 1.0, np.diff(self.elbows))

    @property
    def restarts(self) -> Bools:
        """Whether each section has no memory of the one below."""
        return np.append((np.diff(self.segment) > 0) | self.is_gap[1:], True)

    def locate(self, depths: Floats, *, below_gaps: bool = False) -> tuple[Ints, Floats]:
        """The section of each depth, and how far down in it that lies.

        A depth on an elbow belongs to the section above, unless ``below_gaps``.
        """
        found = np.searchsorted(self.elbows, depths, "right" if below_gaps else "left") - 1
        found = found.clip(0, self.elbows.size - 2)
        return found, depths - self.elbows[found]


def even_elbows(top: float, bottom: float, thick: float, *, spare: int) -> Floats:
    """Elbows from ``top`` until ``bottom`` is reached, and then some ``spare`` ones."""
    if not 0 < thick < np.inf:
        raise ValueError(f"thick is the thickness of a section, above zero, and not {thick!r}.")
    count = max(np.ceil((bottom - top) / thick - 1e-9), 1)
    if count > MOST_SECTIONS:
        raise ValueError(
            f"Sections {thick:g} thick would be {count:,.0f} in number, and the limit is "
            f"{MOST_SECTIONS:,}. Give thick={(bottom - top) / DEFAULT_SECTIONS:.2g} or so, in the "
            f"unit of the depths, or leave it out."
        )
    return np.round(top + thick * np.arange(count + spare + 1), 10)


def refined(elbows: Floats, dates: Floats, slices: Floats, thinnest: float) -> Floats:
    """Halve each section until it holds at most two dated depths, or one slice."""
    for _ in range(_MOST_HALVINGS):
        load = np.histogram(np.unique(dates), elbows)[0] + 2 * np.histogram(slices, elbows)[0]
        crowded = (load > 2) & (np.diff(elbows) >= 1.5 * thinnest)
        if elbows.size + crowded.sum() > MOST_SECTIONS:
            break
        elbows = np.union1d(elbows, (elbows[:-1] + np.diff(elbows) / 2)[crowded])
    return elbows


def with_breaks(elbows: Floats, hiatuses: Floats, boundaries: Floats) -> Sections:
    """Sections with an elbow on each break. One that is very near to a break moves onto it."""
    breaks = np.sort(np.concatenate([hiatuses, boundaries]))
    nearest = np.abs(elbows[1:-1, None] - breaks).min(axis=1, initial=np.inf)
    kept = np.pad(nearest > 0.1 * np.diff(elbows)[1:], 1, constant_values=True)
    elbows = np.sort(np.concatenate([elbows[kept], breaks, hiatuses]))
    return Sections(elbows, np.searchsorted(breaks, elbows[1:]), np.diff(elbows) == 0)


def for_each(name: str, given: Any, count: int, what: str) -> Floats:
    """A positive number for each segment or hiatus, from one or from a list. None gives NaN."""
    values = np.full(1, np.nan) if given is None else np.atleast_1d(as_floats(given, name))
    if values.shape not in ((1,), (count,)) or not (np.nan_to_num(values, nan=1) > 0).all():
        raise ValueError(
            f"{name} must be a number above zero, or one for each of the {count} {what} from the "
            f"top down, and is {given!r}."
        )
    return np.resize(values, count)


def guessed_pace(depths: Floats, ages: Floats, errors: Floats) -> float:
    """Years per unit of depth that some dates suggest, or NaN if they are at one depth.

    It is the median of the slopes between pairs, in which distant pairs count the most. Dates that
    cannot be told apart suggest a span as long as their errors.
    """
    if depths.size > 300:
        depths, ages, errors = (x[:: depths.size // 150] for x in (depths, ages, errors))
    apart = depths[:, None] - depths
    pairs = apart > 0
    if not pairs.any():
        return np.nan
    slopes = (ages[:, None] - ages)[pairs] / apart[pairs]
    slope = np.quantile(slopes, 0.5, weights=apart[pairs] ** 2, method="inverted_cdf")
    least = np.median(errors) / np.ptp(depths)
    return float(slope if abs(slope) > 5 * least else max(slope, least))


def guessed_gaps(
    hiatuses: Floats,
    depths: Floats,
    ages: Floats,
    paces: Sequence[tuple[float, float]],
    span: float,
) -> Floats:
    """For each hiatus the jump between the dates around it, or a tenth of the ``span`` if more."""
    gaps = np.full(hiatuses.size, span / 10)
    for k, (at, (upper, lower)) in enumerate(zip(hiatuses, paces, strict=True)):
        below = int(np.searchsorted(depths, at, "right"))
        if 0 < below < depths.size:
            sediment = upper * (at - depths[below - 1]) + lower * (depths[below] - at)
            gaps[k] = max(gaps[k], ages[below] - ages[below - 1] - sediment)
    return gaps
