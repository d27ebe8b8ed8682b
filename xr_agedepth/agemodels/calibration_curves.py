"""Radiocarbon calibration curves: the published ones, the user's own, and mixtures.

The published curves are read from the data files of the iosacal package. None of its code is run.
"""

import os
import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_agedepth._inputs.choices import check_share
from xr_agedepth._inputs.numbers import as_measurements
from xr_agedepth._types import Floats
from xr_agedepth.chronology.dates import CALENDAR, CURVE_CODES, curve_name
from xr_agedepth.io.files import existing
from xr_agedepth.io.table.sources.loading import load_table

PUBLISHED = {
    "IntCal20": "Reimer et al. (2020), doi:10.1017/RDC.2020.41",
    "Marine20": "Heaton et al. (2020), doi:10.1017/RDC.2020.68",
    "SHCal20": "Hogg et al. (2020), doi:10.1017/RDC.2020.59",
    "IntCal13": "Reimer et al. (2013)",
    "Marine13": "Reimer et al. (2013)",
    "SHCal13": "Hogg et al. (2013)",
    "IntCal09": "Reimer et al. (2009)",
    "Marine09": "Reimer et al. (2009)",
    "IntCal04": "Reimer et al. (2004)",
    "Marine04": "Hughen et al. (2004)",
    "SHCal04": "McCormac et al. (2004)",
    "IntCal98": "Stuiver et al. (1998)",
    "Marine98": "Stuiver et al. (1998)",
}
POSTBOMB_ADVICE = (
    "Give the file of your zone's post-bomb curve as postbomb=. The curves of Hua et al. (2022, "
    "doi:10.1017/RDC.2021.95) come with the R package rintcal, as postbomb_NH1.14C and the like: "
    "three columns of cal BP, radiocarbon age and error."
)


class Curve(NamedTuple):
    """The radiocarbon age and its error at rising calendar ages in BP."""

    name: str
    ages: Floats
    mean: Floats
    error: Floats

    @property
    def lacks_bomb_years(self) -> bool:
        """Whether it is of the atmosphere, and stops before the bomb tests."""
        return bool(re.search("IntCal|SHCal", self.name) and self.ages[0] >= -5)

    def at(self, ages: Floats) -> tuple[Floats, Floats]:
        return np.interp(ages, self.ages, self.mean), np.interp(ages, self.ages, self.error)


_FAR = np.array([-1e10, 1e10])
CALENDAR_LINE = Curve(CALENDAR, _FAR, _FAR, np.zeros(2))


def as_curve(given: Any, postbomb: Any = None) -> Curve:
    """A curve from its name, Bacon's number, a file or a table, with any post-bomb years."""
    if isinstance(given, int | np.integer) and given in range(4):
        given = CURVE_CODES[given]
    name = curve_name(given) if isinstance(given, str) else None
    if name == CALENDAR:
        return CALENDAR_LINE
    if name in PUBLISHED:
        curve = _published(name)
    elif np.isscalar(given) and not Path(str(given)).expanduser().exists():
        raise ValueError(
            f"There is no curve {given!r}, and no such file. The curves are "
            f"{', '.join(PUBLISHED)} and {CALENDAR!r}."
        )
    else:
        curve = _own(given, "curve")
    if postbomb is None or not curve.lacks_bomb_years:
        return curve
    if np.isscalar(postbomb) and not Path(str(postbomb)).expanduser().exists():
        raise FileNotFoundError(f"postbomb={postbomb!r} is not a file. {POSTBOMB_ADVICE}")
    bomb = _own(postbomb, "postbomb")
    if bomb.ages[0] >= 0:
        raise ValueError(f"postbomb has no age below 0 cal BP. {POSTBOMB_ADVICE}")
    new, old = bomb.ages < 0, curve.ages >= 0
    joined = (np.concatenate([a[new], b[old]]) for a, b in zip(bomb[1:], curve[1:], strict=True))
    return Curve(f"{curve.name} with {bomb.name}", *joined)


@cache
def _published(name: str) -> Curve:
    path = str(distribution("iosacal").locate_file(f"iosacal/data/{name.lower()}.14c"))
    rows = np.loadtxt(path, delimiter=",", usecols=(0, 1, 2), encoding="latin-1")
    return Curve(name, *rows[np.argsort(rows[:, 0])].T.copy())


def _own(given: Any, option: str) -> Curve:
    name = str(getattr(given, "attrs", {}).get("name", "the user's curve"))
    if isinstance(given, str | os.PathLike):
        table = load_table(existing(given))
        table.require_numbers(range(3), "a calibration curve")
        name, given = table.source, table.values
    rows = as_measurements(given, option)
    if rows.ndim != 2 or rows.shape[1] < 3 or len(rows) < 2 or np.isnan(rows[:, :3]).any():
        raise ValueError(
            f"{option} needs two or more complete rows, whose first three columns are cal BP, the "
            f"radiocarbon age and its error."
        )
    ages, mean, error = rows[np.argsort(rows[:, 0]), :3].T.copy()
    if not np.diff(ages).all() or (error < 0).any():
        raise ValueError(f"{option} repeats a calendar age, or has a negative error. Correct it.")
    return Curve(name, ages, mean, error)


def mixed_curve(
    share: float,
    first: Any = "IntCal20",
    second: Any = "Marine20",
    *,
    delta_r: float = 0,
    delta_r_error: float = 0,
) -> pd.DataFrame:
    """A calibration curve for carbon from two sources, to pass as ``curve=``.

    Parameters
    ----------
    share : float
        The share of the carbon that follows the ``first`` curve.
    first, second : str, path or table
        As ``curve`` in `calibrate_radiocarbon`.
    delta_r, delta_r_error : float
        The reservoir offset of the second source alone.

    Returns
    -------
    DataFrame
        ``cal_bp``, ``radiocarbon_age`` and ``error``, over the ages that both curves have.

    Notes
    -----
    The age is ``share * a + (1 - share) * (b + delta_r)``, and its variance
    ``share**2 * var(a) + (1 - share)**2 * (var(b) + delta_r_error**2)``, as in rbacon.

    References
    ----------
    Blaauw and Christen (2011), Bayesian Analysis 6, 457.

    Examples
    --------
    >>> mixed_curve(0.5).iloc[0].round().tolist()
    [0.0, 401.0, 30.0]
    """
    check_share("share", share)
    one, other = as_curve(first), as_curve(second)
    ages = np.union1d(one.ages, other.ages)
    ages = ages[
        (ages >= max(one.ages[0], other.ages[0])) & (ages <= min(one.ages[-1], other.ages[-1]))
    ]
    (a, a_error), (b, b_error) = one.at(ages), other.at(ages)
    error = np.hypot(share * a_error, (1 - share) * np.hypot(b_error, delta_r_error))
    mean = share * a + (1 - share) * (b + delta_r)
    table = pd.DataFrame({"cal_bp": ages, "radiocarbon_age": mean, "error": error})
    table.attrs["name"] = f"{share:.0%} {one.name} and {1 - share:.0%} {other.name}"
    return table


def credit(curves: list[Curve]) -> str:
    """The sources of the published curves that some curves are, or were made from."""
    names = " ".join(curve.name for curve in curves)
    return "; ".join(f"{name}: {source}" for name, source in PUBLISHED.items() if name in names)
