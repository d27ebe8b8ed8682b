"""Lazy draws of the truth behind a cube of many records, one for each of its iterations."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xr_agedepth._inputs.cubes import grid_of
from xr_agedepth._lazy.arrays import rechunked
from xr_agedepth._lazy.chunks import block_size, plan_chunks, split
from xr_agedepth._lazy.mapping import Sizes, apply
from xr_agedepth._lazy.planned import is_planned
from xr_agedepth._types import Floats, Ints
from xr_agedepth.analysis.detrending import moments
from xr_agedepth.analysis.rows import batches
from xr_agedepth.analysis.synthesis.bands import Bands, even_positions, nearest_even
from xr_agedepth.analysis.synthesis.blurring import Blurred, describe
from xr_agedepth.analysis.synthesis.modes import principal_components
from xr_agedepth.analysis.synthesis.records import for_another_pass
from xr_agedepth.analysis.synthesis.shared_signal import SharedSignal
from xr_agedepth.analysis.synthesis.true_records import TrueRecords

# So many iterations, evenly spaced, describe a record.
_DESCRIBING = 200


def drawn(
    function: Callable[..., Any],
    cube: xr.DataArray,
    dim: str,
    outputs: Sequence[Sizes],
    scaling: dict[str, Any],
    **settings: Any,
) -> list[xr.DataArray]:
    """Describe each record, a few at a time, and let ``function`` draw bands of iterations."""
    ages, count = grid_of(cube), cube.sizes["iteration"]
    positions = even_positions(ages)
    bands = Bands.of(positions.size)
    some = cube.isel(iteration=slice(None, None, -(-count // _DESCRIBING)))
    some = some.drop_vars([name for name, c in some.coords.items() if "iteration" in c.dims])
    (table,) = apply(
        describe,
        [for_another_pass(_in_whole_records(some), cube.size)],
        [["iteration", "age"]],
        [{"description": Blurred.width(bands)}],
        positions=positions,
        **scaling,
    )
    width = sum(int(np.prod(list(sizes.values()))) for sizes in outputs)
    width *= cube.size // (count * ages.size * cube.sizes[dim])
    rows = split(count, block_size((count, width)) // width)
    numbers = rechunked(xr.DataArray(np.arange(count), dims="iteration"), {"iteration": rows})
    settings |= {"ages": ages, "bands": bands}
    found = apply(function, [table, numbers], [[dim, "description"], []], outputs, **settings)
    coords = cube.coords.variables.items()
    return [x.assign_coords({n: c for n, c in coords if set(c.dims) <= set(x.dims)}) for x in found]


def _in_whole_records(cube: xr.DataArray) -> xr.DataArray:
    """Blocks of a few records. Those of a cube that cannot be planned anew are not made larger."""
    if cube.chunks and not is_planned(cube.data):
        return cube
    chunks = plan_chunks(cube.shape, cube.get_axis_num(("iteration", "age")))
    return rechunked(cube, dict(zip(cube.dims, chunks, strict=True)))


def _sets(table: Floats, bands: Bands) -> Iterator[Blurred]:
    """The sets of records in a block, such as one for each proxy."""
    return (Blurred.unpacked(own, bands) for own in table.reshape(-1, *table.shape[-2:]))


def signals(
    table: Floats,
    numbers: Ints,
    *,
    ages: Floats,
    bands: Bands,
    weights: Floats,
    centred: bool,
    reference: slice | None,
    seed: int,
) -> Floats:
    """The shared signal in the iterations ``numbers``, for each set of records."""
    sets, places = list(_sets(table, bands)), nearest_even(ages, bands.length)
    out = np.full((len(sets), numbers.size, ages.size), np.nan)
    for records, rows in zip(sets, out, strict=True):
        if (model := SharedSignal.fit(records, weights, bands)) is None:
            continue
        for row, number in zip(rows, numbers.flat, strict=True):
            rng = model.generator(seed, int(number))
            row[:] = model.draw(rng)[0][places] + (0 if centred else model.level(rng))
        rows[:, np.isnan(model.mean[places])] = np.nan
        if reference is not None:
            rows -= moments(rows[:, reference].copy())[1, :, None]
    return out


def true_modes(
    table: Floats, numbers: Ints, *, ages: Floats, bands: Bands, seed: int, **settings: Any
) -> list[Floats]:
    """The scores, loadings and shares of variance of draws of the true records."""
    sets, places = list(_sets(table, bands)), nearest_even(ages, bands.length)
    shape, count = (len(sets), numbers.size, settings["modes"]), table.shape[-2]
    out = [np.full((*shape, *own), np.nan) for own in ([ages.size], [count], [])]
    for k, records in enumerate(sets):
        used = records.true_power.min(axis=1) > 0
        model = TrueRecords.fit(records.only(used), bands, settings["min_values"])
        if model is None:
            continue
        for part in batches(numbers.size, count * ages.size // 8):
            block = np.full((len(numbers.flat[part]), count, ages.size), np.nan)
            for rows, number in zip(block, numbers.flat[part], strict=True):
                rows[used] = model.draw(model.signals[0].generator(seed, int(number)))[:, places]
            for whole, found in zip(out, principal_components(block, **settings), strict=False):
                whole[k, part] = found
    return out
