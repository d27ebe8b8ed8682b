"""Reducing blocks of (iteration, *columns) to a few numbers a column, in one pass or more."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from operator import itemgetter
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import concatenate3
from dask.task_spec import List, Task, TaskRef
from numpy.typing import NDArray

from xr_agedepth._lazy.memory import require_memory
from xr_agedepth._lazy.planned import blocks, from_tasks, unique_name
from xr_agedepth._types import Floats
from xr_agedepth.reductions import kernels
from xr_agedepth.reductions.kernels import COUNT, HIGH, LOW, MEAN, MOMENTS, SQUARES

_FAN_IN = 4


def fold(
    data: da.Array,
    reduce: Callable[..., Any],
    size: int,
    *,
    state: da.Array | None = None,
    merge: Callable[[Sequence[Any]], Any] = sum,
    finish: Callable[..., Floats] | None = None,
) -> da.Array:
    """Reduce the iterations to ``size`` numbers for each column, which lie along a last axis.

    ``reduce`` gets a block as (iteration, column), and the rows of ``state`` for its columns;
    ``state`` is one block that broadcasts to them, or has their chunks. Where
    the iterations are in several blocks, ``merge`` joins a list of its results. ``finish`` gets
    what comes of that and the same rows of ``state``. The last of them gives (column, size).
    """
    label = getattr(reduce, "func", reduce).__name__.strip("_")
    name, part, merged = (unique_name(label + step) for step in ("", "_block", "_merge"))
    tasks: dict[Any, Task] = {}
    for number, extent in blocks(data.chunks[1:]):
        own = () if state is None else (_rows_of(state, data.shape[1:], number, extent),)
        level: list[Any] = [(part, i, *number) for i in range(data.numblocks[0])]
        for key in level:
            tasks[key] = Task(key, _reduce, reduce, TaskRef((data.name, *key[1:])), *own)
        while len(level) > 1:
            groups = [level[k : k + _FAN_IN] for k in range(0, len(level), _FAN_IN)]
            level = [(merged, len(groups), k, *number) for k in range(len(groups))]
            for key, group in zip(level, groups, strict=True):
                tasks[key] = Task(key, merge, List(*map(TaskRef, group)))
        shape = (*(e.stop - e.start for e in extent), size)
        key, last = (name, *number, 0), tasks.pop(level[0])
        tasks[key] = Task(key, _finish, finish, shape, last, *(own if finish else ()))
    inputs = (data,) if state is None else (data, state)
    return from_tasks(name, tasks, (*data.chunks[1:], (size,)), float, *inputs)


def _rows_of(state: da.Array, shape: Any, number: tuple[int, ...], extent: Any) -> Task:
    """The state of a block's columns, cut out within the block's own task.

    A task of its own could be put off, and the blocks that wait for it would pile up.
    """
    if state.npartitions == 1:
        return Task(None, _rows, TaskRef((state.name, *[0] * state.ndim)), shape, extent)
    own = tuple(part.stop - part.start for part in extent)
    return Task(None, _rows, TaskRef((state.name, *number, 0)), own, ())


def _rows(state: Floats, shape: tuple[int, ...], extent: Any) -> Floats:
    size = state.shape[-1]
    return np.array(np.broadcast_to(state, (*shape, size))[extent], order="C").reshape(-1, size)


def _reduce(reduce: Callable[..., Any], block: NDArray[Any], *state: Floats) -> Any:
    dtype = np.float32 if block.dtype == np.float32 else float
    return reduce(np.require(block, dtype, ["C", "W"]).reshape(len(block), -1), *state)


def _finish(finish: Any, shape: tuple[int, ...], result: Any, *state: Floats) -> Floats:
    return np.reshape(finish(result, *state) if finish else result, shape)


def gathered(function: Callable[..., Any], shape: tuple[int, ...], *arrays: da.Array) -> da.Array:
    """A lazy array of one block, which ``function`` makes from small ``arrays``, each whole."""
    require_memory(8 * prod(shape), "This result")
    name = unique_name(getattr(function, "func", function).__name__.strip("_"))
    key = (name, *[0] * len(shape))
    task = Task(key, _whole, function, *(_references(array.__dask_keys__()) for array in arrays))
    return from_tasks(name, {key: task}, tuple((size,) for size in shape), float, *arrays)


def part_of(array: da.Array, key: Any) -> da.Array:
    """``array[key]`` for an array of one block, without the cost of Dask's general slicing."""
    shape, name = np.broadcast_to(0, array.shape)[key].shape, unique_name("part")
    own = (name, *[0] * len(shape))
    task = Task(own, itemgetter(key), TaskRef((array.name, *[0] * array.ndim)))
    return from_tasks(name, {own: task}, tuple((size,) for size in shape), float, array)


def _references(keys: Any) -> Any:
    return List(*map(_references, keys)) if isinstance(keys, list) else TaskRef(keys)


def _whole(function: Callable[..., Any], *nested: Any) -> Any:
    with np.errstate(all="ignore"):
        return function(*map(concatenate3, nested))


def moments(data: da.Array) -> da.Array:
    """Each column's count, mean, sum of squared deviations, lowest and highest value."""
    return fold(data, block_moments, MOMENTS, merge=lambda parts: pooled(np.stack(parts), 1.0))


def block_moments(block: NDArray[Any]) -> Floats:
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
    edges = np.array(np.broadcast_to(edges, (block.shape[1], edges.shape[-1])), order="C")
    out = np.empty((block.shape[1], edges.shape[-1] + 1))
    kernels.count_classes(block, edges, out)
    return out


def is_covered(count: Floats, total: Any, min_coverage: float) -> Any:
    """Whether ``count`` values of a possible ``total`` are enough for a statistic."""
    return (count > 0) & (count / total >= min_coverage - 1e-12)
