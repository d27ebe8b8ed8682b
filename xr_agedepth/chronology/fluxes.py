"""Fluxes: how much of something reached a unit of area each year."""

import json
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from xr_agedepth._history import provenance
from xr_agedepth._inputs.choices import one_of
from xr_agedepth._lazy.planned import combined
from xr_agedepth._types import Bools, Floats
from xr_agedepth.chronology import gaps
from xr_agedepth.chronology.core import ages_of
from xr_agedepth.chronology.depths import parse_depth_units
from xr_agedepth.chronology.flux_units import Density, flux_units, parse_density, per_volume
from xr_agedepth.chronology.inversion import accumulation_rate
from xr_agedepth.chronology.proxies import proxy_names, records
from xr_agedepth.chronology.resampling import resample
from xr_agedepth.chronology.scales import scale_of

# Osmium, the densest element, has 22.6 g/cm³.
_DENSEST = 23.0


def flux(
    core: xr.Dataset,
    age: ArrayLike | None = None,
    *,
    density: str | float | None,
    proxies: str | Sequence[str] | None = None,
    density_units: str | None = None,
    method: Literal["linear", "nearest"] = "linear",
    max_gap: float | None = None,
    noise: bool = True,
    seed: int | None = 0,
) -> xr.DataArray:
    """Concentration times dry density times accumulation rate, within each iteration.

    Parameters
    ----------
    core : Dataset
    age : array, optional
        As in `resample`.
    density : str, float or None
        The dry bulk density: a proxy's name, or one number. A concentration whose units are per
        volume, such as ``grains/cm3``, needs none and is not multiplied by it.
    proxies : str or list of str, optional
        The concentrations. By default, every proxy but the density.
    density_units : str, optional
        By default the density's own ``units``, or else g/cm³.
    method, max_gap, noise, seed
        As in `resample`, for the concentrations and the density alike.

    Returns
    -------
    DataArray
        A lazy cube ``(iteration, age, proxy)``, per year on every time scale (per unit of age
        with none), and NaN where a factor is. Its units are in ``proxy_units``: the area is
        in the density's length, to which depths are converted; concentrations are not rescaled.

    Notes
    -----
    The flux at the age ``g`` is ``c(d) * rho(d) * dd/dt``, where ``d`` is the iteration's depth at
    that age. The rate is constant within each section of the age model, so a flux steps at its
    knots. Its spread holds the errors of the rate, which are usually far larger than those of the
    ages.

    References
    ----------
    Bennett (1994), The Holocene 4, 337.

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> core = xa.tutorial.core(iterations=10)
    >>> core["Pb"].attrs["units"] = "mg/kg"
    >>> core.agedepth.flux([500, 1000], density=0.4, proxies="Pb")["proxy_units"].item()
    'µg cm-2 yr-1'
    """
    one_of("method", method, ("linear", "nearest"))
    if not (density is None or isinstance(density, str) or np.ndim(density) == 0):
        raise TypeError(
            "density must be a proxy's name or one number. Add measured densities to the core "
            "first, with .agedepth.with_proxies()."
        )
    if proxies is None:
        proxies = [str(name) for name in proxy_names(core) if name != density]
        if not proxies:
            raise ValueError("The core has no concentrations. Add them with .with_proxies().")
    unit = _density_unit(core, density, density_units)
    options: dict[str, Any] = {"method": method, "max_gap": max_gap, "noise": noise, "seed": seed}
    cube = resample(core, age, proxies=proxies, **options)
    grid, stated = cube["age"].to_numpy(), [str(text) for text in cube["proxy_units"].to_numpy()]
    by_mass = np.array([not per_volume(text) for text in stated])
    if density is None and by_mass.any():
        raise ValueError(
            f"{cube['proxy'].to_numpy()[by_mass].tolist()} need a density, since their units are "
            f"not per volume. Give density=, or state units such as 'grains/cm3'."
        )
    depth_units = parse_depth_units(ages_of(core)["depth"].attrs.get("units"))
    units, factors = zip(*(flux_units(text, unit, depth_units) for text in stated), strict=True)
    if scale_of(cube["age"]) is None:
        units = tuple(text.replace("yr-1", "(age unit)-1") for text in units)
    dry = resample(core, grid, proxies=[density], **options) if isinstance(density, str) else None
    constant = 1.0 if density is None or isinstance(density, str) else float(density)
    parts = [x.data for x in (cube, accumulation_rate(core, grid), dry) if x is not None]
    data = combined(_multiply, [np.where(by_mass, constant, 1.0) * factors, by_mass, *parts], float)
    result = cube.copy(deep=False, data=data).rename("flux")
    result.attrs = {"long_name": "flux", **provenance(cube.attrs, "flux", density=density)}
    if dry is not None and "blanked_gaps" in dry.attrs:
        both = (json.loads(x.attrs.get("blanked_gaps", "{}")) for x in (cube, dry))
        result.attrs.update(gaps.report(next(both) | next(both), {}))
    return result.assign_coords(proxy_units=("proxy", list(units), cube["proxy_units"].attrs))


def _multiply(
    factors: Floats, by_mass: Bools, cube: Floats, rate: Floats, dry: Floats | float = 1.0
) -> Floats:
    values = cube * rate[..., np.newaxis]
    values *= factors
    return np.multiply(values, dry, out=values, where=by_mass)


def _density_unit(core: xr.Dataset, density: str | float | None, stated: str | None) -> Density:
    """The density's unit, once its values have been checked."""
    if density is None:
        return Density("g", "cm")
    values: Floats
    if isinstance(density, str):
        (record,) = records(core, density, errors=False)
        values, stated = record.value, stated or record.units
    else:
        values = np.array([density], dtype=float)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError("A density must be finite, and cannot be negative.")
    if not stated and values.size and np.median(values) > _DENSEST:
        raise ValueError(
            f"A density of {np.median(values):g} cannot be in g/cm³. State its unit, as in "
            f"density_units='kg/m3'."
        )
    return parse_density(stated or "g/cm3")
