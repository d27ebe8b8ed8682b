"""Proxies at depths."""

from typing import Any, NamedTuple

from numpy import uint64
from numpy.typing import NDArray

from xr_agedepth._jit import leaf_kernel
from xr_agedepth._types import Floats, Ints
from xr_agedepth.chronology.kernels.lookup import (
    ONE,
    Indices,
    Lookup,
    at_least,
    at_most,
    passed_at,
    place_of,
)
from xr_agedepth.chronology.kernels.noise import Keys, Samples, draw


class Pieces(NamedTuple):
    """A proxy as a function of depth.

    At a depth that has passed ``j`` edges it lies a share ``(depth - start[j]) * rate[j]`` of the
    way from ``sample[j]`` to the next sample. Where it has no value, the rate is NaN.
    """

    lookup: Lookup
    sample: Indices
    start: Floats
    rate: Floats


class Reader(NamedTuple):
    """Proxies that share depths, where they go in the result, and room to work."""

    pieces: Pieces
    samples: Samples
    places: Ints  # Of the first proxy in a flattened row of the result, for each age.
    scratch: Floats  # The samples with one iteration's errors.
    weights: Floats  # Zero for each sample.
    sums: Floats  # One for each proxy.
    cells: Indices  # One for each age.


@leaf_kernel
def _draw_for(depths: Floats, row: Any, reader: Reader) -> None:
    """Draw the errors that one iteration needs: of a whole range, unless few in it are read."""
    (edges, table, _, _), sample, _, _ = reader.pieces
    cells = reader.cells
    low, high = cells[0], cells[0]
    for a in range(cells.size):
        low, high = min(low, cells[a]), max(high, cells[a])
    low, high = sample[at_least(table, low)], sample[at_most(table, high)]
    sparse = high - low > 6 * cells.size
    for a in range(cells.size if sparse else 1):
        if sparse:
            low = high = sample[passed_at(edges, table, cells[a], depths[a])]
        draw(reader.samples, uint64(reader.sums.size), row, low, high + ONE, reader.scratch)


@leaf_kernel
def _find_cells(depths: Floats, lookup: Lookup, cells: Indices) -> None:
    """A pass of its own, since this much vectorises."""
    for a in range(cells.size):
        cells[a] = place_of(depths[a], lookup.origin, lookup.scale, lookup.table)


@leaf_kernel
def _read_row(
    depths: Floats, reader: Reader, values: Floats, width: Any, out: NDArray[Any]
) -> None:
    (edges, table, _, _), sample, start, rate = reader.pieces
    cells, places = reader.cells, reader.places
    for a in range(cells.size):
        depth, to = depths[a], uint64(places[a])
        j = passed_at(edges, table, cells[a], depth)
        s, into, pace = uint64(sample[j]) * width, depth - start[j], rate[j]
        for p in range(width):
            out[to + p] = values[s + p] + into * ((values[s + width + p] - values[s + p]) * pace)


@leaf_kernel
def read(depths: Floats, rows: Keys, reader: Reader, out: NDArray[Any]) -> None:
    """Write the proxies at each row of ``depths`` to their places in that row of ``out``."""
    noisy, width = reader.samples.keys.size, uint64(reader.sums.size)
    values = reader.scratch if noisy else reader.samples.values
    for i in range(rows.size):
        _find_cells(depths[i], reader.pieces.lookup, reader.cells)
        if noisy:
            _draw_for(depths[i], rows[i], reader)
        if width == ONE:  # A constant width compiles to no inner loop.
            _read_row(depths[i], reader, values, ONE, out[i])
        else:
            _read_row(depths[i], reader, values, width, out[i])


@leaf_kernel
def read_lines(
    depths: Floats, value: Floats, slope: Floats, reader: Reader, out: NDArray[Any]
) -> None:
    """`read` for one proxy with no noise, given each piece's ``value`` at its start and slope."""
    (edges, table, _, _), _, start, _ = reader.pieces
    cells, places = reader.cells, reader.places
    for i in range(depths.shape[0]):
        row, target = depths[i], out[i]
        _find_cells(row, reader.pieces.lookup, cells)
        for a in range(cells.size):
            depth = row[a]
            j = passed_at(edges, table, cells[a], depth)
            target[uint64(places[a])] = value[j] + (depth - start[j]) * slope[j]
