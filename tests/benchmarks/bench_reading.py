"""Opening ensembles: text beside ``pandas.read_csv``, and LiPD beside pylipd."""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_time, duration, row, table, verdict

import xr_agedepth as xa

ODP846 = Path(__file__).resolve().parents[3] / "shared/data/lipd/ODP846/ODP846.Lawrence.2006.lpd"


def frame_of(layout, iterations, depths):
    rng = np.random.default_rng(0)
    ages = rng.gamma(4, 5, (iterations, depths)).cumsum(axis=1).round(4)
    depth = pd.Index(np.arange(depths) + 0.5, name="depth")
    frame = pd.DataFrame(ages, pd.RangeIndex(1, iterations + 1, name="iteration"), depth)
    shaped = {
        "row per iteration": lambda: frame,
        "row per depth": lambda: frame.T.add_prefix("ens"),
        "long": lambda: frame.stack().rename("age").to_frame(),
    }
    return ages, shaped[layout]()


def text_ensembles(folder):
    table(
        "Text ensembles: the whole of `open_ensemble`, and `pandas.read_csv` given the dialect",
        *("layout", "iterations x depths", "dialect", "MB", "ours", "pandas", "speed-up"),
    )
    comma, german, spaces = {}, {"sep": ";", "decimal": ","}, {"sep": " "}
    for layout, iterations, depths, dialect in [
        ("row per depth", 1000, 85, comma),
        ("row per depth", 4000, 500, comma),
        ("row per depth", 4000, 500, german),
        ("row per depth", 4000, 500, spaces),
        ("row per iteration", 1000, 150, comma),
        ("row per iteration", 10_000, 200, comma),
        ("long", 500, 52, comma),
        ("long", 4000, 250, comma),
    ]:
        ages, frame = frame_of(layout, iterations, depths)
        frame.to_csv(path := folder / "ensemble.csv", **dialect)
        ours, core = best_time(lambda p=path: xa.open_ensemble(p), repeats=9, budget=3)
        theirs, _ = best_time(lambda p=path, d=dialect: pd.read_csv(p, **d), repeats=9, budget=3)
        np.testing.assert_allclose(core["age"], ages, rtol=1e-14)
        row(
            layout,
            f"{iterations} x {depths}",
            f"`{'` `'.join(dialect.values()) or ','}`".replace("` `", "space", dialect == spaces),
            f"{path.stat().st_size / 1e6:.1f}",
            duration(ours),
            duration(theirs),
            verdict(theirs / ours, 0.83, ours),
        )


def with_pylipd():
    from pylipd.lipd import LiPD

    lipd = LiPD()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        lipd.load(str(ODP846))
        return np.asarray(lipd.get_ensemble_tables()["ensembleVariableValues"].iloc[0], float)


def lipd():
    if not ODP846.is_file():
        print("\nLiPD is not timed: the ODP846 file is not beside this checkout.")
        return
    table("LiPD: ODP846, 1000 iterations x 2107 depths", "ours, with proxies", "pylipd", "speed-up")
    ours, core = best_time(lambda: xa.open_ensemble(ODP846))
    theirs, ages = best_time(with_pylipd, repeats=1)
    np.testing.assert_allclose(core["age"].values.T, ages)
    row(duration(ours), duration(theirs), verdict(theirs / ours, 20, ours))


def main():
    with tempfile.TemporaryDirectory() as folder:
        text_ensembles(Path(folder))
    lipd()


if __name__ == "__main__":
    main()
