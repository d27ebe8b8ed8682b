"""The moments and the counts in classes that every reduction starts from."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from xr_agedepth._lazy.reducing import fold
from xr_agedepth._types import Floats
from xr_agedepth.reductions import kernels
from xr_agedepth.reductions.kernels import COUNT, HIGH, LOW, MEAN, MOMENTS, SQUARES

_FEW_EDGES = 8


def as_table(block: NDArray[Any]) -> NDArray[Any]:
    """A block as (iteration, column), in a layout and type that the kernels are compiled for."""
    dtype = np.float32 if block.dtype == np.float32 else float
    return np.require(block, dtype, ["C", "W"]).reshape(len(block), -1)


def moments(data: da.Array) -> da.Array:
    """Each column's count, mean, sum of squared deviations, lowest and highest value."""
    return fold(data, block_moments, MOMENTS, merge=lambda parts: pooled(np.stack(parts), 1.0))


def block_moments(block: NDArray[Any]) -> Floats:
    block = as_table(block)
    table = np.zeros((MOMENTS, block.shape[1]))
    table[LOW], table[HIGH] = np.inf, -np.inf
    kernels.accumulate(block, table[COUNT], table[MEAN], table[LOW], table[HIGH])
    # A constant's mean is that constant, free of the rounding in its sum.
    mean = table[MEAN] / np.maximum(table[COUNT], 1)
    table[MEAN] = np.where(table[LOW] == table[HIGH], table[LOW], mean)
    kernels.add_squares(block, table[MEAN], table[SQUARES])
    return table.T


def pooled(parts: Floats, weights: Floats | float) -> Floats:
    """The moments of the parts along the first axis together, with each part's values weighted."""
    counts = parts[..., COUNT] * weights
    out = np.empty(parts.shape[1:])
    out[..., COUNT] = counts.sum(axis=0)
    out[..., LOW], out[..., HIGH] = parts[..., LOW].min(axis=0), parts[..., HIGH].max(axis=0)
    with np.errstate(invalid="ignore"):
        mean = (counts * parts[..., MEAN]).sum(axis=0) / np.where(
            out[..., COUNT], out[..., COUNT], 1
        )
        out[..., MEAN] = np.where(out[..., LOW] == out[..., HIGH], out[..., LOW], mean)
        between = counts * (parts[..., MEAN] - out[..., MEAN]) ** 2
    out[..., SQUARES] = (parts[..., SQUARES] * weights + between).sum(axis=0)
    return out


def class_counts(data: da.Array, edges: da.Array | Floats) -> da.Array:
    """Each column's count below its first edge, and from each edge up to the next or on."""
    if isinstance(edges, np.ndarray):
        return fold(data, partial(_count_classes, edges=edges), edges.size + 1)
    return fold(data, _count_classes, edges.shape[-1] + 1, state=edges)


def _count_classes(block: NDArray[Any], edges: Floats) -> Floats:
    block = as_table(block)
    edges = np.array(np.broadcast_to(edges, (block.shape[1], edges.shape[-1])), order="C")
    if edges.shape[1] <= _FEW_EDGES <= block.shape[1]:
        reaching = np.zeros((edges.shape[1] + 2, block.shape[1]))
        limits = np.pad(edges.T, ((1, 0), (0, 0)), constant_values=-np.inf)
        kernels.count_reaching(block, np.ascontiguousarray(limits), reaching)
        return (reaching[:-1] - reaching[1:]).T
    out = np.empty((block.shape[1], edges.shape[-1] + 1))
    kernels.count_classes(block, edges, out)
    return out


def is_covered(count: Floats, total: Any, min_coverage: float) -> Any:
    """Whether ``count`` values of a possible ``total`` are enough for a statistic."""
    return (count > 0) & (count / total >= min_coverage - 1e-12)
