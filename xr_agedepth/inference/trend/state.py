"""What the kernels of the samplers pass around. All of it is in standard units.

In standard units the observed ages rise from -1 to 1, and the values have mean 0 and spread 1.
No kernel allocates, which spares Numba much of its compiling. So the arrays that they work in are
here too. Kernels unpack a nested tuple once, since each look into one is slow to compile.
"""

from typing import NamedTuple

from xr_agedepth._types import Floats, Ints

# Curves. A line is a piecewise line without change points.
PIECEWISE, GP, IGP = range(3)
# Rows of `Priors.tables`. The first three are also those of `families` and `moments`.
INTERCEPT, SLOPE, TRUE_AGE, SIGMA, CHANGEPOINT, AMPLITUDE, LENGTH_SCALE, MEMORY, SHARE = range(9)
# Families of the priors on the intercept, the slopes and the true ages.
NORMAL, STUDENT, TABULATED, LEARNED, FLAT = range(5)
STUDENT_DEGREES = 4
# Entries of `Position.hyper`. From SHAPE on are the sorted change points, or the logarithms of the
# amplitude and the length scale.
LOG_SIGMA, MEMORY_SCORE, SHARE_SCORE, SHAPE = range(4)
AGE_VARIANCE, STEP = range(2)  # Entries of `Chain.scalars`.
MAX_SCORE = 6.0  # Where the normal priors of the two scores are cut off.


class Curve(NamedTuple):
    kind: int
    slopes: int
    anchor: float  # Age at which the level is the intercept, for a line or an IGP.
    middle: float  # Middle and half-width of the stretch on which a GP must hold.
    reach: float
    shortest: float  # Least length scale.


class Samples(NamedTuple):
    """The data, by rising observed age."""

    value: Floats
    value_variance: Floats
    drift: Floats  # Land motion for each unit of age.
    age: Floats
    age_variance: Floats  # Of the part of the age error that the sample has alone.
    loadings: Floats  # (factor, sample): the parts that samples share.


class Priors(NamedTuple):
    families: Ints
    moments: Floats  # (parameter, location or scale)
    # Log densities. Those of MEMORY and SHARE hold instead the value at each normal score.
    tables: Floats


class Problem(NamedTuple):
    curve: Curve
    samples: Samples
    priors: Priors


class Noise(NamedTuple):
    """The covariance of the values about the curve, and what the filters make of it."""

    red: Floats  # One number: the variance of the part that has a memory.
    kept: Floats  # Its correlation between each sample and the next.
    white: Floats  # The variance of the rest.
    gain: Floats
    scale: Floats


class Position(NamedTuple):
    """A point of the posterior. The true ages are ``centre + root * own + shared @ loadings``."""

    hyper: Floats
    coefficients: Floats  # Intercept, slopes, and as many waves as the length scale needs.
    errors: Floats  # Standard normal scores: the shared ones, and then each sample's own.


class Given(NamedTuple):
    """The normal priors that hold during one sweep."""

    mean: Floats  # Of the coefficients. The shared scores follow them.
    precision: Floats
    centre: Floats  # Of each true age.
    root: Floats


class Work(NamedTuple):
    """What the last regression left."""

    age: Floats
    functions: Floats
    rows: Floats
    factor: Floats
    best: Floats
    residual: Floats
    gradient: Floats
    gap: Floats  # Each residual less what the others predict of it, and the variance of that.
    variance: Floats


class Guide(NamedTuple):
    """The linearised model: a Gaussian that guides the steps which move all the ages."""

    rows: Floats  # Whitened derivatives by the coefficients and shared scores, then the values.
    factor: Floats
    lever: Floats  # Mean of a sample's own score for each unit of its whitened residual.
    sd: Floats  # Of that score.
    departures: Floats  # Standardised, of the scores from the guide's best fit.
    shared: Floats  # Room for one vector over the rows.
    momentum: Floats
    zeros: Floats


class Chain(NamedTuple):
    """One chain, changed in place."""

    scalars: Floats  # The variance of the true ages, and the step of a trajectory.
    position: Position
    trial: Position
    given: Given
    noise: Noise
    work: Work
    guide: Guide


class Tuning(NamedTuple):
    """What the warm-up learns about the posterior. It shapes the proposals, not their target."""

    errors: Floats  # Typical scores.
    sigma: float
    widths: Floats  # Spread of the intercept and of each slope.
    edges: Floats  # Of bins over the record, narrow where change points have been.
    free: Ints  # The entries of `hyper`, other than change points, that are unknown.
    roots: Floats  # For each component of their proposal, the Cholesky factor of its width.
    centres: Floats
    carried_tries: int  # Proposals in a sweep that move the ages too. With none, no trajectory.
    tries: int  # Proposals that leave them.
    points_share: float  # Of the proposals, those that move change points.


class Record(NamedTuple):
    """What the kernel of a bent curve writes down, by draw."""

    hyper: Floats
    coefficients: Floats
    errors: Floats
    age: Floats
    root: Floats
    residual: Floats
    gap: Floats  # As in `Work`.
    variance: Floats


class Trace(NamedTuple):
    """What a run keeps, by chain and draw."""

    hyper: Floats
    linear: Floats  # Intercept and slopes.
    age: Floats
    level: Floats
    rate: Floats
    log_likelihood: Floats
