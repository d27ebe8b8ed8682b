"""How the target depends on the proxy: a straight line, or the user's function."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from xr_agedepth._mcmc.priors import Prior, check_priors
from xr_agedepth._types import Floats

_RESERVED = ("sigma", "rho", "proxy", "refined_target", "chain", "draw", "age")
# Widths of the default priors, on standardised data.
_LINE_SD = 5.0
_SIGMA_SD = 2.5
_CLOUD = 400


class Line:
    """``slope @ q + intercept``. Its coefficients are the slopes, then the intercept."""

    def __init__(self, proxy: Floats, target: Floats) -> None:
        self.centre = np.nanmean(proxy, axis=(0, 1))
        self.slope_unit = target.std() / np.nanstd(proxy, axis=(0, 1))
        self.level, self.spread = target.mean(), target.std()
        self.names = ["slope"] * proxy.shape[2] + ["intercept"]

    def __call__(self, proxy: Floats, coefficients: Floats) -> Floats:
        """The target as (sample, age), from the proxy as (sample, age, proxy)."""
        total = proxy[:, :, 0] * coefficients[:, :1]
        for k in range(1, proxy.shape[2]):
            total += proxy[:, :, k] * coefficients[:, k, None]
        total += coefficients[:, -1:]
        return total

    def log_default_prior(self, coefficients: Floats, given: Mapping[str, Prior]) -> Floats:
        """Wide normal priors on the standardised line, for whatever was not ``given`` one."""
        slopes, intercept = coefficients[:, :-1], coefficients[:, -1]
        total = np.zeros(len(coefficients))
        if "slope" not in given:
            total += np.square(slopes / self.slope_unit).sum(axis=1)
        if "intercept" not in given:
            total += np.square((intercept + slopes @ self.centre - self.level) / self.spread)
        return total / (-2 * _LINE_SD**2)

    def plausible(self, rng: np.random.Generator) -> Floats:
        """A cloud of coefficients whose lines pass through the data."""
        slopes = 0.7 * self.slope_unit * rng.standard_normal((_CLOUD, self.centre.size))
        level = self.level + 0.3 * self.spread * rng.standard_normal(_CLOUD)
        return np.column_stack([slopes, level - slopes @ self.centre])


class Curve:
    """The user's ``model(q, **parameters)`` of one proxy. Its coefficients follow ``names``."""

    def __init__(self, model: Callable[..., Any], priors: Mapping[str, Any] | None) -> None:
        if not callable(model):
            raise TypeError(
                "model must be a function of the proxy and named parameters, such as "
                "lambda q, a, b: a * q**b. Leave it out for a straight line."
            )
        self.model = model
        self.names = _parameter_names(model, list(priors or {}))

    def __call__(self, proxy: Floats, coefficients: Floats) -> Floats:
        """The target as (sample, n), from the proxy as (sample or 1, n, 1)."""
        rows = np.broadcast_to(proxy[:, :, 0], (len(coefficients), proxy.shape[1]))
        out = np.empty(rows.shape)
        # One call for each sample, with plain numbers, so the function need not broadcast them.
        with np.errstate(all="ignore"):
            for i, values in enumerate(coefficients):
                try:
                    out[i] = self.model(
                        rows[i].copy(), **dict(zip(self.names, values, strict=True))
                    )
                except OverflowError:  # From the math module, in the far tail of a proposal.
                    out[i] = np.nan
        return out

    def check(self, proxy: Floats, coefficients: Floats) -> None:
        """Try the function on the range of the proxy, with some draws from its priors."""
        probe = np.linspace(np.nanmin(proxy), np.nanmax(proxy), 9)[None, :, None]
        whole = self(probe, coefficients)
        if not np.isfinite(whole).all(axis=1).any():
            raise ValueError(
                f"model gives values that are not finite for a proxy between {probe.min():g} and "
                f"{probe.max():g}, the cube's range. Guard it, or clip the cube."
            )
        some = [7, 1, 2]
        if not np.allclose(self(probe[:, some], coefficients), whole[:, some], equal_nan=True):
            raise ValueError(
                "model must treat each value of the proxy on its own: it is called on arrays that "
                "are not time series. Do any smoothing, lagging or centring on the cube."
            )


Relation = Line | Curve


def _parameter_names(model: Callable[..., Any], with_priors: list[str]) -> list[str]:
    """The arguments after the proxy that are to be fitted. Those with a default may stay fixed."""
    arguments = list(inspect.signature(model).parameters.values())[1:]
    named = [a for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)]
    names = [a.name for a in named if a.default is a.empty or a.name in with_priors]
    if any(a.kind is a.VAR_KEYWORD for a in arguments):
        names += [name for name in with_priors if name not in (*names, "sigma", "rho")]
    if taken := [name for name in names if name in _RESERVED]:
        raise ValueError(f"Rename the model's parameter {taken[0]!r}: the fit uses that name.")
    if lacking := [name for name in names if name not in with_priors]:
        raise ValueError(
            f"The model's parameters {lacking} need priors, as in "
            f"priors={{{lacking[0]!r}: scipy.stats.norm(0, 10)}}."
        )
    return names


class Parameters:
    """The relation's coefficients, then sigma and perhaps rho: their priors and their bounds."""

    def __init__(
        self, relation: Relation, priors: Mapping[str, Any] | None, target: Floats, ar1: bool
    ) -> None:
        self.relation = relation
        self.names = [*relation.names, "sigma", *(["rho"] if ar1 else [])]
        self.given = check_priors(priors, dict.fromkeys(self.names))
        self._spread = target.std()
        self.bounds = [self._bounds(name) for name in self.names]

    def _bounds(self, name: str) -> tuple[float, float]:
        """The prior's support, cut to the values that the parameter can take."""
        low, high = {"sigma": (0.0, np.inf), "rho": (0.0, 1.0)}.get(name, (-np.inf, np.inf))
        if name in self.given:
            support = self.given[name].support
            low, high = max(low, support[0]), min(high, support[1])
        if not low < high:
            raise ValueError(f"The prior for {name!r} allows none of the values that it can take.")
        return low, high

    def constrain(self, free: Floats) -> tuple[Floats, Floats]:
        """Parameters from unbounded coordinates (n, parameter), and the log Jacobian."""
        values, jacobian = np.array(free), np.zeros(len(free))
        for x, (low, high) in zip(values.T, self.bounds, strict=True):
            if np.isfinite(low) and np.isfinite(high):
                log_share = -np.logaddexp(0, -x)
                jacobian += 2 * log_share - x
                x[:] = low + (high - low) * np.exp(log_share)
            elif np.isfinite(low) or np.isfinite(high):
                jacobian += x
                x[:] = low + np.exp(x) if np.isfinite(low) else high - np.exp(x)
        values[:, self.sigma - 1] -= self._offset(values)
        return values, jacobian

    def _offset(self, values: Floats) -> Floats | float:
        """A line is sampled by its level at the proxy's mean, which is not tied to its slope."""
        if isinstance(self.relation, Line) and np.isinf(self.bounds[self.sigma - 1]).all():
            return np.asarray(values[:, : self.sigma - 1] @ self.relation.centre)
        return 0.0

    def _free(self, values: Floats) -> Floats:
        free = np.array(values)
        free[:, self.sigma - 1] += self._offset(values)
        for x, (low, high) in zip(free.T, self.bounds, strict=True):
            if np.isfinite(low) and np.isfinite(high):
                x[:] = np.log((x - low) / (high - x))
            elif np.isfinite(low) or np.isfinite(high):
                x[:] = np.log(x - low if np.isfinite(low) else high - x)
        return free

    def log_prior(self, values: Floats) -> Floats:
        """The joint log prior, up to a constant. By default sigma is half-normal and rho flat."""
        total = np.zeros(len(values))
        if "sigma" not in self.given:
            total -= 0.5 * np.square(values[:, self.sigma] / (_SIGMA_SD * self._spread))
        for name, column in zip(self.names, values.T, strict=True):
            if name in self.given:
                total += self.given[name].logpdf(column)
        if isinstance(self.relation, Line):
            total += self.relation.log_default_prior(values[:, : self.sigma], self.given)
        return total

    @property
    def sigma(self) -> int:
        """The column of sigma, which is also the number of coefficients."""
        return len(self.relation.names)

    def starts(self, rng: np.random.Generator) -> list[Floats]:
        """Unbounded clouds to search from: several, where there may be several modes."""
        if isinstance(self.relation, Curve):
            clouds = [self.cloud(rng, from_priors=True) for _ in range(3)]
        else:
            clouds = [self.cloud(rng, from_priors=False)]
            if self._at_odds_with_priors(clouds[0]):
                clouds.append(self.cloud(rng, from_priors=True))
        with np.errstate(all="ignore"):
            clouds = [self._free(cloud) for cloud in clouds]
        clouds = [cloud[np.isfinite(cloud).all(axis=1)] for cloud in clouds]
        if not (usable := [cloud for cloud in clouds if len(cloud) > _CLOUD / 10]):
            raise ValueError("The priors must keep sigma above 0, and rho between 0 and 1.")
        return usable

    def _at_odds_with_priors(self, cloud: Floats) -> bool:
        inside = np.ones(len(cloud), bool)
        for name, column in zip(self.names, cloud.T, strict=True):
            if name in self.given:
                low, high = self.given[name].ppf(np.array([1e-4, 1 - 1e-4]))
                inside &= (low < column) & (column < high)
        return bool(inside.mean() < 0.8)

    def cloud(self, rng: np.random.Generator, from_priors: bool) -> Floats:
        """Parameters that suit the data, or else drawn from those priors that the user gave."""
        values = rng.uniform(0.1, 0.9, (_CLOUD, len(self.names)))
        values[:, self.sigma] = 0.6 * self._spread * rng.lognormal(0, 0.6, _CLOUD)
        if isinstance(self.relation, Line):
            values[:, : self.sigma] = self.relation.plausible(rng)
        for name, column in zip(self.names, values.T, strict=True):
            if from_priors and name in self.given:
                column[:] = self.given[name].ppf(rng.uniform(0.01, 0.99, _CLOUD))
        return values
