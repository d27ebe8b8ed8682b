"""A simulated run folder in rbacon's layout, with a table of proxies."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from xr_agedepth._inputs.choices import as_seed
from xr_agedepth._types import Floats

_NAME, _THICK, _SECTIONS, _BOTTOM = "SIMULATED", 2.0, 31, 60.0
_ELBOWS = _THICK * np.arange(_SECTIONS + 1)
_DATED = np.array([0.0, 6, 12, 20, 30, 44, 60])
_DATE_ERRORS = np.array([0.5, 2, 3, 6, 12, 18, 22])
_SHAPE, _MEAN_RATE = 6.0, 5.0


def _true_rates() -> Floats:
    """Years per cm: loose sediment at the top, compacted below. The core spans 1700-2015 CE."""
    middles = _ELBOWS[:-1] + _THICK / 2
    rates = 1.3 - 0.7 * np.exp(-middles / 12) + 0.12 * np.sin(middles / 5)
    return np.asarray(rates * 315 / (_THICK * rates[:-1].sum()))


def _ages(top: Floats, rates: Floats, depths: Floats) -> Floats:
    """Years BP at ``depths``, for each top age and row of rates."""
    within = np.clip(depths - _ELBOWS[:-1, None], 0, _THICK)
    return np.asarray(top[:, None] + rates @ within)


def _posterior(dates: Floats, iterations: int, rng: np.random.Generator) -> Floats:
    """Rows of a .out file: prior draws of the rates, each corrected to fit perturbed dates."""
    memory = 0.6
    sections = np.arange(_SECTIONS)
    covariance = _MEAN_RATE**2 / _SHAPE * memory ** np.abs(sections - sections[:, None])
    rates = rng.multivariate_normal(
        np.full(_SECTIONS, _MEAN_RATE), covariance, iterations, method="cholesky"
    )
    top = rng.normal(dates[0], _DATE_ERRORS[0], iterations)
    within = np.clip(_DATED[1:] - _ELBOWS[:-1, None], 0, _THICK)
    spread = within.T @ covariance @ within + np.diag(_DATE_ERRORS[1:] ** 2)
    targets = rng.normal(dates[1:], _DATE_ERRORS[1:], (iterations, len(dates) - 1))
    rates += (targets - _ages(top, rates, _DATED[1:])) @ np.linalg.solve(
        spread, within.T @ covariance
    )
    rates = 0.5 * np.logaddexp(0, rates / 0.5) + 0.01  # Softly kept positive.
    objective = 0.5 * (((_ages(top, rates, _DATED) - dates) / _DATE_ERRORS) ** 2).sum(axis=1)
    # These are true rates, and Bacon's are always above the memory times the rate below.
    written = np.minimum(memory, (rates[:, :-1] / rates[:, 1:]).min(axis=1))
    return np.column_stack([top, rates, written, 50 + objective])


def _proxies(depths: Floats, years: Floats, rng: np.random.Generator) -> pd.DataFrame:
    """Lead that rises with industry and peaks with leaded petrol, and clay that follows a cycle."""
    industry = 11 / (1 + np.exp((1880 - years) / 15))
    petrol = 32 * np.exp(-0.5 * ((years - 1975) / 17) ** 2)
    lead = 3.5 + industry + petrol
    error = 0.3 + 0.04 * lead
    clay = 30 + 6 * np.sin(2 * np.pi * years / 70) + rng.normal(0, 1, years.size)
    columns = {"Pb (µg/g)": rng.normal(lead, error), "Pb_sd": error, "clay (%)": clay}
    return pd.DataFrame({"Depth (cm)": depths, **columns}).round(2)


def _sampler_input(dates: pd.DataFrame) -> str:
    lines = ["## Simulated by xr_agedepth", "Cal 0 : ConstCal;"]
    lines += [
        f"Det {n} : {label} , {age:g}, {error:g}, {depth:g}, 0, 0, 3, 4, 0;"
        for n, label, age, error, depth, _ in dates.itertuples()
    ]
    prior = f"5, 5, {_SHAPE:g}, {_SHAPE / _MEAN_RATE:g}"
    lines.append(f"Bacon 0: FixT, {_SECTIONS}, -77, 1e+06, -65, -64, {prior}, 0, {_ELBOWS[-1]:g};")
    return "\n".join(lines) + "\n"


def _settings() -> str:
    entries = {"d.min": 0, "d.max": f"{_BOTTOM:g}", "d.by": 1, "depths.file": 0, "slump": ""}
    entries |= {"acc.mean": f"{_MEAN_RATE:g}", "acc.shape": f"{_SHAPE:g}", "boundary": "NA"}
    entries |= {"hiatus.depths": "NA", "BCAD": 0, "depth.unit": "cm", "age.unit": "yr"}
    return "".join(f"{value} #{name}\n" for name, value in entries.items())


def bacon_run(
    folder: str | os.PathLike[str], *, iterations: int = 4000, seed: int | None = 0
) -> Path:
    """Write a simulated Bacon run and its proxies, to try the package on.

    The core is 60 cm long and spans about 1700 to 2015 CE; the run is in years BP. Beside it,
    ``proxies.csv`` has the columns ``Depth (cm)``, ``Pb (µg/g)``, ``Pb_sd`` and ``clay (%)``.
    Lead rises from about 1850 and peaks in 1975.

    Parameters
    ----------
    folder : str or path
        Made if missing. An earlier simulated run in it is replaced.
    iterations : int
        The number of age-depth curves.
    seed : int
        Fixes the dates, the curves and the proxies.

    Returns
    -------
    Path
        The folder.

    Examples
    --------
    >>> import tempfile
    >>> import xr_agedepth as xa
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     core = xa.open_ensemble(xa.tutorial.bacon_run(folder, iterations=100))
    >>> core["age"].shape
    (100, 32)
    """
    if iterations < 1:
        raise ValueError(f"iterations must be at least 1, not {iterations}.")
    path = Path(folder).expanduser()
    out = path / f"{_NAME}_{_SECTIONS}.out"
    path.mkdir(parents=True, exist_ok=True)
    if (path / "proxies.csv").exists() and not out.exists():
        raise FileExistsError(f"{path} has a proxies.csv that is not simulated. Use a new folder.")

    site, sampler = np.random.default_rng(as_seed(seed)).spawn(2)
    samples = np.arange(0.25, _BOTTOM, 0.5)
    truth = np.array([-65.0]), _true_rates()[None]
    measured = site.normal(_ages(*truth, _DATED)[0], _DATE_ERRORS).round(1)
    labels = [f"sim{n}" for n in range(len(_DATED))]
    dates = pd.DataFrame(
        {"labID": labels, "age": measured, "error": _DATE_ERRORS, "depth": _DATED, "cc": 0}
    )
    np.savetxt(out, _posterior(measured, iterations, sampler), fmt="%.6g")
    out.with_suffix(".bacon").write_text(_sampler_input(dates))
    (path / f"{_NAME}_settings.txt").write_text(_settings())
    dates.to_csv(path / f"{_NAME}.csv", index=False)
    proxies = _proxies(samples, 1950 - _ages(*truth, samples)[0], site)
    proxies.to_csv(path / "proxies.csv", index=False)
    return path
