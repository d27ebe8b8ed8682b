"""What holds for the figure of every kind of result."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from figure_checks import figure_of, legend
from matplotlib.text import Text
from numpy.testing import assert_allclose

import xr_agedepth as xa

# Each is an error if Matplotlib reads it as mathematics, and is dropped from a legend.
PROXY, OTHER, SITE, PERIOD = r"_Pb $\x$", r"_Zn $\y$", r"_lake $\z$", r"_early $\w$"
RESULTS = {
    "cube": lambda cube: cube,
    "one age": lambda cube: cube.sel(age=1000),
    "summary": lambda cube: cube.agedepth.summary(),
    "summary at one age": lambda cube: cube.sel(age=[1000]).agedepth.summary(),
    "kde": lambda cube: cube.agedepth.kde(points=16),
    "kde by period": lambda cube: cube.agedepth.kde(periods={PERIOD: (0, 900)}),
    "histogram": lambda cube: cube.agedepth.histogram(5),
    "probability": lambda cube: cube.agedepth.probability(bins=[0]),
    "probability by period": lambda cube: cube.agedepth.probability({PERIOD: (0, 900)}, bins=[0]),
    "peak": lambda cube: cube.agedepth.peak(),
    "onset": lambda cube: cube.agedepth.onset(0),
    "correlation": lambda cube: cube.agedepth.correlate(cube.isel(proxy=0, site=0, drop=True)),
    "spectrum": lambda cube: cube.agedepth.spectrum(),
    "composite": lambda cube: cube.agedepth.composite(),
    "pca": lambda cube: cube.agedepth.pca(modes=1),
}


@pytest.fixture(scope="module")
def awkward():
    cores = {
        name: xa.tutorial.core(iterations=20, proxies=[PROXY, OTHER], seed=k)
        for k, name in enumerate([SITE, "bog"])
    }
    return xa.stack_sites(cores, np.arange(200, 1800, 50)).compute()


def texts(drawn):
    return [text.get_text() for text in figure_of(drawn).findobj(Text)]


def points(drawn):
    return np.concatenate([np.ravel(ax.dataLim) for ax in np.ravel(drawn)])


@pytest.mark.parametrize("kind", RESULTS)
def test_names_stay_text_and_a_saved_result_draws_alike(awkward, kind, tmp_path):
    result = RESULTS[kind](awkward)
    drawn = result.agedepth.plot()
    result.agedepth.save(tmp_path / "result.nc")
    with xr.open_dataset(tmp_path / "result.nc") as saved:
        again = saved.agedepth.plot()
    assert texts(again) == texts(drawn)
    assert_allclose(points(again), points(drawn))
    figure_of(drawn).set_layout_engine("none")
    figure_of(drawn).draw_without_rendering()
    words = " ".join(" ".join(texts(drawn)).split())
    assert PROXY in words
    assert SITE in words or kind == "composite"
    assert PERIOD in words or "period" not in kind


@pytest.mark.parametrize("kind", RESULTS)
def test_one_record_is_drawn_in_the_users_axes(awkward, kind):
    result = RESULTS[kind](awkward).sel(proxy=OTHER)
    result = result if kind in ("composite", "pca") else result.sel(site="bog")
    given = plt.subplots(1, 2 if kind == "pca" else 1)[1]
    drawn = result.agedepth.plot(ax=given)
    assert np.ravel(drawn).tolist() == np.ravel(given).tolist()
    assert len(plt.get_fignums()) == 1
    assert np.isfinite(points(drawn)).all()


def test_a_period_with_a_leading_underscore_is_in_the_legend(lead):
    ax = lead.agedepth.plot.density(periods={PERIOD: (0, 900)})
    assert legend(ax) == [f"{PERIOD} (0–900 BP) [78% covered]"]


def test_the_user_may_still_label_with_mathematics(lead):
    assert lead.agedepth.plot().set_ylabel(r"$\delta^{18}$O").get_parse_math()
