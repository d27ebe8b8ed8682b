import tracemalloc

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
import xarray as xr
from dask.callbacks import Callback
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import xr_agedepth as xa
from xr_agedepth._lazy import chunks, in_place, memory
from xr_agedepth._lazy.arrays import by_iteration
from xr_agedepth._lazy.recompute import recompute
from xr_agedepth.chronology.curves import Curves
from xr_agedepth.chronology.interpolation import Interpolation

GRID = np.linspace(0, 2000, 30)


@pytest.fixture(scope="module")
def core():
    return xa.tutorial.core(iterations=40, proxies=4, knots=11, samples=30)


@pytest.fixture
def small_blocks(monkeypatch):
    for name in ("SMALL_BLOCK", "LARGE_BLOCK"):
        monkeypatch.setattr(chunks, name, 400)
    monkeypatch.setattr(in_place, "BAND_BYTES", 5000)


@pytest.fixture
def made(monkeypatch):
    """The sizes of the parts of cubes that are made."""
    sizes, fill = [], Interpolation.fill

    def counting(*arguments):
        sizes.append(arguments[-1].size)
        fill(*arguments)

    monkeypatch.setattr(Interpolation, "fill", staticmethod(counting))
    return sizes


def any_step(draw, shape):
    """A selection, a piece of arithmetic or a rechunking, for NumPy and Dask arrays alike."""
    axis = draw(st.integers(0, len(shape) - 1))
    place = st.integers(-shape[axis], shape[axis] - 1)
    key = draw(st.slices(shape[axis]) | st.lists(place, min_size=1, max_size=6) | place)
    row, size = np.arange(shape[-1]) + 1.0, draw(st.integers(2, 30))
    return draw(
        st.sampled_from(
            [
                lambda x: x[(slice(None),) * axis + (key,)],
                lambda x: x[(slice(None),) * axis + (key,)],
                lambda x: 2 - x / row,
                lambda x: np.abs(x) * x[::-1],
                lambda x: -(x + x[:1]),
                lambda x: x.rechunk({axis: size}) if isinstance(x, da.Array) else x,
            ]
        )
    )


@given(data=st.data(), method=st.sampled_from(["linear", "mean"]))
def test_any_chain_of_steps_equals_numpy(core, small_blocks, data, method):
    lazy = core.agedepth.resample(GRID, method=method).data
    expected = lazy.compute()
    for _ in range(4):
        if expected.ndim and expected.size:
            step = any_step(data.draw, expected.shape)
            lazy, expected = step(lazy), step(expected)
    assert lazy.shape == expected.shape
    assert_array_equal(lazy.compute(), expected)
    assert_array_equal(lazy.map_blocks(np.copy).compute(), expected)


@pytest.mark.parametrize(
    "select",
    [
        lambda cube: cube.sel(proxy="clay"),
        lambda cube: cube.isel(iteration=[3, 30, 7]),
        lambda cube: cube.isel(age=slice(None, None, 10)).isel(iteration=slice(5), proxy=[2, 0]),
        lambda cube: (2 * np.abs(cube)).isel(age=4),
    ],
)
def test_a_selection_costs_its_share(core, made, select):
    part = select(core.agedepth.resample(GRID))
    part.agedepth.summary().compute()
    assert sum(made) == part.size


@pytest.mark.parametrize(
    "combine",
    [
        lambda cube, _: cube.sel(proxy="Pb") / np.exp(cube.sel(proxy="d18O")),
        lambda cube, _: cube.sel(proxy="Pb").where(cube.sel(proxy="d18O") > -4),
        lambda cube, other: cube.sel(proxy="Pb") - 2 * other.sel(proxy="clay"),
    ],
)
def test_blocks_do_not_pile_up_where_two_cubes_meet(core, small_blocks, combine, monkeypatch):
    monkeypatch.setattr(chunks, "KEPT", 0)
    grid, held = np.linspace(0, 2000, 400), []

    def count(key, result, graph, state, worker):
        held.append(sum(getattr(v, "shape", ())[:2] == (40, 10) for v in state["cache"].values()))

    result = combine(core.agedepth.resample(grid), core.agedepth.resample(grid, seed=1))
    with Callback(posttask=count):
        dask.compute(result.agedepth.summary(), result.agedepth.kde(), scheduler="synchronous")
    assert result.data.npartitions == 40 and 0 < max(held) < 8


def test_a_long_calculation_is_built_quickly(core):
    cube = core.agedepth.resample(GRID)
    expected = cube.values
    for _ in range(40):
        cube, expected = cube + 0.1 * cube, expected + 0.1 * expected
    assert_array_equal(cube[3], expected[3])


def test_assigning_to_items_outdates_the_plan(core):
    cube = core.agedepth.resample(GRID)
    before, expected = cube + 0, cube.values
    cube[0] = -1
    assert (cube[:1] == -1).all() and (cube.compute()[0] == -1).all()
    assert_array_equal(before[:2], expected[:2])


def test_a_whole_cube_is_computed_in_place():
    cube = xa.tutorial.core(iterations=2000).agedepth.resample(np.arange(1000))
    cube[:5].compute()
    tracemalloc.start()
    first = cube.compute()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cube.data.npartitions > 1 and peak < 1.4 * cube.nbytes
    assert not np.shares_memory(first.values, cube.compute().values)


def test_a_cube_computes_beside_its_reductions_and_persists(core, small_blocks):
    cube = core.agedepth.resample(GRID)
    expected = cube.data.map_blocks(np.copy).compute()
    both = xr.Dataset({"cube": cube, "top": cube.max("iteration"), "again": cube}).compute()
    assert_array_equal(both["cube"], expected)
    assert_array_equal(both["top"], np.nanmax(expected, axis=0))
    assert_array_equal(dask.compute(cube, cube.agedepth.kde())[0], expected)
    kept = cube.persist()
    kept.compute().values[:] = 0
    assert_array_equal(kept, expected)


@pytest.mark.parametrize("source", ["memory", "dask", "file"])
def test_a_huge_ensemble_is_streamed_to_the_same_results(core, source, monkeypatch, tmp_path):
    def results(core):
        cube = core.agedepth.resample(GRID)
        table = cube.agedepth.probability({"p": (0, 900)}, bins=[20], statistic="max")
        rates = core.agedepth.accumulation_rate(GRID).agedepth.summary()
        return cube, dask.compute(cube, cube.agedepth.summary(), cube.agedepth.kde(), table, rates)

    core = core.agedepth.with_slump(20, 25).compute()
    _, expected = results(core)
    for module, name, value in [
        (chunks, "GATHERED", 100),
        (chunks, "KEPT", 100),
        (chunks, "LARGE_BLOCK", 900),
        (chunks, "STREAMED_COLUMNS", 60),
    ]:
        monkeypatch.setattr(module, name, value)
    core.to_netcdf(tmp_path / "core.nc")
    with xr.open_dataset(tmp_path / "core.nc") as stored:
        cube, found = results(
            {"memory": core, "dask": core.chunk(iteration=17), "file": stored}[source]
        )
    assert cube.data.numblocks[0] > 1 and cube.data.numblocks[1] > 1
    for ours, theirs in zip(found, expected, strict=True):
        xr.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-10)


def test_a_streamed_ensemble_is_never_held(monkeypatch):
    monkeypatch.setattr(chunks, "GATHERED", 100)
    monkeypatch.setattr(chunks, "KEPT", 100)
    monkeypatch.setattr(chunks, "LARGE_BLOCK", 200)
    core, held = xa.tutorial.core(iterations=1000, knots=5, proxies=1), []
    cube = core.chunk(iteration=25).agedepth.resample(GRID[:10])

    def count(key, result, graph, state, worker):
        held.append(sum(isinstance(value, Curves) for value in state["cache"].values()))

    with Callback(posttask=count):
        dask.compute(cube.agedepth.summary(), cube.agedepth.kde(), scheduler="synchronous")
    assert cube.data.numblocks[0] == 80 and 0 < max(held) < 4


def test_regrouping_any_array_by_iteration_keeps_its_values(core, small_blocks, monkeypatch):
    monkeypatch.setattr(chunks, "GATHERED", 200)
    cube = core.agedepth.resample(GRID).clip(0, 30)
    regrouped = by_iteration(cube)
    assert regrouped.data.numblocks[1] == 1 and regrouped.data.numblocks[0] > 4
    assert_array_equal(regrouped, cube)


def test_a_second_pass_starts_after_the_first_and_shares_no_work():
    log = []

    def logged(block):
        log.append("block")
        return block

    def between(total):
        log.append("between")
        return total

    array = da.arange(6, chunks=2).map_blocks(logged, meta=np.empty(0, int))
    total = array.sum(keepdims=True).map_blocks(between, meta=np.empty(0, int))
    assert_allclose((recompute(array, after=total) / total).compute(), np.arange(6) / 15)
    assert log == ["block"] * 3 + ["between"] + ["block"] * 3


def leave_free(nbytes, monkeypatch):
    state = psutil.virtual_memory()._replace(available=nbytes)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: state)


def test_what_cannot_fit_is_refused_before_it_starts(core, made, monkeypatch):
    leave_free(2**27, monkeypatch)
    cube = core.agedepth.resample(np.linspace(0, 2000, 200_000))
    for whole in (cube, np.log(cube)):
        with pytest.raises(MemoryError, match=r"whole cube needs 244.14 MiB .* 128.00 MiB is free"):
            whole.compute()
    assert cube.agedepth.summary().chunks
    assert not made


def test_a_cube_that_cannot_fit_is_still_saved_and_reduced(core, monkeypatch, tmp_path):
    cube = core.agedepth.resample(GRID)
    expected = cube.values
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    leave_free(cube.nbytes // 2, monkeypatch)
    cube.to_netcdf(tmp_path / "plain.nc")
    for path in (
        tmp_path / "plain.nc",
        *(cube.agedepth.save(tmp_path / n) for n in ("a.nc", "a.zarr")),
    ):
        assert_array_equal(xr.load_dataarray(path), expected)
    assert_array_equal(cube.agedepth.summary()["coverage"], (~np.isnan(expected)).mean(axis=0))


def test_a_summary_a_density_and_probabilities_make_a_cube_once(core, small_blocks, made):
    cube = core.agedepth.resample(GRID)
    table = cube.agedepth.probability({"a": (0, 900), "b": (900, 2000)}, bins=[20])
    dask.compute(cube.agedepth.summary(), cube.agedepth.kde(), table)
    assert sum(made) == cube.size
