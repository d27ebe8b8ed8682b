"""Each method on plain arrays: from the ensemble and the target to draws of everything.

The model, at the calibration ages, is ``target = f(q) + residual``. The function f is a line or the
user's own, the residuals are normal, and the proxy q is known only through the cube.

1. With the method `covariance`, the cube's readings become draws of the true q (`denoising`).
2. q is integrated out, which leaves a likelihood for the few parameters of f and of the residuals
   (`covariance` takes q as jointly normal, and `density` as independent kernel densities).
3. Those parameters are sampled by independence Metropolis-Hastings.
4. For each draw, the target is predicted at every age from one iteration, as it stands. Apart from
   that, q is drawn given the target at the calibration ages.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from xr_agedepth._inputs.choices import one_of
from xr_agedepth._lazy.memory import require_memory
from xr_agedepth._mcmc.chains import Sampling, converge, generators
from xr_agedepth._mcmc.diagnostics import Checks, rhat_and_ess
from xr_agedepth._mcmc.independence import IndependenceSampler
from xr_agedepth._types import Floats
from xr_agedepth.inference.calibration import covariance, density, diagonalised, least_squares
from xr_agedepth.inference.calibration.denoising import denoise
from xr_agedepth.inference.calibration.likelihood import Likelihood, Refined
from xr_agedepth.inference.calibration.loading import draw_curves
from xr_agedepth.inference.calibration.relations import Curve, Line, Parameters, Relation
from xr_agedepth.inference.calibration.residuals import add_residuals
from xr_agedepth.inference.calibration.target import Pairs

METHODS = ("covariance", "kde", "ols", "per_iteration")
MAX_DENSE_AGES = 1000
MAX_AGES = 10_000
_MOST_THIN = 2  # The sampler thins by itself, so that more seldom helps.


class Options(NamedTuple):
    method: str
    priors: Mapping[str, Any] | None
    model: Callable[..., Any] | None
    ar1: bool
    denoise: bool
    sampling: Sampling

    @property
    def plain(self) -> bool:
        """Whether least squares can do what is asked."""
        return not (self.priors or self.ar1 or self.model is not None)

    def check(self, proxies: int) -> None:
        one_of("method", self.method, METHODS)
        if self.method == "per_iteration" and not self.plain:
            raise ValueError(
                "method='per_iteration' is plain least squares, and takes no priors, model or "
                "ar1. Use method='covariance'."
            )
        if self.method == "kde" and self.ar1:
            raise ValueError(
                "method='kde' treats the ages as independent, so it takes no AR(1) residuals. "
                "Use method='covariance'."
            )
        if self.denoise and self.method != "covariance":
            raise ValueError(
                f"method={self.method!r} takes the cube as it stands, so it cannot denoise it. "
                f"Use method='covariance'."
            )
        if self.model is not None and proxies > 1:
            raise ValueError("model= takes one proxy. Select it with cube.sel(proxy=...).")


class Calibration(NamedTuple):
    """Parameters as (sample, parameter) with their names, and the target as (sample, age)."""

    names: list[str]
    parameters: Floats
    refined: Refined
    reconstruction: Floats
    priors: dict[str, str]
    proxy_median: Floats
    proxy_noise: Floats
    refined_target: Floats


def run(values: Floats, times: Floats, pairs: Pairs, options: Options) -> Calibration:
    """Fit and reconstruct. ``values`` is (iteration, age, proxy); ``times`` counts AR(1) steps."""
    picking, fitting, refining, noising, cleaning = generators(options.sampling.seed, 5)
    median = np.nanmedian(values, axis=0, keepdims=True)
    if options.method == "ols":
        values = median
    proxy, target = values.take(pairs.position, axis=1), pairs.value
    _check_information(proxy, target)
    noise = np.zeros(values.shape[2])
    if options.denoise:
        values, noise = denoise(values, times, pairs.position, cleaning)
        proxy = values.take(pairs.position, axis=1)
    if options.method == "per_iteration":
        # An iteration that is flat over the calibration ages has no line.
        values = values[least_squares.varies(proxy).all(axis=1)]
    curves = draw_curves(values, options.sampling.chains * options.sampling.draws, picking)
    shared = curves.take(pairs.position, axis=1)
    relation = (
        Line(proxy, target) if options.model is None else Curve(options.model, options.priors)
    )
    size = len(relation.names)
    if options.method in ("ols", "per_iteration") and options.plain:
        names, priors = [*relation.names, "sigma"], {}
        parameters = least_squares.draw_lines(shared, target, fitting)
        fitted = relation(shared, parameters[:, :size])
        refined = least_squares.unrefined(shared, fitted, target, parameters[:, size])
    else:
        space = Parameters(relation, options.priors, target, options.ar1)
        if isinstance(relation, Curve):
            relation.check(values, space.cloud(fitting, from_priors=True)[:, :size])
        names, priors = space.names, {k: prior.description for k, prior in space.given.items()}
        likelihood = _likelihood(proxy, target, times[pairs.position], relation, options, fitting)
        parameters = _sample(likelihood, space, options, fitting)
        refined = likelihood.refine(parameters, shared, refining)
    reconstruction = relation(curves, parameters[:, :size])
    if isinstance(relation, Curve) and not np.isfinite(reconstruction).all():
        raise ValueError(
            f"The fitted model has no finite value where the proxy is "
            f"{curves[~np.isfinite(reconstruction)][0, 0]:g}. Guard it, or clip the cube."
        )
    refined_target = refined.fitted - reconstruction[:, pairs.position]
    ar1 = (parameters[:, -1], times) if options.ar1 else None
    add_residuals(reconstruction, parameters[:, size], ar1, noising)
    refined_target += reconstruction[:, pairs.position]
    return Calibration(
        names, parameters, refined, reconstruction, priors, median[0], noise, refined_target
    )


def _check_information(proxy: Floats, target: Floats) -> None:
    if not least_squares.varies(target[None]):
        raise ValueError("The target is constant over the shared ages, so there is nothing to fit.")
    varied = least_squares.varies(proxy).any(axis=0)
    if not varied.all():
        which = "The proxy" if varied.size == 1 else f"Proxy number {varied.argmin() + 1}"
        raise ValueError(
            f"{which} is constant over the shared ages, so it says nothing about the target. "
            f"Choose another proxy or a longer overlap."
        )
    if varied.size > 1:
        rows = proxy.reshape(-1, varied.size)
        if np.linalg.eigvalsh(np.corrcoef(rows[~np.isnan(rows[:, 0])].T))[0] < 1e-10:
            raise ValueError(
                "The proxies are collinear over the shared ages (as percentages that add up to "
                "100 are), so their slopes cannot be told apart. Leave one out."
            )


def _likelihood(
    proxy: Floats,
    target: Floats,
    times: Floats,
    relation: Relation,
    options: Options,
    rng: np.random.Generator,
) -> Likelihood:
    _, ages, proxies = proxy.shape
    simple = isinstance(relation, Line) and proxies == 1
    if options.method == "kde":
        kernels = (
            density.binned_kernels(proxy) if proxies == 1 else density.joint_kernels(proxy, rng)
        )
        return (density.EvenMixture if simple else density.Mixture)(kernels, target, relation)
    if ages > (limit := MAX_AGES if simple else MAX_DENSE_AGES):
        raise ValueError(
            f"This model is limited to {limit} calibration ages, and there are {ages}. Average "
            f"the target onto a coarser grid."
        )
    size = 4 * diagonalised.BLOCK * ages if simple and options.ar1 else (ages * proxies) ** 2
    require_memory(40 * size, "The covariance of the calibration ages")
    lags = times if options.ar1 else None
    if simple:
        return diagonalised.Diagonalised(proxy, target, lags)
    return covariance.Dense(proxy, target, relation, lags)


def _sample(
    likelihood: Likelihood, space: Parameters, options: Options, rng: np.random.Generator
) -> Floats:
    def log_density(free: Floats) -> Floats:
        values, jacobian = space.constrain(free)
        return likelihood(values) + space.log_prior(values) + jacobian

    def judge(free: Floats) -> tuple[Floats, Checks]:
        values = space.constrain(free.reshape(-1, free.shape[2]))[0]
        by_chain = values.T.reshape(-1, *free.shape[:2])
        return values, {str(k): rhat_and_ess(draws) for k, draws in enumerate(by_chain)}

    sampler = IndependenceSampler(log_density, space.starts(rng), options.sampling.chains, rng)
    return converge(sampler, options.sampling, judge, most_thin=_MOST_THIN)[0]
