"""Reading .out files and saving large cubes. `--quick` uses a tenth of the sizes."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import xarray as xr
from timing import best_time, duration, row, table, verdict

import xr_agedepth as xa

MEMORY_TARGET = 1.5e9


def write_run(folder, iterations, sections, separator=" "):
    """A simulated run with sections of 1 cm, whose first rows repeat."""
    rng = np.random.default_rng(0)
    rows = rng.gamma(1.5, 13, (min(iterations, 4000), sections + 3))
    rows[:, -2] = rng.uniform(0, 0.1, size=len(rows))
    out = folder / f"SIMULATED_{sections}.out"
    np.savetxt(out, rows, "%.6g", separator)
    text = out.read_bytes()
    with out.open("ab") as file:
        for _ in range(iterations // len(rows) - 1):
            file.write(text)
    model = f"Bacon 0: FixT, {sections}, 0, 1e6, 0, 1, 5, 5, 1.5, 0.075, 0, {sections}, 1;"
    out.with_suffix(".bacon").write_text(model)
    return out


def parsing(folder):
    table("Opening a .out file", "rows x sections", "open_ensemble", "pandas.read_csv", "speed-up")
    for iterations, sections, separator in [
        (1000, 20, " "),
        (4000, 50, " "),
        (4000, 100, ","),
        (40_000, 200, " "),
    ]:
        out = write_run(folder, iterations, sections, separator)
        ours, core = best_time(lambda out=out: xa.open_ensemble(out), repeats=9, budget=4)
        theirs, frame = best_time(
            lambda out=out, sep=separator: pd.read_csv(out, sep=sep, header=None),
            repeats=9,
            budget=4,
        )
        np.testing.assert_allclose(core["age"], frame.to_numpy()[:, :-2].cumsum(axis=1))
        ratio = verdict(theirs / ours, 0.83, ours)
        row(f"{iterations:,} x {sections}", duration(ours), duration(theirs), ratio)


def peak_memory():
    """Bytes. Unlike `ru_maxrss`, this leaves out the peak of the parent process."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def cube_of(iterations):
    core = xa.tutorial.core(iterations=iterations, proxies=20)
    return core.agedepth.resample(np.linspace(100, 1900, 2000), noise=False)


def job(kind, source, target):
    """One measured save, in a process of its own."""
    dask.config.set(scheduler="threads", num_workers=2)
    warm = Path(target).with_stem("warm")
    cube_of(10).agedepth.save(warm)
    start = time.perf_counter()
    if kind == "convert":
        xa.open_ensemble(source).agedepth.save(target)
    elif kind == "cube":
        cube = cube_of(int(source))
        start = time.perf_counter()
        cube.agedepth.save(target)
    else:
        xr.open_dataarray(target, chunks={}).agedepth.summary().compute()
    print(json.dumps([time.perf_counter() - start, peak_memory()]))
    remove(warm)


def measured(*arguments):
    command = [sys.executable, __file__, "--job", *map(str, arguments)]
    seconds, peak = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return seconds, f"{peak / 1e9:.2f} GB{'' if peak < MEMORY_TARGET else ' (missed)'}"


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def converting(folder, iterations):
    out = write_run(folder, iterations, 500)
    title = f"A .out file of {out.stat().st_size / 1e9:.1f} GB, saved on two threads"
    table(title, "to", "time", "peak memory (target 1.5 GB)")
    first = np.loadtxt(out, max_rows=4000)[:, :-2].cumsum(axis=1)
    for target in (folder / "core.nc", folder / "core.zarr"):
        seconds, peak = measured("convert", out, target)
        with xa.open_ensemble(target) as core:
            assert core.sizes["iteration"] == iterations
            np.testing.assert_allclose(core["age"][-4000:], first)
        row(target.suffix, duration(seconds), peak)
        remove(target)
    remove(out)


def plain_write(path, nbytes):
    block = np.random.default_rng(0).bytes(2**25)
    start = time.perf_counter()
    with path.open("wb") as file:
        for _ in range(round(nbytes / len(block))):
            file.write(block)
    seconds = time.perf_counter() - start
    remove(path)
    return seconds


def writing(folder, iterations):
    cube = cube_of(iterations)
    table(
        f"Making and saving a cube of {cube.nbytes / 1e9:.0f} GB on two threads",
        *("to", "save", "plain write", "share of its speed", "peak memory (target 1.5 GB)"),
        *("reopened, summary", "peak memory"),
    )
    for target in (folder / "cube.nc", folder / "cube.zarr"):
        plain = plain_write(folder / "plain", cube.nbytes)
        seconds, peak = measured("cube", iterations, target)
        with xr.open_dataarray(target, chunks={}) as saved:
            xr.testing.assert_allclose(saved.isel(age=[0, -1]), cube.isel(age=[0, -1]), rtol=1e-12)
        reducing, reducing_peak = measured("reduce", "", target)
        share = f"{plain / seconds:.2f} (target 0.5{'' if plain / seconds >= 0.5 else ', missed'})"
        cells = duration(seconds), duration(plain), share, peak, duration(reducing), reducing_peak
        row(target.suffix, *cells)
        remove(target)


def main(quick=False):
    share = 10 if quick else 1
    with tempfile.TemporaryDirectory() as name:
        parsing(Path(name))
        converting(Path(name), 800_000 // share)
        writing(Path(name), 31_250 // share)


if __name__ == "__main__":
    job(*sys.argv[2:]) if "--job" in sys.argv else main("--quick" in sys.argv)
