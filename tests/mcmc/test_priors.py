import numpy as np
import pytest
from scipy import stats

from xr_agedepth._mcmc.priors import as_prior, check_priors, log_prior, tabulate

DISTRIBUTIONS = [
    stats.norm(3, 10),
    stats.gamma(1.5, scale=1.5),
    stats.halfcauchy(scale=4),
    stats.uniform(-2, 5),
    stats.powerlaw(0.5),
    stats.lognorm(2, scale=1e-6),
    stats.Normal(mu=1, sigma=2),
]


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1, -0.01)])
def test_a_table_gives_scipys_density_on_the_standardised_scale(distribution, offset, scale):
    prior = as_prior("x", distribution)
    table = tabulate(prior, offset, scale)
    values = prior.ppf(np.linspace(0.001, 0.999, 101))
    found = [log_prior(table, (value - offset) / scale) for value in values]
    np.testing.assert_allclose(found, distribution.logpdf(values) + np.log(abs(scale)), atol=2e-3)


def test_a_table_reaches_far_tails_and_ends_with_the_support():
    assert log_prior(tabulate(as_prior("x", stats.norm())), 90.0) == pytest.approx(-4051, rel=1e-3)
    table = tabulate(as_prior("x", stats.uniform(0, 1)))
    assert [log_prior(table, x) for x in (-0.01, 0.5, 1.01, np.nan)] == [-np.inf, 0, *[-np.inf] * 2]


@pytest.mark.parametrize(
    ("priors", "error", "message"),
    [
        ({"slop": stats.norm()}, ValueError, r"\['slop'\].*\['slope'\]"),
        ({"slope": 3}, TypeError, "SciPy distribution"),
        ({"slope": stats.norm}, TypeError, "parameters given"),
        ({"slope": stats.poisson(3)}, TypeError, "continuous"),
        ({"slope": stats.norm(0, -1)}, ValueError, "invalid"),
        ({"slope": stats.norm([0, 1], 1)}, ValueError, "single numbers"),
        ([stats.norm()], TypeError, "must map"),
    ],
)
def test_bad_priors_are_refused(priors, error, message):
    with pytest.raises(error, match=message):
        check_priors(priors, ["slope"])
