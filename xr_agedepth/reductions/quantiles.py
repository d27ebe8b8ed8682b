"""Exact quantiles, also of columns whose iterations do not fit in memory together.

Such columns take four passes. A sample of each gives edges that part it about evenly. Counting
between them finds the class that holds each wanted rank, and counting again a 64th of that class.
The few values in it are then collected and sorted.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from xr_agedepth._lazy.chunks import again
from xr_agedepth._types import Floats
from xr_agedepth.reductions import kernels
from xr_agedepth.reductions.folding import block_moments, class_counts, fold, moments
from xr_agedepth.reductions.kernels import COUNT, HIGH, LOW, MOMENTS

_SAMPLE, _EDGES, _PARTS = 2048, 255, 64


def order_statistics(data: da.Array, quantiles: Floats) -> da.Array:
    """Each column's moments, and then the two values on either side of each quantile."""
    size = MOMENTS + 2 * quantiles.size
    if data.numblocks[0] == 1:
        return fold(data, partial(_order_statistics, quantiles=quantiles), size)
    stats = moments(data)
    if not quantiles.size:
        return stats
    sample = partial(_sample, every=max(len(data) // _SAMPLE, 1))
    edges = fold(data, sample, _EDGES, merge=np.concatenate, finish=_even_edges)
    edges = _by_column(_with_extremes, _EDGES + 2, edges, stats)
    counts = class_counts(again(data, edges), edges)
    edges = _by_column(partial(_finer_edges, quantiles), 2 * quantiles.size * _PARTS, edges, counts)
    counts = class_counts(again(data, edges), edges)
    classes = _by_column(partial(_classes, quantiles), 6 * quantiles.size, edges, counts)
    found = fold(
        again(data, classes), _collect, size - MOMENTS, state=classes, merge=_joined, finish=_pick
    )
    return _by_column(lambda *parts: np.concatenate(parts, axis=-1), size, stats, found)


def interpolated(stats: Floats, quantiles: Floats) -> Floats:
    """The quantiles from `order_statistics`, by the very arithmetic of NumPy's default rule."""
    low, high = stats[..., MOMENTS::2], stats[..., MOMENTS + 1 :: 2]
    share = quantiles * (stats[..., [COUNT]] - 1) % 1
    between = np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))
    # Beside an infinite value, that arithmetic gives NaN where the answer is plain.
    between = np.where(np.isinf(low) | np.isinf(high), low + high, between)
    return np.where(share == 0, low, between)


def _order_statistics(block: NDArray[Any], quantiles: Floats) -> Floats:
    out = np.empty((block.shape[1], MOMENTS + 2 * quantiles.size))
    out[:, :MOMENTS] = block_moments(block)
    kernels.order_statistics(block, quantiles, out)
    return out


def _by_column(function: Any, size: int, *arrays: da.Array) -> da.Array:
    chunks = (*arrays[0].chunks[:-1], (size,))
    meta = np.empty((0,) * len(chunks))
    result: da.Array = da.map_blocks(function, *arrays, chunks=chunks, meta=meta)
    return result


def _sample(block: NDArray[Any], every: int) -> Floats:
    return block[::every].astype(float)


def _even_edges(sample: Floats) -> Floats:
    ordered = np.sort(sample, axis=0).T
    count = (~np.isnan(ordered)).sum(axis=1, keepdims=True)
    edges = np.take_along_axis(ordered, count * np.arange(1, _EDGES + 1) // (_EDGES + 1), axis=1)
    return np.where(np.isnan(edges), 0.0, edges)


def _with_extremes(edges: Floats, stats: Floats) -> Floats:
    return np.sort(np.concatenate([edges, stats[..., [LOW, HIGH]]], axis=-1))


def _classes(quantiles: Floats, edges: Floats, counts: Floats) -> Floats:
    """For each wanted rank: the two edges of its class, and how many of that class rank higher."""
    below = counts.cumsum(axis=-1)
    last = below[..., -1:] - 1
    ranks = np.floor(np.repeat(quantiles, 2) * last) + np.tile([0, 1], quantiles.size)
    ranks = np.minimum(ranks, last)
    homes = np.stack(
        [(below <= ranks[..., [r]]).sum(axis=-1) for r in range(ranks.shape[-1])], axis=-1
    )
    infinity = np.full_like(last, np.inf)
    bounds = np.concatenate([-infinity, edges, infinity], axis=-1)
    parts = [np.take_along_axis(x, at, -1) for x, at in ((bounds, homes), (bounds, homes + 1))]
    return np.concatenate([*parts, np.take_along_axis(below, homes, -1) - 1 - ranks], axis=-1)


def _finer_edges(quantiles: Floats, edges: Floats, counts: Floats) -> Floats:
    low, high, _ = np.split(_classes(quantiles, edges, counts)[..., None], 3, axis=-2)
    with np.errstate(invalid="ignore", over="ignore"):
        inner = low + (high - low) * np.linspace(0, 1, _PARTS)[1:-1]
    finer = np.concatenate([low, np.where(np.isfinite(inner), inner, low), high], axis=-1)
    return np.sort(finer.reshape(*edges.shape[:-1], -1))


def _collect(block: NDArray[Any], classes: Floats) -> tuple[Floats, NDArray[np.int32]]:
    """The values strictly inside each class, and which class of which column each is in.

    Those on the lower edge are left, since there may be any number of them.
    """
    low, high, _ = np.split(classes, 3, axis=1)
    values, owners = [], []
    for r in range(low.shape[1]):
        places = np.flatnonzero((block > low[:, r]) & (block < high[:, r]))
        values.append(block.ravel()[places].astype(float))
        owners.append((places % block.shape[1] * low.shape[1] + r).astype(np.int32))
    return np.concatenate(values), np.concatenate(owners)


def _joined(parts: Sequence[tuple[Floats, NDArray[np.int32]]]) -> tuple[NDArray[Any], ...]:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _pick(collected: tuple[Floats, NDArray[np.int32]], classes: Floats) -> Floats:
    values, owners = collected
    low, _, higher = (part.ravel() for part in np.split(classes, 3, axis=1))
    sizes = np.bincount(owners, minlength=low.size)
    inside = higher < sizes
    places = (sizes.cumsum() - 1 - higher)[inside].astype(int)
    found = low.copy()
    found[inside] = values[np.lexsort((values, owners))][places]
    return found
