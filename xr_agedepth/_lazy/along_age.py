"""Steps whose value at one age depends on other ages, in bounded memory.

The arrays are ``(iteration, age, ...)``. A planned array gives a planned one.
"""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, cast

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from xr_agedepth._lazy import chunks as sizes
from xr_agedepth._lazy.planned import Index, PlannedArray, as_array, is_planned, selection
from xr_agedepth._lazy.recompute import recompute
from xr_agedepth._lazy.tasks import Chunks, blocks
from xr_agedepth._types import Ints

# Gives the values at the positions ``wanted``, from a block whose ages begin at position ``start``.
Filter = Callable[..., NDArray[Any]]
_FEWEST_AGES = 64
# Neighbouring blocks make some ages twice. A block is so many windows long, to keep those few.
_WINDOWS = 4


def moving(function: Filter, data: da.Array, first: Ints, last: Ints, dtype: Any) -> da.Array:
    """Apply a filter that needs, for each age, the ages from its ``first`` to its ``last``."""
    if isinstance(data, PlannedArray) and is_planned(data):
        plan = partial(_moving_part, function, data, first, last, dtype)
        return PlannedArray.of(plan, data.shape)
    # Each stretch of ages is made alone, so that regrouping it takes no more than its own blocks.
    window, parts = int((last - first).max()) + 1, []
    length = max(window, _FEWEST_AGES, sizes.GATHERED * data.shape[1] // data.size)
    stretches = sizes.split(data.shape[1], length if data.numblocks[1] > 1 else data.shape[1])
    for _, (extent,) in blocks((stretches,)):
        start, wanted = first[extent].min(), np.arange(extent.start, extent.stop)
        needed = data[:, start : last[extent].max() + 1]
        bands = sizes.in_bands(recompute(needed) if stretches[1:] else needed, 0, [1])
        parts.append(
            _mapped(partial(function, wanted=wanted, start=start), bands, wanted.size, dtype)
        )
    return cast(da.Array, da.concatenate(parts, axis=1))


def _mapped(function: Filter, data: da.Array, ages: int, dtype: Any) -> da.Array:
    chunks, meta = (data.chunks[0], (ages,), *data.chunks[2:]), np.empty((0,) * data.ndim, dtype)
    return cast(da.Array, da.map_blocks(function, data, chunks=chunks, meta=meta))


def _moving_part(
    function: Filter,
    source: PlannedArray,
    first: Ints,
    last: Ints,
    dtype: Any,
    index: Index,
    chunks: Chunks | None,
) -> da.Array:
    """Each block makes all the ages that it needs, and so waits for no other block."""
    wanted = as_array(index[1])
    chunks = chunks or _moving_chunks(tuple(map(len, index)), first[wanted], last[wanted])
    parts = []
    for _, (extent,) in blocks(chunks[1:2]):
        own = wanted[extent]
        needed = range(first[own].min(), last[own].max() + 1)
        part = source.plan((index[0], needed, *index[2:]), (chunks[0], (len(needed),), *chunks[2:]))
        call = partial(function, wanted=own, start=needed.start)
        parts.append(_mapped(call, part, own.size, dtype))
    return cast(da.Array, da.concatenate(parts, axis=1))


def _moving_chunks(shape: tuple[int, ...], first: Ints, last: Ints) -> Chunks:
    iterations, ages, *rest = shape
    room = sizes.block_size(shape) // (iterations * prod(rest))
    window = int((last - first).max()) + 1
    length = max(_WINDOWS * window, _FEWEST_AGES, room)
    # Shorter blocks make more ages twice, but that costs less than splitting the iterations.
    fitting = sizes.LARGE_BLOCK // iterations - window
    along = sizes.split(ages, min(length, fitting) if fitting >= window / 2 else length)
    needed = max(last[part].max() + 1 - first[part].min() for _, (part,) in blocks((along,)))
    # Whole columns are summarised in one pass. Where they do not fit, the fewer the better.
    series = sizes.LARGE_BLOCK // (needed * iterations) or sizes.STREAMED_COLUMNS // along[0]
    others = sizes.plan_chunks(rest, most=int(series))
    rows = sizes.LARGE_BLOCK // (needed * prod(c[0] for c in others))
    return (sizes.split(iterations, int(rows)), along, *others)


def less_baseline(baseline: Filter, data: da.Array, ages: range, dtype: Any) -> da.Array:
    """Each series less its ``baseline``, which reduces a block of the given ``ages`` to one."""
    if not (isinstance(data, PlannedArray) and is_planned(data)):
        return _subtracted(baseline, data, data[:, ages.start : ages.stop], dtype)

    def plan(index: Index, chunks: Chunks | None) -> da.Array:
        reference = selection(data, (index[0], ages, *index[2:]))
        return _subtracted(baseline, data.plan(index, chunks), reference, dtype)

    return PlannedArray.of(plan, data.shape)


def _subtracted(baseline: Filter, data: da.Array, reference: da.Array, dtype: Any) -> da.Array:
    levels = _mapped(baseline, sizes.in_bands(reference, 0, [1]), 1, dtype)
    levels = levels.rechunk((data.chunks[0], (1,), *data.chunks[2:]))
    # Blocks that were made before their baselines would all wait in memory.
    return cast(da.Array, da.subtract(sizes.again(data, levels), levels))
