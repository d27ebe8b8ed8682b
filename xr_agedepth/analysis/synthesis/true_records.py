"""Draws of many records as they would be with exact ages, and a sample at every age.

The model is ``record[i] = sum(loading[i, k] * signal[k]) + local[i]``. It has a signal for the
first mode of the records' ensemble means, and for each later one that stands above noise. One draw
takes:

1. each signal, as `shared_signal` does, and the loadings from their standard errors;
2. the part of each record's local noise that its ensemble mean shows, by Wiener's filter;
3. the rest of that noise, at random, in the amount that gives the record its true variance. Age
   errors do not change that variance, and `blurring` gives what lines between samples take off it.
"""

from dataclasses import dataclass

import numpy as np

from xr_agedepth._types import Bools, Floats
from xr_agedepth.analysis.synthesis.bands import Bands, from_cosines, to_cosines
from xr_agedepth.analysis.synthesis.blurring import Blurred
from xr_agedepth.analysis.synthesis.modes import principal_components
from xr_agedepth.analysis.synthesis.shared_signal import SharedSignal

_MOST_SIGNALS = 5


@dataclass(frozen=True)
class TrueRecords:
    """The posterior of records that all have values."""

    records: Blurred
    bands: Bands
    gains: Floats  # (record, band), averaged over each record's ages.
    signals: list[SharedSignal]
    loadings: Floats  # (record, signal)
    errors: Floats  # Of the loadings.

    @classmethod
    def fit(cls, records: Blurred, bands: Bands, min_values: int) -> "TrueRecords | None":
        """None unless two or more records overlap."""
        if len(records.mean) < 2:
            return None
        present = ~np.isnan(records.mean)
        anomalies = _centred(records.mean, present)
        by_band = [records.gain(band, bands) for band in range(bands.sizes.size)]
        gains = np.stack([np.mean(gain, axis=1, where=present) for gain in by_band], axis=1)
        spread = np.sqrt(np.mean(anomalies**2, axis=1, where=present))[:, None] + 1e-150
        freedom = _independent_values(anomalies / spread, present, bands)
        patterns = _patterns(records.mean, float(np.median(freedom)), min_values)
        signals, loadings = [], []
        for k, pattern in enumerate(patterns):
            others = np.delete(patterns, k, axis=0)
            own = anomalies - spread * (others.T @ (others @ (anomalies / spread)))
            alone = records._replace(mean=np.where(present, own, np.nan))
            weights = pattern / spread[:, 0]
            weights /= np.abs(weights).sum()
            mean = weights @ own / np.maximum(np.abs(weights) @ present, 1e-150)
            blurred = _centred(from_cosines(bands.by_cosine(gains) * to_cosines(mean)), present)
            loading = own @ mean / np.maximum(blurred @ mean, 1e-150)
            loading /= max(weights @ loading, 1e-150)
            if signal := SharedSignal.fit(alone, weights, bands, loading):
                signals.append(signal)
                loadings.append(loading)
        if not signals:
            return None
        table = np.array(loadings).T
        sizes = np.array([signal.scale * np.nanstd(signal.mean) for signal in signals])
        explained = np.sum((patterns @ (anomalies / spread)) ** 2) / present.sum()
        errors = spread * np.sqrt(max(1 - explained, 0) / freedom)[:, None] / (sizes + 1e-150)
        return cls(records, bands, gains, signals, table, errors)

    def draw(self, rng: np.random.Generator) -> Floats:
        """One draw, ``(record, age)``, that is NaN where the ensemble means are."""
        records, bands, present = self.records, self.bands, ~np.isnan(self.records.mean)
        curves, powers = map(np.array, zip(*(s.draw(rng) for s in self.signals), strict=True))
        loadings = self.loadings + self.errors * rng.standard_normal(self.errors.shape)
        shared = loadings @ to_cosines(curves)
        seen = from_cosines(bands.by_cosine(self.gains) * shared)
        residuals = to_cosines(_centred(records.mean - seen, present))

        part = np.minimum(loadings**2 @ powers / records.true_power, 0.9)
        coherence = records.coherence / records.sampling
        recovered = coherence * (1 - part) / (1 - self.gains * coherence * part)
        known = _centred(from_cosines(shared + bands.by_cosine(recovered) * residuals), present)
        power = records.true_power * (1 - part) * (1.001 - recovered * self.gains)
        white = rng.standard_normal(known.shape)
        rest = _centred(from_cosines(bands.by_cosine(np.sqrt(power)) * white), present)

        variance = bands.variance(records.power)
        lost = (bands.variance(records.true_power) - variance) * rng.lognormal(0, 0.4)
        lacking = np.maximum(variance + lost, 0) * present.sum(axis=1) - np.sum(known**2, axis=1)
        amount = np.sqrt(np.maximum(lacking, 0) / np.sum(rest**2, axis=1))
        return np.where(present, known + amount[:, None] * rest, np.nan)


def _centred(rows: Floats, present: Bools) -> Floats:
    """Rows less their means where ``present``, and zero elsewhere."""
    return np.where(present, rows - np.mean(rows, axis=1, where=present, keepdims=True), 0)


def _independent_values(rows: Floats, present: Bools, bands: Bands) -> Floats:
    """For each row, how many independent values its correlation with a typical one rests on."""
    power = bands.power(rows)[0]
    typical = power.mean(axis=0)
    count = (
        (power @ bands.sizes) * (typical @ bands.sizes) / (power * typical @ bands.sizes + 1e-150)
    )
    return np.asarray(np.maximum(count * present.mean(axis=1), 2))


def _patterns(means: Floats, freedom: float, min_values: int) -> Floats:
    """The first mode's loadings, and those of the next that come near the Marchenko-Pastur edge."""
    count = len(means)
    modes = min(_MOST_SIGNALS, max(count // 2, 1))
    _, loadings, shares, _ = principal_components(
        means, modes=modes, standardise=True, min_values=min_values
    )
    kept = 1
    while kept < modes:
        rest = (1 - shares[:kept].sum()) / (count - kept)
        if not shares[kept] > rest * (1 + np.sqrt((count - kept) / freedom)) ** 2 * 0.85:
            break
        kept += 1
    return np.nan_to_num(loadings[:kept])
