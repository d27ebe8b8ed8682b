"""A core's curves, as the start of every lazy result."""

from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from xr_agedepth._inputs.numbers import as_measurements
from xr_agedepth._lazy.arrays import lazy, read_now
from xr_agedepth._lazy.jobs import Job, deferred, head_of, run_job
from xr_agedepth._lazy.planned import PlannedArray
from xr_agedepth._types import Floats, Ints, Variable
from xr_agedepth.chronology.breaks import breaks_of
from xr_agedepth.chronology.core import ages_of, depth_sign, iteration_numbers
from xr_agedepth.chronology.curves import Frame, settled
from xr_agedepth.chronology.scales import scale_of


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
        return cls(ages, lazy(ages), Frame(depths, breaks.gaps(knots), scale, depth_sign(scale)))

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

    def head(self) -> Floats:
        """The first iterations, which are read at once."""
        return as_measurements(read_now(head_of(self.data)), "The ensemble")

    def apply(self, job: Job, columns: tuple[int, ...], dtype: DTypeLike = float) -> PlannedArray:
        """The lazy result of ``job``, over (iteration, *columns)."""
        frame: Any = self.frame
        if not (frame.sign and np.diff(frame.knots).all()):
            frame = deferred(settled, frame, head_of(self.data))
        return run_job(job, self.data, frame, self.labels(), columns, dtype)
