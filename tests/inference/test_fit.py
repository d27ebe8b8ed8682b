import json

import arviz_stats
import numpy as np
import pytest
import xarray as xr

from xr_agedepth._mcmc.diagnostics import ConvergenceWarning
from xr_agedepth.inference.fit import build_fit


def fit_of(slope, **more):
    posterior = xr.Dataset({"slope": (("chain", "draw"), slope, {"units": "mm"}), **more})
    names = [name for name in posterior if name != "latent"]
    settings = {"seed": np.int64(3), "grid": np.arange(2)}
    return build_fit({"posterior": posterior}, kind="trend", parameters=names, settings=settings)


@pytest.fixture
def draws():
    return np.random.default_rng(0).normal(size=(4, 500, 3))


def test_the_summary_agrees_with_numpy_and_arviz(draws):
    dims = ("chain", "draw", "part")
    fit = fit_of(draws[..., 0], rate=(dims, draws + 5), latent=(dims, draws))
    table = fit.agedepth.summary()
    assert list(table.index) == ["slope", "rate[0]", "rate[1]", "rate[2]"]
    row = table.loc["slope"]
    assert row["97.5%"] == np.quantile(draws[..., 0], 0.975)
    assert row["ess_bulk"] == pytest.approx(float(arviz_stats.ess(fit)["slope"]), abs=0.5)
    assert row["r_hat"] == pytest.approx(float(arviz_stats.rhat(fit)["slope"]), abs=5e-4)
    assert table.attrs["units"]["slope"] == "mm"
    assert list(fit.agedepth.summary("latent", prob=0.5).columns[3:5]) == ["25%", "75%"]
    assert fit.attrs["converged"] == 1
    assert json.loads(fit.attrs["history"]) == {"step": "trend", "seed": 3, "grid": [0, 1]}


@pytest.mark.parametrize("fault", ["apart", "sticky", "frozen", "nan"])
def test_bad_chains_are_announced(draws, fault):
    slope = {
        "apart": draws[..., 0] + np.arange(4)[:, None],
        "sticky": draws[:, :25, 0].repeat(20, axis=1),
        "frozen": np.ones((4, 500)),
        "nan": draws[..., 0] * np.nan,
    }[fault]
    with pytest.warns(ConvergenceWarning, match="NOT CONVERGED.*slope"):
        assert fit_of(slope).attrs["converged"] == 0


def test_an_unknown_variable_is_named(draws):
    with pytest.raises(ValueError, match=r"no \['rate'\]"):
        fit_of(draws[..., 0]).agedepth.summary("rate")
