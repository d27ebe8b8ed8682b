"""From draws in standard units to the labelled groups of a fit."""

from typing import Any

import numpy as np
import xarray as xr

from xr_agedepth._inputs.labels import labels
from xr_agedepth._mcmc.draws import draws_group
from xr_agedepth._types import Floats, Ints
from xr_agedepth.chronology.scales import SCALES, age_attrs
from xr_agedepth.inference.trend.observations import Observations
from xr_agedepth.inference.trend.problem import Model, StandardUnits, scatter_of
from xr_agedepth.inference.trend.state import SHAPE, Problem, Trace

# Not "sample", which ArviZ takes for chains and draws together.
ROW = "observation"
_INTERCEPTS = {
    "linear": "level at age zero",
    "changepoint": "level at the first change point",
    "gp": "mean of the process",
    "igp": "level at the lowest observed age",
}


def _attrs(observations: Observations, model: Model) -> dict[str, dict[str, str]]:
    """The attributes of each variable of a fit."""
    scale, name, units = observations.scale, observations.name, observations.units
    age_units = SCALES[scale].units if scale else ""
    slope_units, rate_units = (
        f"{units}/{per}" if units and scale else "" for per in (age_units, "year")
    )
    per = "per year forward in time" if scale else "per unit of age"
    integrated = model.name == "igp"
    described = {
        "intercept": (_INTERCEPTS[model.name], units),
        "slope": (f"{'mean ' * integrated}change of {name} per unit of age", slope_units),
        "sigma": ("standard deviation of the scatter beyond the known errors", units),
        "scatter_memory": ("lag at which the correlation of the scatter falls to 1/e", age_units),
        "scatter_share": ("share of the variance of the scatter that has the memory", ""),
        "amplitude": ("standard deviation of the process", slope_units if integrated else units),
        "length_scale": ("length scale of the process", age_units),
        "level": (name, units),
        "rate": (f"change of {name} {per}", rate_units),
        "value": (name, units),
        "value_error": (f"standard deviation of the measurement of {name}", units),
        "age_error": ("standard deviation of the age", age_units),
        "corrected_value": (f"{name} less the land motion at the observed age", units),
        "gia_rate": (f"land motion {per}", rate_units),
        "depth": ("depth of the sample", ""),
    }
    attrs = {k: labels(*texts) for k, texts in described.items()}
    return attrs | dict.fromkeys(("age", "true_age", "changepoint"), age_attrs(scale))


class Labeller:
    """Converts the arrays of a run to the user's units, in place, and names them."""

    def __init__(
        self, observations: Observations, rows: Ints, model: Model, standard: StandardUnits
    ) -> None:
        self._observations, self._model, self._standard = observations, model, standard
        self._rows = {ROW: (ROW, rows, {"long_name": "position of the row in the input"})}
        self._attrs = _attrs(observations, model)

    def _variable(self, name: str, draws: Floats, *dims: str) -> Any:
        origin, unit = self._standard.conversion(name, self._model)
        draws *= unit
        if origin:
            draws += origin
        return dims, draws, self._attrs[name]

    def posterior(self, draws: Trace, problem: Problem) -> xr.Dataset:
        model, standard = self._model, self._standard
        intercept, slopes = draws.linear[..., 0], draws.linear[..., 1:]
        if model.name == "linear":
            intercept -= slopes[..., 0] * (
                problem.curve.anchor + standard.age_origin / standard.age_unit
            )
        sigma, memory, share = scatter_of(problem.priors, draws.hyper)
        shape = draws.hyper[..., SHAPE:]
        found: dict[str, Any] = {"intercept": (intercept,), "sigma": (sigma,)}
        found |= {"scatter_memory": (memory,), "scatter_share": (share,)}
        coords: dict[str, Any] = dict(self._rows)
        if model.name == "changepoint":
            found |= {"slope": (slopes, "segment"), "changepoint": (shape, "change")}
            for dim, size in (("segment", model.changepoints + 1), ("change", model.changepoints)):
                coords[dim] = (dim, np.arange(size), {"long_name": f"{dim}, by rising age"})
        elif model.name != "gp":
            found["slope"] = (slopes[..., 0],)
        if "amplitude" in model.parameters:
            found |= {
                "amplitude": (np.exp(shape[..., 0]),),
                "length_scale": (np.exp(shape[..., 1]),),
            }
        variables = {name: self._variable(name, *found[name]) for name in model.parameters}
        return draws_group(
            variables | {"true_age": self._variable("true_age", draws.age, ROW)}, coords
        )

    def predictions(self, draws: Trace, grid: Floats) -> xr.Dataset:
        variables = {k: self._variable(k, getattr(draws, k), "age") for k in ("level", "rate")}
        return draws_group(variables, {"age": ("age", grid, self._attrs["age"])})

    def log_likelihood(self, draws: Trace) -> xr.Dataset:
        density = draws.log_likelihood
        density -= np.log(self._standard.value_unit)
        attrs = {"long_name": "log density of the value given the others, over its own age error"}
        return draws_group({"value": ((ROW,), density, attrs)}, self._rows)

    def observed_data(self) -> xr.Dataset:
        columns = dict(self._observations.columns)
        if columns["gia_rate"].any():
            motion = self._standard.land_motion(columns["gia_rate"], columns["age"])
            columns["corrected_value"] = columns["value"] - motion
        else:
            del columns["gia_rate"]
        variables = {name: (ROW, column, self._attrs[name]) for name, column in columns.items()}
        return xr.Dataset(variables, self._rows)
