"""Do the calibration's intervals hold the truth on rough records? Takes about six minutes."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from timing import row, table

import xr_agedepth as xa
from xr_agedepth._mcmc.diagnostics import ConvergenceWarning

sys.path.append(str(Path(__file__).resolve().parents[1]))
from calibration_cases import rough_record

CORES, FITTED, UNSEEN = 100, 100, 90
COLUMNS = ("slope held", "slope / truth", "years held", "30-year means held", "not converged")
CASES = {
    "white residuals": {},
    "white residuals, white signal": {"kind": "white", "age_error": 1},
    "AR(1)": {"rho": 0.6},
    "AR(1), age error 10 years": {"rho": 0.6, "kind": "red 30", "age_error": 10},
    "error": {"error": 0.65},
    "error, white signal": {"error": 0.65, "kind": "white", "age_error": 1},
    "AR(1), error, 1/f signal": {"rho": 0.6, "error": 0.65, "kind": "1/f"},
    "AR(1), error, skewed signal": {"rho": 0.6, "error": 0.65, "kind": "skewed"},
    "AR(1), 4-year slices": {"rho": 0.6, "spacing": 4},
    "AR(1), 4-year slices, 1/f signal": {"rho": 0.6, "spacing": 4, "kind": "1/f"},
    "AR(1), 4-year slices, error": {"rho": 0.6, "spacing": 4, "error": 0.65},
    "AR(1), points 4 years apart": {"rho": 0.6, "spacing": 4, "thick": False},
}
OTHERS = {
    "default": {},
    "`ar1=False`": {"ar1": False},
    "`denoise=False`": {"denoise": False},
    **{f'`method="{name}"`': {"method": name} for name in ("kde", "ols", "per_iteration")},
}


def held(draws, truth):
    low, high = np.quantile(draws, [0.025, 0.975], axis=(0, 1))
    return np.mean((low <= truth) & (truth <= high))


def score(record, cube, options):
    fit = xa.calibrate(cube, record.truth.iloc[:FITTED], draws=400, **options)
    slopes = fit["posterior"]["slope"].to_numpy()
    years, truth = fit["predictions"]["target"].to_numpy()[..., FITTED:], record.truth.to_numpy()
    means = [x.reshape(*x.shape[:-1], -1, 30).mean(axis=-1) for x in (years, truth[FITTED:])]
    return {
        "slope": held(slopes, record.slope),
        "ratio": np.median(slopes) / record.slope,
        "years": held(years, truth[FITTED:]),
        "means": held(*means),
        "unconverged": 1 - fit.attrs["converged"],
    }


def study(number, case, fits):
    """A row for each way of fitting the same cores."""
    scores = {label: [] for label in fits}
    for core in range(CORES):
        record = rough_record([number, core], years=FITTED + UNSEEN, **{"age_error": 2, **case})
        cube = record.cube()
        for label, options in fits.items():
            scores[label].append(score(record, cube, options))
    for label, found in scores.items():
        frame = pd.DataFrame(found)
        slope, years, means = (f"{frame[key].mean():.0%}" for key in ("slope", "years", "means"))
        row(
            label, slope, f"{frame['ratio'].median():.2f}", years, means, frame["unconverged"].sum()
        )


def main():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # They are counted instead.
        table(f"The default's 95% intervals, {CORES} cores each", "case", *COLUMNS)
        for number, (label, case) in enumerate(CASES.items(), 300):
            study(number, case, {label: {}})
        table("Other settings, with AR(1) residuals and measurement error", "fit", *COLUMNS)
        study(400, {"rho": 0.6, "error": 0.65}, OTHERS)


if __name__ == "__main__":
    main()
