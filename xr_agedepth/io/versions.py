"""Telling that a file has been replaced, so that lazy reads never mix two versions of it."""

from pathlib import Path

Stamp = tuple[int, int]

ZARR_MARKERS = ("zarr.json", ".zgroup", ".zarray")


def zarr_marker(path: Path) -> Path | None:
    """The file that makes a folder a Zarr store, if it is one."""
    return next((path / name for name in ZARR_MARKERS if (path / name).is_file()), None)


def stamp(path: Path) -> Stamp:
    """What identifies the present version of a file or Zarr store, on any machine that sees it."""
    status = (zarr_marker(path) or path).stat()
    return status.st_size, status.st_mtime_ns


def require_unchanged(path: Path, opened: Stamp) -> None:
    """Raise if the file is no longer the one that had the stamp ``opened``."""
    if stamp(path) != opened:
        raise OSError(
            f"{path} has changed since it was opened, and its ages are read only when needed. "
            f"Open it again."
        )


def close_handles(path: Path) -> None:
    """Close xarray's open handles on a NetCDF file; its datasets reopen the file on demand.

    xarray shares handles by path, so while one is left, opening a replaced file gives the old
    values.
    """
    from xarray.backends.file_manager import FILE_CACHE
    from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

    with NETCDF4_PYTHON_LOCK:
        for key in list(FILE_CACHE):
            _, arguments, *_ = key
            if any(isinstance(name, str) and Path(name).resolve() == path for name in arguments):
                FILE_CACHE.pop(key).close()
