"""Recovering the slumps of a run, whose limits rbacon writes with nothing between them."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np
from numpy.typing import ArrayLike

from xr_agedepth._types import Floats
from xr_agedepth.io.formats.bacon.evidence import Evidence
from xr_agedepth.io.formats.bacon.records import date_depths

Slumps = tuple[tuple[float, float], ...]

# R writes no leading zeros, and no trailing ones after a decimal point.
_R_NUMBER = re.compile(r"(0|[1-9]\d*)(\.\d*[1-9])?")
# The search for ways to split the limits gives up after this many steps.
_MAX_STEPS = 100_000


def paired(limits: ArrayLike) -> Slumps:
    """Slumps from their limits, given in pairs or, as in rbacon, in one list."""
    flat = np.sort(np.asarray(limits, dtype=float), axis=None).tolist()
    if len(flat) % 2 or not np.isfinite(flat).all():
        raise ValueError(f"slumps= takes a top and a bottom depth for each slump, not {limits!r}.")
    return tuple(zip(flat[::2], flat[1::2], strict=True))


def slump_free(depths: ArrayLike, slumps: Slumps) -> Floats:
    """True depths, less the thickness of the slumps above them."""
    true = np.asarray(depths, dtype=float)
    return np.asarray(true - sum(np.clip(true - top, 0, bottom - top) for top, bottom in slumps))


def same_depth(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Equal to the seven digits that R prints."""
    return np.asarray(np.abs(np.subtract(first, second)) <= 2e-6 * np.abs(second) + 1e-6)


def _splits(text: str, deepest: float, rising: bool) -> Iterator[Slumps | None]:
    """Each way to cut ``text`` into limits, and None for each other step of the search."""
    partial: list[tuple[int, tuple[float, ...]]] = [(0, ())]
    while partial:
        start, limits = partial.pop()
        whole = start == len(text) and len(limits) % 2 == 0
        yield paired(limits) if whole else None
        for stop in range(start + 1, min(start + 12, len(text)) + 1):
            if _R_NUMBER.fullmatch(text, start, stop):
                limit = float(text[start:stop])
                if limit <= deepest and not (rising and limits and limit < limits[-1]):
                    partial.append((stop, (*limits, limit)))


def _from_settings(evidence: Evidence, rising: bool) -> set[Slumps]:
    text = evidence.settings.text("slump")
    if not text:
        return set()
    if " " in text:
        return {paired(evidence.settings.numbers("slump"))}
    top, bottom = evidence.depth_range or (0, np.inf)
    # The last slump may run past the end of the model.
    steps = list(islice(_splits(text, 2 * bottom - top, rising), _MAX_STEPS))
    found = {s for s in steps if s and all(a < b and a <= bottom for a, b in s)}
    inside = {s for s in found if top <= s[0][0] and s[-1][1] <= np.ceil(bottom)}
    return set() if len(steps) == _MAX_STEPS else inside or found


def _from_summary(summary: Floats, dates: Floats) -> Slumps:
    """The slumps that ``_ages.txt`` marks, if any."""
    depths = summary[:, 0]
    gaps = np.diff(depths)
    if not (gaps > 0).any():
        return ()
    marks = np.flatnonzero((gaps > 0) & (gaps < 0.02 * np.median(gaps[gaps > 0])))
    # rbacon 4.0 lists slump-free depths, so that each slump is one depth, repeated.
    repeated = np.unique(depths[1:-1][(gaps[1:] == 0) & (gaps[:-1] == 0)])
    if repeated.size:
        return _thicken(repeated, dates)
    # Before it, a row just below each limit follows the row at it, also at a hiatus.
    limits: list[float] = []
    for upper, lower in pairwise(marks):
        flat = np.allclose(summary[upper + 1, 1:], summary[lower, 1:], rtol=0, atol=1e-9)
        if flat and depths[upper] not in limits:
            limits += [depths[upper], depths[lower]]
    return paired(limits)


def _thicken(tops: Floats, dates: Floats) -> Slumps:
    """Slumps at slump-free depths, each as thick as the dates below it have moved."""
    limits, above = [], 0.0
    for top, next_top in pairwise([*tops, np.inf]):
        true, free = dates[(dates[:, 1] > top + 1e-6) & (dates[:, 1] < next_top - 1e-6)].T
        if not true.size:
            return ()
        limits += [top + above, top + true[0] - free[0]]
        above = true[0] - free[0]
    return paired(np.round(limits, 6)) if (np.diff(limits) > 0).all() else ()


def _dates(evidence: Evidence) -> Floats:
    """True and slump-free depths of the dates, unless the table was edited after the run."""
    if evidence.sampler is None:
        return np.empty((0, 2))
    dates = date_depths(evidence.run.tables, evidence.sampler)
    moved = np.diff(dates[:, 0] - dates[:, 1], prepend=0)
    return dates if (moved >= -2e-6 * np.abs(dates[:, 0]) - 1e-6).all() else dates[:0]


def _summary_denies(summary: Floats, slumps: Slumps) -> bool:
    """Whether ``_ages.txt`` lists true depths, and ages that change inside one of the slumps."""
    depths, medians = summary[:, 0], summary[:, 3]
    if (np.diff(depths) == 0).any():
        return False
    inside = (medians[(depths > top) & (depths < bottom)] for top, bottom in slumps)
    return any(ages.size and np.ptp(ages) > 0 for ages in inside)


def _fits_breaks(evidence: Evidence, slumps: Slumps) -> bool:
    true = evidence.settings.numbers("boundary") or evidence.settings.numbers("hiatus.depths")
    free = evidence.sampler.breaks[:, 0] if evidence.sampler else np.empty(0)
    return len(true) == len(free) and bool(same_depth(slump_free(sorted(true), slumps), free).all())


def find_slumps(evidence: Evidence) -> Slumps:
    """The slumps of a run, in true depths.

    The settings give the digits, but may be of a later call. The dates, whose depths are true in
    their table and slump-free in the ``.bacon`` file, and ``_ages.txt`` are of the run itself.
    """
    dates, text = _dates(evidence), evidence.settings.text("slump")
    marked = _from_summary(evidence.summary, dates)

    def fits_dates(slumps: Slumps) -> bool:
        return bool(same_depth(slump_free(dates[:, 0], slumps), dates[:, 1]).all())

    readings = _from_settings(evidence, rising=True)
    if not any(map(fits_dates, readings)):
        readings |= _from_settings(evidence, rising=False)
    fitting = {s for s in readings if fits_dates(s) and not _summary_denies(evidence.summary, s)}
    if marked in readings:
        return marked
    if marked and fits_dates(marked):
        evidence.notes.append("The slumps were read from _ages.txt, not from the settings.")
        return marked
    if len(fitting) > 1:
        fitting = {s for s in fitting if _fits_breaks(evidence, s)} or fitting
    if len(fitting) == 1:
        return fitting.pop()
    if fitting or (text and not readings and not dates.size):
        raise _unknown(evidence, f"the settings give their limits run together, as {text!r}")
    if not fits_dates(()):
        raise _unknown(evidence, "its dates lie deeper in their table than in the .bacon file")
    if marked or _has_unmeasured_slumps(evidence):
        raise _unknown(evidence, "its _ages.txt shows slumps that its other files do not")
    if text:
        evidence.notes.append(
            f"The settings' slumps ({text}) are of another run, and were ignored."
        )
    return ()


def _has_unmeasured_slumps(evidence: Evidence) -> bool:
    return bool((np.unique(evidence.summary[:, 0], return_counts=True)[1] > 2).any())


def _unknown(evidence: Evidence, cause: str) -> ValueError:
    return ValueError(
        f"The slumps of {evidence.run.out} cannot be recovered: {cause}. Give their true depths, "
        f"as in slumps=[(30, 34), (60, 62.5)], or slumps=[] if the run had none."
    )
