"""Columns that split a table's rows into several records, and choosing one of those."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_agedepth._types import Bools, Floats, Ints
from xr_agedepth.io.files import listing
from xr_agedepth.io.proxies.sample_depths import Depths
from xr_agedepth.io.table.column_kinds import depth_role, is_age, is_sample_label
from xr_agedepth.io.table.headers import tidy, words
from xr_agedepth.io.table.measurements import as_list
from xr_agedepth.io.table.model import Table
from xr_agedepth.io.table.numbers import to_number

Where = Mapping[str, Any] | None

#: The reason for leaving out a column of ``where=``. Its groups are one record, as the user said.
CHOSEN = "chooses the record"

# What the groups under a name are. A name is matched with only its letters.
_KINDS = {
    "section": "section|drive",
    "hole": "(?:site)?hole",
    "core": "(?:sediment|peat|ice)?(?:core|event|kern)",
    "place": "site|lake|station|locality|location|region|bog|cave|borehole|profile|entity|record|"
    "speleothem|stal(?:agmite)?|dataset|collunit|collectionunit|sitio|lago|standort",
    "taxon": "(?:foram(?:inifera)?)?(?:taxon|taxa|species|genus)",
}
_SUFFIX = "(?:id|name|code|label|no|nr|num|number)?"
_NOT_RECORDS = re.compile(
    r"\b(?:reps?|repl\w*|repeats?|dup\w*|runs?|scan|aliquot|split|subsample|injection|analys\w*|"
    r"batch|operator|individual|specimen|notes?|comments?|remarks?|lith\w*|facies|zone|colou?r|"
    r"description|texture|lab|laboratory)\b"
)


class Groups(NamedTuple):
    """The group of each row, -1 for none, and the groups' names."""

    codes: Ints
    names: list[str]


def groups_of(table: Table, column: int) -> Groups:
    """A column's cells as groups. A name that is written once, over empty cells, covers those."""
    cells = table.values[:, column]
    if text := table.text.get(column):
        cells = cells.astype(object)
        cells[list(text)] = list(text.values())
    codes, names = pd.factorize(cells)
    if codes.size and codes[0] == 0 and np.count_nonzero(codes >= 0) == len(names):
        codes = np.maximum.accumulate(codes) if _kind(table, column) else codes
    return Groups(codes, [tidy(name) for name in names.tolist()])


def chosen_rows(table: Table, where: Where) -> tuple[Bools, list[int]]:
    """The rows that ``where`` keeps, and the columns that it names."""
    if not isinstance(where, Mapping | None):
        raise TypeError("where must map a column to a value, as in where={'core': 'A'}.")
    rows, columns = np.ones(len(table.values), dtype=bool), []
    for name, wanted in (where or {}).items():
        columns.append(table.find(name, "where="))
        groups = groups_of(table, columns[-1])
        present = np.unique(groups.codes[rows & (groups.codes >= 0)]).tolist()
        names = {code: groups.names[code] for code in present}
        values = as_list(wanted) or [wanted]
        found = [_matching(names, value) for value in values]
        if not all(found):
            raise ValueError(
                f"{table.source} has no rows in which {name!r} is {values[found.index([])]!r}"
                f"{' among those chosen so far' * (len(columns) > 1)}. Its values are "
                f"{listing(names.values(), 30)}."
            )
        rows &= np.isin(groups.codes, np.concatenate(found))
    return rows, columns


def _matching(names: dict[int, str], wanted: object) -> list[int]:
    text = tidy(wanted)
    # A code such as 007 was read as a number.
    plain = text if (number := to_number(text)) is None else tidy(number)
    exact = [code for code, name in names.items() if name in (text, plain)]
    return exact or [code for code, name in names.items() if name.casefold() == text.casefold()]


def _kind(table: Table, column: int) -> str | None:
    """What the name of a column says that its groups are."""
    letters = re.sub(r"[\W\d_]", "", table.labels[column].name.lower())
    kind = next((k for k in _KINDS if re.fullmatch(f"(?:{_KINDS[k]}){_SUFFIX}", letters)), None)
    values, text = table.values[:, column], table.text.get(column, {})
    if letters == "event":
        # PANGAEA names the core on every row. Floods and tephras are flagged or named on a few.
        numbers = values[~np.isnan(values)]
        flags = not text and np.isin(numbers, (0, 1)).all()
        if flags or len(text) + len(numbers) < 0.9 * len(values):
            return None
    if kind and not text:
        # Numbers under such a name can be measurements: a count of species, a position in mm.
        coded = kind != "taxon" or letters.endswith(("id", "code"))
        whole = not (values % 1 > 0).any() and table.labels[column].units in ("", "#")
        return kind if coded and whole else None
    return kind


def require_one_record(
    table: Table, depths: Depths, proxies: Sequence[int], *, named_only: bool = False
) -> None:
    """Refuse rows that fall into groups which share or interleave their depths.

    A column that is named like a core, site or taxon is enough. Any other must also look unlike
    the labels of replicates, which stand together and agree in their values.
    """
    rows = ~np.isnan(depths.values) & ~np.isnan(table.values[:, proxies]).all(axis=1)
    depth = depths.values[rows]
    steps = np.diff(depth)
    one_pass = bool((steps > 0).all() or (steps < 0).all())
    composite = any(
        depth_role(label) == "composite" or "mcd" in label.units.lower()
        for label in (table.labels[column] for column in depths.columns)
    )
    columns = [c for c in range(len(table.headers)) if c not in {*table.excluded, *depths.columns}]
    kinds = {column: _kind(table, column) for column in columns}
    for column in sorted(columns, key=lambda c: (not kinds[c], not table.text.get(c))):
        if kind := kinds[column]:
            several = _are_records(kind, groups_of(table, column).codes[rows], depth, composite)
        elif named_only or (one_pass and not table.text.get(column)):
            continue
        else:
            several = _may_group(table, column, rows) and _are_series(
                table, column, depths.values, rows, proxies
            )
        if several:
            raise _several_records(table, column, groups_of(table, column), rows)
    # Groups that the user listed in where= are one record, wherever their depths start.
    if not (one_pass or named_only or _were_joined(table)):
        _require_one_pass(table, rows, depth, proxies)


def _were_joined(table: Table) -> bool:
    chosen = (column for column, reason in table.excluded.items() if reason == CHOSEN)
    return any(len(groups_of(table, column).names) > 1 for column in chosen)


def _are_records(kind: str, codes: Ints, depth: Floats, composite: bool) -> bool:
    """Whether groups of a known kind are separate records, and not the pieces of one."""
    extents = pd.Series(depth[codes >= 0]).groupby(codes[codes >= 0]).agg(["min", "max"])
    if len(extents) < 2:
        return False
    top, bottom = extents.sort_values("min").to_numpy().T
    length = bottom - top
    shared, interleaved = _overlap(codes, depth)
    mixed = max([*shared, *interleaved])
    if kind in ("place", "taxon"):
        return bool(mixed > 0.25)
    if composite:
        # The pieces of a splice overlap at their ends, and separate cores all the way.
        return bool(kind != "section" and np.maximum(shared, interleaved).mean() > 0.5)
    if kind == "section":
        # Drives may overlap by any amount, but depths within each section all start at the top.
        return bool(mixed > 0.25 and np.median(top[1:]) - top[0] < 0.25 * np.median(length))
    overlap = np.maximum.accumulate(bottom)[:-1] - top[1:]
    end_to_end = (overlap < 0.25 * np.minimum(length[:-1], length[1:])).all()
    # A splice changes between its holes now and then, and parallel holes at most samples.
    return bool(not end_to_end and mixed > (0.5 if kind == "hole" else 0.25))


def _several_records(table: Table, column: int, groups: Groups, rows: Bools) -> ValueError:
    name = table.names[column]
    names = [groups.names[code] for code in pd.unique(groups.codes[rows]) if code >= 0]
    return ValueError(
        f"{table.source} holds more than one record: its column {name!r} splits the rows into "
        f"{listing(names)}, whose depths coincide or interleave. Choose one with "
        f"where={{{name!r}: {names[0]!r}}}. If they are one record, list them all in its place."
    )


def _require_one_pass(table: Table, rows: Bools, depth: Floats, proxies: Sequence[int]) -> None:
    """Refuse records under each other that no column names.

    Depths that start again may be a second run of replicates. They are not if a title or header
    stands between the runs, or if the runs' values are far apart.
    """
    steps = np.diff(depth)
    back = steps * np.sign(np.sign(steps).sum()) < 0
    titled = np.diff(np.searchsorted(table.interruptions, table.lines[rows])) > 0
    for restarts, certain in ((back & titled, True), (back, False)):
        run = np.cumsum([0, *restarts])
        if not 0 < (2 if certain else 3) * run[-1] < len(depth):
            continue
        values = (table.values[rows, proxy] for proxy in proxies[:20])
        if max(map(np.max, _overlap(run, depth))) > 0.5 and (
            certain or any(_differ(run, depth, each, significance=0) for each in values)
        ):
            cause = "under a title or header" if certain else "with values at another level"
            raise ValueError(
                f"{table.source} holds more than one record: the depths start again on "
                f"{table.row_word} {table.lines[rows][np.argmax(run > 0)]}, {cause}. If each has "
                f"its header, choose one with table=0, table=1 and so on. Otherwise name the "
                f"records in a column, and choose with where=. If the rows are replicates, sort "
                f"them by depth."
            )


def _overlap(codes: Ints, depth: Floats) -> tuple[Floats, Floats]:
    """For each group, the share of its depths that others have too, and that follow another's."""
    levels, level = np.unique(depth[codes >= 0], return_inverse=True)
    found, group = np.unique(codes[codes >= 0], return_inverse=True)
    if len(found) < 2:
        return np.zeros(1), np.zeros(1)
    group, level = np.divmod(np.unique(group * len(levels) + level), len(levels))
    first, last = np.diff(group, prepend=-1) > 0, np.diff(group, append=len(found)) > 0
    visitors = np.bincount(level)
    ending, starting = (
        np.bincount(level, end, len(levels)) for end in (last & ~first, first & ~last)
    )
    # One piece of a core may end at the depth where the next begins.
    joint = (visitors == 2) & (ending == 1) & (starting == 1)
    shared = ((visitors > 1) & ~joint)[level]
    interleaved = ~first & (np.diff(level, prepend=0) > 1)
    sizes = np.bincount(group)
    return np.bincount(group, shared) / sizes, np.bincount(group, interleaved) / sizes


def _may_group(table: Table, column: int, rows: Bools) -> bool:
    """Whether a column with no telling name is worth a closer look."""
    label = table.labels[column]
    if _NOT_RECORDS.search(" ".join(words(label.name))) or depth_role(label):
        return False
    if table.is_text(column) or len(table.text.get(column, ())) == len(table.values):
        return True
    values = table.values[rows, column]
    # Blocks with titles between them have a message of their own.
    changes = 0 if table.interruptions else np.count_nonzero(np.diff(values))
    return bool(0 < 3 * changes < len(values) and not (is_age(label) and changes > 20))


def _are_series(
    table: Table, column: int, depth: Floats, rows: Bools, proxies: Sequence[int]
) -> bool:
    """Whether the groups of a column with no telling name are each a series down the core."""
    codes = groups_of(table, column).codes
    rows = rows & (codes >= 0)
    _, group, sizes = np.unique(codes[rows], return_inverse=True, return_counts=True)
    depth = depth[rows]
    if len(sizes) < 2 or np.median(sizes) < 3:
        return False
    shared, interleaved = _overlap(group, depth)
    coincide, is_text = np.count_nonzero(shared > 0.5) > 1, bool(table.text.get(column))
    alternate = is_text and np.count_nonzero(interleaved > 0.25) > 1
    # What a column of names gives to many depths in turn is no sample's name.
    if alternate and not coincide and is_sample_label(table.labels[column], depth[:0]):
        return True
    steps = np.diff(depth)[np.diff(group) == 0]
    stacked = np.count_nonzero(np.diff(group)) == len(sizes) - 1
    if stacked and steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
        return bool(coincide or alternate)
    return bool(coincide and is_text) and any(
        _differ(group, depth, table.values[rows, proxy]) for proxy in proxies[:20]
    )


def _differ(group: Ints, depth: Floats, values: Floats, significance: float = 1e-4) -> bool:
    """Whether groups differ at the same depths by far more than chance, by an F test."""
    from scipy.special import fdtrc

    frame = pd.DataFrame({"group": group, "depth": depth, "value": values}).dropna()
    frame = frame[frame.duplicated("depth", keep=False)]
    residual = frame["value"] - frame.groupby("depth")["value"].transform("mean")
    offset = residual.groupby(frame["group"]).transform("mean")
    between = frame["group"].nunique() - 1
    within = len(frame) - frame["depth"].nunique() - between
    explained, rest = float((offset**2).sum()), float(((residual - offset) ** 2).sum())
    if min(between, within) < 1 or explained <= 1e-4 * frame["value"].var() * len(frame):
        return False
    # With few samples no test has power, but an offset that dwarfs the changes downcore tells.
    dominant = explained > 0.8 * frame["value"].var(ddof=0) * len(frame) and within > 1
    p_value = fdtrc(between, within, explained / between * within / rest) if rest else 0.0
    return bool(dominant or p_value < significance)
