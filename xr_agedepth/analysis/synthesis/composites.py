"""The composite of many records."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from xr_agedepth._inputs.choices import as_seed
from xr_agedepth._inputs.cubes import grid_of, window_slice
from xr_agedepth._inputs.labels import labelled
from xr_agedepth._inputs.windows import Window
from xr_agedepth._lazy.arrays import by_iteration
from xr_agedepth._lazy.reducing import fold
from xr_agedepth._types import Floats
from xr_agedepth.analysis import results
from xr_agedepth.analysis.synthesis import composite_sums, draws
from xr_agedepth.analysis.synthesis.records import (
    SPREAD,
    checked_records,
    common_units,
    unless_padded,
)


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
    seed: int | None = 0,
) -> xr.Dataset:
    """The signal that many records share, and their mean within each iteration.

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
    seed : int
        For the draws of ``signal``.

    Returns
    -------
    Dataset
        Lazy, by iteration and age.

        - ``signal``: draws of what the records share, in the composite's units. Its quantiles are
          an interval for the truth. It is NaN where no record has values in half its iterations,
          and everywhere unless two records of eight ages or more overlap.
        - ``composite``: the mean of the records, NaN where there is none. Its spread is that of
          ages and measurements alone, and is not such an interval.
        - ``count``: the number of records in the composite.

    Raises
    ------
    ValueError
        When computed, if a record was padded with blank iterations, as by ``xarray.concat``.

    Notes
    -----
    With ``align``, the composite ``c`` minimises ``sum(w[i] * (x[i, t] - c[t] - offset[i])**2)``
    over the values that exist. The records' age errors are independent, so averaging damps whatever
    varies faster than those errors.

    ``signal`` takes each record as an offset, plus the signal, plus local noise that is independent
    between records. In each band of frequencies, the mean over records and iterations is the signal
    times a gain ``g``, which age errors and sampling set, plus noise of power ``N``, which the
    records' differences show. Given the signal's power ``S``, the band is normal with the mean
    times ``g * S / (g**2 * S + N)`` as its centre, and the power ``S * N / (g**2 * S + N)``. Each
    draw has its own ``S`` and ``N``. Draws do not pair with the cube's iterations, and always allow
    for offsets, whatever ``align`` is.

    References
    ----------
    Wiener (1949), Extrapolation, Interpolation, and Smoothing of Stationary Time Series.

    McKay, Emile-Geay and Khider (2021), Geochronology 3, 149.

    Examples
    --------
    >>> import numpy as np, xr_agedepth as xa
    >>> cores = {name: xa.tutorial.core(iterations=50, seed=k) for k, name in enumerate("ABC")}
    >>> sites = xa.stack_sites(cores, np.arange(100, 1900, 20), proxies="Pb")
    >>> int(sites.agedepth.composite(signs={"B": -1})["count"].max().compute())
    3
    """
    records = checked_records(cube, dim, "composite")
    # A block holds a few records, so that each is made once and let go.
    cube = by_iteration(records, split_last=True).transpose(..., "iteration", dim, "age")
    sign, weight = _by_record(signs, cube, dim, "signs"), _by_record(weights, cube, dim, "weights")
    if not (np.abs(sign) == 1).all():
        raise ValueError("signs must be 1 or -1. Give sizes as weights.")
    if not (np.isfinite(weight) & (weight >= 0)).all() or not weight.any():
        raise ValueError("weights must be finite and zero or more, and not all zero.")
    units = "1" if standardise else common_units(cube, dim)
    base = None if reference is None else window_slice(grid_of(cube), reference)
    min_values = min(min_values, grid_of(cube)[base or slice(None)].size)
    settings: dict[str, Any] = {
        "standardise": standardise,
        "reference": base,
        "min_values": min_values,
    }
    both = fold(
        cube.data,
        partial(composite_sums.sum_records, **settings),
        2,
        axis=cube.ndim - 2,
        weights=sign * weight / weight.max(),
        merge=composite_sums.merge_sums,
        finish=partial(composite_sums.finish, align=align, reference=base),
    )
    (signal,) = draws.drawn(
        draws.signals,
        records,
        dim,
        [{"age": cube.sizes["age"]}],
        settings,
        weights=sign * weight / weight.max(),
        centred=standardise,
        reference=base,
        seed=as_seed(seed),
    )
    like = cube.drop_vars([name for name, c in cube.coords.items() if dim in c.dims]).isel({dim: 0})
    variables = {
        "composite": labelled(like.copy(data=both[..., 0]), "composite", units).assign_attrs(
            SPREAD
        ),
        "count": labelled(like.copy(data=both[..., 1].astype(int)), "number of records", "1"),
        "signal": labelled(signal, "shared signal", units),
    }
    used = {"dim": dim, "standardised": int(standardise), "aligned": int(align)}
    used["seed"] = as_seed(seed)
    used |= {} if base is None else {"reference": grid_of(cube)[base][[0, -1]]}
    variables = unless_padded(variables, cube, dim)
    return results.result("composite", cube, variables, signs=sign, weights=weight, **used)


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
