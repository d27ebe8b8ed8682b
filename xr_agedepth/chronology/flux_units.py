"""Working out the units of a flux from those of its three factors."""

import re
import unicodedata
from typing import NamedTuple

from xr_agedepth.chronology.depths import metres

_PREFIXES = {"p": -12, "n": -9, "µ": -6, "m": -3, "": 0, "k": 3}
_RATIOS = {"%": "0.01 g", "percent": "0.01 g", "‰": "mg", "ppm": "µg", "ppb": "ng"}
_MASS = r"[µmk]?g"
# The length whose cube each volume is.
_VOLUMES = {"cm3": "cm", "cc": "cm", "ml": "cm", "mL": "cm", "m3": "m", "mm3": "mm"}


class Density(NamedTuple):
    """A unit of density: a mass per cubed length."""

    mass: str
    length: str


def parse_density(text: str) -> Density:
    top, bottom = _fraction(text)
    if (top, bottom) in {("Mg", "m3"), ("t", "m3"), ("kg", "L"), ("kg", "l"), ("kg", "dm3")}:
        return Density("g", "cm")
    if not re.fullmatch(_MASS, top) or bottom not in _VOLUMES:
        raise ValueError(
            f"{text!r} is not a density that can be converted. State it with density_units=, "
            f"as in 'g/cm3' or 'kg/m3'."
        )
    return Density(top, _VOLUMES[bottom])


def per_volume(units: str) -> bool:
    """Whether a concentration is per volume of sediment, and so needs no density."""
    return _fraction(units)[1] in _VOLUMES


def flux_units(concentration: str, density: Density, depth: str | None) -> tuple[str, float]:
    """The units of a flux, and the factor that puts the accumulation rate in their length.

    The concentration's number is never rescaled: mg/kg times g/cm³ times cm/yr is µg/cm²/yr.
    """
    top, bottom = _fraction(concentration)
    length = _VOLUMES.get(bottom, density.length)
    amount = top if bottom in _VOLUMES else _amount(concentration, density.mass)
    if depth is None:
        return f"{amount} {length}-3 (depth unit) yr-1".strip(), 1.0
    return f"{amount} {length}-2 yr-1".strip(), metres(depth) / metres(length)


def _amount(concentration: str, mass: str) -> str:
    """The unit of a concentration times a mass of sediment."""
    top, bottom = _fraction(concentration)
    if not bottom and (ratio := re.sub(r"^(wt|weight)[ .-]*", "", top.lower())) in _RATIOS:
        top, bottom = _RATIOS[ratio], "g"
    if not re.fullmatch(_MASS, bottom):
        return f"({concentration}) {mass}" if concentration else f"(concentration) {mass}"
    power = _PREFIXES[mass[:-1]] - _PREFIXES[bottom[:-1]]
    if power == 0:
        return top
    if unit := re.fullmatch(r"([pnµmk]?)((?:g|mol|Bq)\b.*)", top):
        prefixes = {value: prefix for prefix, value in _PREFIXES.items()}
        if (total := _PREFIXES[unit[1]] + power) in prefixes:
            return prefixes[total] + unit[2]
    if top.startswith("0.01 "):
        top, power = top.removeprefix("0.01 "), power - 2
    return f"{10.0**power:g} {top}".strip()


def _fraction(units: str) -> tuple[str, str]:
    """What is above and below the line in ``µg/g``, ``g cm-3``, ``g·cm⁻³`` or ``grains per g``."""
    text = unicodedata.normalize("NFKC", units).replace("μ", "µ").replace("−", "-")
    text = re.sub(r"[\^*{}]", "", re.sub(r"(?<=\w)[·⋅.*](?=[a-zA-Z])", " ", text))
    text = re.sub(r"\bu(?=g\b|mol)", "µ", text)
    text = re.sub(r"\s*\(?\b(dry|dw|d w|dwt|sed|sediment)\b( (weight|wt|mass))?\.?\)?", "", text)
    if parts := re.fullmatch(r"(.*?)(?:/|\bper\b)(.*)", text):
        return parts[1].strip(), parts[2].strip()
    if parts := re.fullmatch(r"(.*?)\s*\b([A-Za-zµ]+) ?-([13])", text.strip()):
        return parts[1], parts[2] + parts[3].replace("1", "")
    return text.strip(), ""
