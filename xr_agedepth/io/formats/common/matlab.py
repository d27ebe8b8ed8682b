"""The variables of a MATLAB file, of version 5 to 7.2 or of version 7.3, which is HDF5."""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from xr_agedepth.io.files import first_bytes, reading, require_size

KIND = "a MATLAB file"
_HEADER_BYTES, _COMPRESSED = 128, 15


def recognise(path: Path) -> bool:
    """Whether MATLAB's ``save`` wrote a file."""
    return first_bytes(path, 10) in (b"MATLAB 5.0", b"MATLAB 7.3")


def is_hdf5(path: Path) -> bool:
    return first_bytes(path, 10) == b"MATLAB 7.3"


def variable_names(path: Path) -> list[str]:
    """The names at the top of a file, which are quicker to learn than its content."""
    with reading(path.name, KIND):
        if is_hdf5(path):
            import h5py

            with h5py.File(path, "r") as file:
                return list(file)
        from scipy.io import whosmat

        return [name for name, _, _ in whosmat(path)]


def load(path: Path) -> dict[str, Any]:
    """Structs and cells as dictionaries by step, arrays in MATLAB's own shape, and text."""
    with reading(path.name, KIND):
        size = _hdf5_bytes(path) if is_hdf5(path) else _version_5_bytes(path)
    require_size(size, path.name)
    with reading(path.name, KIND):
        if is_hdf5(path):
            import h5py

            with h5py.File(path, "r") as file:
                return {name: _from_hdf5(file[name], {}) for name in file if name[0] != "#"}
        from scipy.io import loadmat

        content = loadmat(path)
        return {name: _from_version_5(content[name]) for name in content if name[0] != "_"}


def _version_5_bytes(path: Path) -> int:
    """The unpacked size, which each variable declares in its first eight bytes."""
    total = 0
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(_HEADER_BYTES).endswith(b"IM") else ">II")
        while start := file.read(tag.size):
            kind, size = tag.unpack(start)
            end = file.tell() + size
            if kind == _COMPRESSED:
                _, size = tag.unpack(zlib.decompressobj().decompress(file.read(1024), tag.size))
            total += size
            file.seek(end)
    return total


def _hdf5_bytes(path: Path) -> int:
    import h5py

    sizes: list[int] = []
    with h5py.File(path, "r") as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)


def _elements(items: list[Any], brackets: str) -> Any:
    """The elements of a struct array or a cell array. A lone struct needs no position."""
    if len(items) == 1 and brackets == "()":
        return items[0]
    return {f"{brackets[0]}{at}{brackets[1]}": item for at, item in enumerate(items, 1)}


def _from_version_5(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        return None
    if fields := array.dtype.names:
        items = [{f".{f}": _from_version_5(item[f]) for f in fields} for item in array.ravel("F")]
        return _elements(items, "()")
    if array.dtype == object:
        return _elements([_from_version_5(item) for item in array.ravel("F")], "{}")
    return "".join(array.ravel()) if array.dtype.kind == "U" else array


def _from_hdf5(item: Any, seen: dict[Any, Any]) -> Any:
    """Cells and struct arrays hold references, and each is followed once however often it comes."""
    import h5py

    def referred(references: Any) -> list[Any]:
        return [_from_hdf5(item.file[one], seen) for one in references[()].ravel()]

    if item.id in seen:
        return None
    seen[item.id] = True
    if isinstance(item, h5py.Group):
        fields = {name: item[name] for name in item}
        # The fields of a struct array are lists of references with no class of their own.
        if fields and all(_is_references(f) and not _class_of(f) for f in fields.values()):
            rows = zip(*map(referred, fields.values()), strict=True)
            steps = [f".{name}" for name in fields]
            return _elements([dict(zip(steps, row, strict=True)) for row in rows], "()")
        return {f".{name}": _from_hdf5(field, seen) for name, field in fields.items()}
    if _is_references(item):
        return _elements(referred(item), "{}")
    if item.attrs.get("MATLAB_empty") or "MATLAB_object_decode" in item.attrs:
        return None
    values = np.asarray(item[()]).T
    return "".join(map(chr, values.ravel())) if _class_of(item) == "char" else values


def _is_references(item: Any) -> bool:
    import h5py

    return isinstance(item, h5py.Dataset) and h5py.check_ref_dtype(item.dtype) is not None


def _class_of(item: Any) -> str:
    found = item.attrs.get("MATLAB_class", "")
    return found.decode() if isinstance(found, bytes) else str(found)
