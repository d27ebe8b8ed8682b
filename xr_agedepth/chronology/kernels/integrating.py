"""Integrals by depth of the product of two functions that are straight within each piece.

A function is given by its values at a quarter and at three quarters of each piece.
"""

import numpy as np

from xr_agedepth._jit import kernel, leaf_kernel
from xr_agedepth._types import Floats, Ints


@leaf_kernel
def _part(edges: Floats, f: Floats, g: Floats, j: int, a: float, b: float) -> float:
    """From the depth ``a`` to ``b``, both in piece ``j``."""
    if abs(b - a) <= 1e-11 * max(abs(a), abs(b)):  # Rounding may reach into a blank piece.
        return 0.0
    width = edges[j + 1] - edges[j]
    f_rise, g_rise = 2 * (f[2 * j + 1] - f[2 * j]), 2 * (g[2 * j + 1] - g[2 * j])
    middle, share = ((a + b) / 2 - edges[j]) / width - 0.25, (b - a) / width
    mean = (f[2 * j] + middle * f_rise) * (g[2 * j] + middle * g_rise)
    return float(abs(b - a) * (mean + f_rise * g_rise * share * share / 12))


@kernel
def integrate(edges: Floats, f: Floats, g: Floats, ends: Floats, pieces: Ints, out: Floats) -> None:
    """Write the integral of ``f * g`` between the two ``ends`` of each cell, for each row.

    ``ends`` and the ``pieces`` that they lie in are over (row, cell, 2). A cell that has the first
    end of the one before, and reaches further from it, carries on its sum.
    """
    for i in range(out.shape[0]):
        origin, step, j, total = np.nan, 0, 0, 0.0
        for cell in range(out.shape[1]):
            a, b = ends[i, cell, 0], ends[i, cell, 1]
            first, last = pieces[i, cell, 0], pieces[i, cell, 1]
            if np.isnan(a + b) or first == last:
                out[i, cell] = np.nan if np.isnan(a + b) else _part(edges, f[i], g[i], last, a, b)
                continue
            down = int(last > first)
            if a != origin or step != 2 * down - 1 or (last - j) * step < 0:
                origin, step = a, 2 * down - 1
                j, total = first + step, _part(edges, f[i], g[i], first, a, edges[first + down])
            while j != last:
                total += _part(edges, f[i], g[i], j, edges[j], edges[j + 1])
                j += step
            out[i, cell] = total + _part(edges, f[i], g[i], last, edges[last + 1 - down], b)
