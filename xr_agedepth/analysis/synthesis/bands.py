"""An even grid of ages, and bands of the frequencies of its cosine transform."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from xr_agedepth._types import Floats, Ints

# A band is this many times as fast as the one before, and holds at least two cosines.
_RATIO = 1.3
# The even grid has at most this many ages for each of the cube's.
_MOST_REFINED = 8


def even_positions(ages: Floats) -> Floats:
    """An even grid with the usual step of the rising ``ages``, as fractional indices of them."""
    if ages.size < 2:
        return np.zeros(ages.size)
    steps = round((ages[-1] - ages[0]) / np.median(np.diff(ages)))
    even = np.linspace(ages[0], ages[-1], min(steps + 1, _MOST_REFINED * ages.size))
    return np.asarray(np.interp(even, ages, np.arange(ages.size)).round(6))


def on_even_grid(rows: Floats, positions: Floats) -> Floats:
    below, above = np.floor(positions).astype(int), np.ceil(positions).astype(int)
    lower: Floats = rows[..., below]
    return np.asarray(lower + (positions - below) * (rows[..., above] - lower))


def nearest_even(ages: Floats, length: int) -> Ints:
    """For each of the ``ages``, the nearest of the ``length`` ages of the even grid."""
    return np.rint(np.interp(ages, ages[[0, -1]], [0, length - 1])).astype(int)


def bridged(row: Floats) -> Floats:
    """A row with straight lines across its gaps, and level beyond its ends."""
    known = np.flatnonzero(~np.isnan(row))
    return np.asarray(np.interp(np.arange(row.size), known, row[known]))


def to_cosines(rows: Floats) -> Floats:
    return np.asarray(fft.dct(rows, norm="ortho"))


def from_cosines(rows: Floats) -> Floats:
    return np.asarray(fft.idct(rows, norm="ortho"))


@dataclass(frozen=True)
class Bands:
    """The bands of a grid of ``length`` ages. Power is the variance of one cosine's coefficient."""

    length: int
    edges: Ints  # The first cosine of each band, and the length. The constant is in no band.

    @classmethod
    def of(cls, length: int) -> "Bands":
        edges = [1]
        while (edge := max(edges[-1] + 2, round(edges[-1] * _RATIO))) < length / _RATIO**0.5:
            edges.append(edge)
        return cls(length, np.array([*edges, max(length, 2)]))

    @property
    def sizes(self) -> Ints:
        return np.diff(self.edges)

    @property
    def frequencies(self) -> Floats:
        """The middle of each band, in cycles per step."""
        return (self.edges[1:] + self.edges[:-1] - 1) / (4 * self.length)

    def power(self, rows: Floats) -> tuple[Floats, Floats]:
        """The power of rows, which may be shorter than the grid, and their cosines in each band."""
        size = rows.shape[-1]
        band = np.searchsorted(self.edges, np.arange(1, size) * self.length / size, "right") - 1
        member = band[:, None] == np.arange(self.sizes.size)
        counts = member.sum(axis=0).astype(float)
        return to_cosines(rows)[..., 1:] ** 2 @ member / np.maximum(counts, 1), counts

    def by_cosine(self, values: Floats) -> Floats:
        """Values by band, repeated for each cosine. The constant gets the first band's."""
        return np.repeat(values, self.sizes + (self.edges[:-1] == 1), axis=-1)

    def part(self, cosines: Floats, band: int) -> Floats:
        """The curves that the cosines of one band make."""
        kept, inside = np.zeros_like(cosines), slice(*self.edges[band : band + 2])
        kept[..., inside] = cosines[..., inside]
        return from_cosines(kept)

    def variance(self, power: Floats) -> Floats:
        return np.asarray(power @ self.sizes / self.length)
