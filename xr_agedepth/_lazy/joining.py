"""The Dask graph of a stack of sites."""

import hashlib
from collections.abc import Hashable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.task_spec import Task, TaskRef
from numpy.typing import NDArray

from xr_agedepth._lazy import chunks as sizes
from xr_agedepth._lazy import planned
from xr_agedepth._lazy.inlining import JointGraph
from xr_agedepth._lazy.planned import Chunks, Index, Plan, PlannedArray
from xr_agedepth._types import Ints
from xr_agedepth.analysis.correlation.pairing import shuffled
from xr_agedepth.chronology.core import ages_of, in_depth_order


def drawn(core: xr.Dataset, site: Hashable, count: int, seed: int) -> xr.Dataset:
    """The core with ``count`` of its iterations, in the site's own random order."""
    ages = ages_of(core)
    key = hashlib.sha256(f"{seed} {site}".encode()).digest()
    order = shuffled(len(ages), count, np.random.default_rng(int.from_bytes(key)))
    data = sizes.lazy(ages)
    if data.size > sizes.GATHERED:
        data = data[order]
    else:  # Indexing would copy every core that is in memory, all at once.
        data = PlannedArray.of(partial(_rows, data.rechunk(-1), order), (count, data.shape[1]))
    rest = in_depth_order(core).drop_dims("iteration")
    return rest.assign(age=(ages.dims, data, ages.attrs))


def _rows(whole: da.Array, order: Ints, index: Index, chunks: Chunks | None) -> da.Array:
    rows, columns = order[planned.as_key(index[0])], planned.as_array(index[1])
    chunks = chunks or ((rows.size,), (columns.size,))
    name, source = planned.unique_name("shuffle"), TaskRef((whole.name, 0, 0))
    tasks = {
        (name, *number): Task((name, *number), _take, source, rows[down], columns[across])
        for number, (down, across) in planned.blocks(chunks)
    }
    return planned.from_tasks(name, tasks, chunks, whole.dtype, whole)


def _take(ages: NDArray[Any], rows: Ints, columns: Ints) -> NDArray[Any]:
    return ages.take(rows, axis=0).take(columns, axis=1)


def stacked(plans: list[Plan], dtype: Any, index: Index, chunks: Chunks | None) -> da.Array:
    """Part of the stack. By default a block holds every iteration and age of a few sites."""
    if chunks is None:
        count, *columns = shape = [len(positions) for positions in index]
        down = sizes.split(count, sizes.LARGE_BLOCK // 16)
        chunks = (down, *sizes.tile(columns[::-1], sizes.block_size(shape) // down[0])[::-1])
    single = len(index) == 3
    own_index, own_chunks = (*index[:-1], *[range(1)] * single), (*chunks[:-1], *[(1,)] * single)
    cubes = [plans[site](own_index, own_chunks) for site in index[-1]]
    name, graph = planned.unique_name("sites"), JointGraph(cubes)
    for number, extent in planned.blocks(chunks):
        own = (*number[:-1], *[0] * single)
        parts = [graph.inlined((cube.name, *own)) for cube in cubes[extent[-1]]]
        graph.tasks[name, *number] = Task((name, *number), _side_by_side, single, *parts)
    return planned.from_tasks(name, graph.tasks, chunks, dtype)


def _side_by_side(single: bool, *cubes: NDArray[Any]) -> NDArray[Any]:
    """Sites come last, but in memory each one's ages stay together, as analyses read them."""
    block = np.stack([cube.swapaxes(1, 2) for cube in cubes], axis=2).transpose(0, 3, 1, 2)
    return block[:, :, 0] if single else block
