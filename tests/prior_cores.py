"""Simulated cores drawn from the priors of Bacon and Plum, and their likelihoods, in NumPy."""

from functools import cache
from importlib import metadata

import numpy as np
import pandas as pd
from scipy import stats

import xr_agedepth as xa

DECAY = 0.03114
ELBOWS = np.arange(0, 41.0, 5)
BACON = {"thick": 5, "top": 0, "bottom": 40, "acc_mean": 10, "youngest": 2000, "oldest": 2200}
PLUM = {"thick": 5, "bottom": 40, "acc_mean": 3, "coring_year": 1950, "least_inventory": 0.1}
#: The options that have no reference run. Breaks lie on elbows.
DESIGNS = {
    "plain": BACON,
    "normal errors": BACON | {"normal": True},
    "other Student errors": BACON | {"t_a": 1.5, "t_b": 2},
    "strong memory": BACON | {"mem_mean": 0.9, "mem_strength": 20, "acc_shape": 0.8},
    "hiatus": BACON | {"hiatuses": [20], "hiatus_mean": 150, "hiatus_shape": 2},
    "boundary": BACON | {"boundaries": [15], "acc_mean": [4, 15], "acc_shape": [3, 1.5]},
    "slump": BACON | {"slumps": [(12, 18)], "bottom": 46},
    "minimum and maximum ages": BACON,
    "Plum, radium none": PLUM | {"radium": "none", "n_supported": 1},
    "Plum, radium constant": PLUM | {"radium": "constant"},
    "Plum, radium each": PLUM | {"radium": "each"},
    "Plum with a date": PLUM | {"radium": "constant"},
}
DATED = np.array([3.0, 11, 22, 27, 38])
SLICES = np.array([[0, 2], [2, 5.5], [8, 9], [12, 17], [17, 21], [30, 33]])  # Uneven, with gaps.
CHECKED = np.array([1.0, 9, 19, 21, 33, 39])
_DENSITY = 0.1


@cache
def intcal():
    path = metadata.distribution("iosacal").locate_file("iosacal/data/intcal20.14c")
    return np.loadtxt(path, delimiter=",", usecols=(0, 1, 2), encoding="latin-1")[::-1].T


class Prior:
    """``size`` draws from the prior of a design."""

    def __init__(self, design, size, rng):
        self.design, self.options = design, DESIGNS[design]
        option = self.options.get
        breaks = option("hiatuses", option("boundaries", []))
        segment = np.searchsorted(breaks, ELBOWS[:-1], "right")
        mean, shape = (
            np.resize(x, 2)[segment] for x in (option("acc_mean"), option("acc_shape", 1.5))
        )
        strength, centre = option("mem_strength", 10), option("mem_mean", 0.5)
        kept = rng.beta(strength * centre, strength * (1 - centre), size) ** 5
        self.pace = rng.gamma(shape, mean / shape, (size, mean.size))
        for k in reversed(range(mean.size - 1)):
            if segment[k] == segment[k + 1]:
                self.pace[:, k] += kept * (self.pace[:, k + 1] - self.pace[:, k])
        self.top = rng.uniform(option("youngest", 0), option("oldest", 0), size)
        self.gap = rng.gamma(2, option("hiatus_mean", 0) / 2, size)
        self.supply = rng.gamma(2, 25, (size, 1))
        self.supported = rng.gamma(5, 2, (size, len(SLICES) if option("radium") == "each" else 1))
        self.is_plum = "radium" in self.options
        self.allowed = self._left(SLICES[-1:, 1])[:, 0] > 0.1 if self.is_plum else self.top > 0

    def ages(self, depths):
        free = depths - np.clip(depths - 12, 0, 6) * ("slumps" in self.options)
        within = np.clip(free - ELBOWS[:-1, None], 0, 5)
        return self.top[:, None] + self.pace @ within + self.gap[:, None] * (depths > 20)

    def _left(self, depths):
        return self.supply / DECAY * np.exp(-DECAY * self.ages(depths))

    def _expected(self, error):
        """Each kind of measurement's distribution, with a row for each draw."""
        a, b = self.options.get("t_a", 3), self.options.get("t_b", 4)

        def scattered(centre, sd):
            if "normal" in self.options:
                return stats.norm(centre, sd)
            return stats.t(2 * a, centre, sd * np.sqrt(b / a))

        if not self.is_plum:
            return {"age": scattered(self.ages(DATED), error)}
        mass = 10 * _DENSITY * np.diff(SLICES)[:, 0]
        excess = (self._left(SLICES[:, 0]) - self._left(SLICES[:, 1])) / mass
        found = {"210Pb": scattered(self.supported + excess, error)}
        if self.options["radium"] != "none":
            found["226Ra"] = stats.norm(self.supported + 0 * mass, 8)
        else:
            found["tail"] = stats.norm(self.supported, 3)
        if "date" in self.design:
            found["age"] = scattered(self.ages(DATED[2:3]), 10)
        return found

    def measure(self, error, rng):
        """Measurements of the first draw that is allowed, and that draw's number."""
        k = int(np.argmax(self.allowed))
        return {n: law.rvs(random_state=rng)[k] for n, law in self._expected(error).items()}, k

    def weights(self, measured, error):
        """The likelihood of each draw, summing to one."""
        logs = {n: law.logpdf(measured[n]) for n, law in self._expected(error).items()}
        if "minimum" in self.design:
            scores = (self.ages(DATED) - measured["age"]) / error
            logs["age"][:, [1, 3]] = stats.norm.logcdf(scores[:, [1, 3]] * [1, -1])
        total = np.where(self.allowed, sum(x.sum(axis=1) for x in logs.values()), -np.inf)
        weights = np.exp(total - total.max())
        return weights / weights.sum()

    def fit(self, measured, error, **changes):
        options = self.options | changes
        if not self.is_plum:
            dates = pd.DataFrame({"depth": DATED, "age": measured["age"], "error": error, "cc": 0})
            if "minimum" in self.design:
                signs = ["", ">", "", "<", ""]
                dates["age"] = [f"{s}{x}" for s, x in zip(signs, measured["age"], strict=True)]
            return xa.fit_bacon(dates, **options)
        profile = {"depth": SLICES[:, 1], "density": _DENSITY, "210Pb": measured["210Pb"]}
        profile |= {"sd": error, "thickness": np.diff(SLICES)[:, 0]}
        if "226Ra" in measured:
            profile |= {"226Ra": measured["226Ra"], "sd 226Ra": 8}
        if "age" in measured:
            columns = {"depth": DATED[2:3], "age": measured["age"], "error": 10, "cc": 0}
            options["dates"] = pd.DataFrame(columns)
        table = pd.DataFrame(profile)
        if "tail" in measured:
            table.loc[len(table)] = [45, _DENSITY, measured["tail"][0], 3, 1]
        return xa.fit_plum(table, **options)
