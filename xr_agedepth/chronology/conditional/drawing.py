"""The job that draws proxies at ages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xr_agedepth._lazy.planned import Index, as_key
from xr_agedepth._types import Floats
from xr_agedepth.chronology.breaks import Breaks
from xr_agedepth.chronology.conditional.process import Process
from xr_agedepth.chronology.curves import Curves, Frame, Grid
from xr_agedepth.chronology.inversion import AtAges
from xr_agedepth.chronology.kernels import Pieces
from xr_agedepth.chronology.pieces import hiatus_sides, parted, pieces_of
from xr_agedepth.chronology.proxies import Record


def processes_of(
    records: Sequence[Record], frame: Frame, breaks: Breaks, max_gap: float | None, seed: int
) -> list[Process]:
    sides, pieces, found = hiatus_sides(frame, breaks), dict[bytes, Pieces](), []
    for record in records:
        depths = breaks.slump_free(record.depth)
        if (key := depths.tobytes()) not in pieces:
            pieces[key] = pieces_of(depths, sides, nearest=False, max_gap=max_gap)
        found.append(Process(record, depths, parted(depths, sides), pieces[key], seed))
    return found


@dataclass(frozen=True, eq=False)
class Drawing(AtAges):
    """Resampling with ``method="conditional"``."""

    records: Sequence[Record]
    breaks: Breaks
    max_gap: float | None
    seed: int

    def setup(self, frame: Frame) -> tuple[Floats, list[Process]]:
        return self.ages, processes_of(self.records, frame, self.breaks, self.max_gap, self.seed)

    @staticmethod
    def fill(shared: Any, curves: Curves, columns: Index, rows: slice, out: NDArray[Any]) -> None:
        (ages, processes), curves = shared, curves.rows(rows)
        grid = Grid.of(ages[as_key(columns[0])], curves.frame)
        # Ages in either order are written as a slice, which is several times faster.
        steps = np.unique(np.diff(grid.slots))
        slots: Any = slice(None, None, int(steps[0])) if steps.size == 1 else grid.slots
        for some, depths in curves.inverted(grid):
            for place, proxy in enumerate(columns[1]):
                out[some, slots, place] = processes[proxy].draw(depths, curves.keys[some])
