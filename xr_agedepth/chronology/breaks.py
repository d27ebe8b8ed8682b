"""Hiatuses, boundaries and slumps: declaring them, and how a core stores them.

A hiatus is two knots, at its depth and at the next floating-point number, so that its two ages
are in ``age`` and depths stay unique. A slump is a run of knots with one age. Both are listed in
the attributes of the coordinate ``breaks``, which follows ``age`` through every selection. Its
values are the knots' depths, to reveal depths that were changed afterwards.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import xarray as xr

from xr_agedepth._inputs.choices import one_of
from xr_agedepth._inputs.numbers import as_grid
from xr_agedepth._lazy.arrays import by_iteration, read_now
from xr_agedepth._lazy.mapping import apply
from xr_agedepth._types import Bools, Floats
from xr_agedepth.chronology.core import ages_of, depth_sign, in_depth_order, with_step
from xr_agedepth.chronology.knots import level_slump, split_section
from xr_agedepth.chronology.scales import scale_of


class Breaks(NamedTuple):
    """A core's hiatus depths, and its slumps as rows of (top, bottom)."""

    hiatuses: Floats
    slumps: Floats

    def gaps(self, knots: Floats) -> Bools:
        """Whether the section between each two knots holds a hiatus."""
        return np.diff(np.searchsorted(self.hiatuses, knots)) > 0

    def in_slump(self, depths: Floats) -> Bools:
        inside = (depths[:, None] >= self.slumps[:, 0]) & (depths[:, None] <= self.slumps[:, 1])
        return np.asarray(inside.any(axis=1))

    def slump_free(self, depths: Floats) -> Floats:
        """Depths with the slumps above them taken out."""
        for top, bottom in self.slumps[::-1]:
            depths = np.where(depths > top, np.maximum(top + (depths - bottom), top), depths)
        return depths


def breaks_of(core: xr.Dataset | xr.DataArray) -> Breaks:
    attrs = core["breaks"].attrs if "breaks" in core.coords else {}
    if attrs and not np.array_equal(read_now(core["breaks"]), core["depth"]):
        raise ValueError(
            "The core's depths were changed after its hiatuses or slumps were declared. Change "
            "the proxies' depths instead, or .drop_vars('breaks') and declare them again."
        )
    hiatuses, slumps = (np.array(attrs.get(k, []), float, ndmin=1) for k in Breaks._fields)
    return Breaks(hiatuses, slumps.reshape(-1, 2))


def with_hiatus(
    core: xr.Dataset,
    depth: float | Sequence[float],
    *,
    side: Literal["above", "below"] | None = None,
) -> xr.Dataset:
    """Declare a hiatus: one depth with two ages, and nothing recorded between them.

    Lazy. In each iteration the sections above and below are extended to the hiatus, as rbacon
    does, which gives its two ages. An iteration in which they leave no gap keeps its straight
    line. Ages in the gap have no depth, and no proxy is blended across the hiatus. A sample at
    its very depth belongs to the sediment above.

    Parameters
    ----------
    core : Dataset
    depth : float or list of float
        In the core's unit of depth.
    side : {"above", "below"}, optional
        For a hiatus exactly on a knot, the section whose ages hold the gap. By default, the one
        with the longer gap.

    Examples
    --------
    >>> import xarray as xr, xr_agedepth
    >>> ages = [[0.0, 100.0, 1200.0, 1300.0]]
    >>> core = xr.Dataset({"age": (("iteration", "depth"), ages)}, {"depth": [0, 10, 20, 30]})
    >>> core.agedepth.with_hiatus(15).agedepth.depth_at([150, 600, 1200]).values
    array([[15., nan, 20.]])
    """
    one_of("side", side, ("above", "below", None))
    for at in np.sort(as_grid(depth, "The hiatus depth")):
        hiatuses, slumps = breaks_of(core)
        if at in hiatuses:
            continue
        if ((slumps[:, 0] < at) & (at < slumps[:, 1])).any():
            raise ValueError(
                f"The hiatus at {at:g} lies inside a slump. Put it on one of its limits."
            )
        core = _split(core, at, [at, np.nextafter(at, np.inf)], side)
        core = _declare(core, Breaks(np.union1d(hiatuses, at), slumps))
    return with_step(core, "with_hiatus", depth=depth)


def with_boundary(core: xr.Dataset, depth: float) -> xr.Dataset:
    """Bend each curve at ``depth``, to which the section below is extended, as rbacon 4 does."""
    return _declare(_split(core, depth, [depth], "above"), breaks_of(core))


def _split(core: xr.Dataset, at: float, added: list[float], side: str | None) -> xr.Dataset:
    knots = ages_of(core)["depth"].to_numpy().astype(float)
    if not knots[0] <= at <= knots[-1] or at == (knots[-1] if side == "below" else knots[0]):
        raise ValueError(f"Depth {at:g} is not inside the core, {knots[0]:g} to {knots[-1]:g}.")
    breaks = breaks_of(core)
    others = breaks.hiatuses
    # Knots that differ from `at` by rounding alone are taken to be on it.
    near = np.isclose(knots, at, rtol=1e-12, atol=0) & ~np.isin(knots, np.nextafter(others, np.inf))
    knots = np.where(near, at, knots)
    kept = knots != at
    new = np.sort(np.concatenate([knots[kept], added]))
    rule = partial(
        split_section,
        knots=breaks.slump_free(knots),
        usable=~breaks.gaps(knots),
        above=int((knots < at).sum()),
        below=int((knots <= at).sum()),
        at=float(breaks.slump_free(np.array([at]))[0]),
        side=side,
        gap=len(added) == 2,
        sign=depth_sign(scale_of(core["age"])),
    )
    # Of a repeated depth, the last knot becomes the lower side, and keeps what was measured on it.
    old = knots.copy()
    old[np.flatnonzero(~kept)[1:][-1:]] = added[-1]
    return _reknot(core, old, new, rule)


def with_slump(core: xr.Dataset, top: float, bottom: float) -> xr.Dataset:
    """Declare a slump or a tephra: many depths with one age.

    Lazy. Samples from ``top`` to ``bottom``, both included, are left out, and their neighbours
    are joined as if the layer were not there. Where the model's ages differ across the layer,
    each iteration gives all of it the age midway between its first and last knots.

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> core = xa.tutorial.core(iterations=10).agedepth.with_slump(30, 34)
    >>> ages = core.agedepth.age_at([30, 34]).values
    >>> bool((ages[:, 0] == ages[:, 1]).all())
    True
    """
    knots = ages_of(core)["depth"].to_numpy().astype(float)
    hiatuses, slumps = breaks_of(core)
    if not (np.isfinite([top, bottom]).all() and top < bottom):
        raise ValueError(
            f"A slump's top must be above its bottom; they are {top:g} and {bottom:g}."
        )
    if bottom <= knots[0] or top >= knots[-1]:
        raise ValueError(
            f"The slump {top:g} to {bottom:g} is not inside the core, "
            f"{knots[0]:g} to {knots[-1]:g}."
        )
    joined = (slumps[:, 0] <= bottom) & (slumps[:, 1] >= top)
    top, bottom = min([top, *slumps[joined, 0]]), max([bottom, *slumps[joined, 1]])
    if ((top < hiatuses) & (hiatuses < bottom)).any():
        raise ValueError(
            f"The slump {top:g} to {bottom:g} holds a hiatus. Declare one or the other."
        )
    first = max(np.nextafter(top, np.inf) if top in hiatuses else top, knots[0])
    last = min(bottom, knots[-1])
    new = np.sort(np.concatenate([knots, np.setdiff1d([first, last], knots)]))
    rule = partial(level_slump, knots=knots, new=new, top=first, bottom=last)
    slumps = np.array(sorted([*map(tuple, slumps[~joined]), (top, bottom)]), float)
    core = _declare(_reknot(core, knots, new, rule), Breaks(hiatuses, slumps))
    return with_step(core, "with_slump", top=top, bottom=bottom)


def insert_slumps(core: xr.Dataset, limits: Sequence[tuple[float, float]]) -> xr.Dataset:
    """Stretch an ensemble on the slump-free scale to true depths, given the slumps' true limits."""
    for top, bottom in sorted(limits):
        core = in_depth_order(core)
        hiatuses, slumps = breaks_of(core)
        knots = core["depth"].to_numpy()
        sides = [np.isin(knots, h) for h in (hiatuses, np.nextafter(hiatuses, np.inf))]
        # Rounded, so that a depth that is meant to be 40.1 is that. A hiatus on the slump's own
        # level goes under it, since what lies on a hiatus belongs to the sediment above.
        hiatuses = np.where(hiatuses > top - 1e-9, np.round(hiatuses + bottom - top, 9), hiatuses)
        knots = np.where(knots > top + 1e-9, np.round(knots + bottom - top, 9), knots)
        knots[sides[0]], knots[sides[1]] = hiatuses, np.nextafter(hiatuses, np.inf)
        core = core.assign_coords(depth=("depth", knots, core["depth"].attrs))
        core = _declare(core, Breaks(hiatuses, slumps))
        if bottom > knots[0] and top < knots[-1]:
            core = with_slump(core, top, bottom)
    return core


def _reknot(core: xr.Dataset, old: Floats, new: Floats, rule: Callable[..., Any]) -> xr.Dataset:
    """The core on the knots ``new``, to whose ages ``rule`` turns a block of the old ones."""
    core = in_depth_order(core)
    ages = by_iteration(ages_of(core), whole=("depth",))
    (data,) = apply(rule, [xr.DataArray(ages.variable)], [["depth"]], [{"depth": new.size}])
    # Whatever else lies on the knots keeps its depths, and is missing at the added ones.
    source = np.minimum(np.searchsorted(old, new) + _repeat_number(new), old.size - 1)
    known = xr.Variable("depth", old[source] == new)
    moved = core.drop_vars(["age", "depth", "breaks"], errors="ignore")
    on_knots = [name for name, variable in moved.variables.items() if "depth" in variable.dims]
    moved = moved.isel(depth=source, missing_dims="ignore")
    moved = moved.assign({name: moved.variables[name].where(known) for name in on_knots})
    moved = moved.assign_coords(depth=("depth", new, core["depth"].attrs))
    return moved.assign(age=(ages.dims, data.data, ages.attrs))


def _repeat_number(depths: Floats) -> Any:
    return np.arange(depths.size) - np.searchsorted(depths, depths)


def _declare(core: xr.Dataset, breaks: Breaks) -> xr.Dataset:
    listed = {name: np.ravel(depths) for name, depths in breaks._asdict().items() if depths.size}
    if not listed:
        return core
    attrs = {"long_name": "depth of the knot, with the hiatuses and slumps as attributes", **listed}
    return core.assign_coords(breaks=("depth", core["depth"].to_numpy(), attrs))
