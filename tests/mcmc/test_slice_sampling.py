import numpy as np
import pytest
from scipy import stats

from xr_agedepth._mcmc import slice_sampling


@pytest.mark.parametrize("width", [0.3, 20.0])
def test_slice_steps_sample_a_skewed_density(width):
    rng, state = np.random.default_rng(0), np.empty(slice_sampling.SLICE_STATE)
    x, log_density, draws = 1.0, -1.0, []
    for _ in range(2000):
        x, done = slice_sampling.slice_begin(state, x, log_density, width, rng), False
        while not done:
            log_density = 2 * np.log(x) - x if x > 0 else -np.inf
            x, done = slice_sampling.slice_next(state, log_density, rng)
        draws.append(x)
    assert stats.kstest(draws, stats.gamma(3).cdf).statistic < 0.04
