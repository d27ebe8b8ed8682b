"""What the kernels of the sampler pass around. All of it is in standard units.

In standard units the observed ages run from -1 to 1, and the values have mean 0 and spread 1.
The model is ``value = f(t) + drift * t + noise``, where the true ages are
``t = unshared + scores @ loadings``: a part that each sample has alone, and shifts that samples
share.
"""

from typing import NamedTuple

from xr_agedepth._types import Floats, Ints

# Curves. A line is a piecewise line without change points.
PIECEWISE, GP, IGP = range(3)
# Parameters with a prior, as rows of `Problem.tables`, `families` and `moments`.
INTERCEPT, SLOPE, TRUE_AGE, SIGMA, CHANGEPOINT, AMPLITUDE, LENGTH_SCALE = range(7)
# Families of the priors on the intercept, the slopes and the true ages.
NORMAL, STUDENT, TABULATED, LEARNED, FLAT = range(5)
# Entries of `Chain.scalars`.
RESIDUAL, AGE_MEAN, AGE_SPREAD, STEP = range(4)


class Problem(NamedTuple):
    """The data, the model and its priors."""

    curve: int
    slopes: int
    anchor: float  # Age at which the level is the intercept, for a line or an IGP.
    middle: float  # Middle and half-width of the stretch on which a GP must hold.
    reach: float
    shortest: float  # Least length scale.
    value: Floats
    value_variance: Floats
    drift: Floats
    age: Floats
    age_variance: Floats  # Of the sample's unshared part.
    loadings: Floats  # (factor, sample)
    families: Ints
    moments: Floats  # (parameter, location or scale)
    tables: Floats


class Chain(NamedTuple):
    """The position of one chain, changed in place."""

    scalars: Floats
    shape: Floats  # Sorted change points, or amplitude and length scale.
    coefficients: Floats  # Intercept, slopes, and as many waves as the length scale needs.
    prior_mean: Floats  # Of the coefficients, given this step's auxiliary variables.
    prior_precision: Floats
    unshared: Floats
    unshared_mean: Floats  # Of `unshared`, before the values are seen.
    unshared_variance: Floats
    scores: Floats
    shift: Floats  # scores @ loadings


class Tuning(NamedTuple):
    """What the warm-up learns about the posterior. It shapes the proposals, not their target."""

    age: Floats  # Typical true ages, and their unshared parts.
    unshared: Floats
    sigma: float
    widths: Floats  # Spread of the intercept and of each slope.
    edges: Floats  # Of bins over the record, narrow where change points have been.
    log_shape: Floats  # Mean of the logarithms of amplitude and length scale.
    log_shape_root: Floats  # Lower Cholesky factor of their covariance.
    coupled: bool  # Whether ages and coefficients have to move together.
    tries: tuple[int, int]  # Proposals for the curve in each step, that leave and move the ages.


class Trace(NamedTuple):
    """What one chain keeps, by draw."""

    sigma: Floats
    shape: Floats
    linear: Floats  # Intercept and slopes.
    age: Floats
    unshared: Floats
    level: Floats
    rate: Floats
    log_likelihood: Floats
