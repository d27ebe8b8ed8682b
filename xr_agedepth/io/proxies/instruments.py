"""What a core scanner writes beside its measurements: its settings, and which readings failed."""

import re

import numpy as np

from xr_agedepth._types import Bools
from xr_agedepth.io.table.headers import words
from xr_agedepth.io.table.model import Table

# Names with only their letters and digits. Itrax and Avaatech scanners write these.
_SETTINGS = re.compile(
    r"samplesurface|[ef](?:gain|offset|slope)|(?:live|real|dead|exposure|count)time(?:s|sec)?|"
    r"throughput|tube(?:voltage|current)|[a-z]{0,6}chi2"
)
# These could be proxies in a table that is not from a scanner.
_AMONG_SETTINGS = re.compile(
    r"mse|dt|surface|position|voltage|current|kv|[mu]a|filter|run|rep(?:licate)?|slit\w*"
)
_VERDICTS = {"true": 1.0, "yes": 1.0, "valid": 1.0, "false": 0.0, "no": 0.0, "invalid": 0.0}


def instrument_columns(table: Table) -> dict[int, str]:
    """The columns that describe the measuring and not the sediment, each with that as a reason."""
    names = ["".join(words(label.name)) for label in table.labels]
    found = [*_failures(table), *(c for c, name in enumerate(names) if _SETTINGS.fullmatch(name))]
    found += [c for c, name in enumerate(names) if found and _AMONG_SETTINGS.fullmatch(name)]
    return dict.fromkeys(found, "describes the instrument")


def blank_invalid(table: Table, proxies: list[int]) -> None:
    """Empty the rows whose ``validity`` is 0: the scanner writes zeros or noise in them."""
    failures = _failures(table)
    measured = [column for column in proxies if column not in failures]
    for failed in failures.values():
        table.values[np.ix_(failed, np.array(measured, dtype=int))] = np.nan
        for column in table.text.keys() & measured:
            table.text[column] = {
                r: cell for r, cell in table.text[column].items() if not failed[r]
            }


def _failures(table: Table) -> dict[int, Bools]:
    """For each column of validity, the rows that it rejects."""
    found = {}
    for column, label in enumerate(table.labels):
        if label.name.lower() in ("validity", "valid") and column not in table.excluded:
            flags = table.values[:, column].copy()
            for row, cell in table.text.get(column, {}).items():
                flags[row] = _VERDICTS.get(cell.lower(), np.nan)
            if np.isin(flags[~np.isnan(flags)], (0, 1)).all():
                found[column] = flags == 0
    return found
