"""Telling a run's hiatuses from its boundaries, which look alike in the ``.bacon`` file."""

import numpy as np
from numpy.typing import ArrayLike

from xr_agedepth._types import Floats
from xr_agedepth.io.formats.bacon.evidence import Evidence
from xr_agedepth.io.formats.bacon.slumps import Slumps, same_depth, slump_free

# A boundary is a hiatus whose longest gap is about the time in one unit of depth.
_CLEAR_GAP = 50
# Boundaries came with rbacon 2.3.
_FIRST_BOUNDARY_YEAR = 2018


def _among(depths: Floats, others: Floats) -> np.ndarray:
    return np.asarray(same_depth(depths[:, None], others).any(axis=1))


def find_breaks(
    evidence: Evidence, slumps: Slumps, hiatuses: ArrayLike | None, boundaries: ArrayLike | None
) -> tuple[Floats, Floats]:
    """The slump-free depths of the hiatuses and of the boundaries."""

    def free(depths: ArrayLike | None) -> Floats:
        return np.unique(slump_free([] if depths is None else depths, slumps).round(9))

    if evidence.sampler and not evidence.sampler.breaks.size and hiatuses is boundaries is None:
        return np.empty(0), np.empty(0)
    # rbacon ignores hiatus.depths in a call that has a boundary.
    set_boundaries = free(evidence.settings.numbers("boundary"))
    set_hiatuses = free([] if set_boundaries.size else evidence.settings.numbers("hiatus.depths"))
    given = hiatuses is not None or boundaries is not None
    if evidence.sampler is None:
        return (free(hiatuses), free(boundaries)) if given else (set_hiatuses, set_boundaries)

    depths = evidence.sampler.breaks[:, 0]
    if not _among(np.concatenate([free(hiatuses), free(boundaries)]), depths).all():
        raise ValueError(
            f"hiatuses= and boundaries= must be breaks of the run, which {evidence.sampler.path} "
            f"has at the slump-free depths {depths.tolist()}. To add one, use with_hiatus()."
        )
    if boundaries is not None:
        is_boundary = _among(depths, free(boundaries))
    elif hiatuses is not None:
        is_boundary = ~_among(depths, free(hiatuses))
    else:
        is_boundary = _among(depths, set_boundaries)
        if not (is_boundary | _among(depths, set_hiatuses)).all():
            _require_clear_gaps(evidence)
            is_boundary[:] = False
    return depths[~is_boundary], depths[is_boundary]


def _require_clear_gaps(evidence: Evidence) -> None:
    """Without this run's settings, only the age of the run or the prior can show a hiatus."""
    sampler = evidence.sampler
    assert sampler is not None
    depths, shape, rate, _, longest = sampler.breaks.T
    early = sampler.year is not None and sampler.year < _FIRST_BOUNDARY_YEAR
    if not (early or (longest * rate > _CLEAR_GAP * shape).all()):
        raise ValueError(
            f"{sampler.path} has hiatuses or boundaries at the slump-free depths "
            f"{depths.tolist()}, and the settings, which tell them apart, are missing or of "
            f"another run. Give their true depths as hiatuses=[...] or boundaries=[...]."
        )
    evidence.notes.append("The settings do not list the hiatuses, which were told by their prior.")
