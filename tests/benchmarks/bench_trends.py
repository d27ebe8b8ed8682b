"""Effective samples per second of `fit_trend`, beside the same models in JAGS and PyMC with nutpie.

Times are CPU seconds summed over threads and child processes, warm-up included. Ours also include
the predictions, the log likelihoods and the convergence check; the peers only sample, and PyMC's
compilation is not timed. The exact GPs are left out for JAGS, which factorises the whole
covariance several times for each age in each step. It gets them as sums of waves.
"""

import logging
import os
import time
import warnings
from functools import partial

import numpy as np
import trend_peers as peers
from arviz_stats.base import array_stats
from timing import duration, row, table, verdict

import xr_agedepth as xa

TRUE_AGE = (1.0, 2.0)
TARGETS = {"linear": 5, "changepoint": 20, "gp": 50, "igp": 50}


def cpu_time(call, repeats=1):
    def now():
        return time.process_time() + os.times().children_user + os.times().children_system

    times = []
    for _ in range(repeats):
        start = now()
        result = call()
        times.append(now() - start)
    return min(times), result


def slowest(draws):
    return min(float(array_stats.ess(values)) for values in draws.values())


def worst_gap(ours, theirs):
    """The largest difference between medians, in posterior standard deviations."""
    return max(abs(np.median(ours[k]) - np.median(theirs[k])) / ours[k].std() for k in ours)


def entrants(model, data):
    quick = "gp" not in model
    lengths = (
        {"chains": 4, "tune": 300, "draws": 1000}
        if quick
        else {"chains": 1, "tune": 200, "draws": 400}
    )
    variant = model if quick else f"{model}, waves"
    yield f"JAGS ({variant})", partial(peers.jags, variant, data, TRUE_AGE, **lengths)
    for name in dict.fromkeys([model, variant]):
        yield f"nutpie ({name})", partial(peers.nutpie_sampler(name, data, TRUE_AGE), **lengths)


def compare(model, data):
    priors = peers.matched_priors(model, TRUE_AGE)
    seconds, fit = cpu_time(
        partial(xa.fit_trend, **data, model=model, priors=priors, **peers.PUBLISHED), repeats=4
    )
    ours = peers.scalars(fit["posterior"], model)
    speed = slowest(ours) / seconds
    row(model, "xr_agedepth", duration(seconds), f"{slowest(ours):,.0f}", f"{speed:,.0f}", "", "")
    our_seconds = seconds
    for name, sample in entrants(model, data):
        seconds, theirs = cpu_time(sample, repeats=1 if "gp" in model else 2)
        size, gap = slowest(theirs), worst_gap(ours, theirs)
        ratio = "not converged"
        if size > 100:
            assert gap < 0.4 or "waves" in name, f"{name} disagrees by {gap:.2f} sd"
            ratio = verdict(speed * seconds / size, TARGETS[model], our_seconds)
        row(
            "",
            name,
            duration(seconds),
            f"{size:,.0f}",
            f"{size / seconds:,.1f}",
            f"{gap:.2f} sd",
            ratio,
        )


def scaling():
    columns = ("model", "135 points", "1,350 points", "ratio", "core of 135 samples, correlated")
    table("`fit_trend` with two chains, on simulated records", *columns)
    simulators = {
        "linear": xa.tutorial.linear_trend,
        "changepoint": xa.tutorial.changepoint_trend,
        "gp": xa.tutorial.gp_trend,
        "igp": partial(xa.tutorial.gp_trend, integrated=True),
    }
    for model, simulate in simulators.items():
        records = [simulate(samples=samples, age_error=20) for samples in (135, 1350)]
        options = {"model": model, "chains": 2}
        calls = [partial(xa.fit_trend, **record.data_vars, **options) for record in records]
        small, large = cpu_time(calls[0], repeats=2)[0], cpu_time(calls[1])[0]
        core = xa.tutorial.trend_core(records[0], samples=135)
        correlated = cpu_time(partial(core.agedepth.fit_trend, "sea_level", **options), 2)[0]
        row(model, duration(small), duration(large), f"{large / small:.1f}", duration(correlated))


def main():
    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", FutureWarning)
    if peers.DATA.is_dir():
        title, data = "New Jersey sea level", peers.sea_level("full_records/NJ_CC.csv")
    else:
        record = xa.tutorial.changepoint_trend(samples=135, age_error=20)
        title = "a simulated record"
        data = {k: v.to_numpy() / (1e3 if "age" in k else 1) for k, v in record.data_vars.items()}
    columns = ("model", "sampler", "CPU time", "least ESS", "ESS per second", "medians differ by")
    table(f"Trends in {title}, 135 points", *columns, "ours is faster by")
    for model in TARGETS:
        compare(model, data)
    scaling()


if __name__ == "__main__":
    main()
