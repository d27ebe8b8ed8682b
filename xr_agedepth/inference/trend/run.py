"""One fit from start to finish, whether its rows came from a table or from a core."""

import warnings
from collections.abc import Hashable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from xr_agedepth._inputs.series import read_ages
from xr_agedepth._lazy.memory import require_memory
from xr_agedepth._mcmc.slice_sampling import check_sampling
from xr_agedepth._types import Floats
from xr_agedepth.inference.fit import MAX_RHAT, MIN_ESS, build_fit, diagnose
from xr_agedepth.inference.trend.chains import Sampler
from xr_agedepth.inference.trend.observations import Observations, complete_rows
from xr_agedepth.inference.trend.problem import Model, build_problem, frame_of, user_priors
from xr_agedepth.inference.trend.results import Labeller
from xr_agedepth.inference.trend.state import Draws, Problem

# How far a run is lengthened unasked. A step of a Gaussian process costs the most.
_MAX_THIN = {"linear": 32, "changepoint": 24, "gp": 12, "igp": 12}
_GRID_POINTS = 101
_CALLER = 3  # Stack level of the user's call, seen from `run`.


class Settings(NamedTuple):
    age_errors: str
    grid: ArrayLike | None
    gia_reference: float | None
    priors: Mapping[str, Any] | None
    chains: int
    draws: int
    thin: int | None
    seed: int


def run(
    given: Observations, model: Model, settings: Settings, *, source: Mapping[Hashable, Any] | None
) -> xr.DataTree:
    """Fit ``model``. ``source`` holds the attributes of the core, and is None for a table."""
    _check(settings)
    priors, age_family = user_priors(settings.priors, model, ensemble=source is not None)
    observations, rows = complete_rows(given)
    dropped = _count_dropped(given.columns["age"].size, rows.size, model)
    frame = frame_of(observations, settings.gia_reference)
    ages = observations.columns["age"]
    grid = np.linspace(ages.min(), ages.max(), _GRID_POINTS)
    if settings.grid is not None:
        grid = read_ages(settings.grid, observations.scale, "grid")
    kept = settings.chains * settings.draws
    require_memory(16 * kept * (rows.size + grid.size), "The draws of this fit")
    labeller = Labeller(observations, rows, model, frame)
    if settings.age_errors == "ignore":
        exact = {**observations.columns, "age_error": np.zeros(rows.size)}
        observations = observations._replace(columns=exact)
    problem = build_problem(observations, model, frame, grid, priors, age_family)

    thin, draws, posterior, checks = _sample(
        problem, model, settings, frame.standard_age(grid), labeller
    )
    if "length_scale" in model.parameters:
        _check_resolution(posterior["length_scale"], problem.shortest * frame.age_unit)
    described = {name: prior.description for name, prior in priors.items()}
    used = settings._replace(priors=described, thin=thin, gia_reference=frame.gia_reference)
    history = {"model": model.name, "n_changepoints": model.changepoints, **used._asdict()}
    del history["grid"]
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
        attrs={"model": model.name, "age_errors": settings.age_errors, "dropped_rows": dropped},
        source=source,
        checks=checks,
        stacklevel=_CALLER,
    )


def _check(settings: Settings) -> None:
    check_sampling(settings.chains, settings.draws)
    thin = settings.thin
    if thin is not None and (not isinstance(thin, Integral) or thin < 1):
        raise ValueError(f"thin must be a whole number of at least 1, not {thin!r}.")


def _sample(
    problem: Problem, model: Model, settings: Settings, grid: Floats, labeller: Labeller
) -> tuple[int, Draws, xr.Dataset, dict[str, tuple[float, float]]]:
    """Run the chains, again and for longer while they mix too slowly."""
    sampler = Sampler(problem, model.shape_size, settings.chains, settings.seed)
    thin = int(settings.thin or 1)
    while True:
        sampler.warm_up(thin)
        draws = sampler.sample(settings.draws, thin, grid)
        posterior = labeller.posterior(draws, problem)
        checks = diagnose(posterior, model.parameters)
        longer = min(_next_thin(thin, checks, draws.sigma.size), _MAX_THIN[model.name])
        if settings.thin is not None or longer == thin:
            return thin, draws, posterior, checks
        thin = longer
        del draws, posterior  # So that two runs are never held at once.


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


def _next_thin(thin: int, checks: Mapping[str, tuple[float, float]], kept: int) -> int:
    """More steps for each draw if the chains mixed slowly, and otherwise as many as before."""
    rhats, sizes = np.nan_to_num(np.transpose(list(checks.values())), nan=0.0)
    share = sizes.min() / kept
    # A short run can fail the check by chance, which thinning cannot cure.
    passed = kept <= 2 * MIN_ESS or (rhats.max() <= MAX_RHAT and sizes.min() >= MIN_ESS)
    if passed and share >= 0.1:
        return thin
    return int(np.ceil(thin * np.clip(0.25 / (share + 1e-9), 2, 12)))
