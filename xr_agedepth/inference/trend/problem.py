"""From the user's rows, model and priors to a problem in standard units."""

from collections.abc import Mapping
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from xr_agedepth._inputs.choices import one_of
from xr_agedepth._mcmc.priors import Prior, as_prior, check_priors, tabulate
from xr_agedepth._types import Floats
from xr_agedepth.chronology.scales import SCALES
from xr_agedepth.inference.trend import state
from xr_agedepth.inference.trend.observations import Observations
from xr_agedepth.inference.trend.state import Curve, Priors, Problem, Samples

MAX_CHANGEPOINTS = 12
MAX_GP_EXTENT = 10  # Lengths of the record.
_SHORTEST = 1 / 60  # Least length scale, over half the stretch on which a GP must hold.
# Scatter that is always there, so that points exactly on a curve leave a proper posterior.
_NOISE_FLOOR = 1e-5
_ROWS = ("intercept", "slope", "true_age", "sigma", "changepoint", "amplitude", "length_scale")
_SCATTER = ("scatter_memory", "scatter_share")
# The default prior of the memory: the chance of one that is white noise at the spacing of the
# samples, and the longest, in spans of the record. It is log-uniform in between. Longer memories
# could stand in for a bent curve, and would widen its intervals even where the noise is white.
_MEMORY_PRIORS = {
    "linear": (0.85, 1),
    "changepoint": (0.85, 0.25),
    "gp": (0.8, 0.5),
    "igp": (0.8, 0.5),
}
_WHITE_MEMORIES = (1e-4, 0.1)  # In mean spacings.
_PARAMETERS = {
    "linear": ("intercept", "slope", "sigma"),
    "changepoint": ("intercept", "slope", "changepoint", "sigma"),
    "gp": ("intercept", "amplitude", "length_scale", "sigma"),
    "igp": ("intercept", "slope", "amplitude", "length_scale", "sigma"),
}


class Model(NamedTuple):
    name: str
    changepoints: int
    correlated: bool  # Whether the scatter may have a memory.

    @property
    def parameters(self) -> tuple[str, ...]:
        return _PARAMETERS[self.name] + _SCATTER * self.correlated

    @property
    def curve(self) -> int:
        return {"gp": state.GP, "igp": state.IGP}.get(self.name, state.PIECEWISE)

    @property
    def fewest_rows(self) -> int:
        """One more than the parameters of a piecewise line, and five for a GP."""
        return 2 * self.changepoints + 3 if self.curve == state.PIECEWISE else 5


def named_model(name: str, n_changepoints: int | None, scatter: str) -> Model:
    one_of("model", name, _PARAMETERS)
    one_of("scatter", scatter, ("correlated", "independent"))
    if name != "changepoint":
        if n_changepoints:
            raise ValueError(f"n_changepoints needs model='changepoint', and model is {name!r}.")
        return Model(name, 0, scatter == "correlated")
    count = 1 if n_changepoints is None else n_changepoints
    if not isinstance(count, Integral) or not 1 <= count <= MAX_CHANGEPOINTS:
        raise ValueError(
            f"n_changepoints must be a whole number from 1 to {MAX_CHANGEPOINTS}, not {count!r}. "
            f"For none use model='linear', and for more model='igp'."
        )
    return Model(name, int(count), scatter == "correlated")


class StandardUnits(NamedTuple):
    """Standard units: the user's number is ``origin + unit * standard``."""

    age_origin: float
    age_unit: float
    value_origin: float
    value_unit: float
    years: float  # See `years_per_unit`.
    gia_reference: float

    def conversion(self, parameter: str, model: Model) -> tuple[float, float]:
        """The origin and unit of a parameter."""
        gradient = self.value_unit / self.age_unit
        return {
            "intercept": (self.value_origin, self.value_unit),
            "slope": (0.0, gradient),
            "true_age": (self.age_origin, self.age_unit),
            "sigma": (0.0, self.value_unit),
            "changepoint": (self.age_origin, self.age_unit),
            "amplitude": (0.0, gradient if model.name == "igp" else self.value_unit),
            "length_scale": (0.0, self.age_unit),
            "scatter_memory": (0.0, self.age_unit),
            "scatter_share": (0.0, 1.0),
            "level": (self.value_origin, self.value_unit),
            "rate": (0.0, gradient / self.years),
        }[parameter]

    def age(self, age: Floats) -> Floats:
        return (age - self.age_origin) / self.age_unit

    def land_motion(self, gia_rate: Floats, age: Floats | float) -> Floats:
        """What land motion has added to a value of that age."""
        return gia_rate * self.years * (age - self.gia_reference)


def years_per_unit(scale: str | None) -> float:
    """Years forward in time for each unit of age. With no scale, the axis is taken as it is."""
    return float(SCALES[scale].forward * SCALES[scale].years) if scale else 1.0


def standard_units(observations: Observations, gia_reference: float | None) -> StandardUnits:
    columns, scale = observations.columns, observations.scale
    low, high = float(columns["age"].min()), float(columns["age"].max())
    if not high - low > 1e-12 * abs(high):
        raise ValueError(f"Every age is {low:g}, and a trend needs at least two different ages.")
    years = years_per_unit(scale)
    if gia_reference is None:
        gia_reference = high if years > 0 else low
    if not np.isfinite(gia_reference):
        raise ValueError(f"gia_reference must be an age, not {gia_reference!r}.")
    standard = StandardUnits(
        (low + high) / 2, (high - low) / 2, 0.0, 1.0, years, float(gia_reference)
    )
    value = columns["value"] - standard.land_motion(columns["gia_rate"], columns["age"])
    spread = float(np.hypot(value.std(), np.median(columns["value_error"])))
    if not spread > 1e-14 * abs(value.mean()):
        raise ValueError(
            f"Every value is {value[0]:g} and has no error, so there is no trend to estimate. "
            f"Give value_error, the precision of the values."
        )
    return standard._replace(value_origin=float(value.mean()), value_unit=spread)


def user_priors(
    priors: Mapping[str, Any] | None, model: Model, *, from_age_model: bool
) -> tuple[dict[str, Prior], int]:
    """The user's priors, and the family of the prior on the true ages if they give none."""
    known = [*model.parameters, "true_age"] + ["phi"] * (model.curve != state.PIECEWISE)
    flat = False
    if isinstance(priors, Mapping) and "true_age" in priors:
        flat = isinstance(priors["true_age"], str) and priors["true_age"] == "flat"
        if from_age_model and not flat:
            raise ValueError(
                "The ages of an age-depth model are already a posterior, and take no second prior. "
                "Remove 'true_age' from priors."
            )
        priors = {k: v for k, v in priors.items() if not (flat and k == "true_age")}
    checked = check_priors(priors, known)
    if "phi" in checked:
        if "length_scale" in checked:
            raise ValueError("'phi' and 'length_scale' are one parameter. Give a prior for one.")
        checked["length_scale"] = _length_scale_prior(_positive("phi", checked.pop("phi")))
    for name in {"sigma", "amplitude", "length_scale"} & checked.keys():
        _positive(name, checked[name])
    for name, most in zip(_SCATTER, (np.inf, 1), strict=True):
        if name in checked and not 0 <= checked[name].support[0] < checked[name].support[1] <= most:
            raise ValueError(
                f"{name} lies between 0 and {most}, and its prior {checked[name].description} "
                f"reaches outside."
            )
    return checked, state.FLAT if from_age_model or flat else state.LEARNED


def _positive(name: str, prior: Prior) -> Prior:
    if prior.support[1] <= 0:
        raise ValueError(f"{name} is positive, and its prior {prior.description} is not.")
    return prior


def _length_scale_prior(phi: Prior) -> Prior:
    """The prior of ``1 / (sqrt(2) * phi)``, for the kernel ``exp(-phi**2 * lag**2)``."""

    def flip(x: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.sqrt(0.5) / np.abs(x))

    return Prior(
        lambda x: phi.logpdf(flip(x)) + np.log(flip(x) / x),
        lambda q: flip(phi.ppf(1 - q / 2 if phi.support[0] < 0 else 1 - q)),
        (0.0, np.inf),
        f"phi ~ {phi.description}",
    )


@cache
def _default_tables(curve: int) -> Floats:
    """Default priors, in standard units. The first three rows are read only once replaced."""
    from scipy import stats

    unused = [stats.uniform()] * 3
    sigma, changepoint = stats.halfcauchy(0, 1), stats.uniform(-1, 2)
    amplitude = stats.t(4, 0, 5 if curve == state.IGP else 3)  # Only its positive half is visited.
    defaults = [*unused, sigma, changepoint, amplitude, stats.lognorm(1, 0, 0.5)]
    return np.stack([tabulate(as_prior(*named)) for named in zip(_ROWS, defaults, strict=True)])


def _as_normal(prior: Prior) -> tuple[float, float] | None:
    """Mean and sd, if the prior is normal: then the sampler can integrate over it."""
    low, mean, high = prior.ppf(np.array([0.25, 0.5, 0.75]))
    sd, scores = (high - low) / 1.3489795003921634, np.array([-20.0, -2, 0.5, 3, 20])
    fall = prior.logpdf(mean) - prior.logpdf(mean + sd * scores)
    return (mean, sd) if np.allclose(fall, scores**2 / 2, rtol=1e-6) else None


def _scatter_tables(
    priors: Mapping[str, Prior], model: Model, standard: StandardUnits, rows: int, nodes: int
) -> Floats:
    """The log of the memory, and the share, at each normal score of their priors."""
    from scipy.special import ndtr

    tables = np.zeros((2, 2, nodes))
    tables[:, 0] = scores = np.linspace(-1.01, 1.01, nodes) * state.MAX_SCORE
    if model.correlated:
        white, longest = _MEMORY_PRIORS[model.name]
        chance, ends = ndtr(scores), np.log(2 * np.r_[np.divide(_WHITE_MEMORIES, rows), longest])
        tables[:, 1] = np.interp(chance, [0, white, 1], ends), np.sqrt(chance)
        if memory := priors.get("scatter_memory"):
            tables[0, 1] = np.log(np.maximum(memory.ppf(chance) / standard.age_unit, 1e-300))
        if share := priors.get("scatter_share"):
            tables[1, 1] = share.ppf(chance)
    return tables


def into_support(
    priors: Priors, rng: np.random.Generator, row: int, values: Floats, room: float = 1.0
) -> Floats:
    """Starting values. Any outside the prior's support go to within ``room`` of its edge."""
    lower, upper = priors.tables[row, 0, [0, -1]]
    if row in (state.SIGMA, state.AMPLITUDE, state.LENGTH_SCALE):
        lower = max(lower, 0)
    inside = min(upper - lower, room) * rng.uniform(0.01, 0.99, values.shape)
    values = np.where(values <= lower, lower + inside, values)
    return np.where(values >= upper, upper - inside, values)


def free_scatter(priors: Priors) -> list[int]:
    """The entries of `state.Position.hyper` that belong to the scatter and are unknown."""
    correlated = bool(priors.tables[state.SHARE, 1, -1])
    return [state.LOG_SIGMA] + [state.MEMORY_SCORE, state.SHARE_SCORE] * correlated


def scatter_of(priors: Priors, hyper: Floats) -> tuple[Floats, Floats, Floats]:
    """Sigma, the memory and the share, from entries of ``hyper`` along its last axis."""
    sigma = np.exp(hyper[..., state.LOG_SIGMA])
    if len(free_scatter(priors)) == 1:
        return sigma, np.ones(sigma.shape), np.zeros(sigma.shape)
    memory = np.interp(hyper[..., state.MEMORY_SCORE], *priors.tables[state.MEMORY])
    return (
        sigma,
        np.exp(memory),
        np.interp(hyper[..., state.SHARE_SCORE], *priors.tables[state.SHARE]),
    )


def _prior_arrays(
    priors: Mapping[str, Prior], age_family: int, model: Model, standard: StandardUnits, rows: int
) -> Priors:
    families = np.array([state.NORMAL, state.STUDENT, age_family])
    moments = np.array([[0.0, 10.0], [0.0, 10.0], [0.0, 1.0]])
    tables = _default_tables(model.curve)
    tables = np.concatenate(
        [tables, _scatter_tables(priors, model, standard, rows, tables.shape[2])]
    )
    for row, name in enumerate(_ROWS):
        if name not in priors:
            continue
        origin, unit = standard.conversion(name, model)
        normal = _as_normal(priors[name]) if row < len(families) else None
        if normal:
            families[row] = state.NORMAL
            moments[row] = (normal[0] - origin) / unit, normal[1] / unit
        else:
            families[row : row + 1] = state.TABULATED
            tables[row] = tabulate(priors[name], origin, unit)
    return Priors(families, moments, tables)


def build_problem(
    observations: Observations,
    model: Model,
    standard: StandardUnits,
    grid: Floats,
    priors: Mapping[str, Prior],
    age_family: int,
) -> Problem:
    """``observations`` must be in order of rising age."""
    columns = observations.columns
    age, loadings = standard.age(columns["age"]), observations.loadings / standard.age_unit
    age_sd = columns["age_error"] / standard.age_unit
    unshared_variance = age_sd**2 - (loadings**2).sum(axis=0)
    unshared_variance[unshared_variance < 1e-10 * age_sd**2 + 1e-20] = 0  # Rounding.
    if not unshared_variance.any():
        age_family, priors = state.FLAT, {k: v for k, v in priors.items() if k != "true_age"}
    value = columns["value"] - standard.land_motion(columns["gia_rate"], standard.age_origin)
    # A default prior sits in the record, and the user's at age zero, where they read the line.
    anchor = -standard.age_origin / standard.age_unit if "intercept" in priors else 0.0
    problem = Problem(
        Curve(
            kind=model.curve,
            slopes=0 if model.name == "gp" else model.changepoints + 1,
            anchor=anchor if model.name == "linear" else -1.0,
            **_gp_stretch(model, age, age_sd, standard.age(grid)),
        ),
        Samples(
            value=(value - standard.value_origin) / standard.value_unit,
            value_variance=(columns["value_error"] / standard.value_unit) ** 2 + _NOISE_FLOOR**2,
            drift=columns["gia_rate"] * standard.years * standard.age_unit / standard.value_unit,
            age=age,
            age_variance=unshared_variance,
            loadings=np.ascontiguousarray(loadings),
        ),
        _prior_arrays(priors, age_family, model, standard, age.size),
    )
    shortest, longest = problem.curve.shortest, problem.priors.tables[state.LENGTH_SCALE, 0, -1]
    if "length_scale" in priors and not longest > shortest:
        raise ValueError(
            f"The prior allows no length scale above {shortest * standard.age_unit:g}, the "
            f"shortest that can be fitted to a record this long. Fit a part of the record."
        )
    return problem


def _gp_stretch(model: Model, age: Floats, sd: Floats, grid: Floats) -> dict[str, Any]:
    """Where a GP must hold: at any likely true age, and wherever it predicts."""
    if model.curve != state.PIECEWISE and np.ptp([-1, 1, *grid]) > 2 * MAX_GP_EXTENT:
        raise ValueError(
            f"With grid, the ages would span more than {MAX_GP_EXTENT} times the record, and a "
            f"Gaussian process knows nothing so far out. Check the grid's time scale."
        )
    ends = np.concatenate([age - 3 * sd, age + 3 * sd, grid])
    reach = float(np.ptp(ends)) / 2
    return {"middle": float(ends.min()) + reach, "reach": reach, "shortest": _SHORTEST * reach}
