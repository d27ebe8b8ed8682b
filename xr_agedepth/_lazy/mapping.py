"""Applying an array function to labelled blocks."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xr_agedepth._lazy.arrays import lazy

Sizes = Mapping[Any, int]


def apply(
    function: Callable[..., Any],
    inputs: Sequence[xr.DataArray],
    core_dims: Sequence[Sequence[Hashable]],
    outputs: Sequence[Sizes],
    *,
    counts: Sequence[int] = (),
    **settings: Any,
) -> list[xr.DataArray]:
    """``xarray.apply_ufunc`` on snapshots of inputs that are aligned already.

    ``function`` gets blocks ``(*shared, *core)``, which broadcast. It returns an array
    ``(*shared, *own)`` for each of the ``outputs``, which give the sizes of its own dimensions.
    Those numbered in ``counts`` are integers.
    """
    arrays = [xr.Variable(array.dims, lazy(array)) for array in inputs]
    finest: dict[Hashable, tuple[int, ...]] = {}
    for array, core in zip(arrays, core_dims, strict=True):
        for dim, sizes in array.chunksizes.items():
            if dim not in core:
                finest[dim] = min(finest.get(dim, sizes), sizes, key=max)
    for array, core in zip(arrays, core_dims, strict=True):
        array.data = array.data.rechunk([-1 if d in core else finest[d] for d in array.dims])
    dtypes = [int if k in counts else float for k in range(len(outputs))]
    forms = [(tuple(own.values()), dtype) for own, dtype in zip(outputs, dtypes, strict=True)]
    results = xr.apply_ufunc(
        partial(_shaped, partial(function, **settings), [len(core) for core in core_dims], forms),
        *arrays,
        input_core_dims=[list(core) for core in core_dims],
        output_core_dims=[list(own) for own in outputs],
        exclude_dims={dim for core in core_dims for dim in core},
        dask="parallelized",
        dask_gufunc_kwargs={
            "output_sizes": {dim: size for own in outputs for dim, size in own.items()},
            "meta": tuple(np.empty(0, dtype) for dtype in dtypes),
        },
    )
    coords = {name: c for array in reversed(inputs) for name, c in array.coords.variables.items()}
    return [
        xr.DataArray(result, {n: c for n, c in coords.items() if set(c.dims) <= set(result.dims)})
        for result in (results if len(outputs) > 1 else [results])
    ]


def _shaped(function: Any, core_sizes: list[int], forms: list[Any], *parts: Any) -> Any:
    blocks = [np.asarray(part) for part in parts]
    pairs = zip(blocks, core_sizes, strict=True)
    shared = np.broadcast_shapes(*(block.shape[: block.ndim - core] for block, core in pairs))
    found = function(*blocks)
    results = tuple(
        np.asarray(values, dtype).reshape(shared + own)
        for values, (own, dtype) in zip(found if forms[1:] else [found], forms, strict=True)
    )
    return results if forms[1:] else results[0]
