"""How age errors and sampling blur each record, as read from its iterations.

If the true chronology is one more draw like the ensemble's, the mean of a record's iterations is
the true record, damped at each frequency ``f``, plus noise. Two things damp it.

- Age errors leave ``abs(phi(f))**2``, where ``phi`` is their characteristic function: once for the
  error of the mean chronology, and once for averaging. That is also the power of the mean over
  the mean power of the iterations, from which the size of the errors is fitted along the record.
- Lines between samples leave ``H(f)``. Their spacing is fitted to the fall of the iterations' power
  at high frequencies, with the record as a Matérn process plus independent scatter.

Only the cube's values are used, so all this holds after any arithmetic on it.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from xr_agedepth._types import Floats
from xr_agedepth.analysis.detrending import moments
from xr_agedepth.analysis.rows import as_rows
from xr_agedepth.analysis.synthesis.bands import Bands, bridged, on_even_grid
from xr_agedepth.analysis.synthesis.composite_sums import scaling

FEWEST_AGES = 8
# The spread's spectrum needs fewer iterations than the mean does.
_SPREAD_ITERATIONS = 50
# No band counts for more cosines than this, since the spectra's shapes are approximate.
_MOST_COSINES = 16
# Age errors are fitted in up to so many stretches, each at least so many errors long.
_MOST_STRETCHES, _ERRORS_PER_STRETCH = 5, 12


class Blurred(NamedTuple):
    """Records as the model of their shared signal sees them, on an even grid."""

    mean: Floats  # (record, age): over iterations. NaN where under half of them have a value.
    age_error: Floats  # (record, age): a standard deviation, in steps of the grid.
    sampling: Floats  # (record, band): the share of an amplitude that lines between samples leave.
    power: Floats  # (record, band): of single iterations.
    true_power: Floats  # (record, band): of the record, were it sampled at every age.
    coherence: Floats  # (record, band): of those lines with the record.

    @classmethod
    def unpacked(cls, table: Floats, bands: Bands) -> "Blurred":
        by_age, by_band = np.split(table, [2 * bands.length], axis=-1)
        return cls(*np.split(by_age, 2, axis=-1), *np.split(by_band, 4, axis=-1))

    @staticmethod
    def width(bands: Bands) -> int:
        return 2 * bands.length + 4 * bands.sizes.size

    def only(self, records: Any) -> "Blurred":
        return Blurred(*(part[records] for part in self))

    def gain(self, band: int, bands: Bands) -> Floats:
        """The share of a band's amplitude that is left in the mean, by record and age."""
        return self.sampling[:, band, None] * _left(bands.frequencies[band], self.age_error)

    def most_variance(self, bands: Bands) -> Floats:
        """A high estimate of each true record's variance.

        Age errors hide the spacing of the samples. So of the variance that they blur, lines between
        samples may have left as little as they do of white noise at uneven depths: about 0.6.
        """
        left = _left(bands.frequencies, self.age_error.mean(axis=1, keepdims=True))
        unblurred = bands.variance(self.power * (left + (1 - left) / 0.6))
        return np.maximum(unblurred, bands.variance(self.true_power))


def describe(block: NDArray[Any], *, positions: Floats, **settings: Any) -> Floats:
    """A packed `Blurred` for each record of a block ``(..., iteration, age)``."""
    bands = Bands.of(positions.size)
    out = np.full((*block.shape[:-2], Blurred.width(bands)), np.nan)
    for place in np.ndindex(block.shape[:-2]):
        rows = as_rows(block[place])
        centre, gain = scaling(rows, moments(rows), **settings)
        rows = on_even_grid((rows - centre[:, None]) * gain[:, None], positions)
        count = np.sum(~np.isnan(rows), axis=0)
        covered = 2 * count >= len(rows)
        if covered.sum() >= FEWEST_AGES:
            mean = np.nansum(rows, axis=0) / np.where(covered, count, np.nan)
            out[place] = np.concatenate([mean, *_blurring(rows, mean, bands)])
    return out


def _blurring(rows: Floats, mean: Floats, bands: Bands) -> list[Floats]:
    known = np.flatnonzero(~np.isnan(mean))
    span = slice(known[0], known[-1] + 1)
    spread = np.nan_to_num(rows[:: -(-len(rows) // _SPREAD_ITERATIONS), span] - mean[span])
    curves = np.vstack([bridged(mean[span]), spread])
    scale = np.sqrt(np.nanvar(mean) + np.mean(spread**2))
    if not scale > 1e-150:
        return [np.zeros(bands.length), np.ones(bands.sizes.size), np.zeros(3 * bands.sizes.size)]
    curves /= scale
    power, ratio, counts = _powers(curves, len(rows), bands)
    sampling, scatter, true_power, nugget, seen = _fit_sampling(power, counts, bands)

    # Draws of measurement error spread the iterations too, but blur nothing. They are at most half
    # of the scatter, since the samples hold the same error once already.
    errors = np.geomspace(0.01, curves.shape[1] / 2, 60)
    drawn = np.linspace(0, 0.5, 6)
    left = _left(bands.frequencies, errors[:, None])
    expected = left * (1 - drawn[:, None, None] * scatter)
    log_prior = np.where(drawn > 0, -3.0, 0.0)[:, None]
    chances = softmax(_closeness(ratio, expected, power, counts, sampling) + log_prior)
    share, typical = chances.sum(axis=1) @ drawn, chances.sum(axis=0) @ np.log(errors)
    true_power -= 2 * share * nugget
    coherence = np.minimum(sampling**2 * true_power / seen, 1)

    fitting = known.size / (_ERRORS_PER_STRETCH * max(float(np.exp(typical)), 2))
    parts = np.array_split(known, int(np.clip(fitting, 1, _MOST_STRETCHES)))
    local = []
    for part in parts:
        own = curves[:, part[0] - known[0] : part[-1] - known[0] + 1]
        own_power, ratio, counts = _powers(own, len(rows), bands)
        fit = _closeness(ratio, left * (1 - share * scatter), own_power, counts, sampling)
        local.append(softmax(fit - (np.log(errors) - typical) ** 2) @ np.log(errors))
    # A short stretch shows how its errors compare with the others', better than their size.
    middles, sizes = [part.mean() for part in parts], np.exp(local + typical - np.mean(local))
    age_error = np.interp(np.arange(bands.length), middles, sizes)
    size = scale**2 * curves.shape[1] / known.size
    # A short record has no cosine in some of the slowest bands.
    power = bridged(np.where(power > 0, power, np.nan)) if power.any() else power
    return [age_error, sampling, size * power, size * true_power, coherence]


def _left(frequency: Any, age_error: Floats) -> Floats:
    """``abs(phi)**2`` for normal errors whose size varies a little from age to age."""
    return np.asarray((1 + (2 * np.pi * frequency * age_error) ** 2 / 20) ** -20)


def _powers(curves: Floats, iterations: int, bands: Bands) -> tuple[Floats, Floats, Floats]:
    """From a mean and departures from it: the iterations' power, the mean's share, the cosines."""
    power, counts = bands.power(curves)
    spread = power[1:].mean(axis=0)
    total = power[0] + spread
    lasting = power[0] - spread / max(iterations - 1, 1)
    return total, np.divide(lasting, total, out=np.ones_like(total), where=total > 0), counts


def _closeness(
    ratio: Floats, expected: Floats, power: Floats, counts: Floats, sampling: Floats
) -> Floats:
    """The log likelihood of the mean's share of the power: in each band, and in all together.

    Age errors spill a strong cycle's power into weak bands, which misleads there but not in all.
    """
    misfit = ratio - expected
    by_band = (misfit / 0.2) ** 2 @ np.minimum(counts * sampling**2, _MOST_COSINES)
    variance = power * counts + 1e-300
    return np.asarray(-0.5 * (by_band + (misfit @ variance / variance.sum() / 0.025) ** 2))


def _fit_sampling(power: Floats, counts: Floats, bands: Bands) -> tuple[Floats, ...]:
    """Posterior means by band: ``H``, the scatter's share, and the true, nugget and seen power."""
    log_prior, inverse, logs, seen, sampling, scatter, true, nugget = _spectra(bands.length)
    weight = np.minimum(counts, _MOST_COSINES) / 2
    level = np.maximum(inverse @ (power * weight), 1e-300)
    chances = softmax(log_prior - logs @ weight - weight.sum() * np.log(level))
    # Each fitted shape is scaled to the variance that the record has.
    scaled = chances * (power @ counts) / (seen @ counts)
    return chances @ sampling, chances @ scatter, scaled @ true, scaled @ nugget, scaled @ seen


@lru_cache(maxsize=4)
def _spectra(length: int) -> tuple[Floats, ...]:
    """For a grid of models: the log prior, and by band what `_fit_sampling` averages."""
    grids = np.meshgrid(
        np.geomspace(0.25, max(length / 8, 2), 22),
        np.array([1, 0.5, 0.25]),
        np.geomspace(0.3, length / 2, 8),
        np.array([2.0, 4.0, 8.0]),
        np.array([0.0001, 0.003, 0.03, 0.1, 0.25, 0.5, 0.9]),
        sparse=True,
        indexing="ij",
    )
    usual, closer, memory, slope, nugget = (grid[..., None] for grid in grids)

    def red(frequency: Any) -> Any:
        return (1 + (2 * np.pi * frequency * memory) ** 2) ** (-slope / 2)

    fine = np.geomspace(0.01 / length, 100, 150)
    pieces = 2 * red(fine) * np.gradient(fine)
    unit = (1 - nugget) / pieces.sum(axis=-1, keepdims=True)
    frequencies = Bands.of(length).frequencies
    aliases = [np.abs(frequencies + k) for k in range(-3, 4)]
    flat, seen, sampling = np.zeros(3)
    # Some stretches of some chronologies have their samples closer together.
    for spacing, weight in ((usual, 0.85), (usual * closer, 0.15)):
        # What varies faster than the samples looks like scatter in them.
        white = spacing * (nugget + unit * np.sum(pieces * (fine * spacing > 0.5), -1)[..., None])
        for f in aliases:
            left = weight * _lines(f * spacing) ** 2
            flat = flat + left * white
            seen = seen + left * (white + unit * red(np.minimum(f, 0.5 / spacing)))
        sampling = sampling + weight * _lines(frequencies * spacing)
    true = nugget + unit * sum(red(f) for f in aliases)
    log_prior = np.where(slope > 2, -1.5, 0.0)
    tables = np.broadcast_arrays(log_prior, seen, sampling, flat / seen, true, nugget)
    log_prior, power, *by_band = (table.reshape(-1, frequencies.size) for table in tables)
    return log_prior[:, 0], 1 / power, np.log(power), power, *by_band


def _lines(cycles: Any) -> Any:
    """``H`` at so many cycles between samples: a smooth stand-in for ``sinc**2``."""
    x = (np.pi * cycles) ** 2
    return (1 + 2 * x / 3 + x**2 / 2) ** -0.5
