"""Which column of a table of dates is which: by its name, or else by its place."""

import re

import numpy as np

from xr_agedepth._types import Floats
from xr_agedepth.io.files import listing
from xr_agedepth.io.table.column_kinds import depth_role, depth_units_of, scale_of_label
from xr_agedepth.io.table.headers import words
from xr_agedepth.io.table.model import Table

Roles = list[str | None]

_ERROR = (
    r"\b(err|errors?|sds?|std|stdev|se|sigma|unc|uncert\w*|dev|deviation|[12] ?s|fehler)\b|[σ±]"
)
_OFFSET = r"\b(delta ?r|d ?r|[δ∆] ?r|res|resage|reservoir|offset)\b"
# The first pattern that a header's words match gives its role.
_NAMES = {
    "offset error": rf"\b(d(elta)? ?std|reserr|d ?r ?(err|sd))\b|(?=.*({_OFFSET}))(?=.*({_ERROR}))",
    "offset": _OFFSET,
    "other": r"13 ?c|[dδ∆] ?14 ?c|delta|\b(water|rate|mass|weight|cumul\w*|137 ?cs|cs ?137|am)\b",
    "error": rf"{_ERROR}|\bagesds?\b",
    "t_a": r"^t ?a$",
    "t_b": r"^t ?b$",
    "curve": r"^(cc|calibration|cal ?curves?)$|\bcurves?\b",
    "type": r"^(date |dating |age )?(type|method)$",
    "limit": r"^limit$",
    "thickness": r"\b(thick\w*|width)\b",
    "density": r"\b(dens\w*|dbd|rho|bd)\b",
    "lead": r"210 ?pb|pb ?210|^(total )?(pb|activity)\b",
    "radium": r"226 ?ra|ra ?226|214 ?(pb|bi)|pb ?214|^(ra|radium|supported)\b",
    "settings": r"^(settings?|info)$",
    "label": r"\b(lab\w*|id|code|name)\b",
    "F14C": r"\bf ?14 ?c\b|\bfm\b|fraction modern",
    "pMC": r"\bp ?mc\b|percent modern",
    "calendar": r"\b(cal|calendar|calibrated|calbp|calage|cal ?yr\w*)\b",
    "radiocarbon": r"14 ?c|c ?14|\b(radiocarbon|uncal\w*|conventional|cra)\b",
    "age": r"\b(ages?|dates?|alter|edad|bp|years?|yrs?)\b",
}
#: The kinds of column that hold a date. A row takes the first that it has a number in.
VALUES = ("radiocarbon", "F14C", "pMC", "age", "calendar")

_BACON: Roles = ["label", "age", "error", "depth"]
_OFFSETS: Roles = ["offset", "offset error"]
_BACON_MORE: dict[int, Roles] = {
    4: [],
    5: ["curve"],
    6: _OFFSETS,
    7: ["curve", *_OFFSETS],
    8: [*_OFFSETS, "t_a", "t_b"],
    9: ["curve", *_OFFSETS, "t_a", "t_b"],
}
_PLUM: Roles = ["label", "depth", "density", "lead", "error", "thickness"]
_PLUM_MORE: dict[int, Roles] = {
    6: [],
    7: ["settings"],
    8: ["radium", "error"],
    9: ["radium", "error", "settings"],
}


def header_text(table: Table, column: int) -> str:
    """A header with its unit, as lower-case words and signs."""
    label = table.label(column)
    text = f"{label.name} {label.units}".replace("¹⁴", "14").replace("²¹⁰", "210")
    text = text.replace("²²⁶", "226").replace("+/-", "±").replace("+-", "±")
    return " ".join([*words(text), *re.findall("[±∆%/]", text)])


def _named_role(table: Table, column: int) -> str | None:
    label, text = table.label(column), header_text(table, column)
    role = next((role for role, form in _NAMES.items() if re.search(form, text)), None)
    if role in (None, "label") and (kind := depth_role(label)):
        return kind if kind in ("top", "bottom", "stand-in") else "depth"
    if role in (None, "age") and scale_of_label(label) in ("CE", "b2k"):
        return "calendar"
    return "label" if role is None and text == "sample" else role


def is_profile(table: Table) -> bool:
    """Whether a table is of 210Pb activities, and not of dates."""
    named = {_named_role(table, column) for column in range(len(table.headers))}
    return "density" in named or (
        "lead" in named and "radiocarbon" not in named and "age" not in named
    )


def roles_of(table: Table, *, profile: bool) -> Roles:
    """The role of each column. Bacon's and Plum's layouts hold wherever no name says otherwise."""
    named = [_named_role(table, column) for column in range(len(table.headers))]
    if not {"depth", "top", "bottom"} & set(named):
        named = ["depth" if role == "stand-in" else role for role in named]
    layout = _layout(table, profile)
    needed = [
        {"depth", "bottom"},
        {"error"},
        *([{"lead"}, {"density"}] if profile else [{*VALUES}]),
    ]
    complete = all(kinds & set(named) for kinds in needed)
    pairs = list(zip(named, layout, strict=False))[1:]
    agrees = all(n in (None, p) or (p == "age" and n in VALUES) for n, p in pairs)
    # A named table may have a further column that only happens to stand where Bacon's does.
    if layout and agrees and (not complete or _has_known_extras(table, named, layout)):
        return ["label", *(name or placed for name, placed in pairs)]
    if not complete:
        wanted = (
            "depth, density, 210Pb, its error and thickness" if profile else "age, error and depth"
        )
        raise ValueError(
            f"{table.source} needs columns of {wanted}, and has {listing(table.names, 20)}. Name "
            f"them so, or put them in that order after a column of labels."
        )
    return named


def _layout(table: Table, profile: bool) -> Roles:
    first, more = (_PLUM, _PLUM_MORE) if profile else (_BACON, _BACON_MORE)
    count = len(table.headers)
    if count not in more or any(table.is_text(column) for column in range(1, len(first))):
        return []
    if not profile and count == 9 and not np.isin(table.values[:, 4], range(5)).all():
        return [*first, *more[8], "curve"]
    if not profile and count == 9 and np.allclose(table.values[:, 7] - table.values[:, 6], 1):
        return [*first, *more[8], "curve"]
    return [*first, *more[count]]


def _has_known_extras(table: Table, named: Roles, layout: Roles) -> bool:
    """Whether each column that only its place explains is unnamed, or holds what fits there."""
    for column, (name, placed) in enumerate(zip(named, layout, strict=True)):
        values = table.values[:, column]
        is_settings = placed == "settings" and np.isnan(values[3:]).all()
        if column and name is None and table.headers[column] and not is_settings:
            return False
    return True


def only(table: Table, roles: Roles, role: str) -> int | None:
    """The column that has a role, if any. Several are an error."""
    found = [column for column, own in enumerate(roles) if own == role]
    if len(found) > 1:
        raise ValueError(
            f"{table.source} has several columns that could be the {role}: "
            f"{listing(table.names[c] for c in found)}. Keep one of them."
        )
    return found[0] if found else None


def numbers(table: Table, column: int | None, default: float = np.nan) -> Floats:
    """A column that must be numbers, with ``default`` where it is empty or absent."""
    if column is None:
        return np.full(len(table.values), default)
    table.require_numbers([column], "this column")
    return np.nan_to_num(table.values[:, column], nan=default)


def errors_of(table: Table, roles: Roles, column: int) -> Floats:
    """One standard deviation of a column: from the next column of errors, or else the only one."""
    found = [c for c, role in enumerate(roles) if role == "error"]
    kind = _NAMES.get(str(roles[column]), "$^") if roles[column] != "age" else "$^"
    named = [c for c in found if re.search(kind, header_text(table, c))]
    chosen = named or [c for c in found if c > column] or (found if len(found) == 1 else [])
    if not chosen:
        return numbers(table, None)
    doubled = re.search(r"\b2 ?(σ|s|sd|se|sigma)\b|\b95\b", header_text(table, chosen[0]))
    errors = numbers(table, chosen[0]) / (2 if doubled else 1)
    is_relative = "%" in header_text(table, chosen[0]) and roles[column] != "pMC" and not doubled
    return errors * np.abs(table.values[:, column]) / 100 if is_relative else errors


def depth_limits(table: Table, roles: Roles) -> tuple[list[int], str | None]:
    """The one column of depths, or those of tops and bottoms, and their unit."""
    ends = [only(table, roles, "top"), only(table, roles, "bottom")]
    plain = [column for column, role in enumerate(roles) if role == "depth"]
    if [header_text(table, column)[:7] for column in plain] == ["depth 1", "depth 2"]:
        found = plain
    else:
        composite = [c for c in plain if depth_role(table.label(c)) == "composite"]
        chosen = composite[0] if len(composite) == 1 else only(table, roles, "depth")
        found = [
            c for c in (ends if chosen is None or None not in ends else [chosen]) if c is not None
        ]
    return found, next(filter(None, (depth_units_of(table.label(c)) for c in found)), None)
