"""One test of whether two records are related, at any of several lags.

The cosine transform of a persistent series has nearly independent terms, also when the series is
short beside its memory or is a random walk. If the records are unrelated, each term of one is as
likely to have either sign. So the largest covariance over the lags is ranked among those that
random signs give, with the other record and all amplitudes left as they are. The weights of the
terms do not depend on those signs, so they change the power of the test and not its level.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from xr_agedepth._types import Floats
from xr_agedepth.analysis.correlation.cells import Pair
from xr_agedepth.analysis.rows import batches

_FLIPS = 4999
# Terms this many apart share their sign, which bounds the cost and leaves the test valid.
_GROUPS = 256
# Terms are divided by this power of their usual size. At zero a few slow ones would decide alone.
_WHITENING = 0.4


def lag_p_values(x: Floats, y: Floats, pairs: list[Pair], seed: int) -> Floats:
    """For each lag, the chance that unrelated series agree as well at any of the lags.

    ``x`` and ``y`` are single series, which may hold NaN. Neither may be constant.
    """
    if _flips_first(x, y, pairs):
        x, y, pairs = y, x, [pair[::-1] for pair in pairs]
    known = np.isfinite(y)
    flipped = fft.dct(y[known] - y[known].mean(), norm="ortho")
    terms, groups = np.empty((len(pairs), _GROUPS)), np.arange(flipped.size) % _GROUPS
    amplitude = _amplitude(flipped)
    for k, (ours, theirs) in enumerate(pairs):
        values = ours.of(x[np.newaxis])[0]
        both = np.isfinite(values + theirs.of(y[np.newaxis])[0])
        placed = np.bincount(theirs.positions[both], values[both] - values[both].mean(), y.size)
        fixed = fft.dct(placed[known], norm="ortho")
        fixed /= (amplitude * _amplitude(fixed)) ** _WHITENING
        fixed /= np.linalg.norm(fixed * amplitude)
        terms[k] = np.bincount(groups, fixed * flipped, _GROUPS)
    largest = np.zeros(_FLIPS)
    for part in batches(len(terms), _GROUPS):
        largest = np.maximum(largest, np.abs(terms[part] @ _signs(seed)).max(axis=0))
    # The margin lets a flip that ties with the record count, though rounding made it smaller.
    smaller = np.searchsorted(np.sort(largest), np.abs(terms.sum(axis=1)) * (1 - 1e-9))
    return np.asarray((_FLIPS + 1 - smaller) / (_FLIPS + 1))


def _amplitude(terms: Floats) -> Floats:
    """The root mean square of the terms from about half to twice each one's frequency."""
    place, total = np.arange(terms.size), np.append(0, np.cumsum(terms[::-1] ** 2))[::-1]
    low, high = np.maximum(place // 2 - 2, 0), np.minimum(2 * place + 4, terms.size)
    return np.asarray(np.sqrt((total[low] - total[high]) / (high - low) + 1e-12 * total[0]))


def _flips_first(x: Floats, y: Floats, pairs: list[Pair]) -> bool:
    """Whether to flip ``x``. The record that is not averaged is flipped, or else the rougher."""

    def key(series: Floats, side: int) -> tuple[int, float]:
        known = series[np.isfinite(series)]
        averaged = sum(pair[side].cells is not None for pair in pairs)
        return -averaged, float(np.abs(np.diff(known)).mean() / known.std())

    return key(x, 0) > key(y, 1)


@lru_cache(maxsize=1)
def _signs(seed: int) -> Floats:
    return np.random.default_rng(seed).choice(np.array([-1.0, 1.0]), (_GROUPS, _FLIPS))
