"""One proxy's fitted process, ready to be drawn."""

from dataclasses import dataclass, field
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xr_agedepth._types import Bools, Floats
from xr_agedepth.chronology import kernels
from xr_agedepth.chronology.conditional import bridges
from xr_agedepth.chronology.conditional.fitting import (
    SHORTEST_STEP,
    Settings,
    draw_settings,
    fitted_samples,
)
from xr_agedepth.chronology.conditional.normals import hashed, normals_for
from xr_agedepth.chronology.conditional.states import conditionals
from xr_agedepth.chronology.conditional.warping import warped
from xr_agedepth.chronology.proxies import Record

# Settings times samples. A longer record gets fewer settings, and has less doubt about them.
_MOST_STATES, _MOST_SIDE = 6000, 12


@dataclass(eq=False)
class Process:
    """A proxy that is fitted when it is first drawn, so only if it is wanted."""

    record: Record
    depths: Floats  # Slump-free.
    parted: Bools  # Whether a hiatus lies between each two samples.
    pieces: kernels.Pieces
    seed: int
    _fit: tuple[kernels.Warp, kernels.Fit] | None = field(default=None, init=False)

    def draw(self, depths: Floats, rows: kernels.Keys) -> Floats:
        """The proxy at ``depths``, which has a row for each of the iterations' keys, ``rows``."""
        if not self.depths.size:
            return np.full(depths.shape, np.nan)
        warp, fit = self._fit = self._fit or self._fitted()
        found = np.empty(depths.shape)
        tables = bridges.tables(self.record.thickness is not None)
        kernels.draw_between(depths, rows, self.pieces, fit, tables, found)
        kernels.unwarp(found.reshape(-1), warp, _exponentials(found, warp).reshape(-1))
        return found

    def _fitted(self) -> tuple[kernels.Warp, kernels.Fit]:
        steps, count = np.diff(self.depths), self.depths.size
        usual = np.median(steps[steps > 0]) if steps.any() else 1.0
        scaled = np.where(self.parted, 2 * kernels.UNRELATED, steps / usual)
        positions = np.concatenate([[0.0], np.cumsum(scaled)])
        some = fitted_samples(count)
        warp, values, errors = warped(self.record, some)
        side = min(max(isqrt(_MOST_STATES // count), 1), _MOST_SIDE)
        settings = draw_settings(positions[some], values[some], errors[some], side)

        covers = np.zeros(count)
        if (thickness := self.record.thickness) is not None:
            covers[:-1] = (thickness[:-1] + thickness[1:]) / 2 / np.where(steps, steps, np.inf)
            covers = covers.clip(max=bridges.MOST_COVER)
        nodes, stretches = _nodes(settings, scaled, values, errors, covers)
        keys, own_key = _sample_keys(self.depths), self.record.key(self.seed)
        nodes["key"][:, 1:-1] = keys >> np.uint64(32)
        seed_key = hashed(*np.frombuffer(str(self.seed).encode(), np.uint8))
        return warp, kernels.Fit(
            nodes.ravel(),
            stretches.ravel(),
            np.column_stack([settings.level, settings.sd, settings.nugget]),
            normals_for(positions, values, hashed(keys, seed_key), own_key),
            *(np.uint64(seed_key), np.uint64(own_key), side, count, warp.centre, warp.spread),
        )


def _exponentials(found: Floats, warp: kernels.Warp) -> Floats:
    """What `unwarp` needs of a logarithm, which NumPy works out several times faster than Numba."""
    if np.isinf(warp.low) and np.isinf(warp.high):
        return found
    powers = -np.maximum(found, warp.first) if np.isinf(warp.low) else np.minimum(found, warp.last)
    return np.exp(powers, out=powers)


def _sample_keys(depths: Floats) -> kernels.Keys:
    """Rounded to single precision, so that the depths of two proxies agree; yet all distinct."""
    rounded = (depths + 0.0).astype(np.float32)
    repeats = np.arange(depths.size) - np.searchsorted(rounded, rounded)
    return hashed(rounded.view(np.uint32), repeats)


def _nodes(
    settings: Settings, steps: Floats, values: Floats, errors: Floats, covers: Floats
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The nodes and stretches of a `kernels.Fit`, over (setting, sample), with no keys."""
    smooth, rate, sd, nugget, level = (x[:, None] for x in settings)
    steps = np.pad(rate * steps, [(0, 0), (1, 1)], constant_values=kernels.UNRELATED)
    steps = np.maximum(steps, np.where(smooth, SHORTEST_STEP, 1e-9))
    scatter = nugget**2 + errors**2
    terms = conditionals(steps[:, :-1], smooth, (values - level) / sd, scatter / sd**2)
    roots = nugget / np.sqrt(scatter), errors / np.sqrt(scatter)
    rows, slope_factors, noise_factors = bridges.process_rows(steps[:, 1:], smooth, covers)
    below = (slope_factors, noise_factors, rows, bridges.nugget_rows(covers))
    found = []
    for dtype, columns in (
        (kernels.NODE, (*terms, *roots)),
        (kernels.STRETCH, (values - level, errors, *below)),
    ):
        found.append(np.zeros((len(rate), values.size + 2), dtype))
        for name, column in zip(dtype.names or (), columns, strict=False):
            found[-1][name][:, 1:-1] = column
    return found[0], found[1]
