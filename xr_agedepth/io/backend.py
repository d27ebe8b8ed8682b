"""``xr.open_dataset(path, engine="agedepth")``.

xarray imports this module whenever it lists its engines, so the readers load only on use.
"""

from collections.abc import Iterable
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint


class AgeDepthBackend(BackendEntrypoint):
    """Opens what `open_ensemble` opens, with its options. It claims no file unless it is named."""

    description = "Open the ensembles of Bacon, Plum, Bchron, clam, LiPD and other age-depth models"
    open_dataset_parameters = ("filename_or_obj", "drop_variables")

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        **options: Any,
    ) -> xr.Dataset:
        from xr_agedepth.io.opening import open_ensemble

        core = open_ensemble(filename_or_obj, **options)
        return core if drop_variables is None else core.drop_vars(drop_variables, errors="ignore")
