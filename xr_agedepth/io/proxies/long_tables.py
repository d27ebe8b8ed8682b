"""Long tables, with a row for each variable of each sample, as Neotoma exports them."""

import dataclasses
import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from xr_agedepth._types import Bools, Ints
from xr_agedepth.io.files import require_size
from xr_agedepth.io.proxies.row_groups import groups_of, require_one_record
from xr_agedepth.io.proxies.sample_depths import sample_depths
from xr_agedepth.io.table.column_kinds import depth_role, is_age, is_sample_label
from xr_agedepth.io.table.headers import Label, is_unit, split_header
from xr_agedepth.io.table.model import Table, empty_table

# Names with only their letters, the more telling first.
_VARIABLES = ("variablename", "variable", "parameter", "parametername", "param", "analyte", "proxy")
_TAXA = ("taxonname", "taxon", "taxa", "species")
_PERHAPS_VARIABLES = ("element", "compound", "measurement", "measure", "var", "key", "name")
_ABUNDANCES = ("count", "counts", "nisp", "abundance", "relabund", "percent", "percentage", "prop")
_VALUES = ("value", "values", "result", *_ABUNDANCES, "concentration", "conc", "measurement")
_ERRORS = re.compile(r"(?:value)?(?:sd|se|stdev|std|err|error|uncertainty|sigma)")
_UNITS = ("units", "unit", "variableunits")
_DETAILS = ("element", "variableelement", "context", "variablecontext", "taphonomy")


class LongColumns(NamedTuple):
    """The column that names the variables, and the one with their values."""

    variable: int
    value: int


def _keys(table: Table) -> list[str]:
    return [re.sub(r"[\W_]", "", label.name.lower()) for label in table.labels]


def _present(keys: list[str], names: tuple[str, ...]) -> list[int]:
    return [keys.index(name) for name in names if name in keys]


def long_columns(table: Table) -> LongColumns | None:
    """The columns of variable and value, if the table is a long one."""
    keys = _keys(table)
    named = _present(keys, _VARIABLES + _TAXA + _PERHAPS_VARIABLES)
    variable = next((column for column in named if table.is_text(column)), None)
    value = next((column for column in _present(keys, _VALUES) if not table.is_text(column)), None)
    if variable is None or value is None or table.chosen is not None:
        return None
    if keys[variable] not in _VARIABLES:
        count = len(groups_of(table, variable).names)
        # A name for each sample, or one for all, says nothing of variables.
        if count == 1 or count > len(table.values) * (1 if keys[variable] in _TAXA else 0.5):
            return None
    return LongColumns(variable, value)


def widened(table: Table, long: LongColumns, depth: list[int]) -> tuple[Table, list[int]]:
    """The table with a column for each variable, and where its depth columns went."""
    keys, depths = _keys(table), sample_depths(table, depth, None, None)
    named = groups_of(table, long.variable).codes >= 0
    if not named.all() and not np.isnan(table.values[~named, long.value]).all():
        row = int(np.argmax(~named & ~np.isnan(table.values[:, long.value])))
        raise ValueError(f"{table.place(row, long.variable)} is empty. Name the value's variable.")
    details = [c for c in _present(keys, _DETAILS) if c != long.variable]
    units = _present(keys, _UNITS)[:1]
    level = _combined(table, depth)
    variable = _variables(table, [long.variable, *units, *details], level)
    varying = [c for c in range(len(keys)) if c == long.value or _varies(table, c, level)]
    measures = [c for c in varying if c == long.value or _is_measure(table, c)]
    others = [
        keys[c] for c in measures if keys[c] not in _VALUES and not _ERRORS.fullmatch(keys[c])
    ]
    if keys[long.variable] not in _VARIABLES and (
        np.bincount(level).max() == 1 or (others and keys[long.value] != "value")
    ):
        # It only says on what each sample was measured, as a species beside its δ18O does.
        return table, depth
    describing = dict.fromkeys([long.variable, *_present(keys, (*_TAXA, "taxonid"))], "")
    rest = dataclasses.replace(table, excluded=table.excluded | describing)
    require_one_record(rest, depths, [long.value], named_only=True)
    commonest = variable == np.bincount(variable).argmax()
    alone = depths._replace(values=depths.values[commonest])
    require_one_record(rest.rows(commonest), alone, [long.value])

    # Replicates keep their own rows.
    sample = _combined(table, depth + _present(keys, ("sampleid",)))
    repeat = pd.Series(variable).groupby([sample, variable]).cumcount().to_numpy()
    row = pd.factorize(sample * (repeat.max() + 1) + repeat)[0]
    first_rows = np.unique(row, return_index=True)[1]
    examples = np.unique(variable, return_index=True)[1].tolist()
    labels = [_label(table, example, long, units, details) for example in examples]
    carried = [c for c in range(len(keys)) if c not in varying]
    measures.sort(key=lambda column: column != long.value)
    described = [table.labels[column] for column in carried] + [
        label if column == long.value else _beside(label, table.labels[column], keys[column])
        for column in measures
        for label in labels
    ]
    require_size(8 * len(first_rows) * len(described), f"{table.source}, made wide,")
    headers = [table.headers[c] for c in carried] + [d.name for d in described[len(carried) :]]
    wide = empty_table(table.source, headers, table.lines[first_rows], decimal=table.decimal)
    wide.row_word, wide.described = f"the sample from {table.row_word}", dict(enumerate(described))
    samples = table.rows(np.isin(np.arange(len(row)), first_rows))
    wide.values[:, : len(carried)] = samples.values[:, carried]
    wide.text = {at: samples.text[c] for at, c in enumerate(carried) if c in samples.text}
    wide.excluded = dict.fromkeys(range(len(carried)), "describes the samples of a long table")
    for block, column in enumerate(measures):
        target = len(carried) + block * len(labels) + variable
        wide.values[row, target] = table.values[:, column]
        for at, cell in table.text.get(column, {}).items():
            wide.text.setdefault(int(target[at]), {})[int(row[at])] = cell
    counted = np.array([_is_abundance(label, keys, long) for label in labels])
    family = _combined(
        table, units + _present(keys, ("datasetid", "datasettype")), any_spelling=True
    )
    # A count that has lost its depth may belong to any sample that seems to lack the taxon.
    placed = ~np.isin(variable, variable[np.isnan(depths.values)])
    for code in np.unique(family[counted[variable]]).tolist():
        counts = (family == code) & (repeat == 0) & placed
        _fill_absences(wide, len(carried) + variable, row, counts)
    return wide, [carried.index(column) for column in depth]


def _variables(table: Table, columns: list[int], level: Ints) -> Ints:
    """The variable of each row. Spellings are one, unless a depth has both, as with Co and CO."""
    exact, loose = _combined(table, columns), _combined(table, columns, any_spelling=True)
    distinct = [len(np.unique(codes * len(level) + level)) for codes in (exact, loose)]
    return loose if distinct[0] == distinct[1] else exact


def _combined(table: Table, columns: list[int], *, any_spelling: bool = False) -> Ints:
    """A number from 0, in order of appearance, that rows share if these cells agree."""
    combined = np.zeros(len(table.values), dtype=np.int64)
    for column in columns:
        codes, names = groups_of(table, column)
        if any_spelling:
            folded = [unicodedata.normalize("NFKC", name).casefold().strip(".") for name in names]
            codes = np.append(pd.factorize(np.array(folded, dtype=object))[0], -1)[codes]
        combined = pd.factorize(combined * (len(names) + 1) + codes + 1)[0]
    return combined


def _varies(table: Table, column: int, level: Ints) -> bool:
    """Whether a column differs among the rows of one depth."""
    codes = groups_of(table, column).codes
    return bool((codes != codes[np.unique(level, return_index=True)[1]][level]).any())


def _is_measure(table: Table, column: int) -> bool:
    """Whether a column holds a second number for each value, such as its error."""
    label, values = table.labels[column], table.values[:, column]
    if not label.name or column in table.excluded or table.is_text(column):
        return False
    return not (is_sample_label(label, values) or is_age(label) or depth_role(label))


def _label(
    table: Table, row: int, long: LongColumns, units: list[int], details: list[int]
) -> Label:
    def text(columns: list[int]) -> str:
        return ", ".join(filter(None, (table.text.get(c, {}).get(row) for c in columns)))

    name = text([long.variable]) or f"{table.values[row, long.variable]:g}"
    # Brackets may belong to the name, as in Pinus (diploxylon).
    own = split_header(name)
    own = own if not units and is_unit(own.units) else Label(name)
    unit = text(units) or own.units or table.labels[long.value].units
    return Label(own.name, unit, text(details))


def _beside(variable: Label, column: Label, key: str) -> Label:
    units = column.units or (variable.units if _ERRORS.fullmatch(key) else "")
    return Label(f"{variable.name}_{column.name}", units, variable.comment)


def _is_abundance(label: Label, keys: list[str], long: LongColumns) -> bool:
    if label.units.upper() in ("NISP", "MNI"):
        return True
    return keys[long.variable] in _TAXA and bool({keys[long.value], label.units} & {*_ABUNDANCES})


def _fill_absences(wide: Table, column: Ints, row: Ints, counts: Bools) -> None:
    """A list of what was found in a sample leaves out the taxa of which there were none."""
    listed = wide.values[row[counts], column[counts]]
    # A table that writes its zeros means something else by leaving a taxon out.
    if not (listed == 0).any():
        absent = np.zeros(wide.values.shape, dtype=bool)
        absent[np.ix_(np.unique(row[counts][~np.isnan(listed)]), np.unique(column[counts]))] = True
        absent[row, column] = False
        wide.values[absent] = 0
