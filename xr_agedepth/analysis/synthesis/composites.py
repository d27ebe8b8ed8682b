"""What many records share: their composite and their principal components."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from xr_agedepth._inputs.windows import Window
from xr_agedepth._lazy.chunks import GATHERED, block_size, by_iteration, lazy, tile
from xr_agedepth._lazy.mapping import apply, rechunked
from xr_agedepth._lazy.planned import is_planned
from xr_agedepth._types import Floats
from xr_agedepth.analysis import results
from xr_agedepth.analysis.synthesis import composite_sums
from xr_agedepth.analysis.synthesis.modes import principal_components, reference_loadings, turned

# Signs are aligned with the first iterations, so that later ones need not be held in memory.
_REFERENCE_ITERATIONS = 200


def composite(
    cube: xr.DataArray,
    dim: str = "site",
    *,
    standardise: bool = True,
    signs: Mapping[Any, float] | ArrayLike | None = None,
    weights: Mapping[Any, float] | ArrayLike | None = None,
    reference: Window = None,
    align: bool = True,
    min_values: int = 5,
) -> xr.Dataset:
    """Average many records within each iteration.

    Parameters
    ----------
    cube : DataArray
        With ``iteration``, ``age`` and ``dim``, as `stack_sites` gives. Other dimensions are kept.
    dim : str
    standardise : bool
        Give each record mean 0 and standard deviation 1 first.
    signs : mapping or array, optional
        -1 for the records to turn upside down. A mapping need name only those.
    weights : mapping or array, optional
        One for each record, such as the area that it stands for. Zero leaves it out.
    reference : (float, float), optional
        Take each record's mean and standard deviation from this window, where the composite
        then has mean 0. Records that miss it are left out.
    align : bool
        Keep records that enter or leave from making steps. Each is shifted to fit the others
        where they overlap, by least squares, and what remains of a step is spread over a fifth
        of the span. With no gaps, or if False, the result is the plain weighted mean.
    min_values : int
        A record with fewer values in an iteration is left out of it, as is a constant one that
        would have to be standardised.

    Returns
    -------
    Dataset
        Lazy. ``composite`` and ``count``, the number of records in it, by iteration and age.
        The composite is NaN where the count is 0.

    Examples
    --------
    >>> import numpy as np, xr_agedepth as xa
    >>> cores = {name: xa.tutorial.core(iterations=50, seed=k) for k, name in enumerate("ABC")}
    >>> sites = xa.stack_sites(cores, np.arange(100, 1900, 20), proxies="Pb")
    >>> int(sites.agedepth.composite(signs={"B": -1})["count"].max().compute())
    3
    """
    cube = _in_groups(_records(cube, dim, "composite"), dim)
    cube = cube.transpose(..., "iteration", dim, "age")
    sign, weight = _by_record(signs, cube, dim, "signs"), _by_record(weights, cube, dim, "weights")
    if not (np.abs(sign) == 1).all():
        raise ValueError("signs must be 1 or -1. Give sizes as weights.")
    if not (np.isfinite(weight) & (weight >= 0)).all() or not weight.any():
        raise ValueError("weights must be finite and zero or more, and not all zero.")
    units = "1" if standardise else _common_units(cube, dim)
    base = None if reference is None else results.window_slice(results.grid_of(cube), reference)
    min_values = min(min_values, results.grid_of(cube)[base or slice(None)].size)
    settings: dict[str, Any] = {
        "standardise": standardise,
        "reference": base,
        "min_values": min_values,
    }
    both = composite_sums.composite_graph(
        lazy(cube), sign * weight / weight.max(), align=align, **settings
    )
    coords = {name: coord.variable for name, coord in cube.coords.items() if dim not in coord.dims}
    table = xr.DataArray(both, coords, cube.dims).transpose("iteration", "age", ...)
    variables = {
        "composite": results.labelled(table.isel({dim: 0}), "composite", units),
        "count": results.labelled(table.isel({dim: 1}).astype(int), "number of records", "1"),
    }
    used = {"dim": dim, "standardised": int(standardise), "aligned": int(align)}
    used |= {} if base is None else {"reference": results.grid_of(cube)[base][[0, -1]]}
    return results.result("composite", cube, variables, signs=sign, weights=weight, **used)


def pca(
    cube: xr.DataArray,
    dim: str = "site",
    *,
    modes: int | None = None,
    standardise: bool = True,
    window: Window = None,
    min_values: int = 10,
) -> xr.Dataset:
    """Principal components of many records, within each iteration.

    Where records have gaps, each pair is correlated over the ages that both have, and scores
    are fitted to the records present. So a short record does not shorten the result.

    Parameters
    ----------
    cube : DataArray
        With ``iteration``, ``age`` and ``dim``, which may also be ``"proxy"``.
    dim : str
    modes : int, optional
        How many to keep. By default five, or all if there are fewer records.
    standardise : bool
        Use correlations. If False, covariances, for records in the same units.
    window : (float, float), optional
        The ages to use.
    min_values : int
        A record with fewer values is left out, as is a constant one. A pair with fewer in
        common counts as uncorrelated.

    Returns
    -------
    Dataset
        Lazy, by iteration: ``scores(mode, age)``, unit-length ``loadings(mode, dim)``,
        ``variance_explained(mode)`` as a share of 1, and ``count(age)`` of records. Modes are
        numbered from 1, and a mode has the same sign in all iterations. A record that is left
        out has NaN loadings; a score is NaN where the records present hold under a quarter of
        the mode's squared loadings; with fewer than two records all is NaN.

    Examples
    --------
    >>> import numpy as np, xr_agedepth as xa
    >>> cube = xa.tutorial.core(iterations=50).agedepth.resample(np.arange(100, 1900, 20))
    >>> cube.agedepth.pca("proxy")["loadings"].dims
    ('iteration', 'mode', 'proxy')
    """
    cube = results.in_window(_records(cube, dim, "pca"), window)
    records, ages = cube.sizes[dim], cube.sizes["age"]
    modes = min(records, 5) if modes is None else modes
    if records < 2 or ages < min_values or not 1 <= modes <= records:
        raise ValueError(
            f"pca needs two or more records, min_values={min_values} ages and at most one mode "
            f"for each record. There are {records} records, {ages} ages and {modes} modes."
        )
    units = "1" if standardise else _common_units(cube, dim)
    scores, loadings, shares, count = results.map_series(
        principal_components,
        cube,
        whole=(dim, "age"),
        outputs=[
            {"mode": modes, "age": ages},
            {"mode": modes, dim: records},
            {"mode": modes},
            {"age": ages},
        ],
        counts=[3],
        modes=modes,
        standardise=standardise,
        min_values=min_values,
    )
    scores, loadings = _with_aligned_signs(scores, loadings, dim)
    variables = {
        "scores": results.labelled(scores, "principal component", units),
        "loadings": results.labelled(loadings, "loading", "1"),
        "variance_explained": results.labelled(shares, "share of the variance", "1"),
        "count": results.labelled(count, "number of records", "1"),
    }
    found = results.result("pca", cube, variables, dim=dim, standardised=int(standardise))
    return found.assign_coords(mode=("mode", np.arange(1, modes + 1), {"long_name": "mode"}))


def _records(cube: xr.DataArray, dim: str, step: str) -> xr.DataArray:
    cube = results.sorted_cube(cube, step)
    if dim not in cube.dims or dim in ("iteration", "age"):
        raise ValueError(
            f"{step} needs records along {dim!r}, and the cube's dimensions are {cube.dims}. "
            f"Stack cores with xr_agedepth.stack_sites, or name another dimension with dim=."
        )
    return cube


def _common_units(cube: xr.DataArray, dim: str) -> str:
    stated = cube.coords.get("proxy_units")
    if stated is not None and dim in stated.dims:
        for units in stated.transpose(..., dim).to_numpy().reshape(-1, cube.sizes[dim]):
            if len(kinds := set(units.tolist()) - {""}) > 1:
                raise ValueError(
                    f"Records in different units ({', '.join(sorted(kinds))}) must be "
                    f"standardised. If they are the same, drop the coordinate 'proxy_units'."
                )
    return results.value_units(cube)


def _by_record(given: Any, cube: xr.DataArray, dim: str, name: str) -> Floats:
    """Signs or weights in the order of the cube's records."""
    labels = cube.get_index(dim)
    if given is None:
        return np.ones(labels.size)
    if isinstance(given, xr.DataArray) and given.dims == (dim,) and dim in given.coords:
        given = given.to_series()
    if isinstance(given, Mapping | pd.Series):
        given = dict(given.items())
        missing = [label for label in labels if label not in given]
        unknown = [label for label in given if label not in labels]
        # A complete table may serve a selection of its records; a partial one has a misspelling.
        if missing and (unknown or name == "weights"):
            faults = f"it lacks {missing[:5]}" + (f" and has {unknown[:5]}" if unknown else "")
            raise ValueError(f"{name} does not match the cube's {dim!r}: {faults}.")
        given = [given.get(label, 1) for label in labels]
    values = np.asarray(given, dtype=float)
    if values.shape != labels.shape:
        raise ValueError(f"{name} needs one number for each of the {labels.size} records.")
    return values


def _in_groups(cube: xr.DataArray, dim: str) -> xr.DataArray:
    """Chunks with whole ages and a few records, so that each record is made once and let go."""
    cube = cube.copy(deep=False, data=lazy(cube))
    if is_planned(cube.data):
        order = [*(d for d in cube.dims if d not in ("iteration", "age")), "iteration"]
        room = max(block_size(cube.shape) // cube.sizes["age"], 1)
        chunks = tile([cube.sizes[d] for d in order], room)
        return rechunked(cube, {"age": -1, **dict(zip(order, chunks, strict=True))})
    joined = prod(max(sizes) for d, sizes in cube.chunksizes.items() if d != "age")
    if joined * cube.sizes["age"] <= GATHERED:
        return rechunked(cube, {"age": -1})
    return by_iteration(cube, whole=("age",))


def _with_aligned_signs(
    scores: xr.DataArray, loadings: xr.DataArray, dim: str
) -> list[xr.DataArray]:
    first = loadings.isel(iteration=slice(_REFERENCE_ITERATIONS))
    records, ages = {dim: loadings.sizes[dim]}, {"age": scores.sizes["age"]}
    (reference,) = apply(reference_loadings, [first], [["iteration", dim]], [records])
    return apply(turned, [scores, loadings, reference], [["age"], [dim], [dim]], [ages, records])
