"""The public calls: a trend from a table, and a trend from a core."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from xr_agedepth._inputs.choices import one_of
from xr_agedepth._mcmc.chains import Sampling
from xr_agedepth.inference.trend.ensembles import from_core, with_gauges
from xr_agedepth.inference.trend.observations import from_table
from xr_agedepth.inference.trend.problem import named_model
from xr_agedepth.inference.trend.run import Options, run

_AGE_ERRORS = ("correlated", "independent", "ignore")


def fit_trend(
    age: ArrayLike,
    value: ArrayLike,
    *,
    age_error: ArrayLike = 0,
    value_error: ArrayLike = 0,
    model: str = "linear",
    n_changepoints: int | None = None,
    age_errors: str | None = None,
    scatter: str = "correlated",
    scale: str | None = None,
    units: str | None = None,
    grid: ArrayLike | None = None,
    gia_rate: ArrayLike = 0,
    gia_reference: float | None = None,
    priors: Mapping[str, Any] | None = None,
    chains: int = 4,
    draws: int = 1000,
    thin: int | None = None,
    seed: int | None = 0,
) -> xr.DataTree:
    """Fit a trend to a table whose ages and values both have errors.

    Each value is normal about the curve at its *true* age, with its own error and a further
    scatter whose size and memory are learned. Rows with a missing entry are dropped, with a
    warning, and counted in the attribute ``dropped_rows``. Computes at once, and warns if the
    chains have not converged.

    Parameters
    ----------
    age, value : array_like
        One entry for each row, in any order.
    age_error, value_error : float or array_like, default 0
        One standard deviation. Rows with an age error of zero, such as tide gauges, keep their age.
    model : {"linear", "changepoint", "gp", "igp"}
        A line; a continuous piecewise line; a Gaussian process with the covariance
        ``amplitude**2 * exp(-lag**2 / (2 * length_scale**2))``; or the integral of such a process,
        which is then the rate.
    n_changepoints : int, optional
        From 1 (the default) to 12, for ``model="changepoint"``.
    age_errors : {"correlated", "independent", "ignore"}, optional
        ``"correlated"`` is for ages from an age-depth model, and ``"independent"`` for points that
        were dated one by one. By default the table decides, or a ``ValueError`` asks if it could be
        either. The attribute ``age_errors`` records the choice. ``"ignore"`` takes ages as exact.
    scatter : {"correlated", "independent"}
        Whether the scatter about the curve may have a memory. The default allows for white noise
        too. ``"independent"`` assumes it, as the published models do.
    scale : {"BP", "ka", "Ma", "b2k", "CE"}, optional
        By default the one that the ``units`` attribute or the name of ``age`` states. With a scale,
        rates are per year forward in time. With none they are per unit of ``age``, as it is.
    units : str, optional
        Of the values. By default their ``units`` attribute.
    grid : array_like, optional
        Ages at which to predict. By default 101, from the lowest observed age to the highest.
    gia_rate : float or array_like, default 0
        A steady rise to take out of the values at their true ages, in the units of the rate:
        0.0014 for values in metres on land that sinks by 1.4 mm a year.
    gia_reference : float, optional
        The age whose value that leaves unchanged. By default the youngest (with no scale, highest).
    priors : mapping, optional
        SciPy distributions in the data's units, by the names in ``posterior``. ``"phi"``, which is
        ``1 / (sqrt(2) * length_scale)``, can stand for the length scale. A prior for ``"true_age"``
        implies independent age errors, and ``"flat"`` takes away the learned one. The defaults do
        not depend on units or on the origin of the axis.
    chains, draws : int
        The number of chains, and the draws kept of each.
    thin : int, optional
        Steps for each draw kept. By default 1, and the run is repeated with more if the chains
        mix slowly.
    seed : int, default 0

    Returns
    -------
    DataTree
        ``posterior`` holds ``intercept``, ``slope`` (per unit of the age axis), ``sigma``,
        ``scatter_memory``, ``scatter_share``, ``changepoint``, ``amplitude`` and ``length_scale``,
        as the model has them, and ``true_age``. ``predictions`` holds ``level`` and ``rate`` of the
        curve, without the scatter about it, by ``(chain, draw, age)``. Also ``observed_data`` and
        ``log_likelihood``.

    Notes
    -----
    The model is ``value ~ Normal(f(t) + scatter, value_error**2)``, for true ages ``t`` and a curve
    ``f``. The scatter has the variance ``sigma**2``. Between two rows whose given ages differ by
    ``lag``, its correlation is ``scatter_share * exp(-lag / scatter_memory)``.

    With independent age errors, ``age ~ Normal(t, age_error**2)``, and the true ages come from a
    normal distribution whose mean and spread are learned. That undoes the flattening of the slope
    that such errors cause. With correlated ones, ``t`` is normal about ``age``, with a correlation
    that is typical of age-depth models. An ensemble gives the real one: see `fit_core_trend`.

    A Gaussian process is represented by sine waves, which keep its covariance to a few millionths.

    References
    ----------
    Cahill, Kemp, Horton and Parnell (2015), Annals of Applied Statistics 9, 547.

    Cahill, Rahmstorf and Parnell (2015), Environmental Research Letters 10, 084002.

    Solin and Särkkä (2020), Statistics and Computing 30, 419.

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> data = xa.tutorial.linear_trend(slope=0.002)
    >>> fit = xa.fit_trend(
    ...     data.age, data.value, age_error=data.age_error, value_error=data.value_error
    ... )
    >>> round(float(fit.posterior["slope"].mean()), 3)
    0.002
    """
    if age_errors is not None:
        one_of("age_errors", age_errors, _AGE_ERRORS)
    chosen = named_model(model, n_changepoints, scatter)
    columns = {"age": age, "value": value, "age_error": age_error, "value_error": value_error}
    observations = from_table({**columns, "gia_rate": gia_rate}, scale=scale, units=units)
    options = Options(
        age_errors, grid, gia_reference, priors, Sampling.of(chains, draws, seed, thin)
    )
    return run(observations, chosen, options, source=None)


def fit_core_trend(
    core: xr.Dataset,
    proxy: str,
    *,
    model: str = "linear",
    age_errors: str = "correlated",
    scatter: str = "correlated",
    n_changepoints: int | None = None,
    tide_gauges: Any = None,
    grid: ArrayLike | None = None,
    gia_rate: float = 0,
    gia_reference: float | None = None,
    priors: Mapping[str, Any] | None = None,
    chains: int = 4,
    draws: int = 1000,
    thin: int | None = None,
    seed: int | None = 0,
) -> xr.DataTree:
    """Fit a trend to one proxy of a core, with the age errors of its ensemble.

    The true ages of the samples are normal, with the ensemble's mean and covariance, and take no
    other prior. The proxy's measurement errors are used if it has any. Samples that fewer than
    half the iterations reach are dropped and counted. Computes at once, from at most 10,000
    evenly spaced iterations.

    Parameters
    ----------
    core : Dataset
    proxy : str
    age_errors : {"correlated", "independent", "ignore"}
        Use the ensemble's covariance, its variances alone, or its mean alone. The last two give
        intervals that are too narrow, and are there for comparison.
    tide_gauges : DataFrame, Dataset or dict, optional
        More rows, with the columns ``age``, ``value`` and optionally ``value_error`` and
        ``age_error``. Their ages are on the core's scale, unless their ``units`` state another.
    model, scatter, n_changepoints, grid, gia_rate, gia_reference, priors, chains, draws, thin, seed
        As for `fit_trend`.

    Returns
    -------
    DataTree
        As from `fit_trend`. ``observed_data`` has the ensemble's mean and standard deviation as
        ``age`` and ``age_error``, and the ``depth`` of each sample.

    Notes
    -----
    The covariance of the ages is held as up to 40 principal components, and what they leave is
    taken as independent between samples. The rest of the model is that of `fit_trend`.

    References
    ----------
    Cahill, Kemp, Horton and Parnell (2015), Annals of Applied Statistics 9, 547.

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> core = xa.tutorial.trend_core(iterations=200)
    >>> fit = core.agedepth.fit_trend("sea_level")
    >>> round(float(fit.predictions["rate"].mean()), 3)
    0.002
    """
    one_of("age_errors", age_errors, _AGE_ERRORS)
    if np.ndim(gia_rate):
        raise ValueError("For a core, gia_rate must be one number.")
    chosen = named_model(model, n_changepoints, scatter)
    observations = from_core(core, proxy, correlated=age_errors == "correlated", gia_rate=gia_rate)
    if tide_gauges is not None:
        observations = with_gauges(observations, tide_gauges, gia_rate)
    options = Options(
        age_errors, grid, gia_reference, priors, Sampling.of(chains, draws, seed, thin)
    )
    return run(observations, chosen, options, source=core.attrs)
