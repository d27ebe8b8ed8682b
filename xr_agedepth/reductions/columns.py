"""What reductions start from: an array with its iterations first, and labels for their results."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import dask.array as da
import xarray as xr

from xr_agedepth._history import provenance
from xr_agedepth._lazy import chunks as sizes
from xr_agedepth._lazy.planned import is_planned
from xr_agedepth._types import Variable
from xr_agedepth.reductions.folding import part_of

# Stacking repeats each variable along the dimensions that it lacks.
_MOST_REPEATS = 16


def with_iterations(obj: xr.DataArray | xr.Dataset) -> xr.DataArray:
    """The array to reduce. A Dataset gives its variables over iterations, stacked if several."""
    if "iteration" not in obj.dims:
        raise ValueError(
            f"There is no 'iteration' dimension to reduce, only {tuple(obj.dims)}. Use a cube, as "
            f"from core.agedepth.resample(), and select one iteration with a list."
        )
    if not obj.sizes["iteration"] or 0 in obj.sizes.values():
        raise ValueError(
            f"There is nothing to reduce: the sizes are {dict(obj.sizes)}. A slice of ages must "
            f"run the same way as the age axis."
        )
    if isinstance(obj, xr.DataArray):
        return obj
    names = [name for name, variable in obj.data_vars.items() if "iteration" in variable.dims]
    if len(names) == 1:
        return obj[names[0]].assign_attrs({**obj.attrs, **obj[names[0]].attrs})
    if prod(obj[names].sizes.values()) > _MOST_REPEATS * max(obj[name].size for name in names):
        raise ValueError(
            f"The variables {names} have dimensions too different to be reduced together. "
            f"Pick one, as in result[{names[0]!r}]."
        )
    units = [str(obj[name].attrs.get("units", "")) for name in names]
    return obj[names].to_dataarray("variable").assign_coords(variable_units=("variable", units))


@dataclass(frozen=True)
class Columns:
    """An array's values over (iteration, *dims), in blocks that suit a reduction."""

    array: xr.DataArray
    data: da.Array
    dims: tuple[Hashable, ...]

    @classmethod
    def of(cls, obj: xr.DataArray | xr.Dataset, min_coverage: float) -> "Columns":
        if not 0 <= min_coverage <= 1:
            raise ValueError(f"min_coverage is a share from 0 to 1, and cannot be {min_coverage}.")
        array = with_iterations(obj)
        if array.dtype.kind not in "iufb":
            raise TypeError(f"Only numbers can be reduced, not {array.dtype}.")
        dims = tuple(dim for dim in array.dims if dim != "iteration")
        data = _in_columns(sizes.lazy(array), array.get_axis_num("iteration"), array.chunks is None)
        return cls(array, data, dims)

    def coords(self, without: Sequence[Hashable] = ()) -> dict[Hashable, Variable]:
        """The coordinates that outlive the iterations and the dimensions ``without``."""
        gone = {"iteration", *without}
        return {n: v for n, v in self.array.coords.variables.items() if gone.isdisjoint(v.dims)}

    @property
    def shared_axes(self) -> tuple[int, ...]:
        """Which of ``dims`` run along the core, so that one grid of values serves all of them."""
        return tuple(k for k, dim in enumerate(self.dims) if dim in ("age", "depth"))

    def shared(self, values: da.Array) -> tuple[tuple[Hashable, ...], da.Array]:
        """The other dimensions, and ``values``, which are one block, over them alone."""
        axes = self.shared_axes
        dims = tuple(dim for k, dim in enumerate(self.dims) if k not in axes)
        return dims, part_of(
            values, tuple(0 if k in axes else slice(None) for k in range(values.ndim))
        )

    def attrs(self, kind: str, **settings: Any) -> dict[Hashable, Any]:
        attrs = provenance(self.array.attrs, kind, **settings)
        return {**attrs, "agedepth_kind": kind, "iterations": self.array.sizes["iteration"]}

    def value_attrs(self) -> dict[str, Any]:
        """What describes the values themselves, for results in their units."""
        attrs: Mapping[Hashable, Any] = self.array.attrs
        return {key: attrs[key] for key in ("long_name", "units", "scale") if key in attrs}


def _in_columns(data: da.Array, axis: int, unchunked: bool) -> da.Array:
    """Iterations first, and in one chunk wherever that takes little memory."""
    count = data.shape[axis]
    rest = [k for k in range(data.ndim) if k != axis]
    column_group = data.size // (data.npartitions // data.numblocks[axis])
    fits = count <= sizes.LARGE_BLOCK and (unchunked or data.size <= sizes.GATHERED)
    if fits and (unchunked or data.numblocks[axis] > 1):
        chunks = sizes.tile([data.shape[k] for k in rest], sizes.block_size(data.shape) // count)
        data = data.rechunk((*chunks[:axis], (count,), *chunks[axis:]))
    elif column_group <= sizes.GATHERED // 2 and not is_planned(data):
        data = data.rechunk({axis: -1})
    return data.transpose(axis, *rest) if axis else data
