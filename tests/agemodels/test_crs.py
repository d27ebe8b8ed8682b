import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import xr_agedepth as xa

DECAY = np.log(2) / 22.3


def true_age(depth):
    return 2 * depth + 0.04 * depth**2 + 3 * np.sin(depth / 3)


def profile(bottoms, thickness=1.0):
    """Exact mean activities, and densities, of slices laid down under a constant supply."""
    density = 0.1 + 0.004 * bottoms
    inventory = np.exp(-DECAY * true_age(bottoms - thickness)) - np.exp(-DECAY * true_age(bottoms))
    return 500 * inventory / (density * thickness), density


BOTTOMS = np.arange(1.0, 91)
ACTIVITY, DENSITY = profile(BOTTOMS)


@pytest.mark.parametrize(
    ("shift", "options"),
    [(0, {}), (0.5, {}), (1, {"position": "top"}), (0, {"thickness": 1}), (0.5, {"thickness": 1})],
)
def test_an_exact_profile_gives_the_true_ages(shift, options):
    core = xa.crs(BOTTOMS[::-1] - shift, ACTIVITY[::-1], 0, DENSITY[::-1], **options)
    depths = np.arange(51.0)
    np.testing.assert_allclose(core["age"].sel(depth=depths)[0], true_age(depths), atol=1e-3)
    assert np.isin(BOTTOMS - shift, core["depth"]).all()
    assert core["age"].chunks is not None


def test_a_profile_that_stops_short_is_not_made_too_old():
    short = [column[:30] for column in (BOTTOMS, ACTIVITY, 0.03 * ACTIVITY, DENSITY)]
    below = 500 * np.exp(-DECAY * true_age(30))

    def age(**options):
        return float(xa.crs(*short, **options)["age"].sel(depth=27).mean())

    ages = xa.crs(*short)["age"].sel(depth=27).to_numpy()
    assert np.quantile(ages, 0.025) < true_age(27) < np.quantile(ages, 0.975)
    steady = xa.crs(BOTTOMS[:30], np.exp(-3 * DECAY * BOTTOMS[:30]), 0, 0.1)["age"]
    np.testing.assert_allclose(steady[-1], 3 * steady["depth"], atol=0.02)
    assert age(inventory_below=below) == pytest.approx(true_age(27), abs=0.1)
    assert age(inventory_below=0) > true_age(27) + 20


def test_unmeasured_slices_are_interpolated():
    gappy = np.where(BOTTOMS % 2, ACTIVITY, np.nan)
    blank = xa.crs(BOTTOMS, gappy, 0, DENSITY)["age"].sel(depth=np.arange(41.0))
    absent = xa.crs(BOTTOMS[::2], ACTIVITY[::2], 0, DENSITY[::2], thickness=1)["age"]
    np.testing.assert_allclose(blank[0], true_age(blank["depth"]), atol=0.5)
    np.testing.assert_allclose(absent.sel(depth=blank["depth"]), blank)


def test_monte_carlo_errors_match_linear_propagation():
    error, shared = 0.05 * ACTIVITY, 0.01
    core = xa.crs(BOTTOMS, ACTIVITY, error, DENSITY, supported_error=shared, iterations=4000)
    deeper = BOTTOMS > 20
    layers = ACTIVITY * DENSITY
    gradient = DENSITY * (1 / layers.sum() - deeper / layers[deeper].sum()) / DECAY
    expected = np.hypot(np.linalg.norm(gradient * error), gradient.sum() * shared)
    assert float(core["age"].sel(depth=20).std()) == pytest.approx(expected, rel=0.04)


def test_the_simulated_lake_is_dated_within_its_errors():
    scores = []
    for seed in range(30):
        core = xa.crs(**xa.tutorial.lake_pb210(seed=seed), coring_year=2014, iterations=300)
        ages = core.agedepth.to_scale("CE")["age"].sel(depth=[10, 25, 40]).compute()
        truth = xa.tutorial.lake(iterations=1, seed=seed)["true_age"]
        scores.append((ages.mean("iteration") - truth) / ages.std("iteration"))
    assert abs(np.mean(scores)) < 0.45
    assert 0.7 < np.std(scores) < 1.3


@given(st.integers(0, 1000), st.floats(0, 3))
def test_ages_never_turn_back(seed, error):
    noisy = np.random.default_rng(seed).normal(ACTIVITY, error)
    core = xa.crs(BOTTOMS, noisy, error, DENSITY, inventory_below=0, iterations=20, seed=seed)
    ages = core["age"].to_numpy()
    assert (ages[:, 0] == 0).all()
    assert not (np.diff(ages) < 0).any()
    assert (np.diff(np.isnan(ages).astype(int)) >= 0).all()


def test_hp1c_agrees_with_plum(data):
    folder = data / "plum" / "HP1C_two_runs"
    _, depth, density, total, sd, thickness = pd.read_csv(folder / "HP1C.csv").to_numpy().T
    background = total[-4:].astype(float)
    measured = (depth[:-4], total[:-4] - background.mean(), sd[:-4], density[:-4])
    options = {"thickness": thickness[:-4], "supported_error": background.std(ddof=1) / 2}
    core = xa.crs(*measured, coring_year=2018.5, **options)
    plum = pd.read_csv(folder / "HP1C_30_ages.txt", sep="\t", index_col=0)
    median = core["age"].compute().median("iteration").to_series()
    assert median.between(plum["min"] - 0.3, plum["max"] + 0.3).all()
    np.testing.assert_allclose(median.iloc[:22], plum["median"].iloc[:22], atol=3)


@pytest.mark.parametrize(
    ("message", "change"),
    [
        ("repeated", {"depth": np.minimum(BOTTOMS, 80)}),
        ("negative", {"depth": BOTTOMS - 5}),
        ("density has 3", {"density": [1, 2, 3]}),
        ("density above zero", {"density": 0}),
        ("needs an error", {"error": -1}),
        ("overlap", {"thickness": 2}),
        ("not clearly above zero", {"excess_pb210": 0 * ACTIVITY}),
        ("neither reaches zero nor declines", {"excess_pb210": 0 * ACTIVITY + 50}),
        ("iterations", {"iterations": 0}),
    ],
)
def test_bad_profiles_are_refused(message, change):
    good = {"depth": BOTTOMS, "excess_pb210": ACTIVITY, "error": 1, "density": DENSITY}
    with pytest.raises(ValueError, match=message):
        xa.crs(**good | change)
