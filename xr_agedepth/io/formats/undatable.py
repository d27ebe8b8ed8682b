"""Undatable's ``_bigmat.mat``."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from xr_agedepth._lazy.arrays import from_slices
from xr_agedepth._lazy.file_chunks import for_reading
from xr_agedepth._types import Floats
from xr_agedepth.io.files import first_bytes, reading, require_size
from xr_agedepth.io.formats.common import matlab
from xr_agedepth.io.formats.common.age_columns import core_from
from xr_agedepth.io.formats.common.interchangeability import RANGES_ADVICE
from xr_agedepth.io.versions import Stamp, require_unchanged, stamp

_AGES, _DEPTHS = "tempage", "depthrange"
# A larger ensemble stays on disk.
_LOADED_BYTES = 2**28


def recognise(path: Path) -> bool:
    """Whether a file is from MATLAB and has Undatable's variables, or is its summary."""
    if matlab.recognise(path):
        return {_AGES, _DEPTHS} <= set(matlab.variable_names(path))
    return first_bytes(path, 16).startswith(b"Undatable run")


def read(path: Path, *, chunks: Any = None) -> xr.Dataset:
    """Open the ensemble. It is read lazily if it is large, or if ``chunks`` are given."""
    start = first_bytes(path, 16)
    if start.startswith(b"Undatable run"):
        raise ValueError(
            f"{path.name} is Undatable's summary by depth, not its ensemble. Open the run's "
            f"_bigmat.mat, which Undatable saves only on request. {RANGES_ADVICE}"
        )
    ages, depths = _from_version_5(path) if b"MATLAB 5" in start else _from_hdf5(path, chunks)
    return core_from(ages, depths, source=path.name, kind="undatable", scale="BP")


def _require_variables(path: Path, shapes: dict[str, tuple[int, ...]]) -> None:
    if len(shapes.get(_AGES, ())) != 2 or _DEPTHS not in shapes:
        raise ValueError(
            f"{path.name} is not Undatable's _bigmat.mat: it has no matrix {_AGES!r} with "
            f"{_DEPTHS!r}. Leave out format= for any other MATLAB file."
        )
    require_size(8 * int(np.prod(shapes[_DEPTHS], dtype=float)), path.name)


def _from_version_5(path: Path) -> tuple[Floats, Floats]:
    from scipy.io import loadmat, whosmat

    with reading(path.name, matlab.KIND):
        shapes = {name: tuple(shape) for name, shape, _ in whosmat(path)}
    _require_variables(path, shapes)
    require_size(8 * int(np.prod(shapes[_AGES], dtype=float)), path.name)
    with reading(path.name, matlab.KIND):
        content = loadmat(path, variable_names=[_AGES, _DEPTHS])
        return np.asarray(content[_AGES], float).T, np.asarray(content[_DEPTHS], float).ravel()


def _from_hdf5(path: Path, chunks: Any) -> tuple[Any, Floats]:
    import h5py

    opened = stamp(path)
    with reading(path.name, matlab.KIND), h5py.File(path, "r") as file:
        shapes = {
            name: getattr(file[name], "shape", ()) for name in (_AGES, _DEPTHS) if name in file
        }
    _require_variables(path, shapes)
    with reading(path.name, matlab.KIND), h5py.File(path, "r") as file:
        depths = np.asarray(file[_DEPTHS], dtype=float).ravel()
    ages = _Ages(path.resolve(), opened, shapes[_AGES])
    if chunks is None and 8 * math.prod(ages.shape) <= _LOADED_BYTES:
        return ages[:, :], depths
    blocks = for_reading(dict(zip(("iteration", "depth"), ages.shape, strict=True)), 8, chunks)
    return from_slices(ages, blocks, (str(ages.path), opened)), depths


class _Ages:
    """The matrix in the file, which is opened for each block and so is never left open."""

    dtype, ndim = np.dtype(float), 2

    def __init__(self, path: Path, opened: Stamp, shape: tuple[int, ...]) -> None:
        self.path, self._opened, self.shape = path, opened, shape

    def __getitem__(self, key: Any) -> Floats:
        import h5py

        require_unchanged(self.path, self._opened)
        with reading(self.path.name, matlab.KIND), h5py.File(self.path, "r") as file:
            return np.asarray(file[_AGES][key], dtype=float)
