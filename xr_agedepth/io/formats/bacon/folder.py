"""Finding the runs in a folder, and the files that belong to each."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from xr_agedepth.io.formats.bacon.chain import first_rows, glance, looks_like_chain
from xr_agedepth.io.formats.common.interchangeability import RANGES_ADVICE

# Published copies are often renamed so that they end in .txt.
_OUT = re.compile(r"(.+?)(\.out|[._]out?\.(txt|csv))", re.IGNORECASE)
_BACON = re.compile(r"(.+?)(\.bacon|[._]bacon\.txt)", re.IGNORECASE)
_SUMMARY = re.compile(r"(.+)_ages\.txt", re.IGNORECASE)
_SETTINGS = re.compile(r"(.+)_settings\.txt", re.IGNORECASE)
_LEAD = re.compile(r"(.+?)([._]plum|_plum\.out|_plum[._]out?\.(txt|csv))", re.IGNORECASE)
# PyPlum spells it "Reservour".
_RESERVOIR = re.compile(r".+_reservo[ui]r(\.out|[._]out?\.(txt|csv))", re.IGNORECASE)


def _named(folder: Path, pattern: re.Pattern[str]) -> dict[str, Path]:
    """The files whose names match, by what precedes the ending."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.is_file() and entry.name[0] != "."]
    return {m[1]: folder / m[0] for m in map(pattern.fullmatch, sorted(names)) if m}


def _outs(folder: Path) -> dict[str, Path]:
    outs = {
        name: file
        for name, file in _named(folder, _OUT).items()
        if not (_LEAD.fullmatch(file.name) or _RESERVOIR.fullmatch(file.name))
    }
    if outs or not _has_company(folder):
        return outs
    renamed = _named(folder, re.compile(r"(.+)\.(txt|csv|dat)"))
    return {name: file for name, file in renamed.items() if looks_like_chain(file)}


@dataclass(frozen=True)
class Run:
    """The files of one run. All but ``out`` may be missing."""

    name: str
    out: Path

    @property
    def sections(self) -> int:
        rows = first_rows(self.out)
        return len(rows[0]) - 3 if rows else 0

    def _companion(self, pattern: re.Pattern[str]) -> Path | None:
        return _named(self.out.parent, pattern).get(self.name)

    @property
    def bacon(self) -> Path | None:
        """The run's own .bacon file or, if either was renamed, the only one without a run."""
        if own := self._companion(_BACON):
            return own
        outs = _outs(self.out.parent)
        spare = [
            file
            for name, file in _named(self.out.parent, _BACON).items()
            if name not in outs and re.search(rf"_{self.sections}$", name)
        ]
        return spare[0] if len(spare) == 1 and len(outs) <= 1 else None

    @property
    def summary(self) -> Path | None:
        return self._companion(_SUMMARY)

    @property
    def has_lead_files(self) -> bool:
        return self._companion(_LEAD) is not None

    @property
    def settings(self) -> Path | None:
        """The settings of the core, whose name starts the run's unless a file was renamed."""
        found = _named(self.out.parent, _SETTINGS)
        if cores := [core for core in found if self.name.startswith(core)]:
            return found[max(cores, key=len)]
        alone = len(found) == 1 and set(_outs(self.out.parent)) <= {self.name}
        return next(iter(found.values())) if alone else None

    @property
    def tables(self) -> list[Path]:
        """The CSV files that may hold the dates."""
        found = _named(self.out.parent, re.compile(r"(.+)\.csv", re.IGNORECASE))
        own = [core for core in found if self.name.startswith(core) and found[core] != self.out]
        return [found[core] for core in sorted(own, key=len, reverse=True)]


def runs_in(folder: Path) -> list[Run]:
    """The runs that were made or, if there are none, those that were only prepared."""
    runs = [Run(name, out) for name, out in _outs(folder).items()]
    return [run for run in runs if first_rows(run.out)] or runs


def is_sampler_input(path: Path) -> bool:
    by_content = re.search(rb"[\r\n](Cal|Bacon) +0 *:", glance(path))
    return bool(_BACON.fullmatch(path.name) or by_content)


def is_chain(path: Path) -> bool:
    """Whether a file is, or by its name should be, the ensemble of a run."""
    if path.suffix.lower() == ".out" or looks_like_chain(path):
        return True
    return bool(_OUT.fullmatch(path.name)) and _has_company(path.parent)


def _has_company(folder: Path) -> bool:
    return bool(_named(folder, _BACON) or _named(folder, _SETTINGS))


def is_run_folder(folder: Path) -> bool:
    chains = (is_chain(file) for file in _outs(folder).values())
    return any(chains) or bool(_named(folder, _BACON) or _named(folder, _LEAD))


def look_alike(path: Path) -> str | None:
    """What a file of a run holds, if it could be taken for the ensemble and is not."""
    if _LEAD.fullmatch(path.name):
        return "holds the 210Pb parameters of a Plum run, not ages"
    if _RESERVOIR.fullmatch(path.name):
        return "holds the reservoir offset of a PyPlum run, not ages"
    text = glance(path)
    if re.match(rb'\W*depths?\W+q?min\S*\s+"?q?max\S*\s+"?median\W+w?mean\W*[\r\n]', text):
        return "is a summary of ages by depth, not an ensemble"
    if re.search(rb"#d\.min\b", text):
        return "holds the settings of a run, not an ensemble"
    return None


def refusal(path: Path, content: str) -> ValueError:
    """The error for a look-alike, which names the file to open."""
    runs = runs_in(path.parent)
    own = [run for run in runs if re.search(rf"{re.escape(run.name)}(?!\d)", path.name)]
    names = " or ".join(run.out.name for run in own or runs)
    advice = f" {RANGES_ADVICE}" if "summary" in content else ""
    return ValueError(
        f"{path} {content}. Open {names or 'the .out file of the run'} instead.{advice}"
    )


def find_run(path: Path, wanted: int | str | None = None) -> Run:
    """The run that ``path`` names: a folder, a ``.out`` file or a ``.bacon`` file."""
    if path.is_dir():
        return _choose(path, runs_in(path), wanted)
    if content := look_alike(path):
        raise refusal(path, content)
    if not is_sampler_input(path):
        named = _OUT.fullmatch(path.name)
        return _choose(path, [Run(named[1] if named else path.stem, path)], wanted)
    runs = [Run(name, out) for name, out in _outs(path.parent).items()]
    return _choose(path, [run for run in runs if run.bacon == path], wanted)


def _choose(path: Path, runs: list[Run], wanted: int | str | None) -> Run:
    if not runs:
        raise FileNotFoundError(f"{path} has no .out file, which is where the ensemble is stored.")
    chosen = [
        run
        for run in runs
        if wanted is None or str(wanted) in (run.name, run.out.name, str(run.sections))
    ]
    if len(chosen) == 1:
        return chosen[0]
    listed = ", ".join(f"{run.out.name} (K = {run.sections})" for run in chosen or runs)
    problem = "holds several runs" if chosen else f"holds no finished run {wanted!r}, only"
    raise ValueError(
        f"{path} {problem}: {listed}. Open one of these files, or choose by K or by name, as in "
        f"run={(chosen or runs)[0].name!r}."
    )
