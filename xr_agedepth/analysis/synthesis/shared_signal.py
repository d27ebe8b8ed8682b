"""Draws of the signal that many records share.

The model is ``record[i] = offset[i] + signal + local[i]``, where the signal and each record's local
noise are independent Gaussian processes. The weighted mean ``c`` of the records' ensemble means is
then, in each band of frequencies and near each age, ``gain * signal + noise``. The gain comes from
`blurring`. The noise's power ``N`` is measured by how the records differ from ``c``. The signal's
power ``S`` is a Matérn spectrum times a factor for each band, which lets a cycle stand out, and may
not be much above the records' own, in any band or in all. One draw takes:

1. the Matérn spectrum's variance, memory and slope, from their posterior on a grid;
2. each band's ``S`` given those, and its ``N`` given ``S``;
3. each band of the signal, which is normal with mean ``c * gain * S / (gain**2 * S + N)`` and power
   ``S * N / (gain**2 * S + N)``, so that what no record resolves is drawn from the spectrum;
4. the errors of the offsets, which matter where records enter and leave.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import gammaincinv, softmax

from xr_agedepth._types import Floats, Ints
from xr_agedepth.analysis.synthesis.bands import Bands, bridged, from_cosines, to_cosines
from xr_agedepth.analysis.synthesis.blurring import Blurred

# The powers that a band of the signal may have, for records of variance 1.
_LOG_STEP = 0.25
_LOG_POWERS = np.arange(-24, 14, _LOG_STEP)
# The spectrum's slopes at high frequencies, with their prior chances. Red noise has 2.
_SLOPES = {1.0: 0.35, 1.5: 0.15, 2.0: 0.35, 3.0: 0.075, 4.0: 0.075}
_NOISE_QUANTILES = (np.arange(15) + 0.5) / 15


class _Band(NamedTuple):
    """One band of the records' mean. The first three are by age."""

    curve: Floats
    gain: Floats
    noise: Floats  # Its power.
    factors: Floats  # Equally likely errors of that power.
    likelihood: Floats  # By the signal's power and by factor.
    local: Floats  # The power of a typical record's own noise.


@dataclass(frozen=True)
class SharedSignal:
    """The posterior of a shared signal, in units of ``scale``."""

    bands: Bands
    parts: _Band  # Stacked by band.
    spectra: Ints  # (spectrum, band): places in the grid of powers.
    unseen: Floats  # (spectrum, band): the power that comes from above the grid's frequencies.
    chances: Floats  # Of each spectrum.
    offset_errors: Floats  # (any, age): curves that standard normal numbers multiply.
    mean: Floats  # The records' mean, NaN where there is none.
    weight: Floats  # Of all the records at each age.
    scale: float

    @classmethod
    def fit(
        cls, records: Blurred, weights: Floats, bands: Bands, loadings: Floats | None = None
    ) -> "SharedSignal | None":
        """None unless some records overlap and vary. Weights may be negative, to flip a record."""
        used = (weights != 0) & (records.power[:, 0] >= 0)
        records, weights = records.only(used), weights[used, None]
        present = ~np.isnan(records.mean)
        if np.sum(present.sum(axis=0) > 1) < 2:
            return None
        typical = np.abs(weights[:, 0]) * present.sum(axis=1)
        typical /= typical.sum()
        scale = float(np.sqrt(typical @ bands.variance(records.power)))
        if not scale > 0:
            return None
        values = np.nan_to_num(records.mean) * np.sign(weights) / scale
        weight = np.abs(weights) * present
        total = weight.sum(axis=0)
        share = weight / np.where(total > 0, total, 1)
        overlap, pooled = _offset_equations(weight, share)
        departures = np.sum(weight * (values - np.sum(share * values, axis=0)), axis=1)
        values -= np.linalg.solve(overlap + pooled, departures)[:, None]
        mean = np.where(total > 0, np.sum(share * values, axis=0), np.nan)

        strength = np.ones(len(values)) if loadings is None else np.abs(loadings[used])
        strength /= np.abs(weights[:, 0]) @ strength / np.abs(weights).sum()
        sizes = bands.variance(records.power) / scale**2
        found = _measured(records, values, mean, share, strength, sizes, bands)
        parts = _Band(*map(np.array, zip(*found, strict=True)))
        ceiling = typical @ (records.power / records.sampling**2) / scale**2
        parts.likelihood[...] *= _under(ceiling, bands)[..., None]
        most = typical @ records.most_variance(bands) / scale**2
        most -= min(bands.variance(parts.local), 0.7 * most)
        passed = np.mean(parts.gain[-1], where=total > 0) ** 0.5
        spectra, unseen, chances = _posterior(parts.likelihood.sum(2), most, passed, bands)

        # Offsets are as well known as the slowest noise allows. A group that overlaps no other is
        # as far off as the signal's mean over its span may be.
        slowest = chances @ np.exp(_LOG_POWERS[spectra[:, 0]])
        noise = max(parts.local[:2].mean(), 1e-9 * slowest) * (typical @ np.abs(weights[:, 0]))
        precision = overlap / noise + pooled / (slowest * total[total > 0].mean())
        loose = np.linalg.solve(np.linalg.cholesky(precision), share)
        return cls(bands, parts, spectra, unseen, chances, loose, mean, total / total.sum(), scale)

    def generator(self, seed: int, iteration: int) -> np.random.Generator:
        """Random numbers for one iteration. Two sets of records never share them."""
        return np.random.default_rng([seed, self._key, iteration])

    @cached_property
    def _key(self) -> int:
        # Rounded, since the last digits of the mean depend on the order of its sums.
        shape = np.rint(100 * np.nan_to_num(self.mean - np.nanmean(self.mean))).astype("<i8")
        return int.from_bytes(hashlib.sha256(shape.tobytes()).digest()[:8])

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """One draw, whose weighted mean is zero, and its power in each band."""
        bands, parts, every = self.bands, self.parts, np.arange(len(self.parts.curve))
        spectrum = _chosen(self.chances, rng)
        place = _chosen(_departures()[self.spectra[spectrum]] * self._likelihood, rng)
        power = np.exp(_LOG_POWERS[place])[:, None]
        noise = (
            parts.noise * parts.factors[every, _chosen(parts.likelihood[every, place], rng), None]
        )
        noise += _gain_error(parts.gain) * power
        ratio = power / (parts.gain**2 * power + noise)
        white = from_cosines(self._members * rng.standard_normal(bands.length))
        spread = np.sqrt(ratio * noise + self.unseen[spectrum, :, None])
        curve = np.sum(ratio * parts.gain * parts.curve + spread * white, axis=0)
        curve += rng.standard_normal(len(self.offset_errors)) @ self.offset_errors
        return self.scale * (curve - self.weight @ curve), self.scale**2 * power[:, 0]

    def level(self, rng: np.random.Generator) -> float:
        """A draw of the signal's weighted mean, for records that were not centred."""
        error = np.sqrt(self.weight**2 @ self.parts.noise[0]) * rng.standard_normal()
        return float(self.scale * (self.weight @ np.nan_to_num(self.mean) + error))

    @cached_property
    def _likelihood(self) -> Floats:
        return np.asarray(self.parts.likelihood.sum(axis=2))

    @cached_property
    def _members(self) -> Floats:
        members = self.bands.by_cosine(np.eye(self.bands.sizes.size))
        members[0, 0] = 0
        return members


def _offset_equations(weight: Floats, share: Floats) -> tuple[Floats, Floats]:
    """The offsets' normal equations, and a term that fixes the mean of each overlapping group."""
    sums, crossed = weight.sum(axis=1), weight @ share.T
    _, groups = connected_components(crossed > 0)
    together = groups == groups[:, None]
    return np.diag(sums) - crossed, together * np.outer(sums, sums) / (together @ sums)


def _measured(
    records: Blurred,
    values: Floats,
    mean: Floats,
    share: Floats,
    strength: Floats,
    sizes: Floats,
    bands: Bands,
) -> Iterator[_Band]:
    """Each band's gain and noise, and what the records' mean says of the signal's power in it."""
    covered = ~np.isnan(mean)
    cosines = to_cosines(bridged(mean))
    residuals = to_cosines(np.where(share > 0, values - mean, 0))
    squares = share**2
    for band, size in enumerate(bands.sizes):
        left = records.gain(band, bands) + 1e-3
        gains = strength[:, None] * left
        gain = np.where(covered, np.sum(share * gains, axis=0), 1)
        relative = gains / gain
        curve = bands.part(cosines, band)
        residual = bands.part(residuals, band) + (1 - relative) * curve

        # A record's noise is taken to be in proportion to its variance, and blurred as it is.
        own = left * (sizes[:, None] + 1e-6)
        pooled = np.sum(squares * own, axis=0)
        expected = squares * (own * (1 - 2 * share * relative) + relative**2 * pooled)
        level = np.sum(squares * residual**2) / expected.sum() * bands.length / size + 1e-12
        by_record = expected.sum(axis=1)
        effective = by_record.sum() ** 2 / np.sum(by_record**2)
        overlapping = np.mean(np.count_nonzero(share, axis=0) > 1)
        freedom = 1 + size * max(effective - 1, 1) * overlapping
        factors = freedom / (2 * gammaincinv(freedom / 2, _NOISE_QUANTILES))

        trust = np.divide(1, pooled, out=np.zeros_like(pooled), where=covered)
        trust /= trust.sum()
        seen = trust @ curve**2 * bands.length / size
        through = trust @ gain**2
        variance = through * np.exp(_LOG_POWERS)[:, None] + level * (trust @ pooled) * factors
        fit = -0.5 * size / (trust @ trust) / bands.length * (np.log(variance) + seen / variance)
        # A very small gain is too roughly known to say anything of the signal.
        fit *= through / (through + 0.05**2)
        local = level * np.sum(share * own) / covered.sum()
        likelihood = np.exp(fit - fit.max()) + 1e-200
        yield _Band(curve, gain * covered, level * pooled + ~covered, factors, likelihood, local)


def _gain_error(gain: Floats) -> Floats:
    """The variance of a fitted gain. It keeps hundreds of records from seeming to resolve all."""
    return np.asarray((0.2 * gain * (1 - gain)) ** 2 + (0.02 * (1 - gain)) ** 2)


def _under(ceiling: Floats, bands: Bands) -> Floats:
    """By band and power: the likelihood that records with the power ``ceiling`` hold that much."""
    excess = np.maximum(_LOG_POWERS - np.log(ceiling + 1e-12)[:, None], 0)
    misfit = np.minimum(bands.sizes, 16)[:, None] / 2 * (excess + np.exp(-excess) - 1)
    return np.asarray(np.exp(-np.minimum(misfit, 200)))


@cache
def _departures() -> Floats:
    """The chance of each power in a band, given the smooth spectrum's. One in 30 strays far."""
    distance = _LOG_POWERS - _LOG_POWERS[:, None]
    near, far = (softmax(-0.5 * (distance / spread) ** 2, axis=1) for spread in (0.3, 2.5))
    return np.asarray(near * 29 + far) / 30


def _posterior(
    likelihood: Floats, most: float, passed: float, bands: Bands
) -> tuple[Ints, Floats, Floats]:
    """Matérn spectra with a variance of up to about ``most``, their unseen power, their chances.

    What is faster than the grid shows at its ages as slower variation. The records hold the share
    ``passed`` of that power, and the rest is unseen.
    """
    memory = np.geomspace(0.2, bands.length / 2, 14)[:, None, None]
    slopes = np.array(list(_SLOPES))[:, None]
    frequencies = bands.frequencies + np.arange(-5, 6)[:, None, None, None]
    folded = (1 + (2 * np.pi * frequencies * memory) ** 2) ** (-slopes / 2)
    folded /= bands.variance(folded.sum(axis=0))[..., None]
    unseen = (1 - passed) * (folded.sum(axis=0) - folded[5])
    variances = most * np.linspace(0.02, 1.2, 30)[:, None, None, None] ** 2
    logs = np.log(variances * (folded.sum(axis=0) - unseen))
    places = np.rint((logs - _LOG_POWERS[0]) / _LOG_STEP).clip(0, _LOG_POWERS.size - 1).astype(int)
    unseen, every = variances * unseen, np.arange(len(likelihood))
    evidence = likelihood @ _departures().T + 1e-300
    expected = (likelihood * np.exp(_LOG_POWERS)) @ _departures().T / evidence
    fit = np.log(evidence)[every, places].sum(axis=-1) + np.log(list(_SLOPES.values()))
    fit += np.log(variances[..., 0])  # The prior is even in the variance.
    excess = np.log(bands.variance(expected[every, places] + unseen) / most)
    fit -= 0.5 * (np.maximum(excess, 0) / 0.15) ** 2
    return places.reshape(-1, every.size), unseen.reshape(-1, every.size), softmax(fit.ravel())


def _chosen(chances: Floats, rng: np.random.Generator) -> Ints:
    """One place along the last axis, in proportion to ``chances``."""
    sums = np.cumsum(chances, axis=-1)
    return np.asarray(np.sum(sums < sums[..., -1:] * rng.random((*sums.shape[:-1], 1)), axis=-1))
