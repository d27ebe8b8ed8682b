"""Simulated runs in rbacon's layout, and rbacon's rules in plain NumPy to check them against."""

import numpy as np
from numpy.testing import assert_allclose


def slump_free(depths, slumps):
    depths = np.asarray(depths, float)
    return depths - sum(np.clip(depths - a, 0, b - a) for a, b in slumps)


def ages_at(core, depths):
    knots = core["depth"].to_numpy()
    return np.array([np.interp(depths, knots, row) for row in core["age"].to_numpy()])


class Run:
    """A run of 20 sections of 5 cm, unless told otherwise, written on creation."""

    def __init__(
        self,
        folder,
        *,
        name="LAKE_1",
        thick=5.0,
        dmin=0.0,
        dmax=98.0,
        extra=1,
        slumps=(),
        hiatuses=(),
        boundaries=(),
        dated=None,
        iterations=40,
        **settings,
    ):
        self.folder, self.thick, self.slumps = folder, thick, slumps
        self.hiatuses, self.boundaries = hiatuses, boundaries
        span = slump_free(np.ceil(dmax), slumps) - np.floor(dmin)
        self.sections = int(span / thick + 1e-9) + extra
        self.top = np.floor(dmin)
        self.depths = np.linspace(dmin, dmax, 61)
        rng = np.random.default_rng(self.sections)
        rates = rng.gamma(3, 5, (iterations, self.sections)) + 0.5
        for depth in slump_free(hiatuses, slumps):
            rates[::2, self.section(depth)] += 150
        memory = rng.uniform(0.1, 0.9, iterations) * (rates[:, :-1] / rates[:, 1:]).min(axis=1)
        ends = memory, rng.normal(200, 4, iterations)
        self.rows = np.column_stack([rng.normal(100, 20, iterations), rates, *ends]).round(3)

        self.out = folder / f"{name}_{self.sections}.out"
        self.bacon = self.out.with_suffix(".bacon")
        self.summary = folder / f"{self.out.stem}_ages.txt"
        self.settings, self.dates = folder / f"{name}_settings.txt", folder / f"{name}.csv"
        np.savetxt(self.out, self.rows, fmt="%g")
        self._write_dates(np.linspace(dmin, dmax, 12).round(2) if dated is None else dated, dmin)
        self._write_summary(dmin, dmax)
        entries = {
            "d.min": f"{dmin:g}",
            "d.max": f"{dmax:g}",
            "slump": "".join(f"{limit:g}" for limit in np.ravel(slumps)),
            "boundary": " ".join(map(str, boundaries)) or "NA",
            "hiatus.depths": " ".join(map(str, hiatuses)) or "NA",
            "BCAD": 0,
            "depth.unit": "cm",
        }
        self.entries = entries
        self.write_settings(**settings)

    def write_settings(self, **changes):
        entries = self.entries | {k.replace("_", "."): v for k, v in changes.items()}
        self.settings.write_text("".join(f"{v} #{k}\n" for k, v in entries.items()))

    def _write_dates(self, dated, dmin):
        rows = [f"L-{n},{500 + 90 * n},30,{depth:g}\n" for n, depth in enumerate(dated)]
        self.dates.write_text("labID,age,error,depth\n" + "".join(rows))
        lines = [
            f"Det {n} : L: {n} , {500 + 90 * n}, 30, {depth:.7g};"
            for n, depth in enumerate(slump_free(dated, self.slumps))
        ]
        longest = 75 if self.boundaries else 10000
        for n, depth in enumerate(slump_free([*self.hiatuses, *self.boundaries], self.slumps)):
            lines.append(f"Hiatus {n}:  {depth:.7g},  1.5,  0.075,  0.1,  {longest};")
        bottom = dmin + self.sections * self.thick
        lines.append(
            f"Bacon 0: FixT, {self.sections}, -77, 1e+06, 1, 2, 5, 5, 1.5, 0.075, "
            f"{dmin:g}, {bottom:.15g};"
        )
        self.bacon.write_text("## Ran on Sat Jan  2 13:02:03 2021\n" + "\n".join(lines) + "\n")

    def _write_summary(self, dmin, dmax):
        marks = np.array([*np.ravel(self.slumps), *self.hiatuses, *self.boundaries])
        depths = np.unique([*np.arange(dmin, dmax), *marks, *(marks + 1e-4 / self.thick)])
        ages = self.ages(depths)
        columns = [*np.quantile(ages, [0.025, 0.975, 0.5], axis=0), ages.mean(axis=0)]
        table = np.column_stack([depths, *np.round(columns)])
        header = "depth\tmin\tmax\tmedian\tmean"
        np.savetxt(self.summary, table, "%.15g", "\t", header=header, comments="")

    def section(self, depth):
        return int(np.ceil((depth - self.top) / self.thick - 1e-9)) - 1

    def ages(self, depths):
        z = slump_free(depths, self.slumps).round(9)
        c = self.top + self.thick * np.arange(self.sections + 1)
        result = []
        for row in self.rows:
            x = row[1:-2]
            t = row[0] + np.r_[0, np.cumsum(self.thick * x)]
            ages = np.interp(z, c, t)
            for depth in [*self.hiatuses, *self.boundaries]:
                h = round(float(slump_free(depth, self.slumps)), 9)
                j = self.section(h)
                inside = (z > c[j]) & (z <= c[j + 1])
                above, below = t[j] + x[j - 1] * (z - c[j]), t[j + 1] - x[j + 1] * (c[j + 1] - z)
                up, lo = t[j] + x[j - 1] * (h - c[j]), t[j + 1] - x[j + 1] * (c[j + 1] - h)
                if depth in self.hiatuses and up <= lo:
                    ages[inside] = np.where(z <= h, above, below)[inside]
                if depth in self.boundaries and lo >= t[j]:
                    ages[inside] = np.interp(z, [c[j], h, c[j + 1]], [t[j], lo, t[j + 1]])[inside]
            result.append(ages)
        return np.array(result)

    def check(self, core):
        assert_allclose(ages_at(core, self.depths), self.ages(self.depths), rtol=0, atol=1e-6)
