"""The process and the nugget between two samples, given their states at both.

A stretch between samples is cut into `PARTS` equal parts. What happens in it depends only on its
length in lengths of the process, and on the share of it that a slice covers. Both are rounded, so
that one table serves every record. Each row of a table is for one point of the stretch. It has the
weights of the ends, and those of `PARTS` normal numbers.
"""

from functools import cache

import numpy as np

from xr_agedepth._types import Floats, Ints
from xr_agedepth.chronology.kernels import PARTS, Bridges

_PER_OCTAVE = 4
_LENGTHS = 2.0 ** (np.arange(-5 * _PER_OCTAVE, 4 * _PER_OCTAVE + 1) / _PER_OCTAVE)
_COVERS = 8  # The steps in which a slice's share of the stretch is rounded, for red noise.
# Slices that touch count as a little thinner, since part of their scatter is analytical.
MOST_COVER = 0.75
_POINTS = np.linspace(0, 1, PARTS + 1)
_LAGS = _POINTS[:, None] - _POINTS


def _given_ends(covariance: Floats, with_ends: Floats, of_ends: Floats) -> tuple[Floats, Floats]:
    """The weights of the ends at each point, and a square root of the variance that is left."""
    weights = np.linalg.solve(of_ends, with_ends.mT).mT
    left = (covariance - weights @ with_ends.mT)[:, 1:-1, 1:-1]
    # The symmetric root, under which like tables make like curves of the same normal numbers.
    variances, vectors = np.linalg.eigh(left)
    root = (vectors * np.sqrt(variances.clip(0))[:, None]) @ vectors.mT
    return np.asarray(weights, float), np.pad(root, [(0, 0), (1, 1), (0, 1)])


def _given_values(covariance: Floats) -> tuple[Floats, Floats]:
    with_ends = covariance[..., [0, -1]]
    weights, root = _given_ends(covariance, with_ends, with_ends[:, [0, -1]])
    return np.insert(weights, [1, 2], 0.0, axis=2), root


def _smooth() -> tuple[Floats, Floats]:
    lags = _LENGTHS[:, None, None] * _LAGS
    kept = np.exp(-abs(lags))
    values, slopes, both = (1 + abs(lags)) * kept, lags * kept, (1 - abs(lags)) * kept
    with_ends = np.stack([x[..., end] for end in (0, -1) for x in (values, slopes)], axis=2)
    end_slopes = np.stack([x[..., end] for end in (0, -1) for x in (-slopes, both)], axis=2)
    of_ends = np.stack([x[:, end] for end in (0, -1) for x in (with_ends, end_slopes)], axis=1)
    return _given_ends(values, with_ends, of_ends)


def _red(cover: float) -> tuple[Floats, Floats]:
    """Red noise that is averaged over a slice, and differs as much between the two samples."""
    lags = _LENGTHS[:, None, None] * abs(_LAGS)
    if not cover:
        return _given_values(np.exp(-lags))
    width = _LENGTHS[:, None, None] * cover
    # The second difference of the covariance's second integral.
    below, at, above = (abs(x) + np.expm1(-abs(x)) for x in (lags - width, lags, lags + width))
    covariance = below - 2 * at + above
    fall = covariance[:, :1, :1] - covariance[:, :1, -1:]
    return _given_values(covariance * -np.expm1(-lags[:, :1, -1:]) / fall)


@cache
def tables(sliced: bool) -> Bridges:
    """The tables for samples that are points, or with those for slices too."""
    covers = np.arange(MOST_COVER * _COVERS + 1 if sliced else 1) / _COVERS
    weights, roots = map(np.concatenate, zip(_smooth(), *map(_red, covers), strict=True))
    widths = np.arange(1, PARTS + 1 if sliced else 2)[:, None, None] / PARTS
    ends, nugget_roots = _given_values((1 - abs(_LAGS) / widths).clip(0))
    flat_roots = (x.astype(np.float32).ravel() for x in (roots, nugget_roots))
    return Bridges(weights.ravel(), ends[..., ::2].ravel(), *flat_roots)


def process_rows(steps: Floats, smooth: Floats, covers: Floats) -> tuple[Ints, Floats, Floats]:
    """Each stretch's first row, and factors for its slopes and its noise that undo the rounding."""
    nearest = np.rint(_PER_OCTAVE * np.log2(steps / _LENGTHS[0])).clip(0, _LENGTHS.size - 1)
    family = np.where(smooth, 0, 1 + np.rint(covers * _COVERS))
    # A short stretch scales as a power of its length, and a long one not at all.
    stretch = (steps / _LENGTHS[nearest.astype(np.int64)]) ** (1 / (1 + (steps / 2) ** 2))
    rows = (family * _LENGTHS.size + nearest).astype(np.int64) * _POINTS.size
    return rows, stretch, np.sqrt(stretch) * np.where(smooth, stretch, 1)


def nugget_rows(covers: Floats) -> Ints:
    return np.asarray((np.rint(covers * PARTS).clip(1) - 1).astype(np.int64) * _POINTS.size)
