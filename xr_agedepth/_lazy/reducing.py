"""Reducing an array along one axis, block by block."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, cast

import dask.array as da
import numpy as np
from dask.array.core import concatenate3
from dask.task_spec import List, Task, TaskRef

from xr_agedepth._lazy.memory import require_memory
from xr_agedepth._lazy.tasks import blocks, from_tasks, unique_name
from xr_agedepth._types import Floats

_FAN_IN = 4


def fold(
    data: da.Array,
    reduce: Callable[..., Any],
    size: int,
    *,
    axis: int = 0,
    weights: Floats | None = None,
    state: da.Array | None = None,
    merge: Callable[[Sequence[Any]], Any] = sum,
    finish: Callable[..., Floats] | None = None,
    final_state: da.Array | None = None,
) -> da.Array:
    """Reduce ``axis`` to ``size`` numbers for each column, which lie along a new last axis.

    A column is a place on the other axes. ``reduce`` gets a block, then its part of the ``weights``
    along the axis, then the rows of ``state`` for its columns. Where the axis is in several blocks,
    ``merge`` joins a list of its results. ``finish`` gets what comes of that, and the rows of
    ``final_state``. A state is (*columns, number): one block that broadcasts to the columns, or an
    array with their chunks.
    """
    name, part, merged = (unique_name(_label(reduce) + step) for step in ("", "_block", "_merge"))
    chunks = (*data.chunks[:axis], *data.chunks[axis + 1 :])
    shape, tasks = tuple(map(sum, chunks)), dict[Any, Task]()
    for number, extent in blocks(chunks):
        rows, final_rows = (_rows_of(s, shape, number, extent) for s in (state, final_state))
        level: list[Any] = []
        for (i,), (band,) in blocks(data.chunks[axis : axis + 1]):
            block = TaskRef((data.name, *number[:axis], i, *number[axis:]))
            level.append(key := (part, i, *number))
            tasks[key] = Task(
                key, reduce, block, *([] if weights is None else [weights[band]]), *rows
            )
        while len(level) > 1:
            groups = [level[k : k + _FAN_IN] for k in range(0, len(level), _FAN_IN)]
            level = [(merged, len(groups), k, *number) for k in range(len(groups))]
            for key, group in zip(level, groups, strict=True):
                tasks[key] = Task(key, merge, List(*map(TaskRef, group)))
        key, sizes = (name, *number, 0), (*(e.stop - e.start for e in extent), size)
        # The last reduction is a task of its own only if it must not wait for the final state.
        last = tasks.pop(level[0]) if final_state is state else TaskRef(level[0])
        tasks[key] = Task(key, _finish, finish, sizes, last, *final_rows)
    inputs = [array for array in (data, state, final_state) if array is not None]
    return from_tasks(name, tasks, (*chunks, (size,)), float, *inputs)


def _label(function: Any) -> str:
    return str(getattr(function, "func", function).__name__.strip("_"))


def _rows_of(
    state: da.Array | None, shape: tuple[int, ...], number: tuple[int, ...], extent: Any
) -> list[Task]:
    """The state of a block's columns, cut out within the block's own task.

    A task of its own could be put off, and the blocks that wait for it would pile up.
    """
    if state is None:
        return []
    if state.npartitions == 1:
        return [Task(None, _rows, TaskRef((state.name, *[0] * state.ndim)), shape, extent)]
    sizes = tuple(part.stop - part.start for part in extent)
    return [Task(None, _rows, TaskRef((state.name, *number, 0)), sizes, ())]


def _rows(state: Floats, shape: tuple[int, ...], extent: Any) -> Floats:
    size = state.shape[-1]
    return np.array(np.broadcast_to(state, (*shape, size))[extent], order="C").reshape(-1, size)


def _finish(finish: Any, shape: tuple[int, ...], result: Any, *state: Floats) -> Floats:
    return np.reshape(finish(result, *state) if finish else result, shape)


def by_column(function: Callable[..., Any], size: int, *folded: da.Array) -> da.Array:
    """``size`` new numbers for each column, from the matching blocks of some results of `fold`."""
    chunks = (*folded[0].chunks[:-1], (size,))
    meta = np.empty((0,) * len(chunks))
    return cast(da.Array, da.map_blocks(function, *folded, chunks=chunks, meta=meta))


def thinned(data: da.Array, step: int) -> da.Array:
    """Every ``step``-th row, in one chunk, with the chunks of the columns kept."""
    return cast(da.Array, data[::step].rechunk((-1, *data.chunks[1:])))


def gathered(function: Callable[..., Any], shape: tuple[int, ...], *arrays: da.Array) -> da.Array:
    """A lazy array of one block, which ``function`` makes from small ``arrays``, each whole."""
    require_memory(8 * prod(shape), "This result")
    name = unique_name(_label(function))
    key = (name, *[0] * len(shape))
    task = Task(key, _whole, function, *(_references(array.__dask_keys__()) for array in arrays))
    return from_tasks(name, {key: task}, tuple((size,) for size in shape), float, *arrays)


def _references(keys: Any) -> Any:
    return List(*map(_references, keys)) if isinstance(keys, list) else TaskRef(keys)


def _whole(function: Callable[..., Any], *nested: Any) -> Any:
    with np.errstate(all="ignore"):
        return function(*map(concatenate3, nested))
