"""The principal components of many records."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xr_agedepth._inputs.choices import as_seed
from xr_agedepth._inputs.cubes import in_window
from xr_agedepth._inputs.labels import labelled
from xr_agedepth._inputs.windows import Window
from xr_agedepth._lazy.mapping import apply
from xr_agedepth.analysis import results
from xr_agedepth.analysis.synthesis import draws
from xr_agedepth.analysis.synthesis.modes import principal_components, reference_loadings, turned
from xr_agedepth.analysis.synthesis.records import (
    SPREAD,
    checked_records,
    common_units,
    unless_padded,
)

# Signs are aligned with the first iterations, so that later ones need not be held in memory.
_REFERENCE_ITERATIONS = 200


def pca(
    cube: xr.DataArray,
    dim: str = "site",
    *,
    modes: int | None = None,
    standardise: bool = True,
    window: Window = None,
    min_values: int = 10,
    seed: int | None = 0,
) -> xr.Dataset:
    """Principal components of many records: of the true ones, and within each iteration.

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
    seed : int
        For the draws of the true records.

    Returns
    -------
    Dataset
        Lazy, by iteration: ``scores(mode, age)``, unit-length ``loadings(mode, dim)``,
        ``variance_explained(mode)`` as a share of 1, and ``count(age)`` of records. Modes are
        numbered from 1, and a mode has the same sign in all iterations. A record that is left
        out has NaN loadings; a score is NaN where the records present hold under a quarter of
        the mode's squared loadings; with fewer than two records all is NaN.

        The spread of those is that of ages and measurements alone, and age errors bias the variance
        explained low. ``scores_true``, ``loadings_true`` and ``variance_explained_true`` are draws
        of what records with exact ages, and a sample at every age, would give. The spread of the
        last is not a reliable interval, and its value is often too high for a mode that is noise.

    Raises
    ------
    ValueError
        When computed, if a record was padded with blank iterations, as by ``xarray.concat``.

    Notes
    -----
    The loadings are the leading eigenvectors of each iteration's matrix of correlations or
    covariances. The variance explained is an eigenvalue over the matrix's trace.

    The true records are drawn as local noise plus shared signals, each as in `composite`: one for
    the first mode, and one for each of up to four more that stand above noise. The same analysis
    is made of each draw. Draws do not pair with the cube's iterations.

    References
    ----------
    Anchukaitis and Tierney (2013), Climate Dynamics 41, 1291.

    Examples
    --------
    >>> import numpy as np, xr_agedepth as xa
    >>> cube = xa.tutorial.core(iterations=50).agedepth.resample(np.arange(100, 1900, 20))
    >>> cube.agedepth.pca("proxy")["loadings"].dims
    ('iteration', 'mode', 'proxy')
    """
    cube = in_window(checked_records(cube, dim, "pca"), window)
    records, ages = cube.sizes[dim], cube.sizes["age"]
    modes = min(records, 5) if modes is None else modes
    if records < 2 or ages < min_values or not 1 <= modes <= records:
        raise ValueError(
            f"pca needs two or more records, min_values={min_values} ages and at most one mode "
            f"for each record. There are {records} records, {ages} ages and {modes} modes."
        )
    units = "1" if standardise else common_units(cube, dim)
    settings: dict[str, Any] = {"standardise": standardise, "min_values": min_values}
    sizes = [{"mode": modes, "age": ages}, {"mode": modes, dim: records}, {"mode": modes}]
    scores, loadings, shares, count = results.map_series(
        principal_components,
        cube,
        whole=(dim, "age"),
        outputs=[*sizes, {"age": ages}],
        counts=[3],
        modes=modes,
        **settings,
    )
    seed, scaling = as_seed(seed), settings | {"reference": None}
    true_scores, true_loadings, true_shares = draws.drawn(
        draws.true_modes, cube, dim, sizes, scaling, modes=modes, seed=seed, **settings
    )
    first = loadings.isel(iteration=slice(_REFERENCE_ITERATIONS))
    (reference,) = apply(reference_loadings, [first], [["iteration", dim]], [{dim: records}])
    aligned = partial(
        apply, turned, core_dims=[["age"], [dim], [dim]], outputs=[{"age": ages}, {dim: records}]
    )
    scores, loadings = aligned([scores, loadings, reference])
    true_scores, true_loadings = aligned([true_scores, true_loadings, reference])
    variables = {
        "scores": labelled(scores, "principal component", units).assign_attrs(SPREAD),
        "loadings": labelled(loadings, "loading", "1").assign_attrs(SPREAD),
        "variance_explained": labelled(shares, "share of the variance", "1").assign_attrs(SPREAD),
        "count": labelled(count, "number of records", "1"),
        "scores_true": labelled(true_scores, "principal component of the true records", units),
        "loadings_true": labelled(true_loadings, "loading of the true record", "1"),
        "variance_explained_true": labelled(
            true_shares, "share of the true variance", "1"
        ).assign_attrs(spread="draws of the true records, not a reliable interval"),
    }
    used = {"dim": dim, "standardised": int(standardise), "seed": seed}
    found = results.result("pca", cube, unless_padded(variables, cube, dim), **used)
    return found.assign_coords(mode=("mode", np.arange(1, modes + 1), {"long_name": "mode"}))
