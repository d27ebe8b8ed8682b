"""Loops over the iterations of each column of a block, which is (iteration, column)."""

from xr_agedepth.reductions.kernels.counting import count_classes, count_reaching, mark_inside
from xr_agedepth.reductions.kernels.moments import (
    COUNT,
    HIGH,
    LOW,
    MEAN,
    MOMENTS,
    SQUARES,
    accumulate,
    add_squares,
)
from xr_agedepth.reductions.kernels.ranks import order_statistics
from xr_agedepth.reductions.kernels.smoothing import (
    BANDWIDTH,
    GRID,
    OFFSET,
    REACH,
    STRETCH,
    bin_values,
    node_counts,
    smooth,
)

__all__ = [
    "BANDWIDTH",
    "COUNT",
    "GRID",
    "HIGH",
    "LOW",
    "MEAN",
    "MOMENTS",
    "OFFSET",
    "REACH",
    "SQUARES",
    "STRETCH",
    "accumulate",
    "add_squares",
    "bin_values",
    "count_classes",
    "count_reaching",
    "mark_inside",
    "node_counts",
    "order_statistics",
    "smooth",
]
