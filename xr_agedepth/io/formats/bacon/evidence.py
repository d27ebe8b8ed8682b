"""All that a folder tells about one run."""

import warnings
from dataclasses import dataclass, field

import numpy as np

from xr_agedepth._types import Floats
from xr_agedepth.io.formats.bacon import records
from xr_agedepth.io.formats.bacon.chain import Chain
from xr_agedepth.io.formats.bacon.folder import Run


@dataclass(frozen=True)
class Evidence:
    """The parsed files of a run, and the notes made while weighing them."""

    run: Run
    chain: Chain
    sampler: records.SamplerInput | None
    settings: records.RunSettings
    summary: Floats
    notes: list[str] = field(default_factory=list)

    def warn(self, note: str) -> None:
        """Give a warning at the user's call of `open_ensemble`, and keep it among the notes."""
        self.notes.append(note)
        warnings.warn(note, stacklevel=6)

    @property
    def plum(self) -> bool:
        if self.sampler:
            return self.sampler.plum
        return self.run.has_lead_files or "date.sample" in self.settings.entries

    @property
    def summary_is_ce(self) -> bool:
        return len(self.summary) > 1 and bool(self.summary[-1, 3] < self.summary[0, 3])

    @property
    def depth_range(self) -> tuple[float, float] | None:
        """The true depths that the model was asked to span."""
        limits = self.settings.numbers("d.min") + self.settings.numbers("d.max")
        if len(limits) != 2:
            limits = []
        if self.settings.text("depths.file") in ("1", "TRUE") or not limits:
            limits += self.summary[:, 0].tolist()  # A depths file widens the range.
        return (min(limits), max(limits)) if limits else None


def gather(run: Run) -> Evidence:
    """Read the files of a run, and check that its ensemble belongs with them."""
    chain = Chain(run.out)
    bacon = run.bacon
    sampler = records.read_sampler_input(bacon) if bacon else None
    if sampler and sampler.sections != chain.sections:
        raise ValueError(
            f"{run.out} has {chain.sections + 3} columns, but the {sampler.sections} sections in "
            f"{sampler.path.name} need {sampler.sections + 3}. It is cut off or from another run."
        )
    if not sampler and (np.abs(chain.head.memory - 0.5) > 0.5).any():
        raise ValueError(
            f"{run.out} is not the ensemble of a Bacon or Plum run: its last column but one "
            f"should be the memory, between 0 and 1. Open the run's <core>_<K>.out file."
        )
    settings = records.read_settings(run.settings)
    return Evidence(run, chain, sampler, settings, records.read_summary(run.summary))
