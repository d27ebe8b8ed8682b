"""`save` replaces only what it wrote."""

import os
import stat
import sys

import pytest
import xarray as xr
from oracles import core_of

import xr_agedepth as xa
from xr_agedepth.io.saving import atomic

CORE = core_of([[0, 10], [1, 12]], [0, 1], "BP", x=[3, 4])
THEIRS = xr.Dataset({"rain": ("day", [1.0, 2.0])})
ZARR = {"zarr_format": 2}


def contents(path):
    files = [p for p in path.rglob("*") if p.is_file()] if path.is_dir() else [path]
    return {file: file.read_bytes() for file in files}


def with_note(path):
    (CORE.agedepth.save(path) / "age" / "notes.txt").write_text("mine")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.zarr", lambda path: THEIRS.to_zarr(path, **ZARR)),
        ("a.zarr", lambda path: THEIRS.to_zarr(path, consolidated=False)),
        ("a.zarr", lambda path: THEIRS.to_zarr(CORE.agedepth.save(path), group="met", **ZARR)),
        ("a.zarr", with_note),
        ("a.nc", THEIRS.to_netcdf),
        ("a.nc", lambda path: THEIRS.to_netcdf(CORE.agedepth.save(path), mode="a")),
        ("a.csv", lambda path: path.write_text("depth,Pb\n1,2\n")),
    ],
)
def test_what_another_program_wrote_is_kept(tmp_path, name, write):
    path, summary = tmp_path / name, CORE.agedepth.summary()
    write(path)
    before = contents(path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        summary.agedepth.save(path)
    assert contents(path) == before
    summary.agedepth.save(path, overwrite=True)
    assert contents(path) != before
    summary.agedepth.save(path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs modes")
def test_a_file_is_staged_with_ordinary_permissions(tmp_path):
    umask = os.umask(0o022)
    try:
        with atomic.replacing(tmp_path / "a.nc", kind="netcdf", size=0, overwrite=False) as new:
            assert stat.S_IMODE(new.parent.stat().st_mode) == 0o755
            xa.save(CORE, new)
    finally:
        os.umask(umask)
    assert stat.S_IMODE((tmp_path / "a.nc").stat().st_mode) == 0o644
