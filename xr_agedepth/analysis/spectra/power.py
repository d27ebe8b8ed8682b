"""Power spectra within each iteration."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from xr_agedepth._inputs.choices import as_seed, check_share, refuse_unused
from xr_agedepth._inputs.cubes import grid_of, in_window, sorted_cube
from xr_agedepth._inputs.labels import labelled, value_units
from xr_agedepth._inputs.windows import Window
from xr_agedepth._lazy.mapping import apply
from xr_agedepth._types import Floats
from xr_agedepth.analysis import results
from xr_agedepth.analysis.spectra import red_noise
from xr_agedepth.analysis.spectra.core_spectra import Spectra, core_spectrum
from xr_agedepth.analysis.spectra.multitaper import multitaper, shortest_stretch, tapers
from xr_agedepth.chronology.core import ages_of
from xr_agedepth.chronology.scales import SCALES, scale_of

# Red noise is fitted to the first iterations, so that later ones need not be held in memory.
_FITTED_ITERATIONS = 1000
_OVERSAMPLE, _TIME_BANDWIDTH = 4, 2.0


def spectrum(
    record: xr.Dataset | xr.DataArray,
    *,
    window: Window = None,
    detrend: bool = False,
    confidence: float = 0.95,
    proxies: str | list[str] | None = None,
    frequencies: ArrayLike | None = None,
    oversample: int = _OVERSAMPLE,
    time_bandwidth: float = _TIME_BANDWIDTH,
    seed: int | None = 0,
) -> xr.Dataset:
    """The power spectrum of each iteration, and the level that red noise would reach.

    A core gets the Lomb-Scargle periodogram of its samples as measured, at each iteration's own
    uneven ages. A cube, which must be evenly spaced, gets a multitaper spectrum.

    Parameters
    ----------
    record : Dataset or DataArray
        A core with proxies, or a cube.
    window : (float, float), optional
        The ages to use.
    detrend : bool
        Remove a straight line in time, and not only the mean.
    confidence : float
        Red noise stays under ``red_noise_level`` with this probability, at any one frequency.
    proxies : str or list of str, optional
        For a core. By default, all.
    frequencies : array, optional
        For a core, in cycles per year. By default they run from one cycle in the record to each
        proxy's mean Nyquist frequency, above which it is NaN; to find those, the first
        iterations are read at once.
    oversample : int
        For a core: default frequencies are this much closer than one cycle in the record.
    time_bandwidth : float
        For a cube: NW, the half-width of a peak in cycles per record. There are 2 NW - 1 tapers.
    seed : int
        For a core's simulated red noise.

    Returns
    -------
    Dataset
        Lazy. ``frequency`` is in cycles per year on every scale (per unit of age with none), and
        has the coordinate ``period``. ``power`` by iteration is a one-sided density, whose
        integral over frequency is the variance. It is NaN for a constant record or under ten
        values; ``n`` counts those used. ``red_noise`` is the mean spectrum of an AR(1) process
        fitted to the ensemble, and ``share_significant`` the share of the iterations with a
        spectrum whose power is above ``red_noise_level``.

    Notes
    -----
    Lomb-Scargle power is the variance that a sine and cosine of that frequency explain by least
    squares, scaled to a density. Multitaper power is the weighted mean of the periodograms under
    ``2 NW - 1`` Slepian tapers. Under red noise, either is its mean times a chi-squared variable
    over its degrees of freedom, which gives the level.

    References
    ----------
    Scargle (1982), The Astrophysical Journal 263, 835.

    Thomson (1982), Proceedings of the IEEE 70, 1055.

    Schulz and Mudelsee (2002), Computers & Geosciences 28, 421.

    Examples
    --------
    >>> import xr_agedepth as xa
    >>> xa.tutorial.core(iterations=20).agedepth.spectrum()["power"].dims
    ('iteration', 'frequency', 'proxy')
    """
    check_share("confidence", confidence, ends=False)
    seed, oversampled = as_seed(seed), oversample != _OVERSAMPLE
    if isinstance(record, xr.Dataset) and "depth" in record.dims:
        refuse_unused("it is for a cube", time_bandwidth=time_bandwidth != _TIME_BANDWIDTH)
        refuse_unused(
            "frequencies= is the grid", oversample=oversampled and frequencies is not None
        )
        ages = ages_of(record)
        found = core_spectrum(
            record,
            linear=bool(detrend),
            confidence=confidence,
            years=_years(ages),
            window=window,
            proxies=proxies,
            frequencies=frequencies,
            oversample=oversample,
            seed=seed,
        )
        used: dict[str, Any] = {"method": "lomb-scargle", "seed": seed}
    else:
        refuse_unused(
            "such options are for a core. Select from a cube, or from its spectrum, with .sel()",
            proxies=proxies is not None,
            frequencies=frequencies is not None,
            oversample=oversampled,
            seed=seed != 0,
        )
        cube = in_window(sorted_cube(record, "spectrum"), window)
        ages = cube["age"]
        found = _of_cube(cube, bool(detrend), confidence, time_bandwidth)
        used = {"method": "multitaper", "time_bandwidth": float(time_bandwidth)}
    time = "year" if scale_of(ages) else str(ages.attrs.get("units", ""))
    used |= {"confidence": confidence, "detrended": int(detrend)}
    result = results.result("spectrum", record, _described(found, time), **used)
    return result.assign_coords(_frequency_coordinates(found.frequency, time))


def _years(ages: xr.DataArray) -> float:
    """The years that pass as the age grows by one."""
    scale = scale_of(ages)
    return SCALES[scale].years * SCALES[scale].forward if scale else 1.0


def _frequency_coordinates(frequency: Floats, time: str) -> dict[str, Any]:
    per_time, in_time = ({"units": f"{time}-1"}, {"units": time}) if time else ({}, {})
    return {
        "frequency": ("frequency", frequency, {"long_name": "frequency", **per_time}),
        "period": ("frequency", 1 / frequency, {"long_name": "period", **in_time}),
    }


def _described(found: Spectra, time: str) -> dict[str, xr.DataArray]:
    values = value_units(found.power)
    units = f"({values})2 {time}" if values and time else ""
    known = found.power.notnull()
    compared = (known & found.level.notnull()).sum("iteration")
    above = (found.power > found.level).sum("iteration") / compared.where(compared > 0)
    present = known.any("frequency").mean("iteration")
    return {
        "power": labelled(found.power, "power spectral density", units),
        "n": labelled(found.n, "number of values", "1"),
        "red_noise": labelled(found.background, "mean power of red noise", units),
        "red_noise_level": labelled(found.level, "red-noise level", units),
        "share_significant": labelled(above, "share above the red-noise level", "1"),
        "share": labelled(present, "share of iterations with a spectrum", "1"),
    }


def _of_cube(cube: xr.DataArray, linear: bool, confidence: float, time_bandwidth: float) -> Spectra:
    ages = grid_of(cube)
    step = (ages[-1] - ages[0]) / (ages.size - 1)
    if np.abs(ages - ages[0] - step * np.arange(ages.size)).max() > 0.01 * step:
        raise ValueError(
            "A cube's spectrum needs evenly spaced ages. Resample on an even grid, or take the "
            "spectrum of the core itself, which uses its uneven samples."
        )
    if not 1 <= time_bandwidth <= 50:
        raise ValueError(f"time_bandwidth must be from 1 to 50, not {time_bandwidth!r}.")
    if ages.size < (needed := shortest_stretch(time_bandwidth)):
        raise ValueError(f"A spectrum needs at least {needed} ages, and there are {ages.size}.")
    step *= abs(_years(cube["age"]))
    sizes = {"frequency": ages.size // 2}
    power, n, stretch = results.map_series(
        multitaper,
        cube,
        outputs=[sizes, {}, {}],
        counts=[1],
        step=step,
        time_bandwidth=time_bandwidth,
        linear=linear,
    )
    head = [x.isel(iteration=slice(_FITTED_ITERATIONS)) for x in (power, n / stretch, stretch)]
    means, core_dims = [part.mean("iteration") for part in head], [["frequency"], [], []]
    background, level = apply(
        _multitaper_noise,
        means,
        core_dims,
        [sizes, sizes],
        length=ages.size,
        time_bandwidth=time_bandwidth,
        confidence=confidence,
    )
    return Spectra(np.fft.rfftfreq(ages.size, step)[1:], power, n, background, level)


def _multitaper_noise(
    power: Floats,
    stretches: Floats,
    stretch: Floats,
    *,
    length: int,
    time_bandwidth: float,
    confidence: float,
) -> tuple[Floats, Floats]:
    """The mean and the level of red noise, for mean spectra ``(..., frequency)``."""
    background, level = np.empty(power.shape), np.empty(power.shape)
    # The Nyquist frequency has half the power and half the degrees of freedom.
    part = np.where(2 * np.arange(1, length // 2 + 1) == length, 0.5, 1.0)
    for k in np.ndindex(power.shape[:-1]):
        shape = float(stretches[k] / np.sum(tapers(length, time_bandwidth)[1] ** 2))
        width = float(time_bandwidth / stretch[k])
        background[k] = part * red_noise.fitted_background(power[k], length, width, shape)
        factors = red_noise.level_factor(np.array([shape, shape / 2]), confidence)
        level[k] = background[k] * np.where(part == 1, *factors)
    return background, level
