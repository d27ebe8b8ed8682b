"""What every analysis promises: laziness, and results that depend on the values alone."""

import numpy as np
import pytest
import xarray as xr

import xr_agedepth as xa

GRID = np.arange(-100.0, 2200, 25)
CALLS = {
    "peak": lambda c: c.agedepth.peak((0, 1500)),
    "onset": lambda c: c.agedepth.onset(c.mean("age"), (0, 2000), sustained=50),
    "correlate": lambda c: c.agedepth.correlate("clay", lags=[0, 50], fdr=True),
    "surrogates": lambda c: c.agedepth.correlate(c[:7], method="spearman", test="surrogates"),
    "spectrum": lambda c: c.agedepth.spectrum(),
    "composite": lambda c: c.agedepth.composite("proxy"),
    "pca": lambda c: c.agedepth.pca("proxy"),
}


@pytest.fixture(scope="module")
def core():
    return xa.tutorial.core(iterations=20, samples=60).agedepth.with_hiatus(40.5)


@pytest.mark.parametrize("name", CALLS)
def test_lazy_and_the_same_for_any_chunks_and_order(name, core, no_compute, tmp_path):
    cube = core.agedepth.resample(GRID)
    loaded = cube.compute()
    rearranged = loaded.isel(age=slice(None, None, -1)).transpose("iteration", "proxy", "age")
    with no_compute():
        results = [
            CALLS[name](c) for c in (cube, loaded, rearranged.chunk(iteration=7, age=40, proxy=1))
        ]
    assert all(v.chunks for r in results for v in r.data_vars.values() if "iteration" in v.dims)
    first = results[0].compute(scheduler="synchronous")
    for other in results[1:]:
        xr.testing.assert_allclose(other.compute(), first, rtol=1e-9, atol=1e-10)
    assert all("long_name" in v.attrs for v in first.data_vars.values())
    first.agedepth.save(tmp_path / "result.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "result.nc"), first)


@pytest.mark.parametrize(
    "call",
    [
        lambda c: c.agedepth.spectrum(),
        lambda c: c.agedepth.flux(GRID, density=0.5),
        lambda c: xa.stack_sites({"a": c, "b": c}, GRID).agedepth.composite(),
        lambda c: xa.stack_sites({"a": c, "b": c}, GRID).agedepth.pca(),
    ],
)
def test_analyses_of_cores_are_lazy_and_the_same_for_any_chunks(call, core, no_compute):
    split = core.assign(age=core["age"].variable.chunk(iteration=6, depth=30))
    with no_compute():
        whole, chunked = call(core), call(split)
    assert whole.chunks
    xr.testing.assert_allclose(whole.compute(), chunked.compute(), rtol=1e-9, atol=1e-10)


def test_results_can_be_summarised(core):
    cube = core.agedepth.resample(GRID)
    for name, call in CALLS.items():
        found = call(cube)
        main = next(iter(found.data_vars.values()))
        enough = main.notnull().mean("iteration") >= 0.5
        xr.testing.assert_allclose(
            main.agedepth.summary()["mean"].variable,
            main.mean("iteration").where(enough).variable,
            check_dim_order=False,
        )
        assert "mean" in found.agedepth.summary(), name


@pytest.mark.parametrize("name", ["correlate", "spectrum", "composite", "pca"])
@pytest.mark.parametrize("bad", [[np.inf, 0], [np.inf, -np.inf], [-np.inf, np.nan]])
def test_infinite_values_are_refused(name, bad, core):
    cube = core.agedepth.resample(GRID).compute()
    cube[3, 20:22, 0] = bad
    with pytest.raises(ValueError, match="infinite"):
        CALLS[name](cube).compute()


@pytest.mark.parametrize(
    ("name", "field"), [("correlate", "p_ensemble"), ("spectrum", "red_noise")]
)
def test_infinite_values_are_refused_by_the_ensembles_results_alone(name, field, core):
    cube = core.agedepth.resample(GRID).compute()
    cube[3:5, 20, 0] = [np.inf, -np.inf]
    with pytest.raises(ValueError, match="infinite"):
        CALLS[name](cube)[field].compute()


def test_a_cluster_gives_the_same_results(core):
    from distributed import Client

    stack = xa.stack_sites({"a": core, "b": core}, GRID)
    results = [stack.agedepth.composite(), core.agedepth.spectrum(), CALLS["surrogates"](stack)]
    expected = [result.compute() for result in results]
    with Client(
        n_workers=1, threads_per_worker=2, processes=False, dashboard_address="127.0.0.1:0"
    ):
        for result, local in zip(results, expected, strict=True):
            xr.testing.assert_allclose(result.compute(), local)
