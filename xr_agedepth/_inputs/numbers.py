"""Numbers from the user, as new arrays of floats."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from xr_agedepth._types import Floats

# No measurement or age comes near this, and the square of a difference cannot overflow below it.
LARGEST = 1e100


def refuse_extreme(values: NDArray[Any], what: str, remedy: str) -> None:
    """Refuse infinite values, and finite ones that are too large to calculate with."""
    low, high = (float(f.reduce(values, axis=None, initial=0)) for f in (np.fmin, np.fmax))
    extreme = max(low, high, key=abs)
    if np.isinf(extreme):
        raise ValueError(f"{what} has infinite values. {remedy}.")
    if abs(extreme) > LARGEST:
        raise ValueError(
            f"{what} has {extreme:.4g}, which is too large to calculate with and may be a code "
            f"for no data. {remedy}."
        )


def as_floats(values: Any, what: str) -> Floats:
    """Floats of any shape, with NaN for whatever is masked or marked as missing."""
    if values is None:
        raise TypeError(f"{what} must be numbers, not None.")
    plain = np.asarray(values)
    if plain.dtype.kind in "mMc" or pd.api.types.infer_dtype(plain.ravel()).startswith("date"):
        raise TypeError(f"{what} must be real numbers. Give dates as decimal years.")
    if plain.dtype.kind not in "iufb":
        plain = np.where(pd.isna(plain), np.nan, plain.astype(object))
    try:
        return np.where(np.ma.getmask(values), np.nan, plain.astype(float))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must be numbers: {error}. Use NaN for missing ones.") from None


def as_measurements(values: Any, what: str) -> Floats:
    """`as_floats` for data that are calculated with, and so must be finite or missing."""
    numbers = as_floats(values, what)
    refuse_extreme(numbers, what, "Use NaN for what is missing")
    return numbers


def as_grid(values: ArrayLike, what: str, *, any_size: bool = False) -> Floats:
    """A number or a list of finite numbers. Those that are only compared may have ``any_size``."""
    if (dtype := np.asarray(values).dtype).kind not in "iufO":
        raise TypeError(f"{what} must be numbers, not {dtype}.")
    grid = np.atleast_1d(as_floats(values, what))
    if grid.ndim != 1 or not grid.size:
        raise ValueError(
            f"{what} must be a number or a list of numbers; its shape is {grid.shape}."
        )
    if np.ma.is_masked(values):
        raise ValueError(f"{what} holds masked values. Remove them, as with .compressed().")
    if not np.isfinite(grid).all():
        raise ValueError(f"{what} holds NaN or infinite values. Remove them.")
    if not any_size:
        refuse_extreme(grid, what, "Remove it")
    return grid
