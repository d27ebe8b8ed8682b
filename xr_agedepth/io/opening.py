"""Opening an age-depth ensemble, whatever wrote it."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import xarray as xr

from xr_agedepth.chronology import scales
from xr_agedepth.chronology.core import to_scale
from xr_agedepth.io.files import PathLike, existing, listing
from xr_agedepth.io.formats.common.age_columns import same_ages
from xr_agedepth.io.table.column_kinds import named_depth_units

#: The module that reads each format. They are asked in this order whether a file is theirs.
FORMATS = {
    "undatable": "undatable",
    "netcdf": "stored",
    "zarr": "stored",
    "lipd": "lipd",
    "oxcal": "oxcal",
    "bchron": "bchron",
    "sisal": "sisal",
    "clam": "clam",
    "bacon": "bacon",
    "plum": "bacon",
    "pyplum": "pyplum",
    "matlab": "nested",
    "r": "nested",
    "hamstr": "long",
    "long": "long",
    "matrix": "matrix",
    "table": "tabular",
}
_PLAIN = ("long", "matrix", "tabular")
_TAKE_FOLDERS = ("stored", "bacon", "pyplum")
# In these, the scale is a label that somebody typed. In the others the program fixes it.
_LABELLED = ("lipd", "nested", *_PLAIN)
_MOST_IN_FOLDER = 200


def open_ensemble(
    path: PathLike,
    *,
    format: str | None = None,
    scale: str | None = None,
    chunks: Any = None,
    depth_units: str | None = None,
    **options: Any,
) -> xr.Dataset:
    """Open the ensemble of an age-depth model.

    Parameters
    ----------
    path : str or path
        A file, or the folder of a run.
    format : str, optional
        One of "bacon", "plum", "pyplum", "bchron", "clam", "hamstr", "undatable", "oxcal",
        "sisal", "lipd", "matlab", "r", "matrix", "long", "netcdf" and "zarr". Recognised by
        default. Naming it also opens an ensemble so small or so even that it looks like a summary.
    scale : {"BP", "ka", "Ma", "b2k", "CE"}, optional
        The scale of the ages that are returned. For a plain table or a LiPD, MATLAB or R file it
        states what the numbers are, and replaces any label in the file. Where the program fixes the
        scale, as Bacon, Bchron and OxCal do, and for a saved core, the ages are converted to it.
    chunks : int, dict or "auto", optional
        Iterations in a Dask block, or sizes by dimension.
    depth_units : {"m", "cm", "mm"}, optional
        The unit that the depths are in, where the file has none or a wrong one. Never converts.
    **options
        Those of the format, such as ``run`` for Bacon, ``depths`` for OxCal or a bare matrix,
        ``rows`` for an ambiguous matrix, ``sheet`` for a workbook, ``variable`` for a MATLAB or R
        file and ``ensemble`` for LiPD.

    Returns
    -------
    Dataset
        A core: ``age(iteration, depth)`` with depth rising, NaN where the model gives no age.
        A LiPD file or a saved core brings its proxies. Tables are read at once, and the samplers'
        own output, large MATLAB files, NetCDF and Zarr as they are needed.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import xr_agedepth as xa
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "ages.csv")
    ...     _ = path.write_text("depth (cm),ens1,ens2\\n0,-50,-48\\n10,120,135\\n20,300,290\\n")
    ...     core = xa.open_ensemble(path, scale="BP")
    >>> dict(core["age"].sizes)
    {'iteration': 2, 'depth': 3}
    """
    found = existing(path)
    wanted = None if scale is None else scales.named_scale(scale)
    unit = None if depth_units is None else named_depth_units(depth_units)
    named = None if format is None else _module_of(format)
    passed = {"chunks": chunks, "depth_units": unit, "format": format and format.lower()}
    if found.is_dir() and not (named in _TAKE_FOLDERS or (named is None and _claim(found))):
        name, core = _from_folder(found, named, passed, options)
    else:
        name = named or _claim(found) or "tabular"
        name = "nested" if name in _PLAIN and _module("nested").recognise(found) else name
        core = _read(name, found, passed, options)
    if wanted is not None:
        core = _on_scale(core, wanted, relabel=name in _LABELLED)
    for depths in {"depth", "sample_depth"} & set(core.coords) if unit else ():
        core[depths].attrs["units"] = unit
    return core if chunks is None else _chunked(core, chunks)


def _module_of(format: str) -> str:
    if str(format).lower() not in FORMATS:
        raise ValueError(f"There is no format {format!r}. The formats are {', '.join(FORMATS)}.")
    return FORMATS[format.lower()]


def _module(name: str) -> ModuleType:
    return import_module(f"{__package__}.formats.{name}")


def _claim(path: Path) -> str | None:
    """The first module that recognises a path."""
    names = _TAKE_FOLDERS if path.is_dir() else dict.fromkeys(FORMATS.values())
    return next((n for n in names if n not in _PLAIN and _module(n).recognise(path)), None)


def _read(name: str, path: Path, passed: dict[str, Any], options: dict[str, Any]) -> xr.Dataset:
    read = _module(name).read
    accepted = list(inspect.signature(read).parameters)[1:]
    if unknown := [option for option in options if option not in accepted]:
        format = next(format for format, module in FORMATS.items() if module == name)
        known = dict.fromkeys(["format", "scale", "chunks", "depth_units", *accepted])
        raise TypeError(
            f"{path.name} is read in the format {format!r}, which has no option {unknown[0]!r}. "
            f"Its options are {', '.join(known)}."
        )
    core: xr.Dataset = read(path, **{k: v for k, v in passed.items() if k in accepted}, **options)
    return core


def _from_folder(
    folder: Path, named: str | None, passed: dict[str, Any], options: dict[str, Any]
) -> tuple[str, xr.Dataset]:
    """The one ensemble in a folder, which may be there in several exports."""
    opened: dict[str, tuple[str, xr.Dataset]] = {}
    refusals = []
    for name, path in _candidates(folder, named):
        try:
            opened[path.name] = name, _read(name, path, passed, options)
        except (ValueError, TypeError) as error:
            refusals.append((name not in _PLAIN, path.stat().st_size, str(error)))
        if len(opened) > 1 and not same_ages(*(core for _, core in list(opened.values())[-2:])):
            raise ValueError(
                f"The folder {folder.name!r} has different ensembles, among them "
                f"{listing(opened)}. Give the path of one."
            )
    if not opened:
        why = max(refusals)[2] if refusals else "Give the path of the ensemble's file."
        raise ValueError(f"The folder {folder.name!r} has no ensemble that can be opened. {why}")
    return next(iter(opened.values()))


def _candidates(folder: Path, named: str | None) -> Iterator[tuple[str, Path]]:
    """The files that a tool's reader recognises or, with none, all that could be plain tables."""
    files = [
        p for p in sorted(folder.iterdir()) if p.is_file() and not p.name.startswith((".", "~"))
    ]
    if len(files) > _MOST_IN_FOLDER:
        raise ValueError(f"{folder.name!r} has over {_MOST_IN_FOLDER} files. Give the path of one.")
    claims = {}
    for path in files:
        with suppress(ValueError):
            claims[path] = _claim(path)
    yield from ((n, path) for path, n in claims.items() if n and named in (None, n))
    if named in _PLAIN:
        yield from ((n, path) for path, n in claims.items() if n == "nested")
    if named in _PLAIN or (named is None and set(claims.values()) <= {None, "lipd", "nested"}):
        yield from ((named or "tabular", path) for path, n in claims.items() if n is None)


def _on_scale(core: xr.Dataset, scale: str, *, relabel: bool) -> xr.Dataset:
    present = scales.scale_of(core["age"])
    if present == scale:
        return core
    if present is not None and not relabel:
        return to_scale(core, scale)
    if present is not None:
        _check_relabelling(core, present, scale)
    core["age"].attrs.update(scales.age_attrs(scale))
    return core


def _check_relabelling(core: xr.Dataset, present: str, scale: str) -> None:
    """Somebody who expects a conversion must not get the old numbers under a new name."""
    source, convert = (
        core.attrs["source"],
        f"leave out scale= and call .agedepth.to_scale({scale!r})",
    )
    if present == "Ma":
        raise ValueError(
            f"{source} labels its ages Ma, and under the label {scale} they would be wrong by a "
            f"factor of a thousand or more. To convert the ages, {convert}."
        )
    older_below = np.nansum(np.diff(core["age"].values[:50])) * scales.SCALES[scale].forward < 0
    if not older_below:
        raise ValueError(
            f"{source} labels its ages {present}, and read as {scale} they would get younger with "
            f"depth. scale= only replaces a wrong label. To convert the ages, {convert}."
        )
    warnings.warn(
        f"{source} labels its ages {present}. They are now labelled {scale}, with the same "
        f"numbers. To convert them instead, {convert}.",
        stacklevel=4,
    )


def _chunked(core: xr.Dataset, chunks: Any) -> xr.Dataset:
    """The core with its ages in Dask blocks. Proxies are small, and stay in memory."""
    if core["age"].chunks is not None and chunks in ("auto", {}):
        return core
    sizes = chunks if isinstance(chunks, dict) else {"iteration": chunks, "depth": -1}
    if unknown := sizes.keys() - {"iteration", "depth", *core.dims}:
        raise ValueError(f"chunks names {listing(unknown)}; the ages have 'iteration' and 'depth'.")
    ages = core["age"].variable
    return core.assign(age=ages.chunk({dim: sizes[dim] for dim in ages.dims if dim in sizes}))
