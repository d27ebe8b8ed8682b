"""What a column is, going by its name: a depth, the authors' own age or a sample's number."""

import re
from functools import lru_cache

import numpy as np

from xr_agedepth._types import Floats
from xr_agedepth.chronology.depths import parse_depth_units
from xr_agedepth.chronology.scales import parse_scale
from xr_agedepth.io.table.headers import Label, is_unit, words

_DEPTH = {"depth", "depths", "tiefe", "teufe", "profondeur", "profundidad", "profundidade"}
_DEPTH |= {"profondità", "diepte", "djup", "dybde", "mbsf", "cmbsf", "mblf", "cmblf"}
_COMPOSITE = {"mcd", "rmcd", "amcd", "cmcd", "ccsf"}
# Names of a depth only where nothing is called depth.
_STAND_INS = {"d", "z", "dep", "dpt", "position", "positions", "distance", "dist", "dft", "level"}
_FILLERS = {"m", "cm", "mm", "in", "of", "the", "sed", "sediment", "sample", "slice", "interval"}
_FILLERS |= {"mid", "middle", "midpoint", "mean", "centre", "center", "point", "below", "core"}
_ENDS = {"top": "top", "upper": "top", "from": "top", "start": "top", "min": "top"}
_ENDS |= dict.fromkeys(["bottom", "bot", "base", "lower", "to", "end", "max"], "bottom")
_PARTIAL = {"section", "sect", "sec", "field", "drive", "segment", "tube", "liner"}
_COMPOSED = {"composite", "comp", "corrected", "corr", "adjusted", "adj", "master", "cr", "true"}
_NOT_IN_CORE = {"water", "table", "secchi", "lake", "thaw", "snow", "layer", "band", "ice"}
_NOT_IN_CORE |= {"thermocline", "habitat", "calcification", "error", "err", "sd", "uncertainty"}

_AGES = {"age", "ages", "edad", "âge", "alter", "calage", "chronology"}
_MEASURED_AGES = {"reservoir", "ventilation", "offset", "benthic", "transit", "residence"}
_TIMES = {"year", "years", "yr", "yrs", "date", "time", "jahr", "año", "calbp", "yrbp", "ybp"}
_ERAS = {"bp", "ad", "ce", "bc", "bce", "b2k", "ka", "kyr", "ky", "kyrs", "bcad", "ma"}
_OF_TIMES = {"cal", "calendar", "calibrated", "a", "mean", "median", "min", "max", "best", "model"}
_OF_TIMES |= {"error", "err", "sd", "upper", "lower", "top", "bottom", "before", "present", "varve"}
_RUN_TOGETHER = re.compile(
    r"(?:cal|k?yrs?|years?|ka|ky|y|bp|ad|b?ce|bc|ages?|mean|median|min|max|best|model|est|interp|"
    r"varve|gas|ice|old(?:er)?|young(?:er)?|upper|lower|top|bot(?:tom)?|bacon|clam|bchron)+"
)
_SUMMARY = re.compile(r"(?:q?min|q?max|median|w?mean|best)[\W\d_]*|q[\d.]+|[\d.]+%", re.I)

_LABELS = {"sample", "id", "label", "code", "lab", "labid", "sampleid", "name", "section", "core"}
_LABELS |= {"site", "hole", "drive", "entity", "probe", "sampleno", "station"}
_IDENTIFIER = re.compile(
    r"(?:site|core|dataset|taxon|chronology|entity|collunit|collectionunit|analysisunit)(?:id|no)"
)
_COUNTERS = {"no", "nr", "num", "number", "#", "index", "row", "unnamed", "nº", "running"}


@lru_cache(maxsize=1024)
def depth_role(label: Label) -> str | None:
    """How a column relates to depth in the core.

    It is a ``"plain"`` depth, a slice's ``"top"`` or ``"bottom"``, a ``"composite"`` or
    ``"partial"`` (within a section) depth, a depth of an ``"unknown"`` kind, or a ``"stand-in"``.
    """
    found = words(re.sub(r"(?i)(depths?)", r" \1 ", label.name))
    named = set(found) & (_DEPTH | _COMPOSITE)
    rest = set(found) - _DEPTH - _FILLERS
    if not parse_depth_units(label.units):
        rest |= set(words(label.units)) & (_ENDS.keys() | _PARTIAL | _NOT_IN_CORE)
    if {"from", "top"} <= rest or "below" in found:
        rest -= {"from", "top", "surface", "lake", "sea", "floor", "seafloor", "bottom"}
    if {"ice", "snow"} <= rest:
        # PANGAEA's name for the depth in an ice core.
        rest -= {"ice", "snow"}
    if named and rest == {"ice"}:
        return "stand-in"
    if rest & _NOT_IN_CORE or (not named and _is_no_length(label)):
        return None
    if len(ends := {_ENDS.get(word) for word in rest}) == 1 and None not in ends:
        return ends.pop() if named or not rest & {"min", "max"} else None
    if not named:
        lengths = not rest and set(found) & {"cm", "mm", "mid", "midpoint", "interval"}
        return "stand-in" if lengths or (len(rest) == 1 and rest <= _STAND_INS) else None
    if rest & _PARTIAL:
        return "partial"
    if rest & (_COMPOSED | _COMPOSITE):
        return "composite"
    return "unknown" if rest else "plain"


def _is_no_length(label: Label) -> bool:
    """Whether the unit is known, and is that of an age or of a measurement."""
    known = is_unit(label.units) or _is_time(label.units)
    return known and ("/" in label.units or not depth_units_of(label))


def _is_time(units: str) -> bool:
    return bool(parse_scale(units) or "bp" in words(units) or units in ("Ma", "Myr"))


def names_a_depth(label: Label) -> bool:
    """Whether a header has a word for depth, which ``top`` or ``lower`` alone has not."""
    return any(word in label.name.lower() for word in _DEPTH | _COMPOSITE)


def depth_units_of(label: Label) -> str | None:
    """The unit of a depth column: ``Depth (cm)`` or ``depth_cm``. Other units stay as typed."""
    named = parse_depth_units(" ".join(words(re.sub(r"(?i)(depths?)", r"\1 ", label.name))))
    length = re.fullmatch(r"[µμu]m|km|ft|feet|in|inch(es)?|dm", label.units)
    return parse_depth_units(label.units) or (label.units if length else named)


def named_depth_units(depth_units: str) -> str:
    """The unit that a user asked for: an unknown one is an error."""
    unit = parse_depth_units(depth_units)
    if unit is None:
        raise ValueError(f"depth_units must be 'm', 'cm' or 'mm', not {depth_units!r}.")
    return unit


def scale_of_label(label: Label) -> str | None:
    """The time scale that a header names."""
    return parse_scale(f"{label.name} {label.units}")


def is_age(label: Label, values: Floats | None = None) -> bool:
    """Whether a column holds ages. ``values``, in order of depth, settle a name such as CE."""
    found = set(words(label.name))
    if found & _AGES or re.match(r"(?i)age(?![nr])", label.name):
        return not found & _MEASURED_AGES
    if "per" in found or "/" in label.name:
        return False
    about_time = bool(found) and found <= _TIMES | _ERAS | _OF_TIMES
    if (about_time and found & _TIMES) or _is_run_together(label.name):
        return True
    # An age model's summary, pasted beside the proxies under the headers that it came with.
    if values is not None and _SUMMARY.fullmatch(label.name) and not label.units:
        return len(np.unique(values)) >= 10 and share_in_order(values[None]) == 1
    # Ce is cerium, and Fe Ka an X-ray line.
    suspect = (about_time and found & _ERAS) or _is_time(label.units)
    if not suspect or label.name == "Ce" or label.units in ("Ka", "Ce"):
        return False
    return values is None or share_in_order(values[None]) > 0.95


def _is_run_together(name: str) -> bool:
    """Whether a name is words for an age with nothing between them, as ``calyrBP`` is."""
    letters = re.sub(r"c14|14c|[\W\d_]", "", name.lower().replace("b2k", "bp"))
    if len(letters) > 30 or not _RUN_TOGETHER.fullmatch(letters):
        return False
    return re.search(r"yr|year|age|.bp", letters) is not None and letters != "kyr"


def is_sample_label(label: Label, values: Floats) -> bool:
    """Whether a column numbers the samples. Counts and indices can be proxies, and are not it."""
    found = {word for word in words(label.name) if not word.isdecimal()}
    # What R calls the row names of a file, once it has read them and written them again.
    if re.fullmatch(r"X(\.\d)?|\.\.\.1", label.name) and not label.units:
        return len(values) > 2 and np.array_equal(values, np.arange(1, len(values) + 1))
    if _IDENTIFIER.fullmatch("".join(words(label.name))):
        return True
    if not found or not found <= _LABELS | _COUNTERS or label.units not in ("", "#", "unitless"):
        return False
    if found & _LABELS:
        return True
    whole = values[~np.isnan(values)]
    return bool((whole == np.round(whole)).all()) and share_in_order(whole[None]) == 1


def is_location(label: Label, values: Floats) -> bool:
    """Whether a column repeats a coordinate of the site on every row."""
    named = re.fullmatch(r"lat(itude)?|long?(itude)?|elev(ation)?|altitude", label.name, re.I)
    return bool(named) and len(np.unique(values[~np.isnan(values)])) == 1


def share_in_order(curves: Floats) -> float:
    """The share of the steps along rows that go the commoner way, leaving out ties and NaN."""
    if len(curves) == 1:
        curves = curves[~np.isnan(curves)][None]
    steps = np.diff(curves, axis=1)
    up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return float(max(up, down) / (up + down)) if up + down else 0.0
