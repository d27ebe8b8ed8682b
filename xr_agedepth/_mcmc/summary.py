"""The table of a posterior."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from xr_agedepth._inputs.choices import check_share
from xr_agedepth._mcmc.diagnostics import rhat_and_ess, tail_ess
from xr_agedepth._mcmc.draws import scalars
from xr_agedepth._types import Floats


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

    Notes
    -----
    The effective sample sizes and R-hat are ArviZ's rank-normalised, split-chain versions. A fit
    has converged if each R-hat is at most 1.01 and each bulk size at least 400.

    References
    ----------
    Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), Bayesian Analysis 16, 667.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(2, 0.1, (4, 1000))
    >>> posterior = xr.Dataset({"slope": (("chain", "draw"), draws)})
    >>> fit = xr.DataTree.from_dict({"posterior": posterior})
    >>> fit_summary(fit).loc["slope", ["mean", "2.5%", "97.5%"]].round(1).tolist()
    [2.0, 1.8, 2.2]
    """
    if "posterior" not in fit.children:
        raise ValueError("This tree has no 'posterior' group. Call summary() on the whole fit.")
    check_share("prob", prob, ends=False)
    posterior = fit["posterior"].to_dataset()
    present = [str(name) for name in posterior.data_vars]
    if variables is None:
        variables = json.loads(fit.attrs.get("parameters", "null")) or present
    names = [variables] if isinstance(variables, str) else list(variables)
    if missing := [name for name in names if name not in present]:
        raise ValueError(f"The posterior has no {missing}. It holds {present}.")
    rows = list(scalars(posterior, names))
    table = pd.DataFrame(
        [_summary_row(draws, prob) for _, draws, _ in rows],
        index=pd.Index([label for label, _, _ in rows], name="parameter"),
    )
    table.attrs["units"] = {label: units for label, _, units in rows}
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
