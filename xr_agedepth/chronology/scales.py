"""Time scales: recognising them in what people type, labelling and converting ages."""

import re
from typing import Any, NamedTuple, TypeVar, cast

import xarray as xr

T = TypeVar("T")


class Scale(NamedTuple):
    """A time scale, on which ``years BP = origin + step * age``."""

    origin: float
    step: float
    units: str
    long_name: str
    label: str

    @property
    def forward(self) -> int:
        """+1 if ages grow as time passes, -1 if they shrink."""
        return -1 if self.step > 0 else 1

    @property
    def years(self) -> float:
        """Years in one unit."""
        return abs(self.step)


SCALES = {
    "BP": Scale(0, 1, "year", "calendar age before 1950 CE", "Age (cal yr BP)"),
    "ka": Scale(0, 1000, "kyr", "calendar age before 1950 CE", "Age (ka BP)"),
    "Ma": Scale(0, 1e6, "Myr", "calendar age before 1950 CE", "Age (Ma)"),
    "b2k": Scale(-50, 1, "year", "calendar age before 2000 CE", "Age (yr b2k)"),
    "CE": Scale(1950, -1, "year", "calendar year of the Common Era", "Year (CE)"),
}

_THOUSANDS = {"ka", "ky", "kyr", "kyrs", "kyear", "kyears", "kiloyear", "kiloyears", "kcal"}
_THOUSANDS |= {"k", "thousand", "thousands", "1000"}
_MILLIONS = {"ma", "my", "mya", "myr", "myrs", "myear", "myears", "million", "millions"}
# Words that put an age on a scale which is none of ours, whatever else the text says.
_FOREIGN = {"14c", "c14", "radiocarbon", "uncal", "uncalibrated", "ga", "gyr", "billion"}


def parse_scale(text: object) -> str | None:
    """The scale named by a unit or header such as ``cal yr BP`` or ``Year (AD)``, if any."""
    plain = str(text).lower().replace(".", "").replace("¹⁴", "14")
    plain = re.sub(r"before\W+(present|(ad\W*)?1950(\W*(ad|ce))?)", " bp ", plain)
    plain = re.sub(r"before\W+(ad\W*)?2000(\W*(ad|ce))?", " b2k ", plain)
    plain = re.sub(
        r"(cal|age|years?|yrs?|ka|ky|\bma|myr)(?=bp|ad|ce\b|b2k|ka|kyr?|yr|ma\b|myr)", r"\1 ", plain
    )
    words = set(re.findall(r"[a-z0-9]+", plain))
    if words & _FOREIGN:
        return None
    common_era = words & {"ad", "ce", "bcad"}
    if words & _MILLIONS:
        other_origin = common_era or words & {"b2k", "bc", "bce", *_THOUSANDS}
        return "Ma" if _names_millions(str(text), words) and not other_origin else None
    if words & _THOUSANDS:
        names_a_unit = words & {"bp"} or words & (_THOUSANDS - {"k", "1000"})
        return "ka" if names_a_unit and not (common_era or words & {"b2k", "bc", "bce"}) else None
    if "b2k" in words:
        return "b2k"
    if words & {"bp", "ybp"}:
        return None if common_era else "BP"
    return "CE" if common_era else None


def _names_millions(text: str, words: set[str]) -> bool:
    """Whether a word such as "ma" is an age's unit: not as in ``mA``, ``m/Myr`` or ``my age``."""
    if re.search(r"(?<![a-z])mA|(?i:(?<!age)(/|\bper)\s*m|m[ay]r?\^?[-⁻][1¹]|^my[ _](?!b))", text):
        return False
    # Alone among other words, "MA" is a moving average or a place.
    doubtful = words & _MILLIONS <= {"ma", "my"} and not re.search(r"M[ay](?![a-z])", text)
    return not doubtful or len(words) == 1 or bool(words & {"age", "ages", "time", "bp"})


def named_scale(text: str) -> str:
    """Like `parse_scale`, for a scale that the user asked for: an unknown one is an error."""
    scale = parse_scale(text)
    if scale is None:
        raise ValueError(f"{text!r} is not a calendar time scale. Use one of {', '.join(SCALES)}.")
    return scale


def scale_of(ages: xr.DataArray) -> str | None:
    """The scale of an age variable or coordinate, or None if its attributes give none."""
    return parse_scale(ages.attrs.get("units")) or parse_scale(ages.attrs.get("scale"))


def require_scale(ages: xr.DataArray, step: str) -> str:
    """The scale of ``ages``, or an error that says that ``step`` needs one."""
    scale = scale_of(ages)
    if scale is None:
        units = ages.attrs.get("units")
        found = f"their units, {units!r}, name none" if units else "they have no units"
        raise ValueError(
            f"{step} needs the time scale of the ages, and {found}. State it first, as in "
            f"core['age'].attrs['units'] = 'BP' (or 'ka', 'Ma', 'b2k', 'CE'), or open the "
            f"ensemble with scale=. That only labels the numbers: convert ages in any other unit "
            f"first."
        )
    return scale


def age_attrs(scale: str | None) -> dict[str, str]:
    """CF attributes for ages on a scale. Their ``units`` are ones that UDUNITS accepts."""
    if scale is None:
        return {"long_name": "age"}
    return {"units": SCALES[scale].units, "long_name": SCALES[scale].long_name, "scale": scale}


def convert(ages: T, source: str, target: str) -> T:
    """Ages on the scale ``source``, expressed on ``target``. There is a year zero."""
    if source == target:
        return ages
    old, new = SCALES[source], SCALES[target]
    return cast(T, (cast(Any, ages) * float(old.step) + (old.origin - new.origin)) / new.step)
