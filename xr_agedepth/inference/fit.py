"""The fit: a DataTree in ArviZ's layout."""

import json
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import xarray as xr

from xr_agedepth import __version__
from xr_agedepth._history import provenance
from xr_agedepth._mcmc.diagnostics import diagnose, verdict

_REMEDY = "Raise draws=, or give priors= for parameters that the data do not constrain."


def build_fit(
    groups: Mapping[str, xr.Dataset],
    *,
    kind: str,
    parameters: Sequence[str],
    settings: Mapping[str, Any],
    attrs: Mapping[str, Any] | None = None,
    source: Mapping[Hashable, Any] | None = None,
    stacklevel: int = 2,
) -> xr.DataTree:
    """Assemble a fit, and warn if it has not converged.

    ``parameters`` names the variables of ``groups["posterior"]`` that are checked, and that
    `fit_summary` shows. ``settings`` is added to the history in ``source``, the input's attributes.
    ``stacklevel`` counts from the caller, as if it had called `warnings.warn` itself.
    """
    outcome = verdict(diagnose(groups["posterior"], parameters), _REMEDY, stacklevel=stacklevel + 1)
    root: dict[Any, Any] = {
        **provenance(source or {}, kind, **settings),
        "agedepth_kind": kind,
        "inference_library": "xr_agedepth",
        "inference_library_version": __version__,
        "parameters": json.dumps(list(parameters), ensure_ascii=False),
        **outcome,
        **(attrs or {}),
    }
    children = {name: xr.DataTree(group) for name, group in groups.items()}
    return xr.DataTree(xr.Dataset(attrs=root), children)
