"""Proxies on an age axis, for every iteration."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, DTypeLike, NDArray

from xr_agedepth._history import provenance
from xr_agedepth._inputs.choices import as_seed, one_of
from xr_agedepth._lazy.jobs import Job
from xr_agedepth._lazy.planned import Index, Positions, as_key
from xr_agedepth._types import Floats, Ints
from xr_agedepth.chronology import gaps, kernels
from xr_agedepth.chronology.breaks import Breaks, breaks_of
from xr_agedepth.chronology.conditional.drawing import Drawing
from xr_agedepth.chronology.curves import Curves, Frame, Grid
from xr_agedepth.chronology.ensemble import Ensemble
from xr_agedepth.chronology.grids import cell_edges, round_grid
from xr_agedepth.chronology.inversion import AtAges, age_coordinate
from xr_agedepth.chronology.pieces import hiatus_sides, pieces_of
from xr_agedepth.chronology.proxies import Record, records

Method = Literal["linear", "nearest", "mean", "conditional"]
MOST_DEFAULT_AGES = 2000


def resample(
    core: xr.Dataset,
    age: ArrayLike | None = None,
    *,
    proxies: str | Iterable[str] | None = None,
    method: Method = "linear",
    max_gap: float | None = None,
    noise: bool = True,
    seed: int | None = 0,
    dtype: DTypeLike = float,
) -> xr.DataArray:
    """Invert every curve at each age, and read the proxies at that depth.

    Lazy. A value is NaN outside the iteration's ages, outside the proxy's measured depths, and
    between the samples on either side of a hiatus.

    Parameters
    ----------
    core : Dataset
    age : array-like, optional
        Ages on the core's scale, in any order. By default, round numbers about as far apart as
        the samples, for which the first iterations are read at once.
    proxies : str or list of str, optional
        By default, all.
    method : {"linear", "nearest", "mean"}
        The line between the two neighbouring samples; the sample nearest in depth; or the exact
        mean of that line over the time of each age's cell. Cells meet midway between ages, and
        one with a blank part is NaN.
    max_gap : float, optional
        Leave blank what lies between samples further apart than this, in the unit of depth. By
        default a stretch is blank if it is over 20 times the usual spacing on both sides of it,
        and over 2% of the record. ``np.inf`` blanks none.
    noise : bool
        Add one normal draw of its measurement error to each sample in each iteration.
    seed : int
        The draws depend on it, but not on chunks, scheduler, scale, ages or the other proxies.
    dtype : {float64, float32}

    Returns
    -------
    DataArray
        The cube, ``(iteration, age, proxy)``, with the coordinate ``proxy_units``. Its attribute
        ``blanked_gaps`` lists the depths of any stretches that ``max_gap`` left blank.

    Warns
    -----
    UserWarning
        If over a quarter of a proxy's samples lie beyond the age model.

    Notes
    -----
    For the curve ``G`` of one iteration and the proxy ``p`` by depth, the value at the age ``g`` is
    ``p(inverse of G at g)``. Curves are straight between their knots. Measurement errors are
    normal, and independent between samples.

    References
    ----------
    Aquino-López and co-authors, Bayesian approaches to proxy uncertainty quantification in
    paleoecology.

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> xa.tutorial.core(iterations=100).agedepth.resample(range(0, 2000, 10)).shape
    (100, 200, 3)
    """
    chosen = records(core, proxies, errors=noise)
    for record in chosen if proxies is not None or len(chosen) == 1 else ():
        _check_on_core(core, [record])
    _check_on_core(core, chosen)
    grid = default_grid(core, chosen) if age is None else age
    cube = resample_records(
        core, chosen, grid, method=method, max_gap=max_gap, noise=noise, seed=seed, dtype=dtype
    )
    cube.attrs.update(
        gaps.report(gaps.blanked(core, chosen, max_gap), gaps.beyond_model(core, chosen))
    )
    return cube


def _check_on_core(core: xr.Dataset, chosen: Sequence[Record]) -> None:
    knots = core.variables["depth"].to_numpy() if "depth" in core.variables else np.zeros(0)
    if knots.size and not any(
        r.depth.size and r.depth[0] <= knots.max() and r.depth[-1] >= knots.min() for r in chosen
    ):
        raise ValueError(
            f"No sample of {', '.join(repr(r.name) for r in chosen)} lies within the age model, "
            f"{knots.min():g} to {knots.max():g}, outside its slumps. Check the depths "
            f"and their unit."
        )


def resample_records(
    core: xr.Dataset,
    chosen: Sequence[Record],
    age: ArrayLike,
    *,
    method: Method = "linear",
    max_gap: float | None = None,
    noise: bool = True,
    seed: int | None = 0,
    dtype: DTypeLike = float,
    must_overlap: bool = True,
) -> xr.DataArray:
    """`resample` for records at hand. Ages that all miss the core may be allowed to give NaN."""
    one_of("method", method, get_args(Method))
    if max_gap is not None and not max_gap >= 0:
        raise ValueError(f"max_gap is a distance in depth and cannot be {max_gap}.")
    if np.dtype(dtype) not in (np.float64, np.float32):
        raise ValueError(f"dtype must be float64 or float32, not {np.dtype(dtype)}.")
    seed = as_seed(seed)
    ensemble = Ensemble.of(core, slump_free=True)
    axis = age_coordinate(ensemble, age)
    job: Job
    if method == "conditional":
        given = chosen if noise else [record._replace(error=None) for record in chosen]
        job = Drawing(axis.data, must_overlap, given, breaks_of(core), max_gap, seed)
    else:
        cells = _cells(axis.data) if method == "mean" else None
        reading = (chosen, breaks_of(core), method, max_gap, seed if noise else None)
        job = _Resampling(axis.data, must_overlap, cells, *reading)
    coords = {
        **ensemble.iteration_coords(),
        "age": axis,
        "proxy": ("proxy", [r.name for r in chosen], {"long_name": "proxy"}),
        "proxy_units": ("proxy", [r.units for r in chosen], {"long_name": "units of the proxy"}),
    }
    attrs = provenance(
        core.attrs, "resample", method=method, max_gap=max_gap, noise=noise, seed=seed
    )
    attrs["long_name"] = "proxy value"
    data = ensemble.apply(job, (axis.size, len(chosen)), dtype)
    return xr.DataArray(data, coords, ("iteration", "age", "proxy"), "proxies", attrs)


def _cells(ages: Floats) -> Floats:
    distinct, place = np.unique(ages, return_inverse=True)
    if distinct.size < 2:
        raise ValueError("method='mean' needs two or more ages, to set the width of their cells.")
    edges = cell_edges(distinct)
    return np.column_stack([edges[place], edges[place + 1]])


def default_grid(core: xr.Dataset, chosen: Sequence[Record]) -> Floats:
    """Round ages over the span of the samples, at most as far apart as the closest-set proxy's."""
    ensemble = Ensemble.of(core)
    knots = ensemble.frame.knots
    head = ensemble.head()
    known = np.isfinite(head).any(axis=0)
    knots, median = knots[known], np.nanmedian(head[:, known], 0)
    dated = [np.interp(r.depth, knots, median) for r in chosen if knots.size]
    dated = [ages for ages in dated if ages.size and np.ptp(ages) > 0]
    if not dated:
        raise ValueError("The samples span no time, so no ages can be chosen for them. Give age=.")
    low, high = min(ages.min() for ages in dated), max(ages.max() for ages in dated)
    step = min(float(np.median(np.diff(np.unique(ages)))) for ages in dated)
    # Rounding the step down can make it 2.5 times smaller.
    step = np.clip(step, 2.5 * (high - low) / (MOST_DEFAULT_AGES - 1), (high - low) / 10)
    return round_grid(low, high, step)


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


class _Setup(NamedTuple):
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
class _Resampling(AtAges):
    cells: Floats | None
    records: Sequence[Record]
    breaks: Breaks
    method: Method
    max_gap: float | None
    seed: int | None

    def setup(self, frame: Frame) -> _Setup:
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
        return _Setup(where, groups, [homes[p] for p in sorted(homes)])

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
