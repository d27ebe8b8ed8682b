"""How often the intervals of composites and principal components hold a simulated truth."""

import sys
from pathlib import Path

import dask
import numpy as np
from timing import row, table

sys.path.insert(0, str(Path(__file__).parents[1]))
from site_cases import held, network, standardised_truth, true_pca

CASES = {
    "base": {},
    "ages within 5 years": {"age_error": 5},
    "ages within 100 years": {"age_error": 100},
    "ages within 5 to 120 years": {"age_error": (5, 120)},
    "memory of 30 years": {"shared": "red 30", "local": "red 30"},
    "memory of 300 years": {"shared": "red 300"},
    "1/f noise": {"shared": "1/f", "local": "1/f"},
    "skewed signal": {"shared": "skewed"},
    "600-year cycle": {"shared": "cycle"},
    "200 samples, 10-year grid": {"samples": 200, "step": 10},
    "50-year grid": {"step": 50},
    "stated errors of 0.7": {"scatter": 0.7, "errors": True},
    "local noise of 1.5": {"local_size": 1.5},
    "3 sites": {"sites": 3},
    "30 sites": {"sites": 30},
    "12 sites, each over part of the span": {"sites": 12, "ragged": True},
    "a second signal": {"sites": 12, "second": 0.7, "local_size": 0.5},
    "age errors that grow from 10 to 100 years": {"age_error": 100, "growing": True},
}


def measure(rng, **case):
    stack, common, records = network(rng, **case)
    mean, modes = dask.compute(stack.agedepth.composite(), stack.agedepth.pca(modes=2))
    truth = standardised_truth(stack, common, records)
    scores, loadings, shares = true_pca(records, 2)
    found = [held(mean[name], truth) for name in ("composite", "signal")]
    for name, k in (("", 0), ("_true", 0), ("_true", 1)):
        mode = modes.isel(mode=k)
        sign = np.sign(np.nansum(mode[f"loadings{name}"].values * loadings[k]))
        share = mode[f"variance_explained{name}"].values
        found += [
            held(mode[f"scores{name}"], sign * scores[k]),
            held(mode[f"loadings{name}"], sign * loadings[k]),
            held(share[:, None], shares[k : k + 1]),
            np.median(share) / shares[k] - 1,
        ]
    return found


def main(networks=25, seed=2027):
    results = {}
    with dask.config.set(scheduler="synchronous"):
        for k, (name, case) in enumerate(CASES.items()):
            rng = np.random.default_rng([seed, k])
            results[name] = np.nanmean([measure(rng, **case) for _ in range(networks)], axis=0)
    parts = ("scores", "loadings", "variance explained", "its bias")
    tables = {
        "Composites": ("composite", "signal"),
        "The first mode, within iterations": parts,
        "The first mode of the true records": parts,
        "The second mode of the true records": parts,
    }
    first = 0
    for title, columns in tables.items():
        table(title, "case", *columns)
        for name, values in results.items():
            row(name, *(f"{value:.0%}" for value in values[first : first + len(columns)]))
        first += len(columns)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
