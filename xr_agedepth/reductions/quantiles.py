"""Exact quantiles, also of columns whose iterations do not fit in memory together.

Such columns take two passes. First a sample of the iterations gives edges, which lie close together
around each wanted quantile. One pass counts the values between them, and so finds the class that
holds each wanted rank. The other collects the few values in those classes, which are then sorted.
A sample that is unlike the rest costs memory, but changes no result.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from xr_agedepth._lazy.chunks import again
from xr_agedepth._lazy.reducing import by_column, fold, thinned
from xr_agedepth._types import Floats
from xr_agedepth.reductions import kernels
from xr_agedepth.reductions.kernels import COUNT, MOMENTS
from xr_agedepth.reductions.tallies import as_table, block_moments, class_counts, moments

# Every sampled value within so many standard errors of a quantile is an edge.
_STANDARD_ERRORS = 3
_OTHER_EDGES = 48


def order_statistics(data: da.Array, quantiles: Floats) -> da.Array:
    """Each column's moments, and then the two values on either side of each quantile."""
    size = MOMENTS + 2 * quantiles.size
    if data.numblocks[0] == 1:
        return fold(data, partial(_order_statistics, quantiles=quantiles), size)
    if not quantiles.size:
        return moments(data)
    # The sample is then about as large as what is collected. An odd step meets interleaved chains.
    sample = thinned(data, int(np.sqrt(len(data) / quantiles.size)) | 1)
    shares = _edge_shares(quantiles, len(sample))
    edges = fold(sample, partial(_edges, shares=shares), shares.size + 2)
    counted = again(data, edges)
    counts = class_counts(counted, edges)
    classes = by_column(partial(_classes, quantiles), 6 * quantiles.size, edges, counts)
    found = fold(
        again(data, classes),
        _collect,
        size - MOMENTS,
        state=classes,
        merge=_joined,
        finish=_pick,
        final_state=classes,
    )
    return by_column(lambda *parts: np.concatenate(parts, axis=-1), size, moments(counted), found)


def interpolated(stats: Floats, quantiles: Floats) -> Floats:
    """The quantiles from `order_statistics`, by the very arithmetic of NumPy's default rule."""
    low, high = stats[..., MOMENTS::2], stats[..., MOMENTS + 1 :: 2]
    share = quantiles * (stats[..., [COUNT]] - 1) % 1
    between = np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))
    # Beside an infinite value, that arithmetic gives NaN where the answer is plain.
    between = np.where(np.isinf(low) | np.isinf(high), low + high, between)
    return np.where(share == 0, low, between)


def _order_statistics(block: NDArray[Any], quantiles: Floats) -> Floats:
    block = as_table(block)
    out = np.empty((block.shape[1], MOMENTS + 2 * quantiles.size))
    out[:, :MOMENTS] = block_moments(block)
    kernels.order_statistics(block, quantiles, out)
    return out


def _edge_shares(quantiles: Floats, count: int) -> Floats:
    """Which quantiles of a sample of ``count`` values are to be edges."""
    shares = (np.arange(count) + 0.5) / count
    reach = _STANDARD_ERRORS * np.sqrt(quantiles * (1 - quantiles) / count) + 2 / count
    chosen = (np.abs(shares[:, None] - quantiles) <= reach).any(axis=1)
    chosen[:: max(count // _OTHER_EDGES, 1)] = True
    return np.asarray(shares[chosen])


def _edges(sample: NDArray[Any], shares: Floats) -> Floats:
    ordered = np.sort(as_table(sample).T.astype(float, order="C"))
    count = (~np.isnan(ordered)).sum(axis=1, keepdims=True)
    edges = np.take_along_axis(ordered, (count * shares).astype(int), axis=1)
    edges[np.isnan(edges)] = 0.0
    return np.pad(edges, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))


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


def _collect(block: NDArray[Any], classes: Floats) -> tuple[Floats, NDArray[Any]]:
    """The values strictly inside any class of their column, and which column each is in.

    Those on a lower edge are left, since there may be any number of them.
    """
    table = as_table(block)
    low, high, _ = np.split(classes.T.copy(), 3)
    inside = np.zeros(table.shape, bool)
    kernels.mark_inside(table, low, high, inside)
    places, width = np.flatnonzero(inside), table.shape[1]
    return table.ravel()[places].astype(float), (places % width).astype(np.min_scalar_type(width))


def _joined(parts: Sequence[tuple[Floats, NDArray[Any]]]) -> tuple[NDArray[Any], ...]:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _pick(collected: tuple[Floats, NDArray[Any]], classes: Floats) -> Floats:
    values, columns = collected
    found, high, higher = np.split(classes.copy(), 3, axis=1)
    ends = np.bincount(columns, minlength=len(classes)).cumsum()
    for c, part in enumerate(np.split(values[np.argsort(columns, kind="stable")], ends[:-1])):
        part.sort()
        places = part.searchsorted(high[c]) - 1 - higher[c].astype(int)
        inside = places >= part.searchsorted(found[c], "right")
        found[c, inside] = part[places[inside]]
    return found
