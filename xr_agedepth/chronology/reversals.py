"""Repairing iterations whose ages turn back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from xr_agedepth._inputs.choices import one_of
from xr_agedepth._lazy.planned import Index, as_key
from xr_agedepth._types import Bools, Floats, Ints
from xr_agedepth.chronology.core import in_depth_order, with_step
from xr_agedepth.chronology.curves import Frame, checked
from xr_agedepth.chronology.ensemble import Ensemble


def fix_reversals(core: xr.Dataset, method: Literal["drop", "isotonic"] = "drop") -> xr.Dataset:
    """Remove or repair the iterations whose ages turn back, and so have no inverse.

    Parameters
    ----------
    core : Dataset
    method : {"drop", "isotonic"}
        ``"drop"`` removes them, and counts them in the attribute ``dropped_iterations``. It must
        read the ensemble at once to know how many remain. ``"isotonic"`` is lazy, and replaces
        each by the nearest curve that does not turn back, by least squares over its knots.

    Notes
    -----
    Dropping keeps a sample of the model's posterior, given that ages rise with depth. The isotonic
    curve minimises the sum of squared changes of age at the knots, and has flat stretches where the
    old one turned back.

    References
    ----------
    Barlow, Bartholomew, Bremner and Brunk (1972), Statistical Inference under Order Restrictions.

    Examples
    --------
    >>> import xarray as xr, xr_agedepth
    >>> ages = [[0.0, 30.0, 20.0, 50.0]]
    >>> core = xr.Dataset({"age": (("iteration", "depth"), ages)}, {"depth": [0, 1, 2, 3]})
    >>> core.agedepth.fix_reversals("isotonic")["age"].values
    array([[ 0., 25., 25., 50.]])
    """
    one_of("method", method, ("drop", "isotonic"))
    core = with_step(in_depth_order(core), "fix_reversals", method=method)
    ensemble = Ensemble.of(core)
    if method == "isotonic":
        repaired = ensemble.apply(_EachCurve(_isotonic), ensemble.data.shape[1:])
        return core.assign(age=(ensemble.ages.dims, repaired, ensemble.ages.attrs))
    turns = np.asarray(ensemble.apply(_EachCurve(_turns), (1,), bool))[:, 0]
    if turns.all():
        raise ValueError(
            "Every iteration has a reversal, so none would remain. Check the scale of the ages, "
            "or repair them with fix_reversals('isotonic')."
        )
    kept = core.isel(iteration=np.flatnonzero(~turns)) if turns.any() else core
    return kept.assign_attrs(dropped_iterations=int(turns.sum()))


@dataclass(frozen=True)
class _EachCurve:
    """The job that turns each curve into a row of values."""

    function: Callable[[NDArray[Any], Frame], NDArray[Any]]

    def setup(self, frame: Frame) -> None:
        """Its blocks share nothing."""

    def prepare(self, block: NDArray[Any], frame: Frame, labels: Ints) -> NDArray[Any]:
        return self.function(block, frame)

    def check(self, curves: Any, complete: bool) -> None:
        """Any curves will do."""

    @staticmethod
    def fill(shared: None, curves: Any, columns: Index, rows: slice, out: NDArray[Any]) -> None:
        out[:] = curves[rows][:, as_key(columns[0])]


def _turns(block: NDArray[Any], frame: Frame) -> Bools:
    times = checked(block, frame) * frame.sign
    return np.asarray((times < np.fmax.accumulate(times, axis=1)).any(axis=1, keepdims=True))


def _isotonic(block: NDArray[Any], frame: Frame) -> Floats:
    from scipy.optimize import isotonic_regression

    ages = checked(block, frame).copy()
    for i in np.flatnonzero(_turns(block, frame)):
        known = ~np.isnan(ages[i])
        steps = np.diff(ages[i, known]) * frame.sign
        if (steps <= 0).all():
            raise ValueError(
                "A whole curve gets younger with depth, and repairing it would give every depth "
                "one age. Check the scale of the ages, and that depth is not a height."
            )
        ages[i, known] = isotonic_regression(ages[i, known], increasing=frame.sign > 0).x
    return ages
