"""Analyses of 1,000 simulated iterations, beside Pyleoclim and vectorised NumPy."""

import contextlib
import io
import subprocess
import sys
import time
import warnings
from pathlib import Path

import dask
import numpy as np
import xarray as xr
from scipy import signal, special
from timing import best_time, duration, row, table, verdict

import xr_agedepth as xa

ITERATIONS, SURROGATES, STEP = 1000, 1000, 10.0

PLAIN_PCA = ["scores", "loadings", "variance_explained"]  # What the peers work out.


def red(rng, *shape):
    return signal.lfilter([1], [1, -0.9], rng.normal(size=shape))


def cube_of(values):
    dims = ("iteration", *["site"] * (values.ndim - 2), "age")
    ages = ("age", STEP * np.arange(values.shape[-1]), {"units": "BP"})
    return xr.DataArray(values, {"age": ages}, dims)


def unit(values):
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=-1, keepdims=True)


def numpy_correlation(x, y):
    x, y, n = unit(x), unit(y), x.shape[1]
    a, b = (np.fft.irfft(abs(np.fft.rfft(v, 2 * n)) ** 2)[..., 1 : n // 5 + 1] for v in (x, y))
    size = n / np.maximum(1 + 2 * (a * b) @ (n / (n - np.arange(1, n // 5 + 1))), 1)
    r = np.vecdot(x, y)
    return r, special.betainc(size / 2 - 1, 0.5, 1 - r**2)


def numpy_surrogates(x, y):
    """Surrogates of each iteration of y, with phases that the iterations share."""
    x, y, n = unit(x), np.atleast_2d(unit(y)), x.shape[1]
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random((SURROGATES, n // 2 + 1)))
    if len(y) == 1:
        null = x @ np.fft.irfft(np.fft.rfft(y) * phases, n).T
    else:
        null = 2 / n * ((np.fft.rfft(x).conj() * np.fft.rfft(y)) @ phases.T).real
    r = np.vecdot(x, y)
    return r, (abs(null) >= abs(r[:, None])).mean(axis=1)


def numpy_multitaper(x):
    windows, weights = signal.windows.dpss(x.shape[1], 2, 3, return_ratios=True)
    each = abs(np.fft.rfft((x - x.mean(axis=1, keepdims=True))[:, None] * windows)) ** 2
    return 2 * STEP * np.average(each, axis=1, weights=weights)[:, 1:]


def numpy_lomb_scargle(ages, values, frequencies):
    power, y = [], values - values.mean()
    for times in np.array_split(ages, -(-len(ages) // 4)):
        phase = 2 * np.pi * frequencies[:, None] * times[:, None]
        cos, sin = np.cos(phase), np.sin(phase)
        c, s, cc, cs = cos @ y, sin @ y, np.vecdot(cos, cos), np.vecdot(cos, sin)
        ss = y.size - cc
        fit = (c * c * ss + s * s * cc - 2 * c * s * cs) / (cc * ss - cs * cs)
        power.append(fit * np.diff(times).mean(axis=1, keepdims=True))
    return np.concatenate(power)


def numpy_pca(values):
    z = unit(values)
    variances, vectors = np.linalg.eigh(z @ z.mT)
    vectors = vectors[..., :-6:-1]
    vectors = vectors * np.sign(np.sum(vectors * vectors[0], axis=1, keepdims=True))
    return variances[:, :-6:-1] / z.shape[1], vectors.mT @ z


def numpy_svd(values):
    return np.linalg.svd(unit(values).mT, full_matrices=False)


def series(values, times=None):
    import pyleoclim

    times = STEP * np.arange(values.size) if times is None else times
    return pyleoclim.Series(times, values, time_unit="yr BP", verbose=False, auto_time_params=False)


def pyleoclim_pca(values):
    import pyleoclim

    return pyleoclim.MultipleSeries([series(v) for v in values]).pca().pctvar[:5] / 100


def scaled(call, count):
    """The time for all iterations, from that for the first ``count``, and their results."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        seconds, result = best_time(lambda: np.array([call(i) for i in range(count)]), budget=1)
    return seconds * ITERATIONS / count, result


def report(job, ours, plain, peer, target):
    beside = (duration(peer), verdict(peer / ours, target, ours)) if peer else ("", "")
    row(job, duration(ours), duration(plain), verdict(plain / ours, 2, ours), *beside)


def correlations(rng, n, other):
    x = red(rng, ITERATIONS, n)
    y = red(rng, n) if other == "series" else red(rng, ITERATIONS, n)
    cube, target, each = cube_of(x), y if y.ndim == 1 else cube_of(y), np.broadcast_to(y, x.shape)
    for test, plain, method, count, goal in (
        ("effective", numpy_correlation, "ttest", 2, 2),
        ("surrogates", numpy_surrogates, "phaseran", 1, 50),
    ):
        ours, found = best_time(lambda t=test: cube.agedepth.correlate(target, test=t).compute())
        numpy, (r, p) = best_time(lambda f=plain: f(x, y))
        options = {"method": method, "number": SURROGATES, "mute_pbar": True}
        peer, theirs = scaled(
            lambda i, o=options: series(x[i]).correlation(series(each[i]), **o).r, count
        )
        np.testing.assert_allclose(found["r"], r, atol=1e-10)
        np.testing.assert_allclose(found["r"][:count], theirs, atol=1e-10)
        np.testing.assert_allclose(found["p"], p, atol=1e-4 if test == "effective" else 0.1)
        report(f"correlate with a {other}, {test}, {n} ages", ours, numpy, peer, goal)


def multitaper(rng, n):
    x = red(rng, ITERATIONS, n)
    cube = cube_of(x)
    ours, found = best_time(lambda: cube.agedepth.spectrum().compute())
    numpy, power = best_time(lambda: numpy_multitaper(x))
    options = {"method": "mtm", "settings": {"NW": 2, "standardize": False}}
    peer, theirs = scaled(lambda i: series(x[i]).spectral(**options).amplitude, 10)
    np.testing.assert_allclose(found["power"][:, :-1], power[:, :-1])
    np.testing.assert_allclose(found["power"][:10], theirs[:, 1:], rtol=1e-4)
    report(f"multitaper, {n} ages", ours, numpy, peer, 20)


def lomb_scargle(rng, n):
    ages, values = np.cumsum(rng.gamma(4, STEP / 4, (ITERATIONS, n)), axis=1), red(rng, n)
    variables = {"age": (("iteration", "depth"), ages, {"units": "BP"}), "x": ("depth", values)}
    core = xr.Dataset(variables, {"depth": np.arange(n)})
    ours, found = best_time(lambda: core.agedepth.spectrum().squeeze("proxy").compute())
    f = found["frequency"].values
    numpy, power = scaled(lambda i: numpy_lomb_scargle(ages[4 * i : 4 * i + 4], values, f), 2)
    settings = {"n50": 1, "window": "boxcar", "standardize": False}
    options = {"method": "lomb_scargle", "freq": f, "settings": settings}
    peer, theirs = scaled(lambda i: series(values, ages[i]).spectral(**options).amplitude, 5)
    np.testing.assert_allclose(found["power"][:8], power.reshape(8, -1), rtol=1e-4)
    np.testing.assert_allclose(found["power"][:5, 1:-2], theirs[:, 1:-2], rtol=1e-4)
    report(f"Lomb-Scargle, {n} samples", ours, numpy / 4, peer, 20)


def pca(rng, sites, n):
    values = red(rng, ITERATIONS, sites, n) + red(rng, n)
    cube = cube_of(values)
    ours, found = best_time(lambda: cube.agedepth.pca()[PLAIN_PCA].compute(), budget=4)
    numpy, (shares, _) = best_time(lambda: numpy_pca(values), budget=4)
    peer, theirs = scaled(lambda i: pyleoclim_pca(values[i]), 5)
    np.testing.assert_allclose(found["variance_explained"], shares)
    np.testing.assert_allclose(found["variance_explained"][:5], theirs)
    svd, _ = best_time(lambda: numpy_svd(values[:100]), budget=1)
    report(f"PCA, {sites} sites, {n} ages (NumPy: SVD)", ours, svd * ITERATIONS / 100, peer, 20)
    report("the same (NumPy: eigenvectors of the correlations)", ours, numpy, None, 20)


def large_composite(stacking):
    """Print the time and the peak memory of this process, which makes the cores too."""
    rng, grid = np.random.default_rng(0), 2.0 * np.arange(1000)
    cores = {
        f"site {k}": xa.tutorial.core(proxies=1, seed=k, knots=51, span=rng.uniform(800, 2400))
        for k in range(500)
    }
    few = dict(list(cores.items())[:2])
    xa.stack_sites(few, grid).agedepth.composite().compute()
    start = time.perf_counter()
    if stacking == "stack_sites":
        sites = xa.stack_sites(cores, grid)
    else:
        sites = xr.concat([core.agedepth.resample(grid) for core in cores.values()], "site")
    found = sites.agedepth.composite().compute(scheduler="synchronous")
    seconds = time.perf_counter() - start
    assert found["count"].max() == 500
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    row(stacking, duration(seconds), f"{peak:.2f} GB")


def main():
    rng = np.random.default_rng(0)
    table(
        "Analyses of 1,000 iterations (slow peers are timed on a few and scaled)",
        *("job", "xr_agedepth", "NumPy", "speed-up", "Pyleoclim", "speed-up"),
    )
    with dask.config.set(scheduler="synchronous"):
        for n in (500, 2000):
            correlations(rng, n, "series")
            correlations(rng, n, "cube")
            multitaper(rng, n)
        for n in (200, 600):
            lomb_scargle(rng, n)
        for sites, n in ((10, 500), (40, 1000)):
            pca(rng, sites, n)
    table(
        "Composite of 500 cores x 1,000 iterations x 1,000 ages (targets 30 s, 1.5 GB)",
        *("stacked by", "time", "peak memory"),
    )
    for stacking in ("stack_sites", "xr.concat"):
        subprocess.run([sys.executable, __file__, stacking], check=True)


if __name__ == "__main__":
    large_composite(sys.argv[1]) if sys.argv[1:] else main()
