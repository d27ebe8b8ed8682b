"""Joining proxies to an ensemble by SISAL's ``sample_id``.

A speleothem that was measured from its base is modelled on depths from its top, while its proxy
tables keep the depths from the base. Joined by depth, such a record comes out upside down.
"""

import xarray as xr

from xr_agedepth._types import Floats

from .table.headers import words

SAMPLE_ID = "sample_id"


def names_sample_id(header: str) -> bool:
    return "".join(words(header)) in ("sampleid", "sampleids")


def with_sample_ids(core: xr.Dataset, ids: Floats) -> xr.Dataset:
    """The core with the number of the sample at each of its depths."""
    return core.assign_coords({SAMPLE_ID: ("depth", ids, {"long_name": "number of the sample"})})
