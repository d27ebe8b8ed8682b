"""Do the intervals of each calibration method cover the truth? Takes about ten minutes."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from timing import row, table

import xr_agedepth as xa
from xr_agedepth._mcmc.diagnostics import ConvergenceWarning

sys.path.append(str(Path(__file__).resolve().parents[1]))
from calibration_cases import AGE_ERRORS, simulate

METHODS = ("covariance", "kde", "ols", "per_iteration")
COLUMNS = ("slope covered", "held-out years covered", "slope / truth", "CRPS", "not converged")


def score(cube, target, slope, seed, **options):
    fit = xa.calibrate(cube, target, holdout=(2001, 2013), draws=500, seed=seed, **options)
    slopes = fit["posterior"]["slope"].to_numpy()
    low, high = np.quantile(slopes, [0.025, 0.975])
    return {
        "slope": low <= slope <= high,
        "held_out": float(fit["validation"]["coverage"]),
        "ratio": np.median(slopes) / slope,
        "crps": float(fit["validation"]["crps"]) / float(target.std()),
        "unconverged": 1 - fit.attrs["converged"],
    }


def report(label, scores_by_core):
    for method in scores_by_core[0]:
        scores = pd.DataFrame([scores[method] for scores in scores_by_core])
        row(
            label,
            method,
            f"{scores['slope'].mean():.1%}",
            f"{scores['held_out'].mean():.1%}",
            f"{scores['ratio'].median():.2f}",
            f"{scores['crps'].mean():.3f}",
            scores["unconverged"].sum(),
        )


def by_age_error(cores=300):
    table(f"Coverage of 95% intervals, {cores} cores each", "age error", "method", *COLUMNS)
    for error in AGE_ERRORS:
        results, age_sd = [], []
        for seed in range(cores):
            case = simulate(seed, error)
            data = (case.target, case.slope, seed)
            scores = {f"`{m}`": score(case.cube, *data, method=m) for m in METHODS}
            scores["`ols`, one chronology"] = score(case.median_chronology, *data, method="ols")
            results.append(scores)
            age_sd.append(case.age_sd)
        report(f"{error} ({np.mean(age_sd):.1f} yr)", results)


def harder_cases(cores=100):
    table(f"Harder cases, {cores} cores each", "case", "method", *COLUMNS)
    results = []
    for seed in range(cores):
        core = xa.tutorial.lake(seed=seed)
        cube = core.agedepth.resample(np.arange(1941, 2014), proxies=["clay"]).compute()
        data = (cube, xa.tutorial.lake_rainfall(seed=seed), 40, seed)
        results.append({f"`{m}`": score(*data, method=m) for m in METHODS})
    report("`tutorial.lake`", results)
    results = []
    for seed in range(cores):
        case = simulate(seed, rho=0.6)
        data = (case.cube, case.target, case.slope, seed)
        results.append({"default": score(*data), "`ar1=True`": score(*data, ar1=True)})
    report("AR(1) residuals", results)


def main():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # They are counted instead.
        by_age_error()
        harder_cases()


if __name__ == "__main__":
    main()
