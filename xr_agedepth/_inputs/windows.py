"""Windows and periods of time: reading their ends, and finding the ages that they hold."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from xr_agedepth._types import Bools, Floats

Window = Sequence[float | None] | slice | None
Periods = Mapping[Any, Window]


class Span(NamedTuple):
    """From the lower age, which is inside, to the upper. An open end is infinite."""

    low: float
    high: float
    high_inside: bool

    def holds(self, ages: Floats) -> Bools:
        slack = age_tolerance(ages)
        below = ages <= self.high + slack if self.high_inside else ages < self.high - slack
        return (ages >= self.low - slack) & below

    def time_beyond(self, ages: Floats) -> float:
        """The span's time that a grid of ``ages`` does not reach.

        It is that of the ages which the grid would add if it went on at its end steps, so a grid
        that stops short gives what a longer one gives with NaN there. An open end adds none.
        """
        grid, slack = np.unique(ages), age_tolerance(ages)
        steps = np.diff(grid)[[0, -1]] if grid.size > 1 else np.ones(2)
        upper = self.high + (slack if self.high_inside else -slack)
        beyond = np.array([grid[0] - self.low + slack, upper - grid[-1]])
        return float(np.floor(np.where(np.isinf(beyond), 0, beyond.clip(0)) / steps) @ steps)


def read_window(window: Window, what: str = "A window", *, high_inside: bool = True) -> Span:
    """Two ages in either order, or a slice. None is an open end, or a window with two."""
    ends = (window.start, window.stop) if isinstance(window, slice) else window
    try:
        first, second = (None, None) if ends is None else ends
        limits = [-np.inf if first is None else first, np.inf if second is None else second]
        low, high = np.sort(np.array(limits, float).reshape(2))
    except (TypeError, ValueError):
        low = high = np.nan
    if np.isnan(high) or isinstance(window, str):
        raise ValueError(
            f"{what} must be two ages, (start, end), as in (1850, 1950), and is {window!r}. For an "
            f"open end use None."
        )
    return Span(float(low), float(high), high_inside)


def read_periods(periods: Periods) -> dict[Any, Span]:
    """Named windows whose upper ages are outside, so that adjoining ones share no age."""
    if not isinstance(periods, Mapping) or not periods:
        raise ValueError("periods must map names to two ages, as in {'early': (1850, 1900)}.")
    return {
        name: read_window(ends, f"The period {name!r}", high_inside=False)
        for name, ends in periods.items()
    }


def age_tolerance(ages: Floats) -> float:
    """How far apart two ages may be and still be one age, rounded differently."""
    steps = np.diff(np.unique(ages))
    if not steps.size:
        return 1e-12 * float(np.abs(ages).max(initial=0))
    single_precision = 2e-7 * float(np.abs(ages).max())
    return min(max(single_precision, 1e-6 * float(steps.min())), 0.01 * float(steps.min()))
