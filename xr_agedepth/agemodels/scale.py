"""The time scale of a list of ages by depth."""

import numpy as np

from xr_agedepth._types import Floats
from xr_agedepth.chronology.core import depth_sign
from xr_agedepth.chronology.scales import named_scale

_LATEST_YEAR = 2200


def scale_by_depth(depths: Floats, ages: Floats, stated: str | None) -> str:
    """The ``stated`` scale, or else BP, or CE for ages that fall with rising ``depths``."""
    if np.unique(depths).size < 2:
        raise ValueError("An age model needs ages at two or more depths.")
    falls = ages[-1] < ages[0]
    scale = named_scale(stated) if stated else "CE" if falls and ages[0] < _LATEST_YEAR else "BP"
    if not depth_sign(scale) * (ages[-1] - ages[0]) > 0:
        raise ValueError(
            f"On the scale {scale} the ages do not get older with depth: they run from {ages[0]:g} "
            f"to {ages[-1]:g}. Give the right scale=, and check that depth is not a height."
        )
    return scale
