"""From the user's arrays and files to Dask arrays, and back."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, cast

import dask.array as da
import numpy as np
import xarray as xr
from dask.base import tokenize
from dask.task_spec import Task
from numpy.typing import NDArray

from xr_agedepth._lazy.chunks import in_bands, plan_chunks
from xr_agedepth._lazy.planned import Index, PlannedArray, as_key, detached
from xr_agedepth._lazy.tasks import Chunks, blocks, from_tasks, unique_name
from xr_agedepth._types import Variable


def lazy(array: xr.DataArray, *, copy: bool = True) -> da.Array:
    """A snapshot of the values, as a Dask array with no empty block.

    Values in memory are copied, so that changing them later changes no result, unless the caller
    computes at once and needs no ``copy``. Those in a file are not read.
    """
    if array.chunks is None and array.size:
        return PlannedArray.of(partial(_cut, array.variable.copy(deep=copy)), array.shape)
    data = detached(da.asarray(array.data))
    if array.size and not all(map(all, data.chunks)):
        data = data.rechunk(tuple(tuple(filter(None, sizes)) for sizes in data.chunks))
    return data


def read_now(small: Any) -> NDArray[Any]:
    """The values of something small that a graph is built from, such as a proxy or a label.

    ``.chunk()`` on a core chunks those too. They are read in this thread, unless on a cluster.
    """
    data = small.data if isinstance(small, xr.DataArray | xr.Variable) else small
    if not isinstance(data, da.Array):
        return np.asarray(data)
    on_cluster = "distributed" in sys.modules and sys.modules["distributed"].futures_of(data)
    return np.asarray(data.compute(scheduler=None if on_cluster else "synchronous"))


def _cut(variable: Variable, index: Index, chunks: Chunks | None) -> da.Array:
    chunks = chunks or plan_chunks([len(positions) for positions in index])
    name, tasks = unique_name("values"), {}
    for number, extent in blocks(chunks):
        part = variable[tuple(as_key(i[e]) for i, e in zip(index, extent, strict=True))]
        tasks[name, *number] = Task((name, *number), _load, part)
    return from_tasks(name, tasks, chunks, variable.dtype)


def _load(part: Variable) -> NDArray[Any]:
    # A file's variable keeps what it has read; a new view of it is dropped with its values.
    return part[...].to_numpy()


def by_iteration(
    array: xr.DataArray, whole: Sequence[Hashable] = ("age",), *, split_last: bool = False
) -> xr.DataArray:
    """`in_bands` for a labelled array: the dimensions in ``whole`` become one chunk."""
    axes = array.get_axis_num("iteration"), array.get_axis_num(whole)
    return array.copy(deep=False, data=in_bands(lazy(array), *axes, split_last=split_last))


def rechunked(array: xr.DataArray, chunks: Mapping[Hashable, Any]) -> xr.DataArray:
    """Like ``array.chunk``, which would make the coordinates lazy too."""
    by_axis = {array.get_axis_num(dim): sizes for dim, sizes in chunks.items()}
    return array.copy(deep=False, data=lazy(array).rechunk(by_axis))


def from_slices(source: Any, chunks: Any, identity: Any = None) -> da.Array:
    """Something that is read by slices. Sources with an equal ``identity`` hold equal values."""
    name = identity is not None and f"open-{tokenize(identity, chunks)}"
    meta = np.empty((0,) * source.ndim, source.dtype)
    return cast(da.Array, da.from_array(source, chunks, name=name, meta=meta))


def from_bands(
    readers: Sequence[Callable[[], NDArray[Any]]], chunks: Chunks, identity: Any
) -> da.Array:
    """A table of floats, of which each of the ``readers`` gives a band of rows."""
    name = f"read-{tokenize(identity, chunks)}"
    tasks = {(name, i, 0): Task((name, i, 0), read) for i, read in enumerate(readers)}
    return from_tasks(name, tasks, chunks, float)


def contiguous(data: da.Array) -> da.Array:
    """The array with every block in C order."""
    meta = np.empty((0,) * data.ndim, data.dtype)
    return cast(da.Array, data.map_blocks(np.ascontiguousarray, meta=meta))
