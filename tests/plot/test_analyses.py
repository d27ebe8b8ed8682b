import numpy as np
import pandas as pd
import pytest
from figure_checks import assert_well_set, bars, legend, lines, title
from numpy.testing import assert_allclose
from oracles import cube_of


def test_event_ages_are_counted_in_whole_grid_steps(lead):
    found = lead.agedepth.peak((500, 1500)).compute()
    ax = found.agedepth.plot()
    counts, edges, _ = ax.patches[0].get_data()
    assert counts.tolist() == np.histogram(found["age"], edges)[0].tolist()
    assert counts.sum() == 120
    assert_allclose(np.diff(edges) / 20, np.round(np.diff(edges) / 20))
    assert_allclose(bars(ax, "95% interval")[0], np.quantile(found["age"], [0.025, 0.975]))
    assert (ax.get_xlabel(), ax.xaxis_inverted()) == ("Age (cal yr BP)", True)
    assert_well_set(ax)


def test_the_share_with_an_event_is_stated():
    values = np.zeros((4, 3, 2))
    values[0, 1:, 0] = 2
    cube = cube_of(values, ("age", [1900, 1910, 1920], {"units": "CE"}))
    some, none = cube.agedepth.onset(1).agedepth.plot()
    assert title(some) == "p0: onset in 25% of iterations"
    assert_allclose(lines(some, "Median")[0][0], 1905)
    assert title(none) == "p1: onset in 0% of iterations"


def test_densities_of_an_event_are_not_labelled_as_the_proxy(cube, lead):
    ages, values = lead.agedepth.peak().agedepth.kde().agedepth.plot()
    assert ages.get_xlabel().startswith("Age")
    assert values.get_xlabel() == "Pb (µg/g)"
    axes = cube.agedepth.peak()["age"].agedepth.kde().agedepth.plot()
    assert [(title(ax), ax.get_xlabel()) for ax in axes[:1]] == [("Pb", "Age (cal yr BP)")]


def test_many_sites_get_a_row_each(sites):
    found = sites.agedepth.peak().compute()
    ax = found.agedepth.plot()
    assert [text.get_text() for text in ax.get_yticklabels()] == list(sites["site"].values)
    assert_allclose(bars(ax, "50% interval").T, found["age"].quantile([0.25, 0.75], "iteration"))
    assert_well_set(ax)


def test_a_correlation_leads_with_the_true_one(cube, lead):
    found = lead.agedepth.correlate(cube.sel(proxy="clay")).compute()
    ax = found.agedepth.plot(alpha=1e-5)
    assert_allclose(bars(ax, "95% interval")[0], found["r_true"].quantile([0.025, 0.975]))
    assert title(ax) == f"Pb and clay: p = {float(found['p_ensemble']):.2g}, not significant"
    assert_well_set(ax)


def test_the_spread_of_r_is_never_called_an_interval(cube, lead):
    clay = cube.sel(proxy="clay")
    found, lagged = (lead.agedepth.correlate(clay, lags=lags) for lags in (None, [0, 40]))
    for result in (found["r"], found[["r", "p"]], lagged[["r", "p"]]):
        names = legend(result.agedepth.plot())
        assert "95% of iterations" in names
        assert "95% interval" not in names


@pytest.mark.parametrize(
    ("shift", "said"), [(40, "p0 leads rings by 40 years"), (-20, "rings leads p0 by 20 years")]
)
def test_a_lag_plot_says_which_record_leads(shift, said):
    rng, years = np.random.default_rng(0), np.arange(0, 2000, 20)
    signal = rng.normal(size=years.size)
    values = signal[:, None] + 0.2 * rng.normal(size=(10, years.size, 1))
    rings = pd.Series(signal, years + shift, name="rings")
    cube = cube_of(values, ("age", years, {"units": "CE"}))
    found = cube.agedepth.correlate(rings, lags=[40, -40, 0, 20, -20]).compute()
    ax = found.agedepth.plot()
    medians = found["r"].median("iteration").sortby("lag").squeeze()
    assert_allclose(lines(ax, "Median")[0], [[-40, -20, 0, 20, 40], medians])
    assert_allclose(lines(ax, "p < 0.05, allowing for the search")[0][0], [shift])
    assert " ".join(title(ax).split()).startswith(f"{said} (leads in 100% of iterations): p = ")
    assert (ax.get_xlabel(), ax.xaxis_inverted()) == ("Lag of rings behind p0 (year)", False)
    assert_well_set(ax)


def test_a_spectrum_and_its_level(cube):
    found = cube.agedepth.spectrum(confidence=0.9).compute()
    axes, clay = found.agedepth.plot(), found.sel(proxy="clay")
    assert_allclose(lines(axes[1], "Mean")[0], [clay["period"], clay["power"].mean("iteration")])
    level = lines(axes[1], "90% level for the whole spectrum")[0][1]
    assert_allclose(level, clay["significance_level"])
    assert "95% of iterations" in legend(axes)
    assert (axes[1].get_xscale(), axes[1].get_yscale()) == ("log", "log")
    assert axes[1].get_ylabel() == "Power (%² year)"
    assert clay.agedepth.plot(x="frequency").get_xlabel() == "Frequency (year⁻¹)"
    assert_well_set(axes)
    untested = clay[["power", "red_noise_level"]].agedepth.plot()
    assert_allclose(lines(untested, "90% level at one frequency")[0][1], clay["red_noise_level"])


def test_long_periods_are_in_thousands_and_millions_of_years():
    ages = np.arange(0, 4100, 4.1)
    values = np.sin(2 * np.pi * ages / 41) + np.random.default_rng(0).normal(size=(1, ages.size))
    ax = (
        cube_of(values[..., None], ("age", ages, {"units": "ka"}))
        .agedepth.spectrum()
        .agedepth.plot()
    )
    assert {"10 kyr", "100 kyr", "1 Myr"} <= {text.get_text() for text in ax.get_xticklabels()}
    assert title(ax) == "p0: clearest significant period 41 kyr"
