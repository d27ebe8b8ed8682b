"""Parsers for the small files of a run: sampler input, settings, summary and dates."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from xr_agedepth._types import Floats
from xr_agedepth.io.files import read_text


def _number(text: str) -> float:
    try:
        return float(text.strip(" \t\"'"))
    except ValueError:
        return np.nan


@dataclass(frozen=True)
class SamplerInput:
    """A ``.bacon`` file. Its depths are slump-free."""

    path: Path
    sections: int
    dmin: float
    dmax: float
    seed: int | None
    year: int | None
    plum: bool
    calibrates: bool  # Whether any date goes through a calibration curve.
    dates: Floats  # Rows of age, error and depth.
    breaks: Floats  # Rows of depth, shape and rate of the accumulation prior, and two of the gap's.


def read_sampler_input(path: Path) -> SamplerInput:
    text = read_text(path)

    def statements(keyword: str) -> list[list[float]]:
        found = re.findall(rf"^[ \t]*{keyword}[ \t]+\d+[ \t]*:(.*);", text, re.MULTILINE)
        return [[_number(value) for value in values.split(",")] for values in found]

    model = next(iter(statements("Bacon")), [])
    breaks = sorted(statements("Hiatus"))
    complete = len(model) >= 12 and all(len(row) == 5 and np.isfinite(row[0]) for row in breaks)
    if not (complete and np.isfinite(model[1]) and model[1] >= 1 and model[11] > model[10]):
        raise ValueError(
            f"{path} is damaged: it needs a line 'Bacon 0: FixT, K, ..., dmin, dmax;' of twelve or "
            f"more values, and five on each Hiatus line. Restore it, or remove it and give thick=."
        )
    year = re.search(r"Ran on .*\b(\d{4})\b", text)
    dates = [row for row in statements("Det") if len(row) >= 4]
    return SamplerInput(
        path=path,
        sections=int(model[1]),
        dmin=model[10],
        dmax=model[11],
        seed=int(model[12]) if len(model) > 12 and np.isfinite(model[12]) else None,
        year=int(year[1]) if year else None,
        plum=re.search(r"^\s*Cal\s+\d+\s*:\s*Plum", text, re.MULTILINE) is not None,
        # rbacon pads the dates with some of a huge error, which take the run's default curve.
        calibrates=any(len(row) == 9 and row[8] > 0 and row[2] < abs(row[1]) for row in dates),
        dates=np.reshape([row[1:4] for row in dates], (-1, 3)),
        breaks=np.reshape(breaks, (-1, 5)),
    )


@dataclass(frozen=True)
class RunSettings:
    """A ``_settings.txt`` file. It is of the latest call, which need not be the run at hand."""

    path: Path | None = None
    entries: dict[str, str] = field(default_factory=dict)

    def text(self, name: str) -> str:
        value = self.entries.get(name, "")
        return "" if value == "NA" else value

    def numbers(self, name: str) -> list[float]:
        values = [_number(value) for value in self.text(name).split() if value != "NA"]
        if not np.isfinite(values).all():
            raise ValueError(f"{self.path}: #{name} should be numbers, not {self.text(name)!r}.")
        return values


def read_settings(path: Path | None) -> RunSettings:
    if path is None:
        return RunSettings()
    lines = (line.rpartition("#") for line in read_text(path).splitlines())
    entries = {name.strip(' \t"'): value.strip(' \t"') for value, mark, name in lines if mark}
    if "d.min" not in entries:
        raise ValueError(
            f"{path} is damaged or is not a settings file of Bacon or Plum: it has no line that "
            f"ends in #d.min. Restore it or remove it."
        )
    return RunSettings(path, entries)


def _numeric_rows(path: Path, columns: int) -> Floats:
    """The first cells of each line of a table, with NaN for text."""
    text = read_text(path)
    if text.count(";") > len(text.splitlines()):  # Bacon takes sep=";" and dec=",".
        text = text.replace(",", ".").replace(";", ",")
    # Quoted labels may hold the separator.
    text = re.sub(r'"[^"\n]*"', lambda cell: cell[0].replace(",", " "), text)
    lines = (line.split(",") if "," in line else line.split() for line in text.splitlines())
    rows = [[_number(cell) for cell in cells[:columns]] for cells in lines]
    return np.reshape([row + [np.nan] * (columns - len(row)) for row in rows], (-1, columns))


def read_summary(path: Path | None) -> Floats:
    """Rows of depth, lower limit, upper limit, median and mean; none if there is no such file."""
    if path is None:
        return np.empty((0, 5))
    rows = _numeric_rows(path, 5)
    rows = rows[np.isfinite(rows).all(axis=1)]
    return rows[np.argsort(rows[:, 0], kind="stable")]


def _by_date(dates: Floats) -> dict[str, list[float]]:
    """The rising depths of the dates with each value and error, to the digits that R prints."""
    depths: dict[str, list[float]] = {}
    for value, error, depth in sorted(dates[np.isfinite(dates).all(axis=1)].tolist()):
        depths.setdefault(f"{value:.7g} {error:.7g}", []).append(depth)
    return depths


def date_depths(tables: list[Path], sampler: SamplerInput) -> Floats:
    """Rows of true and slump-free depth, for the dates that are both in a table and in the run."""
    for table in tables:
        rows = _numeric_rows(table, 5)
        # Dates are matched by value and error, since R rewrites some labels.
        listed = rows[:, [3, 4, 1] if sampler.plum else [1, 2, 3]]
        in_table, pairs = _by_date(listed), []
        for date, free in _by_date(sampler.dates).items():
            true = in_table.get(date, [])
            # rplum moves the samples that measure supported 210Pb to above the core.
            if len(true) == len(free) and free[0] >= sampler.dmin:
                pairs += list(zip(true, free, strict=True))
        if pairs:
            return np.array(sorted(pairs))
    return np.empty((0, 2))
