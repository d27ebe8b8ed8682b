import numpy as np
import pytest
from figure_checks import assert_well_set, bars, legend, lines, ribbon, title
from numpy.testing import assert_allclose

SPREAD = "95% of iterations (ages and measurements only)"


def test_the_shared_signal_with_the_records_mean_above_their_count(sites):
    found = sites.agedepth.composite().compute()
    top, bottom = found.agedepth.plot()
    limits = found["signal"].quantile([0.025, 0.975], "iteration")
    assert_allclose(ribbon(top, "Shared signal, 95% interval")[:, 1:].T, limits)
    assert_allclose(lines(top, "Mean of the records")[0][1], found["composite"].median("iteration"))
    assert bottom.collections[0].get_paths()[0].vertices[:, 1].max() == 5
    assert_well_set(top)


@pytest.mark.parametrize("records", [[0], slice(None)])
def test_with_no_signal_the_spread_is_not_called_an_interval(sites, records):
    found = sites.isel(site=records).agedepth.composite().compute()
    top, _ = (found if records == [0] else found.drop_vars("signal")).agedepth.plot()
    limits = found["composite"].quantile([0.025, 0.975], "iteration")
    assert_allclose(ribbon(top, SPREAD)[:, 1:].T, limits)
    assert "interval" not in " ".join(legend(top))
    assert_well_set(top)


def test_each_true_mode_has_scores_loadings_and_its_share(sites):
    found = sites.agedepth.pca().compute()
    axes, first = found.agedepth.plot(), found.sel(mode=1).quantile([0.025, 0.975], "iteration")
    assert_allclose(ribbon(axes[0, 0], "95% interval")[:, 1:].T, first["scores_true"])
    assert_allclose(bars(axes[0, 1], "95% interval").T, first["loadings_true"])
    second = np.median(found["variance_explained_true"].sel(mode=2))
    assert title(axes[1, 0]) == f"Mode 2: about {second:.0%} of variance"
    assert_well_set(axes)


def test_modes_within_iterations_alone_claim_no_interval(sites):
    found = sites.agedepth.pca()[["scores", "loadings", "variance_explained"]].compute()
    axes = found.agedepth.plot()
    assert_allclose(lines(axes[1, 0], "Median")[0][1], found["scores"][:, 1].median("iteration"))
    assert SPREAD in legend(axes)
    assert "interval" not in " ".join([*legend(axes), title(axes[0, 0])])
    assert_well_set(axes)
