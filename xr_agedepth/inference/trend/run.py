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
from xr_agedepth.inference.trend.chains import TrendSampler
from xr_agedepth.inference.trend.observations import Observations, complete_rows
from xr_agedepth.inference.trend.problem import Model, build_problem, standard_units, user_priors
from xr_agedepth.inference.trend.results import Labeller
from xr_agedepth.inference.trend.state import Trace

# How far a run is lengthened unasked. A step of a Gaussian process costs the most.
_MAX_THIN = {"linear": 32, "changepoint": 24, "gp": 12, "igp": 12}
_GRID_POINTS = 101
_CALLER = 3  # Stack level of the user's call, seen from `run`.


class Options(NamedTuple):
    age_errors: str
    grid: ArrayLike | None
    gia_reference: float | None
    priors: Mapping[str, Any] | None
    sampling: Sampling


def run(
    given: Observations, model: Model, options: Options, *, source: Mapping[Hashable, Any] | None
) -> xr.DataTree:
    """Fit ``model``. ``source`` holds the attributes of the core, and is None for a table."""
    priors, age_family = user_priors(options.priors, model, ensemble=source is not None)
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
    if options.age_errors == "ignore":
        exact = {**observations.columns, "age_error": np.zeros(rows.size)}
        observations = observations._replace(columns=exact)
    problem = build_problem(observations, model, standard, grid, priors, age_family)

    def judge(draws: Trace) -> tuple[tuple[Trace, xr.Dataset], Checks]:
        posterior = labeller.posterior(draws, problem)
        return (draws, posterior), diagnose(posterior, model.parameters)

    sampler = TrendSampler(problem, model.shape_size, standard.age(grid), options.sampling)
    (draws, posterior), thin = converge(
        sampler, options.sampling, judge, most_thin=_MAX_THIN[model.name]
    )
    if "length_scale" in model.parameters:
        _check_resolution(posterior["length_scale"], problem.shortest * standard.age_unit)
    history = {
        "model": model.name,
        "n_changepoints": model.changepoints,
        "age_errors": options.age_errors,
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
        attrs={"model": model.name, "age_errors": options.age_errors, "dropped_rows": dropped},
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
