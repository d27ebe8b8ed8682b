"""Cores in NetCDF files and Zarr stores, whether `save` or plain xarray wrote them."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.coders import CFDatetimeCoder

from xr_agedepth._lazy.arrays import from_slices
from xr_agedepth._lazy.file_chunks import for_reading
from xr_agedepth.chronology.core import ages_of
from xr_agedepth.chronology.measurement_errors import with_checksums
from xr_agedepth.io.files import first_bytes, reading
from xr_agedepth.io.saving import metadata, names
from xr_agedepth.io.versions import Stamp, close_handles, require_unchanged, stamp, zarr_marker

# Up to this size, ages are read at once. They then outlive their file, and hold no handle on it.
SNAPSHOT_BYTES = 2**24

_SIGNATURES = (b"\x89HDF\r\n\x1a\n", b"CDF\x01", b"CDF\x02", b"CDF\x05")


def recognise(path: Path) -> bool:
    """Whether ``path`` is a NetCDF file or a Zarr store."""
    if path.is_dir():
        return zarr_marker(path) is not None
    return first_bytes(path, 8).startswith(_SIGNATURES)


@lru_cache(maxsize=1024)
def _drop_older_handles(path: Path, version: Stamp) -> None:
    """Runs once in each process for each version of a file, so also on a cluster's workers."""
    close_handles(path)


class _OnDisk:
    """A variable that is read by slices, for as long as its file is the one that was opened."""

    def __init__(self, variable: Any, path: Path, opened: Stamp) -> None:
        self._variable, self._path, self._opened = variable, path, opened
        self.shape, self.dtype, self.ndim = variable.shape, variable.dtype, variable.ndim

    def __getitem__(self, key: Any) -> np.ndarray:
        _drop_older_handles(self._path, self._opened)
        require_unchanged(self._path, self._opened)
        return np.asarray(self._variable[key])


def _lazy(variable: Any, name: str, path: Path, opened: Stamp, chunks: Any) -> Any:
    in_file = variable.encoding.get("preferred_chunks", {}).get("iteration", 1)
    blocks = for_reading(variable.sizes, variable.dtype.itemsize, chunks, in_file)
    if variable.nbytes <= SNAPSHOT_BYTES:
        return from_slices(variable.to_numpy(), blocks)
    return from_slices(_OnDisk(variable, path, opened), blocks, (str(path), opened, name))


def _open(path: Path) -> xr.Dataset:
    options: dict[str, Any] = {"engine": "netcdf4"}
    if path.is_dir():
        options = {"engine": "zarr", "consolidated": False}
    with reading(path.name, "NetCDF or Zarr"):
        # Ages are numbers, even if their units read "years since 1950".
        return xr.open_dataset(
            path, decode_times=False, decode_timedelta=False, cache=False, **options
        )


def _holds_dates(name: object, attrs: dict[Any, Any]) -> bool:
    return "calendar" in attrs and name != "age"


def _require_core(stored: xr.Dataset, path: Path) -> None:
    if "age" not in stored.data_vars:
        held = ", ".join(f"{name}{stored[name].dims}" for name in stored.data_vars)
        raise ValueError(
            f"{path} holds {held or 'no variables at its top level'}, not a core, which has "
            f"age(iteration, depth). Open a cube with xr.open_dataarray(path, chunks={{}}), "
            f"another result with xr.open_dataset and a fit with xr.open_datatree."
        )
    if set(stored["age"].dims) != {"iteration", "depth"}:
        raise ValueError(
            f"{path}: age has the dimensions {stored['age'].dims}, where a core has iteration and "
            f"depth. Open it with xr.open_dataset(path, chunks={{}}) and rename them."
        )


def read(path: Path, *, chunks: Any = None) -> xr.Dataset:
    """Open a core lazily. Proxies and coordinates are loaded, and the ages are a Dask array.

    Parameters
    ----------
    path : Path
        A NetCDF file or Zarr store with ``age(iteration, depth)``.
    chunks : int or dict, optional
        The iterations in a block, or sizes by dimension. The default is about 32 MB of whole
        curves.

    Returns
    -------
    Dataset
        The core as it was saved.
    """
    path = path.resolve()
    opened = stamp(path)
    _drop_older_handles(path, opened)
    with _open(path) as stored:
        attrs = metadata.without_provenance(stored.attrs, path)
        _require_core(stored, path)
        core = (metadata.in_order(stored) if path.is_dir() else stored).copy()
        for name, variable in stored.variables.items():
            if name not in stored.indexes:
                lazy = "iteration" in variable.dims and name in stored.data_vars
                core.variables[name].data = (
                    _lazy(variable, str(name), path, opened, chunks) if lazy else variable.values
                )
    dated = {name: v for name, v in core.variables.items() if _holds_dates(name, v.attrs)}
    core = core.assign({name: CFDatetimeCoder().decode(v) for name, v in dated.items()})
    core = names.restore(core) if metadata.VERSION_KEY in stored.attrs else core
    core.attrs = attrs
    if metadata.VERSION_KEY not in stored.attrs:
        core.attrs.setdefault("source", path.name)
        core.attrs.setdefault("source_format", "zarr" if path.is_dir() else "netcdf")
    ages_of(core)
    core["depth"].attrs = metadata.without_additions(core["depth"].attrs)
    core = with_checksums(core).drop_encoding()
    core.set_close(stored.close)
    return core
