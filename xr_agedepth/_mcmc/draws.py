"""Labelled draws over (chain, draw), and the same draws as iterations."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np
import xarray as xr

from xr_agedepth._types import Floats

Labelled = TypeVar("Labelled", bound=xr.Dataset | xr.DataArray)

SAMPLE_DIMS = ("chain", "draw")


def draws_group(variables: Mapping[str, tuple[Any, ...]], coords: Mapping[str, Any]) -> xr.Dataset:
    """A group of ``(dims, values, attrs)``, where the values have (chain, draw) before ``dims``."""
    shape = next(iter(variables.values()))[1].shape
    numbers = {dim: np.arange(size) for dim, size in zip(SAMPLE_DIMS, shape, strict=False)}
    sampled = {name: ((*SAMPLE_DIMS, *dims), *rest) for name, (dims, *rest) in variables.items()}
    return xr.Dataset(sampled, {**coords, **numbers})


def as_iterations(obj: Labelled) -> Labelled:
    """Draws as iterations, chain after chain, with the coordinate ``chain``.

    Anything that is not over (chain, draw) stays as it is.
    """
    if not set(SAMPLE_DIMS) <= set(obj.dims):
        return obj
    stacked: Any = obj.drop_vars("draw", errors="ignore")
    stacked = stacked.stack(iteration=SAMPLE_DIMS, create_index=False).transpose("iteration", ...)
    return cast(Labelled, stacked)


def scalars(posterior: xr.Dataset, names: Sequence[str]) -> Iterator[tuple[str, Floats, str]]:
    """Label, (chain, draw) values and units of each element of the named variables."""
    for name in names:
        variable = posterior.variables[name].transpose(..., *SAMPLE_DIMS)
        values = variable.to_numpy()
        ticks = [posterior[dim].to_numpy() for dim in variable.dims[:-2]]
        for index in np.ndindex(values.shape[:-2]):
            where = ", ".join(str(tick[i]) for tick, i in zip(ticks, index, strict=True))
            label = f"{name}[{where}]" if index else name
            yield label, values[index], variable.attrs.get("units", "")
