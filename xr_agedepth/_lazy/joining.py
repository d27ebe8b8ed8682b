"""Planned arrays that are put together from others: reordered rows, picked parts, and stacks."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef
from numpy.typing import NDArray

from xr_agedepth._lazy import chunks as sizes
from xr_agedepth._lazy.planned import Index, Plan, PlannedArray, as_array, as_key, is_planned
from xr_agedepth._lazy.tasks import Chunks, JointGraph, blocks, from_tasks, unique_name
from xr_agedepth._types import Bools, Ints


def rows_of(table: da.Array, order: Ints) -> da.Array:
    """``table[order]``. Dask's own indexing would copy hundreds of small tables all at once."""
    if table.size > sizes.GATHERED:
        return cast(da.Array, table[order])
    return PlannedArray.of(partial(_rows, table.rechunk(-1), order), (order.size, table.shape[1]))


def _rows(whole: da.Array, order: Ints, index: Index, chunks: Chunks | None) -> da.Array:
    rows, columns = order[as_key(index[0])], as_array(index[1])
    chunks = chunks or ((rows.size,), (columns.size,))
    name, source = unique_name("shuffle"), TaskRef((whole.name, 0, 0))
    tasks = {
        (name, *number): Task((name, *number), _take, source, rows[down], columns[across])
        for number, (down, across) in blocks(chunks)
    }
    return from_tasks(name, tasks, chunks, whole.dtype, whole)


def _take(ages: NDArray[Any], rows: Ints, columns: Ints) -> NDArray[Any]:
    return ages.take(rows, axis=0).take(columns, axis=1)


def picked(data: da.Array, axes: Sequence[int], places: Sequence[Ints], dtype: Any) -> da.Array:
    """A cube (iteration, age, proxy) of the ``places`` on the ``axes`` of ``data``; NaN at -1.

    ``data`` may lack the axis of proxies.
    """
    plan, shape = partial(_picked_part, data, axes, places, dtype), tuple(map(len, places))
    return (
        PlannedArray.of(plan, shape) if is_planned(data) else plan(tuple(map(range, shape)), None)
    )


def _picked_part(
    data: Any,
    axes: Sequence[int],
    places: Sequence[Ints],
    dtype: Any,
    index: Index,
    chunks: Chunks | None,
) -> da.Array:
    wanted = [own[as_key(positions)] for own, positions in zip(places, index, strict=True)]
    chunks = chunks or sizes.plan_chunks(list(map(len, wanted)), first=range(3))
    order = np.argsort(axes)
    own_index, own_chunks = [wanted[k].clip(0) for k in order], tuple(chunks[k] for k in order)
    if is_planned(data):
        source = data.plan(tuple(own_index), own_chunks)
    else:
        for axis in reversed(range(data.ndim)):
            data = da.take(data, own_index[axis], axis)
        source = data.rechunk(own_chunks)
    name, graph = unique_name("picked"), JointGraph([source])
    for number, (_, ages, proxies) in blocks(chunks):
        block = graph.inlined((source.name, *(number[k] for k in order)))
        absent = (wanted[1][ages, None] < 0) | (wanted[2][proxies] < 0)
        graph.tasks[name, *number] = Task((name, *number), _blanked, block, axes, absent, dtype)
    return from_tasks(name, graph.tasks, chunks, dtype)


def _blanked(block: NDArray[Any], axes: Sequence[int], absent: Bools, dtype: Any) -> NDArray[Any]:
    return np.where(absent, np.nan, np.atleast_3d(block.transpose(axes))).astype(dtype, copy=False)


def stacked(cubes: Sequence[Any], *, squeeze: bool) -> da.Array:
    """Cubes (iteration, age, proxy) along a new last axis, perhaps without their single proxy.

    By default a block holds every iteration and age of a few of them.
    """
    if not all(map(is_planned, cubes)):
        return cast(da.Array, da.stack([cube[:, :, 0] if squeeze else cube for cube in cubes], -1))
    plan = partial(_stacked_part, [cube.plan for cube in cubes], cubes[0].dtype)
    return PlannedArray.of(plan, (*cubes[0].shape[: 2 if squeeze else 3], len(cubes)))


def _stacked_part(plans: list[Plan], dtype: Any, index: Index, chunks: Chunks | None) -> da.Array:
    chunks = chunks or sizes.plan_chunks(list(map(len, index)), first=range(len(index)))
    single = len(index) == 3
    own_index, own_chunks = (*index[:-1], *[range(1)] * single), (*chunks[:-1], *[(1,)] * single)
    cubes = [plans[site](own_index, own_chunks) for site in index[-1]]
    name, graph = unique_name("sites"), JointGraph(cubes)
    for number, extent in blocks(chunks):
        own = (*number[:-1], *[0] * single)
        parts = [graph.inlined((cube.name, *own)) for cube in cubes[extent[-1]]]
        graph.tasks[name, *number] = Task((name, *number), _side_by_side, single, *parts)
    return from_tasks(name, graph.tasks, chunks, dtype)


def _side_by_side(single: bool, *cubes: NDArray[Any]) -> NDArray[Any]:
    """Sites come last, but in memory each one's ages stay together, as analyses read them."""
    block = np.stack([cube.swapaxes(1, 2) for cube in cubes], axis=2).transpose(0, 3, 1, 2)
    return block[:, :, 0] if single else block
