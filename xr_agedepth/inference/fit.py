"""The fit: a DataTree in ArviZ's layout, its convergence check and its summary table."""

import json
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_agedepth import __version__
from xr_agedepth._history import provenance
from xr_agedepth._mcmc.diagnostics import rhat_and_ess, tail_ess
from xr_agedepth._types import Floats

SAMPLE_DIMS = ("chain", "draw")
MAX_RHAT = 1.01
MIN_ESS = 400


class ConvergenceWarning(UserWarning):
    """The chains of a fit disagree or hold too few effective draws: do not use its numbers."""


def draws_group(variables: Mapping[str, tuple[Any, ...]], coords: Mapping[str, Any]) -> xr.Dataset:
    """A group of ``(dims, values, attrs)``, where the values have (chain, draw) before ``dims``."""
    shape = next(iter(variables.values()))[1].shape
    numbers = {dim: np.arange(size) for dim, size in zip(SAMPLE_DIMS, shape, strict=False)}
    sampled = {name: ((*SAMPLE_DIMS, *dims), *rest) for name, (dims, *rest) in variables.items()}
    return xr.Dataset(sampled, {**coords, **numbers})


def diagnose(posterior: xr.Dataset, parameters: Sequence[str]) -> dict[str, tuple[float, float]]:
    """R-hat and the bulk effective sample size of each element of the named variables."""
    return {label: rhat_and_ess(draws) for label, draws, _ in _scalars(posterior, parameters)}


def build_fit(
    groups: Mapping[str, xr.Dataset],
    *,
    kind: str,
    parameters: Sequence[str],
    settings: Mapping[str, Any],
    attrs: Mapping[str, Any] | None = None,
    source: Mapping[Hashable, Any] | None = None,
    checks: Mapping[str, tuple[float, float]] | None = None,
    stacklevel: int = 2,
) -> xr.DataTree:
    """Assemble a fit, and warn if it has not converged.

    ``parameters`` names the variables of ``groups["posterior"]`` that are checked, and that
    `fit_summary` shows. ``settings`` is added to the history in ``source``, the input's attributes.
    ``checks`` is the result of `diagnose`, if the caller has it already.
    ``stacklevel`` counts from the caller, as if it had called `warnings.warn` itself.
    """
    checks = checks or diagnose(groups["posterior"], parameters)
    failed = {k: v for k, v in checks.items() if not (v[0] <= MAX_RHAT and v[1] >= MIN_ESS)}
    if failed:
        warnings.warn(_complaint(failed), ConvergenceWarning, stacklevel=stacklevel + 1)
    rhats, effective = np.transpose(list(checks.values()))
    root: dict[Any, Any] = {
        **provenance(source or {}, kind, **settings),
        "agedepth_kind": kind,
        "inference_library": "xr_agedepth",
        "inference_library_version": __version__,
        "parameters": json.dumps(list(parameters), ensure_ascii=False),
        "converged": int(not failed),
        "max_r_hat": rhats.max(),
        "min_ess_bulk": effective.min(),
        **(attrs or {}),
    }
    children = {name: xr.DataTree(group) for name, group in groups.items()}
    return xr.DataTree(xr.Dataset(attrs=root), children)


def fit_summary(
    fit: xr.DataTree, variables: str | Sequence[str] | None = None, *, prob: float = 0.95
) -> pd.DataFrame:
    """Tabulate the posterior of a fit, one row for each parameter.

    Parameters
    ----------
    fit : DataTree
        From `calibrate` or `fit_trend`.
    variables : str or sequence of str, optional
        Variables of ``fit.posterior``. By default the model's parameters, without the
        variables that have one value for each observation.
    prob : float, default 0.95
        Probability of the equal-tailed interval.

    Returns
    -------
    DataFrame
        ``mean``, ``sd``, ``median``, the interval's ends (``2.5%`` and ``97.5%``), ``ess_bulk``,
        ``ess_tail`` and ``r_hat``. ``attrs["units"]`` maps each row to its units.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(2, 0.1, (4, 1000))
    >>> fit = xr.DataTree.from_dict({"posterior": xr.Dataset({"slope": (SAMPLE_DIMS, draws)})})
    >>> fit_summary(fit).loc["slope", ["mean", "2.5%", "97.5%"]].round(1).tolist()
    [2.0, 1.8, 2.2]
    """
    if "posterior" not in fit.children:
        raise ValueError("This tree has no 'posterior' group. Call summary() on the whole fit.")
    if not 0 < prob < 1:
        raise ValueError(f"prob must lie between 0 and 1, not {prob!r}.")
    posterior = fit["posterior"].to_dataset()
    present = [str(name) for name in posterior.data_vars]
    if variables is None:
        variables = json.loads(fit.attrs.get("parameters", "null")) or present
    names = [variables] if isinstance(variables, str) else list(variables)
    if missing := [name for name in names if name not in present]:
        raise ValueError(f"The posterior has no {missing}. It holds {present}.")
    scalars = list(_scalars(posterior, names))
    table = pd.DataFrame(
        [_summary_row(draws, prob) for _, draws, _ in scalars],
        index=pd.Index([label for label, _, _ in scalars], name="parameter"),
    )
    table.attrs["units"] = {label: units for label, _, units in scalars}
    return table


def _summary_row(draws: Floats, prob: float) -> dict[str, float]:
    ends = ((1 - prob) / 2, (1 + prob) / 2)
    rhat, ess = rhat_and_ess(draws)
    return {
        "mean": float(draws.mean()),
        "sd": float(draws.std(ddof=1)),
        "median": float(np.median(draws)),
        **{f"{100 * end:g}%": float(np.quantile(draws, end)) for end in ends},
        "ess_bulk": float(np.round(ess)),
        "ess_tail": float(np.round(tail_ess(draws))),
        "r_hat": round(rhat, 3),
    }


def _scalars(posterior: xr.Dataset, names: Sequence[str]) -> Iterator[tuple[str, Floats, str]]:
    """Label, (chain, draw) values and units of each element of the named variables."""
    for name in names:
        variable = posterior.variables[name].transpose(..., *SAMPLE_DIMS)
        values = variable.to_numpy()
        ticks = [posterior[dim].to_numpy() for dim in variable.dims[:-2]]
        for index in np.ndindex(values.shape[:-2]):
            where = ", ".join(str(tick[i]) for tick, i in zip(ticks, index, strict=True))
            label = f"{name}[{where}]" if index else name
            yield label, values[index], variable.attrs.get("units", "")


def _complaint(failed: Mapping[str, tuple[float, float]]) -> str:
    details = "; ".join(f"{k}: R-hat {r:.3f}, ESS {n:.0f}" for k, (r, n) in failed.items())
    return (
        f"The fit has NOT CONVERGED, so do not use its numbers ({details}). R-hat should be at "
        f"most {MAX_RHAT} and the effective sample size (ESS) at least {MIN_ESS}. Raise draws=, "
        f"or give priors= for parameters that the data do not constrain."
    )
