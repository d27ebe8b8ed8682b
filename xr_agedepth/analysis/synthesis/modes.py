"""Principal components of blocks of records that may have gaps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from xr_agedepth._jit import kernel, summing_kernel
from xr_agedepth._types import Bools, Floats
from xr_agedepth.analysis.detrending import row_moments
from xr_agedepth.analysis.rows import as_rows, batches

# A score needs records that carry at least this share of the mode's squared loadings.
_MIN_LOADING = 0.25


def principal_components(
    block: NDArray[Any], *, modes: int, standardise: bool, min_values: int
) -> tuple[Floats, ...]:
    """Scores, loadings, variance shares and counts of a block ``(..., record, age)``."""
    *shape, records, length = block.shape
    matrices = block.reshape(-1, records, length)
    sizes = [(modes, length), (modes, records), (modes,), (length,)]
    scores, loadings, shares, counts = out = [np.zeros((len(matrices), *size)) for size in sizes]
    parts = batches(len(matrices), records * length // 8)
    room = np.empty(matrices[parts[0]].shape)
    for part in parts:
        rows = as_rows(matrices[part]).reshape(-1, records, length)
        z, spread = room[: len(rows)], np.empty(rows.shape[:2])
        _anomalies(rows, standardise, min_values, z, spread, counts[part])
        relation = z @ z.mT
        usable = spread > 0
        gaps = np.flatnonzero((counts[part] < usable.sum(axis=1, keepdims=True)).any(axis=0))
        if gaps.size:
            relation = _pairwise(relation, z[..., gaps], rows[..., gaps], length, min_values)
            relation[:, np.arange(records), np.arange(records)] = 1
            relation *= spread[:, :, None] * spread[:, None, :]
        else:
            relation /= length
        _leading(relation, usable, loadings[part], shares[part])
        np.matmul(np.nan_to_num(loadings[part]), z, out=scores[part])
        if gaps.size:
            _rescore(rows, loadings[part], gaps, scores[part])
    scores[np.isnan(shares)] = np.nan
    return tuple(array.reshape(*shape, *array.shape[1:]) for array in out)


def _pairwise(products: Floats, z: Floats, raw: Floats, length: int, min_values: int) -> Floats:
    """Each pair's correlation over the ages that both have, or zero if those are too few.

    ``z`` and ``raw`` hold only the ages with gaps: the sums over all ages are known already.
    """
    missing = np.isnan(raw).astype(float)
    absent = missing.sum(axis=-1)
    n = length - absent[:, :, None] - absent[:, None, :] + missing @ missing.mT
    n = np.where(n >= min_values, n, np.nan)
    sums = -z @ missing.mT
    whole = np.diagonal(products, axis1=1, axis2=2)[:, :, None]
    squares = whole - (z * z) @ missing.mT - sums**2 / n
    squares = np.where(squares > 1e-10 * whole, squares, np.nan)
    correlations: Floats = (products - sums * sums.mT / n) / np.sqrt(squares * squares.mT)
    return np.nan_to_num(correlations)


def _leading(relations: Floats, usable: Bools, loadings: Floats, shares: Floats) -> None:
    """Fill in the leading eigenvectors and their shares of the variance."""
    modes, size = loadings.shape[1:]
    wanted: dict[str, Any] = {"range": "I", "il": size - modes + 1, "iu": size}
    for i, matrix in enumerate(relations):
        values, vectors, *_ = lapack.dsyevr(matrix, **wanted)
        shares[i], loadings[i] = values[:modes][::-1], vectors.T[:modes][::-1]
    np.maximum(shares, 0, out=shares)
    # Correlations over different ages can disagree, and then the modes add up to over the trace.
    total = np.maximum(np.trace(relations, axis1=1, axis2=2), shares.sum(axis=1))
    count = usable.sum(axis=1, keepdims=True)
    exists = (np.arange(shares.shape[1]) < count) & (count > 1)
    shares /= np.where(exists, total[:, None], np.nan)
    loadings[~(exists[:, :, None] & usable[:, None, :])] = np.nan


@summing_kernel
def _anomalies(
    rows: Floats,
    standardise: bool,
    min_values: int,
    z: Floats,
    spread: Floats,
    counts: Floats,
) -> None:
    """Fill in the anomalies ``z``, their deviations, and the records at each age.

    Gaps and unusable records are zeros.
    """
    for i in range(len(rows)):
        count, complete = counts[i], 0
        for record in range(rows.shape[1]):
            row, out = rows[i, record], z[i, record]
            known, mean, deviation = row_moments(row)
            usable = known >= min_values and np.isfinite(deviation)
            gain = (1 / deviation if standardise else 1.0) if usable else 0.0
            spread[i, record] = deviation * gain if usable else 0.0
            for k in range(row.size):
                out[k] = (row[k] - mean) * gain if usable and row[k] == row[k] else 0.0
            if usable and known == row.size:
                complete += 1
            elif usable:
                for k in range(row.size):
                    count[k] += 1.0 if row[k] == row[k] else 0.0
        for k in range(count.size):
            count[k] += complete


@kernel
def _rescore(raw: Floats, loadings: Floats, gaps: NDArray[np.intp], scores: Floats) -> None:
    """At ages with gaps, fit each mode in turn to what the earlier ones left of the records."""
    for i in range(len(raw)):
        for a in range(loadings.shape[1]):
            for b in range(a + 1):
                overlap = np.zeros(gaps.size)
                for s in range(raw.shape[1]):
                    product, row = loadings[i, a, s] * loadings[i, b, s], raw[i, s]
                    if not np.isnan(product):
                        for j in range(gaps.size):
                            overlap[j] += 0.0 if np.isnan(row[gaps[j]]) else product
                for j, k in enumerate(gaps):
                    if b == a:
                        scores[i, a, k] /= overlap[j] if overlap[j] >= _MIN_LOADING else np.nan
                    elif not np.isnan(scores[i, b, k]):
                        scores[i, a, k] -= overlap[j] * scores[i, b, k]


def reference_loadings(loadings: Floats) -> Floats:
    """For loadings ``(..., iteration, record)`` of any sign, the direction that they share.

    It points so that its loadings add up to more than zero or, if they cancel, so that the
    first sizeable one is positive.
    """
    direction = np.linalg.svd(np.nan_to_num(loadings), full_matrices=False)[2][..., 0, :]
    sizeable = np.abs(direction) > 0.5 * np.abs(direction).max(axis=-1, keepdims=True)
    first = np.take_along_axis(direction, sizeable.argmax(axis=-1, keepdims=True), axis=-1)
    total = direction.sum(axis=-1, keepdims=True)
    return np.asarray(direction * np.sign(np.where(np.abs(total) > 1e-6, total, first)))


def turned(scores: Floats, loadings: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Scores and loadings with the sign that brings the loadings closest to ``reference``."""
    sign = np.where(np.nansum(loadings * reference, axis=-1, keepdims=True) < 0, -1.0, 1.0)
    return scores * sign, loadings * sign
