"""How each variable is laid out in a file."""

from collections.abc import Hashable
from typing import Any

import xarray as xr

from xr_agedepth._lazy import file_chunks
from xr_agedepth._lazy.arrays import contiguous


def laid_out(group: xr.Dataset, *, zarr: bool) -> xr.Dataset:
    """A copy with the encoding of each variable set, and Dask blocks that equal its chunks."""
    group = group.copy()
    shared: dict[Hashable, int] = {}
    for name in sorted(group.variables, key=lambda name: -group.variables[name].nbytes):
        variable = group.variables[name]
        encoding: dict[str, Any] = {"compressors": None} if zarr else {}
        if name in group.coords and variable.dtype.kind == "f":
            encoding["_FillValue"] = None  # CF allows none on coordinates.
        if variable.ndim and variable.size and name not in group.indexes:
            shape = file_chunks.for_writing(group[name])
            if variable.nbytes <= file_chunks.TARGET:
                # Small variables follow the large ones, so that all reopen with the same chunks.
                shape = {dim: shared.get(dim, size) for dim, size in shape.items()}
            shared = shape | shared
            encoding["chunks" if zarr else "chunksizes"] = tuple(shape.values())
            if variable.chunks is not None:
                # Reordering a block here keeps that work outside the file's lock.
                variable.data = contiguous(variable.chunk(shape).data)
        variable.encoding = encoding
    return group
