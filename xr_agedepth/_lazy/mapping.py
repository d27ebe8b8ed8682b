"""Applying an array function to labelled blocks.

This is ``xarray.apply_ufunc`` for inputs that are aligned already. It writes the tasks itself,
because Dask's general layers take longer to build and optimise than most analyses take to run.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from dask.task_spec import Task, TaskRef
from numpy.typing import NDArray

from xr_agedepth._lazy.chunks import lazy
from xr_agedepth._lazy.planned import blocks, from_tasks, guarded, unique_name

Sizes = Mapping[Any, int]
# Where dimensions stand in a result. Any other stands at 0.
_PLACES: dict[Hashable, int] = {"iteration": -3, "mode": -2, "age": -1, "frequency": -1, "lag": 1}


def rechunked(array: xr.DataArray, chunks: Mapping[Hashable, Any]) -> xr.DataArray:
    """Like ``array.chunk``, which would copy values in memory and make coordinates lazy too."""
    by_axis = {array.get_axis_num(dim): sizes for dim, sizes in chunks.items()}
    return array.copy(deep=False, data=lazy(array).rechunk(by_axis))


def apply(
    function: Callable[..., Any],
    inputs: Sequence[xr.DataArray],
    core_dims: Sequence[Sequence[Hashable]],
    outputs: Sequence[Sizes],
    *,
    counts: Sequence[int] = (),
    averaged: bool = False,
    **settings: Any,
) -> list[xr.DataArray]:
    """Call ``function`` lazily on blocks ``(*shared, *core)``, which broadcast.

    It returns a tuple of arrays ``(*shared, *own)``, whose own dimensions are in ``outputs``.
    Those numbered in ``counts`` are integers. If ``averaged``, each is then averaged over the
    iterations, block by block and without its NaNs.
    """
    arrays = [lazy(array) for array in inputs]
    shared = _shared_chunks(inputs, arrays, core_dims)
    layouts = []
    for k, (array, core) in enumerate(zip(inputs, core_dims, strict=True)):
        chunks = tuple((n,) if dim in core else shared[dim] for dim, n in array.sizes.items())
        arrays[k] = arrays[k] if arrays[k].chunks == chunks else arrays[k].rechunk(chunks)
        layouts.append([array.dims.index(d) if d in array.dims else None for d in (*shared, *core)])

    name, tasks = unique_name(function.__name__.strip("_")), {}
    axis = list(shared).index("iteration") if averaged else None
    call = partial(_run, partial(function, **settings), layouts, axis)
    for number, _ in blocks(tuple(shared.values())):
        place = dict(zip(shared, number, strict=True))
        refs = [
            TaskRef((data.name, *(place.get(dim, 0) for dim in array.dims)))
            for array, data in zip(inputs, arrays, strict=True)
        ]
        tasks[name, *number] = Task((name, *number), call, *refs)
    calls = from_tasks(name, tasks, tuple(shared.values()), object, *arrays)
    return [
        _output(calls, k, shared, own, int if k in counts else float, averaged, inputs)
        for k, own in enumerate(outputs)
    ]


def _shared_chunks(
    inputs: Sequence[xr.DataArray], arrays: Sequence[Any], core_dims: Sequence[Sequence[Hashable]]
) -> dict[Hashable, tuple[int, ...]]:
    """The chunks of the dimensions that are looped over: the finest that any input has."""
    shared: dict[Hashable, tuple[int, ...]] = {}
    for array, data, core in zip(inputs, arrays, core_dims, strict=True):
        for dim, chunks in zip(array.dims, data.chunks, strict=True):
            if dim in core:
                continue
            if sum(known := shared.get(dim, chunks)) != sum(chunks):
                raise ValueError(f"The inputs have {sum(known)} and {sum(chunks)} along {dim!r}.")
            shared[dim] = min(known, chunks, key=max)
    return shared


def _run(
    function: Callable[..., Any], layouts: list[list[int | None]], axis: int | None, *parts: Any
) -> Any:
    arranged = [
        np.asarray(part).transpose([k for k in layout if k is not None])[
            (*(None if k is None else slice(None) for k in layout), ...)
        ]
        for part, layout in zip(parts, layouts, strict=True)
    ]
    results = function(*arranged)
    results = results if isinstance(results, tuple) else (results,)
    if axis is None:
        return results
    return [_sum_and_count(result, axis) for result in results]


def _sum_and_count(values: NDArray[Any], axis: int) -> tuple[Any, Any]:
    if values.dtype == bool:
        return values.sum(axis, dtype=np.int32), values.shape[axis]
    if not np.isnan(total := values.sum(axis)).any():
        return total, values.shape[axis]
    known = ~np.isnan(values)
    return values.sum(axis, where=known), known.sum(axis, dtype=np.int32)


def _output(
    calls: Any,
    k: int,
    shared: dict[Hashable, tuple[int, ...]],
    own: Sizes,
    dtype: type,
    averaged: bool,
    inputs: Sequence[xr.DataArray],
) -> xr.DataArray:
    made = {dim: c for dim, c in shared.items() if not (averaged and dim == "iteration")}
    made |= {dim: (size,) for dim, size in own.items()}
    dims = sorted(made, key=lambda dim: _PLACES.get(dim, 0))
    chunks, axes = tuple(made[dim] for dim in dims), [list(made).index(dim) for dim in dims]
    name, tasks = unique_name("result"), {}
    for number, _ in blocks(chunks):
        place: dict[Hashable, int] = dict(zip(dims, number, strict=True))
        shape = [sizes[place[dim]] for dim, sizes in made.items()]
        bands = range(len(shared["iteration"])) if averaged else [0]
        refs = [TaskRef((calls.name, *(place.get(dim, i) for dim in shared))) for i in bands]
        pick = partial(_pick, k, averaged, shape, axes, dtype)
        tasks[name, *number] = Task((name, *number), pick, *refs)
    coords = {
        label: coord
        for array in reversed(inputs)
        for label, coord in array.coords.variables.items()
        if made.keys() >= set(coord.dims)
    }
    return xr.DataArray(guarded(from_tasks(name, tasks, chunks, dtype, calls)), coords, dims)


def _pick(
    k: int, averaged: bool, shape: list[int], axes: list[int], dtype: type, *results: Any
) -> NDArray[Any]:
    values = results[0][k]
    if averaged:
        total, count = (sum(result[k][part] for result in results) for part in range(2))
        values = total / np.where(count, count, np.nan)
    return np.asarray(values, dtype).reshape(shape).transpose(axes)
