"""The depth of a run's top elbow and the thickness of its sections."""

import math

import numpy as np

from xr_agedepth._types import Floats
from xr_agedepth.io.formats.bacon.evidence import Evidence
from xr_agedepth.io.formats.bacon.records import SamplerInput
from xr_agedepth.io.formats.bacon.slumps import Slumps, same_depth, slump_free

_ROUND = [float(f"{m}e{e}") for e in range(-4, 5) for m in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9)]
# From rbacon 2.3.9.1, of this year, dmax in the .bacon file is the depth of the last elbow.
_EXACT_DMAX_YEAR = 2019


def elbows(top: float, thick: float, sections: int) -> Floats:
    """Slump-free depths, rounded so that 3 x 0.1 is the 0.3 that users type."""
    return np.round(top + thick * np.arange(sections + 1.0), 10)


def _fits(thick: float, span: float, sections: int, extra: int) -> bool:
    return math.floor(span / thick + 1e-9) + extra == sections


def _span(top: float, bottom: float, slumps: Slumps) -> float:
    return float(slump_free(math.ceil(bottom), slumps)) - math.floor(top)


def _ask(evidence: Evidence, cause: str, fitting: list[float]) -> ValueError:
    found = " and ".join(f"{thick:g}" for thick in fitting)
    return ValueError(
        f"The section thickness of {evidence.run.out} is unknown: {cause}, and "
        f"{f'the thicknesses {found} fit' if fitting else 'no round thickness fits'} its "
        f"{evidence.chain.sections} sections. Give the value that the run used as thick=."
    )


def _ends_at_dmax(evidence: Evidence, sampler: SamplerInput, slumps: Slumps) -> bool:
    """Whether dmax is the bottom of the core, as Bacon 2.2 and rbacon up to 2.3.8 wrote it."""
    if sampler.plum or sampler.seed is not None or slumps:
        return False
    bottoms = [*evidence.settings.numbers("d.max"), sampler.dates[:, 2].max(initial=-np.inf)]
    return bool(same_depth(bottoms, sampler.dmax).any())


def _from_sampler(
    evidence: Evidence, sampler: SamplerInput, slumps: Slumps, given: float | None
) -> tuple[float, str]:
    stated = float(f"{(sampler.dmax - sampler.dmin) / sampler.sections:.12g}")
    span = _span(sampler.dmin, sampler.dmax, slumps)
    if given is not None:
        may_be_old = sampler.seed is None and _fits(given, span, sampler.sections, 1)
        if not (may_be_old or math.isclose(given, stated, rel_tol=1e-5)):
            raise ValueError(f"thick={given:g} contradicts {sampler.path}, which gives {stated:g}.")
        return given, "given"
    early = sampler.year is not None and sampler.year < _EXACT_DMAX_YEAR
    if early or _ends_at_dmax(evidence, sampler, slumps):
        fitting = [thick for thick in _ROUND if _fits(thick, span, sampler.sections, 1)]
        if len(fitting) == 1:
            return fitting[0], "inferred"
        if fitting or early or stated not in _ROUND:
            raise _ask(evidence, "its version of Bacon does not record it", fitting)
    return stated, sampler.path.name


def _from_range(evidence: Evidence, slumps: Slumps) -> float:
    limits = evidence.depth_range
    if limits is None:
        raise ValueError(
            f"{evidence.run.out} holds no depths, and has no .bacon or settings file beside it. "
            f"Restore those, or give thick= and top=, the depth of the top elbow."
        )
    rules = [(_span(*limits, slumps), 1)]
    if evidence.plum:  # rplum 1.0 does not round the range outward.
        rules.append((float(slump_free(limits[1], slumps)) - limits[0], 1))
    else:  # rbacon adds a section from 2.5.0 on.
        rules.append((rules[0][0], 2))
    sections = evidence.chain.sections
    fitting = [t for t in _ROUND if any(_fits(t, span, sections, n) for span, n in rules)]
    if len(fitting) != 1:
        raise _ask(evidence, "it has no .bacon file", fitting)
    return fitting[0]


def find_thick(evidence: Evidence, slumps: Slumps, given: float | None) -> tuple[float, str]:
    """The thickness of a section, and where it came from."""
    if given is not None and not 0 < given < np.inf:
        raise ValueError(f"thick= must be a positive number, not {given!r}.")
    if evidence.sampler:
        return _from_sampler(evidence, evidence.sampler, slumps, given)
    return (_from_range(evidence, slumps), "inferred") if given is None else (given, "given")


def _misfit(evidence: Evidence, top: float, thick: float, slumps: Slumps) -> Floats:
    """How far the mean ages lie from those of ``_ages.txt``, in widths of its intervals."""
    depths, lower, upper, _, means = evidence.summary.T
    if not (np.diff(depths) == 0).any():  # Repeats mark a summary on the slump-free scale.
        depths = slump_free(depths, slumps)
    knots = elbows(top, thick, evidence.chain.sections)
    ages = np.interp(depths, knots, evidence.chain.mean_ages(thick))
    ages = 1950 - ages if evidence.summary_is_ce else ages
    return np.asarray(np.abs(ages - means) / np.maximum(np.abs(upper - lower), 1.0))


def find_top(evidence: Evidence, thick: float, slumps: Slumps) -> float:
    """The depth of the top elbow, as rbacon and rplum place it when they report ages."""
    limits = (evidence.sampler.dmin,) if evidence.sampler else evidence.depth_range
    if limits is None:
        raise ValueError(
            f"{evidence.run.out} has no .bacon or settings file beside it to tell its depths. "
            f"Give top=, the depth of the top elbow: Bacon's d.min, rounded down."
        )
    exact, floored = limits[0], float(math.floor(limits[0]))
    if not evidence.plum or exact == floored:
        return floored
    if not evidence.summary.size:
        evidence.notes.append("The top elbow is at d.min; rplum before 1.0 rounds that down.")
        return exact
    return min(exact, floored, key=lambda top: _misfit(evidence, top, thick, slumps).mean())


def check_inferred(evidence: Evidence, top: float, thick: float, slumps: Slumps) -> None:
    """Stale settings can suggest a wrong thickness, which the run's own summary then shows."""
    if evidence.summary.size and np.quantile(_misfit(evidence, top, thick, slumps), 0.9) > 0.25:
        raise ValueError(
            f"The settings of {evidence.run.out} suggest sections of {thick:g} from a depth of "
            f"{top:g}, but the ages then differ from its _ages.txt, so one of the two is of "
            f"another run. Give the values that the run used as thick= and top=."
        )
