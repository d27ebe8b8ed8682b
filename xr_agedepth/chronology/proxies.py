"""Proxies on a core: attaching a table, their measurement errors, and their measured samples."""

import hashlib
from collections.abc import Collection, Hashable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from xr_agedepth._inputs.numbers import LARGEST, as_floats
from xr_agedepth._lazy.arrays import read_now
from xr_agedepth._types import Floats, Ints, Variable
from xr_agedepth.chronology.breaks import breaks_of
from xr_agedepth.chronology.core import ages_of, with_step
from xr_agedepth.chronology.depths import in_unit, on_core_depths
from xr_agedepth.chronology.measurement_errors import (
    CHECKSUM_SUFFIX,
    ERROR_SUFFIX,
    ErrorReader,
    with_error,
)
from xr_agedepth.chronology.thickness import (
    THICKNESS,
    thickness_of,
    thickness_variable,
    unused_name,
)

Errors = Mapping[str, ArrayLike | str]
_RESERVED = ("age", "depth", "iteration", "sample_depth", "breaks")


class Record(NamedTuple):
    """One proxy's measured samples, by rising depth."""

    name: str
    units: str
    depth: Floats
    value: Floats
    error: Floats | None
    thickness: Floats | None = None  # Of the slices, and zero where it is not known.

    def key(self, seed: int | None) -> int:
        """What sets a proxy's errors apart: from another proxy's, and from another core's."""
        content = f"{seed} {self.name}".encode() + self.depth.tobytes() + self.value.tobytes()
        return int.from_bytes(hashlib.sha256(content).digest()[:8])


def proxy_names(core: xr.Dataset) -> list[Hashable]:
    return [
        name
        for name, variable in core.data_vars.variables.items()
        if variable.dims in (("depth",), ("sample_depth",)) and variable.dtype.kind in "iufb"
    ]


def records(
    core: xr.Dataset, proxies: str | Iterable[str] | None = None, *, errors: bool = True
) -> list[Record]:
    """The named proxies, or all: replicates averaged, and samples in slumps left out.

    A step that does not use ``errors`` gets none, and is not refused for any that are in doubt.
    """
    names = {str(name): name for name in proxy_names(core)}
    if not names:
        raise ValueError("The core has no proxies. Add them with .agedepth.with_proxies(table).")
    if proxies is None:
        chosen = list(names)
    else:
        chosen = [proxies] if isinstance(proxies, str) else [str(name) for name in proxies]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"proxies must name one or more proxies, each once; it is {chosen}.")
    breaks, reader = breaks_of(core), ErrorReader(core)
    found = []
    for label in chosen:
        name = names[_known(label, names, "proxy")]
        record = _record(core, name, reader.of(name) if errors else None)
        if breaks.slumps.size:
            kept = ~breaks.in_slump(record.depth)
            by_sample: list[Any] = [None if x is None else x[kept] for x in record[2:]]
            record = Record(record.name, record.units, *by_sample)
        found.append(record)
    return found


def _known(name: str, names: Collection[Hashable], what: str) -> str:
    if name not in names:
        listed = [str(n) for n in names]
        close = get_close_matches(str(name), listed, 1)
        hint = f"Did you mean {close[0]!r}? " if close else ""
        raise KeyError(f"There is no {what} {name!r}. {hint}There are: {', '.join(listed[:40])}.")
    return name


def _record(core: xr.Dataset, name: Hashable, error: Floats | None) -> Record:
    variable = core.variables[name]
    if "unusable" in variable.attrs:
        raise ValueError(variable.attrs["unusable"])
    (dim,) = variable.dims
    if dim not in core.coords:
        raise ValueError(f"{name!r} has no depths. Add them with .assign_coords({dim}=depths).")
    depth, value = (read_now(core.variables[key]).astype(float) for key in (dim, name))
    _check(name, depth, value, error)
    measured = ~np.isnan(value)
    depth, value = depth[measured], value[measured]
    error = None if error is None else error[measured]
    thickness = thickness_of(core, name)
    thickness = None if thickness is None else np.nan_to_num(thickness[measured])
    if (depth[1:] <= depth[:-1]).any():
        depth, group = np.unique(depth, return_inverse=True)
        value, error = _averaged(group, depth.size, value, error)
        thickness = None if thickness is None else _averaged(group, depth.size, thickness, None)[0]
    return Record(str(name), str(variable.attrs.get("units", "")), depth, value, error, thickness)


def _check(name: Hashable, depth: Floats, value: Floats, error: Floats | None) -> None:
    measured = ~np.isnan(value)
    faults = {
        "has no depth for a value": (measured & ~(abs(depth) <= LARGEST), "Remove that row"),
        "is infinite": (np.isinf(value), "Use NaN for what was not measured"),
        "is too large to be a measurement": (abs(value) > LARGEST, "Use NaN for a no-data code"),
    }
    if error is not None:
        remedy = "Errors are standard deviations: give zero or more for each measured sample"
        faults["has a negative error"] = (measured & (error < 0), remedy)
        faults["has a missing or infinite error"] = (measured & ~(error <= LARGEST), remedy)
    for fault, (where, remedy) in faults.items():
        if where.any():
            raise ValueError(f"{name!r} {fault} at depth {depth[where][0]:g}. {remedy}.")


def _averaged(
    group: Ints, size: int, value: Floats, error: Floats | None
) -> tuple[Floats, Floats | None]:
    """The mean of each group's measured values, and the error of that mean."""
    measured = ~np.isnan(value)
    group = group[measured]
    count = np.bincount(group, minlength=size).astype(float)
    count[count == 0] = np.nan
    mean = np.bincount(group, value[measured], size) / count
    if error is None:
        return mean, None
    return mean, np.sqrt(np.bincount(group, error[measured] ** 2, size)) / count


def with_errors(core: xr.Dataset, errors: Errors) -> xr.Dataset:
    """Give measurement errors to proxies that are already on the core.

    Parameters
    ----------
    core : Dataset
    errors : mapping
        For each proxy its standard deviation: a number, an array with a value for each of its
        depths, or the name of the variable that holds them, which then stops being a proxy.
        A proxy that is changed afterwards, or calculated from one with errors, is refused by
        `resample` until it is given its own.

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> core = xa.tutorial.core(iterations=10).agedepth.with_errors({"Pb": 0.5})
    >>> float(core["Pb_measurement_sd"][0])
    0.5
    """
    if not isinstance(errors, Mapping):
        raise TypeError("errors must map each proxy to its error, as in errors={'Pb': 'Pb_sd'}.")
    proxies = {name: core.variables[name] for name in proxy_names(core)}
    # What is later calculated from bare values can then be told by its lack of a name.
    variables = {name: _named(name, proxy) for name, proxy in proxies.items()}
    coords: dict[str, Any] = {}
    for name, error in errors.items():
        proxy = variables[_known(name, proxies, "proxy")]
        depths = core.variables.get(proxy.dims[0], xr.Variable(proxy.dims, np.arange(proxy.size)))
        values = _error_values(core, name, error, depths)
        _check(name, depths.to_numpy().astype(float), read_now(proxy).astype(float), values)
        variables[name], added = with_error(name, proxy, values)
        coords |= added
    columns = {error for error in errors.values() if isinstance(error, str)}
    used = [column for column in columns if column in core.data_vars and column not in errors]
    return core.assign(variables).drop_vars(used).assign_coords(coords)


def _named(name: Hashable, proxy: Variable) -> Variable:
    return xr.Variable(proxy.dims, proxy.data, {"long_name": str(name), **proxy.attrs})


def _error_values(core: xr.Dataset, name: str, error: Any, depths: Variable) -> Floats:
    """One error for each of the ``depths`` of the proxy ``name``."""
    (dim,) = depths.dims
    if isinstance(error, str):
        error = core.variables[_known(error, core.variables, "error column")]
        if "unusable" in error.attrs:
            raise ValueError(error.attrs["unusable"])
    elif isinstance(error, xr.DataArray) and dim in error.indexes and error.indexes[dim].is_unique:
        error = error.reindex({dim: depths.to_numpy()})
    labelled = isinstance(error, xr.DataArray | xr.Variable)
    values = as_floats(read_now(error) if labelled else error, f"The errors of {name!r}")
    if values.shape not in ((), depths.shape):
        raise ValueError(
            f"{name!r} has {depths.size} samples and {values.size} errors. Give one error for "
            f"each sample, or one number for all."
        )
    return np.broadcast_to(values, depths.shape).copy()


def attach(
    core: xr.Dataset, table: xr.Dataset, *, errors: Errors | None = None, trust_depths: bool = False
) -> xr.Dataset:
    """Put the proxies of ``table``, whose rows lie on ``sample_depth``, on the core."""
    knots = ages_of(core)["depth"]
    if errors is not None:
        table = with_errors(table, errors)
    names = proxy_names(table)
    _check_names(core, names)
    rows = table["sample_depth"].to_numpy().astype(float)
    reader = ErrorReader(table)
    columns = {n: (read_now(table.variables[n]).astype(float), reader.of(n)) for n in names}
    for name, (value, error) in columns.items():
        _check(name, rows, value, error)
    placed = np.isfinite(rows)
    if not placed.any():
        raise ValueError("The table has no row with a depth.")
    units = table["sample_depth"].attrs.get("units")
    depths = on_core_depths(
        rows[placed], units, knots.to_numpy(), knots.attrs.get("units"), trusted=trust_depths
    )

    earlier = core.drop_dims([d for d in core.dims if d != "sample_depth"])
    before = earlier["sample_depth"].to_numpy() if "sample_depth" in core.dims else np.empty(0)
    merged, group = _merged(np.concatenate([before, depths]))
    depth_attrs = {"long_name": "depth of the sample"}
    if unit := knots.attrs.get("units", units):
        depth_attrs["units"] = unit
    if "sample_depth" in core.dims:
        snapped = core.assign_coords(sample_depth=merged[group[: before.size]])
        core = snapped.reindex(sample_depth=merged)
    variables: dict[Hashable, Any] = {}
    coords: dict[str, Any] = {"sample_depth": ("sample_depth", merged, depth_attrs)}
    renamed: dict[str, str] = {}
    for name, (value, error) in columns.items():
        attrs = dict(table.variables[name].attrs)
        stated, thickness = attrs.pop(THICKNESS, None), thickness_of(table, name)
        if thickness is not None:
            if stated not in renamed:
                renamed[stated] = unused_name({*core.variables, *names, *coords})
                thickness = in_unit(thickness[placed], units, unit)
                thickness, _ = _averaged(group[before.size :], merged.size, thickness, None)
                coords[renamed[stated]] = thickness_variable(thickness, unit)
            attrs[THICKNESS] = renamed[stated]
        error = None if error is None else error[placed]
        value, error = _averaged(group[before.size :], merged.size, value[placed], error)
        variables[name] = _named(name, xr.Variable("sample_depth", value, attrs))
        if error is not None:
            variables[name], added = with_error(name, variables[name], error)
            coords |= added
    # A proxy that was dropped from the core may have left its errors behind.
    left = [f"{name}{suffix}" for name in names for suffix in (ERROR_SUFFIX, CHECKSUM_SUFFIX)]
    core = core.drop_vars(left, errors="ignore")
    variables = {n: _named(n, core.variables[n]) for n in proxy_names(core)} | variables
    given = {k: v if np.isscalar(v) else "by sample" for k, v in (errors or {}).items()}
    core = core.assign_coords(coords).assign(variables)
    return with_step(core, "with_proxies", source=table.attrs.get("source"), errors=given)


def _check_names(core: xr.Dataset, names: list[Hashable]) -> None:
    if not names:
        raise ValueError("The table has no column of numbers beside its depths.")
    if taken := [name for name in names if name in core.variables or name in _RESERVED]:
        raise ValueError(
            f"The core already uses the names {taken}. Rename those columns of the table, as in "
            f"read_proxies(path).rename(...), or remove the core's with .drop_vars(...)."
        )


def _merged(depths: Floats) -> tuple[Floats, Ints]:
    """Sorted depths, those that differ by rounding alone taken as one, and where each went."""
    distinct, group = np.unique(depths, return_inverse=True)
    first = np.concatenate([[True], np.diff(distinct) > 1e-12 * np.abs(distinct[1:])])
    return distinct[first], (np.cumsum(first) - 1)[group]
