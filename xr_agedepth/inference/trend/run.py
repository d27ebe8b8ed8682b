"""One fit from start to finish, whether its rows came from a table or from a core."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from xr_agedepth._inputs.series import read_ages
from xr_agedepth._lazy.memory import require_memory
from xr_agedepth._mcmc.chains import Sampling, converge
from xr_agedepth._mcmc.diagnostics import Checks, diagnose
from xr_agedepth.inference.fit import build_fit
from xr_agedepth.inference.trend import state
from xr_agedepth.inference.trend.chains import CurveSampler
from xr_agedepth.inference.trend.lines import LineSampler
from xr_agedepth.inference.trend.observations import Observations, complete_rows, take_rows
from xr_agedepth.inference.trend.problem import Model, build_problem, standard_units, user_priors
from xr_agedepth.inference.trend.results import Labeller
from xr_agedepth.inference.trend.state import Trace
from xr_agedepth.inference.trend.table_ages import recognise, shared_errors
from xr_agedepth.progress import compiling

# How far a run is lengthened unasked. A step of a Gaussian process costs the most.
_MAX_THIN = {"linear": 12, "changepoint": 24, "gp": 12, "igp": 12}
_GRID_POINTS = 101
_CALLER = 3  # Stack level of the user's call, seen from `run`.


class Options(NamedTuple):
    age_errors: str | None  # None leaves it to the look of the table.
    grid: ArrayLike | None
    gia_reference: float | None
    priors: Mapping[str, Any] | None
    sampling: Sampling


def run(
    given: Observations, model: Model, options: Options, *, source: Mapping[Hashable, Any] | None
) -> xr.DataTree:
    """Fit ``model``. ``source`` holds the attributes of the core, and is None for a table."""
    age_errors, from_age_model = options.age_errors, source is not None
    from_age_model |= age_errors == "correlated"
    priors, age_family = user_priors(options.priors, model, from_age_model=from_age_model)
    observations, rows = complete_rows(given)
    dropped = _count_dropped(given.columns["age"].size, rows.size, model)
    standard = standard_units(observations, options.gia_reference)
    ages = observations.columns["age"]
    grid = np.linspace(ages.min(), ages.max(), _GRID_POINTS)
    if options.grid is not None:
        grid = read_ages(options.grid, observations.scale, "grid")
    kept = options.sampling.chains * options.sampling.draws
    require_memory(16 * kept * (rows.size + grid.size), "The draws of this fit")
    labeller = Labeller(observations, rows, model, standard)
    if age_errors is None:  # A prior on the true ages says that they were measured one by one.
        age_errors = "independent" if "true_age" in priors else recognise(observations.columns)
    if age_errors == "correlated" and source is None:
        observations = observations._replace(loadings=shared_errors(observations.columns))
        age_family = state.FLAT
    if age_errors == "ignore":
        exact = {**observations.columns, "age_error": np.zeros(rows.size)}
        observations = observations._replace(columns=exact)
    order = np.argsort(ages, kind="stable")
    problem = build_problem(
        take_rows(observations, order), model, standard, grid, priors, age_family
    )

    def judge(draws: Trace) -> tuple[tuple[Trace, xr.Dataset], Checks]:
        if (np.diff(order) < 0).any():
            for by_row in (draws.age, draws.log_likelihood):
                for chain in by_row:
                    chain[:] = chain.take(np.argsort(order), axis=1)
        posterior = labeller.posterior(draws, problem)
        return (draws, posterior), diagnose(posterior, model.parameters)

    straight = model.name == "linear" and problem.priors.families[state.TRUE_AGE] != state.TABULATED
    sampler = (LineSampler if straight else CurveSampler)(
        problem, standard.age(grid), options.sampling
    )
    with compiling("the trend sampler"):
        (draws, posterior), thin = converge(
            sampler, options.sampling, judge, most_thin=_MAX_THIN[model.name]
        )
    if "length_scale" in model.parameters:
        _check_resolution(posterior["length_scale"], problem.curve.shortest * standard.age_unit)
    scatter = "correlated" if model.correlated else "independent"
    choices = {"model": model.name, "age_errors": age_errors, "scatter": scatter}
    history = {
        **choices,
        "n_changepoints": model.changepoints,
        "gia_reference": standard.gia_reference,
        "priors": {name: prior.description for name, prior in priors.items()},
        **options.sampling._replace(thin=thin)._asdict(),
    }
    return build_fit(
        {
            "posterior": posterior,
            "predictions": labeller.predictions(draws, grid),
            "observed_data": labeller.observed_data(),
            "log_likelihood": labeller.log_likelihood(draws),
        },
        kind="trend",
        parameters=model.parameters,
        settings=history,
        attrs={**choices, "dropped_rows": dropped},
        source=source,
        stacklevel=_CALLER,
    )


def _count_dropped(given: int, complete: int, model: Model) -> int:
    if complete < model.fewest_rows:
        raise ValueError(
            f"Too few points: this {model.name} model needs at least {model.fewest_rows}, and "
            f"{complete} of the {given} rows are complete. Add rows or choose a simpler model."
        )
    if complete < given:
        warnings.warn(
            f"Dropped {given - complete} of {given} rows for a missing age, value or error. "
            f"An age or value that is exact takes an error of 0.",
            stacklevel=_CALLER + 1,
        )
    return given - complete


def _check_resolution(length_scale: xr.DataArray, shortest: float) -> None:
    if np.mean(length_scale.to_numpy() < 1.1 * shortest) > 0.1:
        warnings.warn(
            f"The record varies faster than this fit can follow: length_scale presses on its "
            f"lower limit, {shortest:.3g}, which is set by the span of the ages and the grid. The "
            f"curve is too smooth, so fit shorter parts of the record.",
            stacklevel=_CALLER + 1,
        )
