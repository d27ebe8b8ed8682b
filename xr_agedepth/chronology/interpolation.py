"""The job that reads proxies off the straight lines between their samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from xr_agedepth._lazy.planned import Index, Positions, as_key
from xr_agedepth._types import Floats, Ints
from xr_agedepth.chronology import kernels
from xr_agedepth.chronology.breaks import Breaks
from xr_agedepth.chronology.curves import Curves, Frame, Grid
from xr_agedepth.chronology.inversion import AtAges
from xr_agedepth.chronology.pieces import hiatus_sides, pieces_of
from xr_agedepth.chronology.proxies import Record


class _Group(NamedTuple):
    """Proxies that share depths, so that each age is located once for them all."""

    pieces: kernels.Pieces
    samples: kernels.Samples

    def reader(self, chosen: list[int], places: Ints) -> kernels.Reader:
        """What the kernels need to write some of the proxies side by side, from ``places`` on."""
        samples = self.samples
        if chosen != list(range(samples.values.shape[1])):
            columns: list[Any] = [x.take(chosen, -1) if x.size else x for x in samples]
            samples = kernels.Samples(*columns)
        count, width = samples.values.shape
        flat = kernels.Samples(*(cast(Any, part).ravel() for part in samples))
        room = (np.zeros(count * width), np.zeros(count), np.zeros(width))
        return kernels.Reader(self.pieces, flat, places, *room, np.empty(places.size, np.uint32))


class Lines(NamedTuple):
    """What all blocks share."""

    where: Floats  # The ages, or their cells as rows.
    groups: list[_Group]
    homes: list[tuple[int, int]]  # Each proxy's group, and its place in it.

    def is_noisy(self) -> bool:
        return any(group.samples.keys.size for group in self.groups)

    def readers(self, proxies: Positions, slots: Ints) -> list[kernels.Reader]:
        readers, first = [], 0
        for group, run in groupby((self.homes[p] for p in proxies), itemgetter(0)):
            chosen = [place for _, place in run]
            readers.append(self.groups[group].reader(chosen, slots * len(proxies) + first))
            first += len(chosen)
        return readers


@dataclass(frozen=True, eq=False)
class Interpolation(AtAges):
    """Resampling with ``method`` "linear", "nearest" or "mean"."""

    cells: Floats | None
    records: Sequence[Record]
    breaks: Breaks
    method: str
    max_gap: float | None
    seed: int | None

    def setup(self, frame: Frame) -> Lines:
        sides = hiatus_sides(frame, self.breaks)
        alike: dict[tuple[bytes, bool], list[int]] = {}
        for p, record in enumerate(self.records):
            alike.setdefault((record.depth.tobytes(), self._is_noisy(record)), []).append(p)
        groups, homes = [], dict[int, tuple[int, int]]()
        for g, ((_, noisy), numbers) in enumerate(alike.items()):
            grouped = [self.records[p] for p in numbers]
            depths = self.breaks.slump_free(grouped[0].depth)
            pieces = pieces_of(
                depths, sides, nearest=self.method == "nearest", max_gap=self.max_gap
            )
            groups.append(_Group(pieces, self._samples(grouped, noisy)))
            homes |= {p: (g, place) for place, p in enumerate(numbers)}
        where = self.ages if self.cells is None else np.sort(self.cells * frame.sign, axis=1)
        return Lines(where, groups, [homes[p] for p in sorted(homes)])

    def _is_noisy(self, record: Record) -> bool:
        return self.seed is not None and record.error is not None and bool(record.error.any())

    def _samples(self, grouped: list[Record], noisy: bool) -> kernels.Samples:
        count = grouped[0].depth.size
        values, errors = np.zeros((2, max(count + 1, 2), len(grouped)))
        for p, record in enumerate(grouped):
            values[:count, p] = record.value
            errors[:count, p] = record.error if noisy else 0.0
        keys = np.array([record.key(self.seed) for record in grouped if noisy], np.uint64)
        steps = np.arange(len(values), dtype=np.uint64)[:, None] * kernels.GOLDEN
        return kernels.Samples(values, errors, keys + steps)

    @staticmethod
    def fill(shared: Any, curves: Curves, columns: Index, rows: slice, out: NDArray[Any]) -> None:
        where, curves = shared.where[as_key(columns[0])], curves.rows(rows)
        out = out.reshape(len(out), -1)
        if where.ndim == 2:
            order = np.argsort(where[:, 0], kind="stable")
            # Errors are drawn for all that some cells span, so those far apart are taken apart.
            breaks = np.flatnonzero(where[order[1:], 0] > where[order[:-1], 1]) + 1
            for run in np.split(order, breaks if shared.is_noisy() else []):
                arguments = (curves.times, curves.slopes, curves.knots, where[run], curves.keys)
                for reader in shared.readers(columns[1], run):
                    kernels.average(*arguments, reader, out)
            return
        grid = Grid.of(where, curves.frame)
        readers = shared.readers(columns[1], grid.slots)
        lines = [_lines(reader) for reader in readers]
        for some, depths in curves.inverted(grid):
            for reader, own in zip(readers, lines, strict=True):
                if own is None:
                    kernels.read(depths, curves.keys[some], reader, out[some])
                else:
                    kernels.read_lines(depths, *own, reader, out[some])


def _lines(reader: kernels.Reader) -> tuple[Floats, Floats] | None:
    """For one proxy with no noise, each piece's line, worked out once for all iterations."""
    (_, sample, _, rate), (values, _, keys) = reader.pieces, reader.samples
    if keys.size or reader.sums.size > 1:
        return None
    return values[sample], np.diff(values)[sample] * rate
