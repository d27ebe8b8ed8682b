"""The chunks that files are written in and read in."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr

# Dask's blocks become the file's chunks, unless they lie outside these sizes in bytes.
SMALLEST, LARGEST = 2**22, 2**27
# The size of the chunks that an array in memory, or a block too large, is cut into, and of
# the blocks that a large ensemble is read in.
TARGET = 2**25


def for_writing(array: xr.DataArray) -> dict[Hashable, int]:
    """Chunks that are each written by one task, and suit the reductions when read back."""
    # A core is read one curve at a time, and anything else one age at a time.
    whole = "depth" if array.name == "age" else "iteration"
    order = sorted(array.dims, key=lambda dim: (dim != whole, dim == "age"))
    blocks = array.variable.chunksizes
    shape = {dim: max(blocks[dim]) if blocks else size for dim, size in array.sizes.items()}

    def nbytes() -> int:
        return int(math.prod(shape.values()) * array.dtype.itemsize)

    if nbytes() > (LARGEST if blocks else TARGET):
        for dim in reversed(order):
            shape[dim] = math.ceil(shape[dim] / math.ceil(nbytes() / TARGET))
    for dim in order:
        shape[dim] = min(shape[dim] * max(SMALLEST // nbytes(), 1), array.sizes[dim])
    return shape


def for_reading(sizes: Mapping[Any, int], itemsize: int, chunks: Any, in_file: int = 1) -> Any:
    """The user's ``chunks``, or else whole curves, in whole chunks of the file if those fit."""
    rows = max(TARGET * sizes["iteration"] // max(math.prod(sizes.values()) * itemsize, 1), 1)
    if in_file <= 4 * rows:
        rows = max(rows // in_file, 1) * in_file
    if not isinstance(chunks, dict):
        chunks = {} if chunks in (None, "auto") else {"iteration": chunks}
    return tuple(({"iteration": rows} | chunks).get(dim, -1) for dim in sizes)
