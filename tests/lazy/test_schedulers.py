import os
import shutil
import subprocess
import sys
from pathlib import Path

import dask
import numpy as np
import pytest
import xarray as xr

import xr_agedepth as xa
from xr_agedepth._lazy import chunks

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def cube(monkeypatch):
    """A cube with errors, in several blocks, that a second pass makes anew."""
    monkeypatch.setattr(chunks, "SMALL_BLOCK", 6000)
    monkeypatch.setattr(chunks, "KEPT", 0)
    core = xa.tutorial.core(iterations=200).agedepth.with_slump(20, 25)
    return core.agedepth.resample(np.arange(0, 2000, 40))


def results(cube):
    table = cube.agedepth.probability({"late": (0, 900)}, bins=[20])
    return cube, cube.agedepth.summary(), cube.agedepth.kde(), table


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        xr.testing.assert_identical(ours, theirs)


def test_every_scheduler_gives_the_same_values(cube, client):
    expected = dask.compute(*results(cube), scheduler="synchronous")
    for scheduler in ("threads", client):
        assert_same(dask.compute(*results(cube), scheduler=scheduler), expected)
        xr.testing.assert_identical(cube.compute(scheduler=scheduler), expected[0])
    xr.testing.assert_identical(cube.compute(scheduler="processes", num_workers=1), expected[0])


def test_a_cube_that_is_held_on_the_cluster_reduces(cube, client):
    expected = cube.agedepth.kde().compute()
    with dask.config.set(scheduler=client):
        xr.testing.assert_identical((client.persist(cube) + 0).agedepth.kde().compute(), expected)


def test_a_core_that_is_held_on_the_cluster_resamples(client):
    core = xa.tutorial.core(iterations=50).agedepth.with_hiatus(40.5).compute()
    with dask.config.set(scheduler=client):
        cube = client.persist(core.chunk(iteration=20)).agedepth.resample().compute()
    xr.testing.assert_identical(cube, core.agedepth.resample().compute())


def test_a_worker_may_die_in_the_middle(cube, client, tmp_path):
    def die_once(block, block_id=None):
        if block_id[1] == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    risky = cube.copy(data=cube.data.map_blocks(die_once, meta=np.empty((0, 0, 0))))
    assert_same(dask.compute(*results(risky), scheduler=client), dask.compute(*results(cube)))
    assert (tmp_path / "died").exists()


def run(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_an_install_with_nowhere_to_cache_works(tmp_path):
    # Files stand where the cache folders would, since permissions do not stop every user.
    ignore = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(xa.__file__).parent, tmp_path / "xr_agedepth", ignore=ignore)
    for folder in [copy, *(path for path in copy.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    env = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    env |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    code = (
        "import xarray as xr, xr_agedepth as xa;"
        "ages = xr.DataArray([1., 3.], dims='iteration');"
        "print(xa.__file__, ages.agedepth.histogram([0, 2]).values)"
    )
    assert run(code, cwd=tmp_path, env=env) == f"{copy / '__init__.py'} [1.]"


def test_importing_loads_no_slow_library():
    slow = "{'numba', 'dask.array', 'scipy.stats', 'matplotlib', 'arviz_stats', 'zarr', 'h5py'}"
    assert run(f"import sys, xr_agedepth; print({slow} & set(sys.modules))") == "set()"
