"""Lazy arrays that are made from a core's curves: their graphs and their chunks.

An ensemble that fits in memory is prepared once. Each block then holds every iteration of a few
columns, which is what a quantile needs. A larger one is split along iteration, and is read anew
for each group of columns, so that no part of it waits in memory for the next group.
"""

from dataclasses import dataclass
from math import prod
from typing import Any, Protocol

import dask.array as da
import numpy as np
import xarray as xr
from dask.task_spec import Task, TaskRef
from numpy.typing import DTypeLike, NDArray

from xr_agedepth._lazy import chunks as sizes
from xr_agedepth._lazy.in_place import CanvasArray
from xr_agedepth._lazy.planned import (
    Chunks,
    Index,
    PlannedArray,
    Positions,
    as_key,
    blocks,
    from_tasks,
    is_planned,
    unique_name,
)
from xr_agedepth._lazy.recompute import recompute
from xr_agedepth._types import Floats, Ints, Variable
from xr_agedepth.chronology.breaks import breaks_of
from xr_agedepth.chronology.core import ages_of, depth_sign, iteration_numbers
from xr_agedepth.chronology.curves import Frame, settled
from xr_agedepth.chronology.scales import scale_of

HEAD = 256  # The iterations that stand for all, where something must be learnt from the ages.
_FEWEST_AGES = 8


class Job(Protocol):
    """One way to turn curves into values over (iteration, *columns)."""

    def setup(self, frame: Frame) -> Any:
        """What all blocks share."""

    def prepare(self, block: NDArray[Any], frame: Frame, labels: Ints) -> Any:
        """What the blocks of some iterations share."""

    def check(self, curves: Any, complete: bool) -> None:
        """Refuse the job, given all the prepared curves or, if not ``complete``, the first."""

    @staticmethod
    def fill(shared: Any, curves: Any, columns: Index, rows: slice, out: NDArray[Any]) -> None:
        """Write some ``rows`` of the prepared curves, for the given columns."""


@dataclass(frozen=True)
class Ensemble:
    """A core's curves."""

    ages: xr.DataArray
    data: da.Array
    frame: Frame

    @classmethod
    def of(cls, core: xr.Dataset, *, slump_free: bool = False) -> "Ensemble":
        ages = ages_of(core)
        knots: Floats = ages.coords.variables["depth"].to_numpy().astype(float)
        breaks, scale = breaks_of(ages), scale_of(ages)
        depths = breaks.slump_free(knots) if slump_free else knots
        return cls(
            ages, sizes.lazy(ages), Frame(depths, breaks.gaps(knots), scale, depth_sign(scale))
        )

    def iteration_coords(self) -> dict[Any, Variable]:
        """The core's coordinates that results keep. Iterations with no labels are numbered."""
        kept = {n: v for n, v in self.ages.coords.variables.items() if "depth" not in v.dims}
        return (
            kept
            if "iteration" in kept
            else {**kept, "iteration": iteration_numbers(len(self.data))}
        )

    def labels(self) -> Ints:
        """A distinct integer for each iteration, which selections keep where they can."""
        index = self.ages.indexes.get("iteration")
        if index is not None and index.dtype.kind in "iu" and index.is_unique:
            return np.asarray(index, np.int64)
        return np.arange(len(self.data))

    def head(self) -> da.Array:
        head: da.Array = self.data[:HEAD].rechunk(-1)
        return head if is_planned(self.data) else recompute(head)

    def settled_frame(self) -> tuple[Any, list[da.Array]]:
        """The frame as an argument for tasks, and the arrays that it then depends on."""
        if self.frame.sign and np.diff(self.frame.knots).all():
            return self.frame, []
        head, name = self.head(), unique_name("frame")
        task = Task((name, 0), settled, self.frame, TaskRef((head.name, 0, 0)))
        return TaskRef((name, 0)), [from_tasks(name, {(name, 0): task}, ((1,),), object, head)]

    def apply(self, job: Job, label: str, columns: tuple[int, ...], dtype: DTypeLike) -> da.Array:
        """The lazy result of ``job``, over (iteration, *columns)."""
        plan = _JobPlan(self, job, label, np.dtype(dtype))
        return PlannedArray.of(plan, (len(self.data), *columns))


class _JobPlan:
    """Plans parts of a job's result.

    The parts share their preparation. Their blocks so become ready together, and Dask does not
    make all of one part's before those of another that it is to be combined with.

    Every part waits for one check of the ensemble, and so raises the same errors for any chunks
    and any selection. Only the first iterations stand for an ensemble that is streamed.
    """

    def __init__(self, ensemble: Ensemble, job: Job, label: str, dtype: np.dtype[Any]) -> None:
        self._ages, self._labels = ensemble.data, ensemble.labels()
        self._job, self._label, self._dtype = job, label, dtype
        self._frame, self._inputs = ensemble.settled_frame()
        complete = self._ages.size <= sizes.GATHERED
        first = self._ages.rechunk(-1) if complete else ensemble.head()
        checked = self._curves(first, range(len(first)))
        call = (_checked_setup, job, self._frame, TaskRef((checked.name, 0)), complete)
        self._setup = self._objects("setup", [call], checked)
        self._kept: dict[Any, da.Array] = {(range(len(first)), (len(first),)): checked}

    def _objects(self, label: str, calls: list[tuple[Any, ...]], *inputs: da.Array) -> da.Array:
        name = unique_name(label)
        tasks = {(name, i): Task((name, i), *call) for i, call in enumerate(calls)}
        return from_tasks(name, tasks, ((1,) * len(calls),), object, *self._inputs, *inputs)

    def _curves(self, ages: da.Array, rows: Positions, *after: da.Array) -> da.Array:
        labels, waits = self._labels[as_key(rows)], [TaskRef((x.name, 0)) for x in after]
        calls = [
            (_prepare, self._job, TaskRef((ages.name, i, 0)), self._frame, labels[band], *waits)
            for (i,), (band,) in blocks(ages.chunks[:1])
        ]
        return self._objects("curves", calls, ages, *after)

    def __call__(self, index: Index, chunks: Chunks | None) -> da.Array:
        rows = index[0]
        everyone = isinstance(rows, range) and rows == range(len(self._ages))
        ages = self._ages if everyone else self._ages[as_key(rows)]
        chunks = chunks or _chunks(ages, tuple(map(len, index)))
        groups = list(blocks(chunks[1:]))
        if ages.size > sizes.GATHERED and len(chunks[0]) > 1:
            ages = ages.rechunk((chunks[0], -1))
            # Dask may put off the setup, and all that was read meanwhile would wait in memory.
            readings = (recompute(ages, after=self._setup) for _ in groups)
            inputs = curves = [self._curves(reading, rows) for reading in readings]
        else:
            key = (rows if isinstance(rows, range) else rows.tobytes(), chunks[0])
            if key not in self._kept:
                self._kept[key] = self._curves(ages.rechunk((chunks[0], -1)), rows, self._setup)
            inputs, curves = [self._kept[key]], [self._kept[key]] * len(groups)

        name, tasks = unique_name(self._label), {}
        fill, setup = self._job.fill, TaskRef((self._setup.name, 0))
        for (number, extent), own in zip(groups, curves, strict=True):
            columns = tuple(wanted[part] for wanted, part in zip(index[1:], extent, strict=True))
            for i, count in enumerate(chunks[0]):
                call = (count, self._dtype, fill, setup, TaskRef((own.name, i)), columns)
                tasks[name, i, *number] = Task((name, i, *number), _block, *call)
        array = from_tasks(name, tasks, chunks, self._dtype, self._setup, *inputs)
        if len(chunks[0]) > 1:
            return array
        whole = Task(name, fill, setup, TaskRef((curves[0].name, 0)), index[1:])
        return CanvasArray.around(array, whole)


def _prepare(job: Job, block: NDArray[Any], frame: Frame, labels: Ints, *_awaited: Any) -> Any:
    return job.prepare(block, frame, labels)


def _checked_setup(job: Job, frame: Frame, curves: Any, complete: bool) -> Any:
    job.check(curves, complete)
    return job.setup(frame)


def _chunks(ages: da.Array, shape: tuple[int, ...]) -> Chunks:
    if ages.size <= sizes.GATHERED and shape[0] <= sizes.LARGE_BLOCK:
        # Each block searches every curve, so proxies are split before a block gets too few ages.
        room = sizes.block_size(shape) // shape[0]
        proxies = sizes.tile(shape[2:], room // min(shape[1], _FEWEST_AGES))
        return ((shape[0],), sizes.split(shape[1], room // prod(c[0] for c in proxies)), *proxies)
    columns = sizes.tile(shape[1:], sizes.STREAMED_COLUMNS)
    most = sizes.LARGE_BLOCK // max(prod(c[0] for c in columns), 2 * ages.shape[1])
    if is_planned(ages) or max(ages.chunks[0]) < most / 2:
        return (sizes.split(shape[0], most), *columns)
    return (tuple(n for size in ages.chunks[0] for n in sizes.split(size, most)), *columns)


def _block(count: int, dtype: Any, fill: Any, shared: Any, curves: Any, columns: Index) -> Any:
    out = np.empty((count, *map(len, columns)), dtype)
    fill(shared, curves, columns, slice(None), out)
    return out
