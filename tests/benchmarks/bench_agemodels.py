"""Bacon and Plum beside the recorded speed of rbacon and rplum, and on large jobs."""

import resource
import time
from pathlib import Path

import dask
import numpy as np
import pandas as pd
from dated_cores import CASES, fit_case, simulated_dates
from timing import duration, row, table, verdict

import xr_agedepth as xa

DATA = Path(__file__).resolve().parents[3] / "shared/data"


def cpu_time(call, *args, **options):
    start = time.process_time()
    result = call(*args, **options)
    return time.process_time() - start, result


def dates(count, seed=0):
    rng, depths = np.random.default_rng(seed), np.arange(1000.0)
    pace = np.exp(rng.normal(0, 0.03, depths.size).cumsum())
    return simulated_dates(depths, 500 + 9000 * pace.cumsum() / pace.sum(), count, rng)


def real_cores():
    table("Real cores: the whole call", "case", "CPU time", "least ESS", "ESS per second, beside R")
    theirs = pd.read_csv(DATA / "dates/timings.csv", index_col=0)["ess_per_cpu_s"]
    for case in CASES:
        seconds, core = cpu_time(fit_case, DATA, case)
        ratio = core.min_ess_bulk / seconds / theirs[case]
        target = 20 if "supply" in core else 100
        row(case, duration(seconds), round(core.min_ess_bulk), verdict(ratio, target, seconds))


def large_jobs():
    table("Simulated cores", "job", "CPU time", "R-hat", "peak memory so far")
    for job, count, options in [
        ("12 dates", 12, {}),
        ("12 dates, 100,000 iterations", 12, {"iterations": 100_000}),
        ("200 dates, 500 sections", 200, {"thick": 2}),
    ]:
        seconds, core = cpu_time(xa.fit_bacon, dates(count), **options)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        row(job, duration(seconds), f"{core.max_r_hat:.3f}", f"{peak:.2f} GB")


def many_cores(count=200):
    fits = [dask.delayed(xa.fit_bacon)(dates(12, seed)) for seed in range(count)]
    start = time.perf_counter()
    seconds, checks = cpu_time(dask.compute, *(fit.attrs["converged"] for fit in fits))
    table(f"{count} simulated cores through dask.delayed", "time", "CPU time", "converged")
    row(duration(time.perf_counter() - start), duration(seconds), sum(checks))


def main():
    print("First use:", duration(cpu_time(xa.fit_bacon, dates(6))[0]))
    if DATA.exists():
        real_cores()
    large_jobs()
    many_cores()
