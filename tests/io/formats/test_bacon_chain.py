"""The text of a .out file: its forms, its faults, and reading it in blocks."""

import numpy as np
import pytest
import xarray as xr
from bacon_runs import Run
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import xr_agedepth as xa
from xr_agedepth.io.formats import bacon
from xr_agedepth.io.formats.bacon import chain

FORMS = {
    "commas": lambda text: text.replace(" ", ","),
    "tabs": lambda text: text.replace(" ", "\t"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "no last line end": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\n"),
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(chain, "BLOCK_BYTES", 700)


def write_raw(run, rows):
    lines = ("\t".join(f"{value:11.6g}" for value in row) for row in rows)
    run.out.write_text("\n" + "\n".join(lines))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("chunks", [None, {}])
def test_forms_of_text(tmp_path, small_blocks, form, chunks):
    run = Run(tmp_path)
    run.out.write_bytes(FORMS[form](run.out.read_text()).encode())
    run.check(bacon.read(tmp_path, chunks=chunks))


@given(
    st.lists(st.floats(1e-12, 1e12) | st.floats(-1e12, -1e-12), min_size=1, max_size=20),
    st.sampled_from(["%.6g", "%.3f", "%+.5E", "%.18e", "%r"]),
)
def test_numbers_are_pythons(tmp_path_factory, values, style):
    path = tmp_path_factory.getbasetemp() / "numbers.out"
    texts = [style % value for value in values]
    path.write_text("".join(f"{text} 1 0.5 9\n" for text in texts))
    tolerance = 1e-15 if style in ("%.18e", "%r") else 0
    assert_allclose(chain.Chain(path).head.steps[:, 0], [float(t) for t in texts], rtol=tolerance)


@pytest.mark.parametrize("chunks", [None, {}])
@pytest.mark.parametrize(
    ("field", "message"),
    [
        *[
            (text, "not a finite number")
            for text in ("NA", "Inf", "1e999", "1.2.3", "1e", "-", "\0")
        ],
        ("-3", "negative accumulation rate"),
        ("", "has 22 values where the first row has 23"),
        ("1 2", "has 24 values"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, small_blocks, chunks, field, message):
    run = Run(tmp_path)
    rows = [line.split() for line in run.out.read_text().splitlines()]
    rows[29][4] = field
    run.out.write_text("\n".join(map(" ".join, rows)))
    with pytest.raises(ValueError, match=f"LAKE_1_20.out: row 30 .*{message}"):
        bacon.read(tmp_path, chunks=chunks).load()


@pytest.mark.parametrize(
    ("keep", "message"), [(0, "empty"), (9, "cut off"), (60, "cut off"), (-40, "cut off")]
)
def test_an_empty_or_cut_off_file_is_refused_at_once(tmp_path, keep, message):
    run = Run(tmp_path)
    run.out.write_text(run.out.read_text()[:keep])
    for path in (tmp_path, run.out):
        assert bacon.recognise(path)
        with pytest.raises(ValueError, match=message):
            bacon.read(path, chunks={})


def test_a_missing_out_file_is_named(tmp_path):
    run = Run(tmp_path)
    run.out.unlink()
    for path in (tmp_path, run.bacon):
        assert bacon.recognise(path)
        with pytest.raises(FileNotFoundError, match=r"no \.out file"):
            bacon.read(path)


def test_raw_output_loses_its_burn_in(tmp_path):
    run = Run(tmp_path, iterations=200)
    early = run.rows[:30] * 3
    write_raw(run, np.vstack([early, run.rows]))
    with pytest.warns(UserWarning, match="cut short"):
        core = bacon.read(tmp_path)
    assert 30 <= core.attrs["burn_in"] < 40
    assert_array_equal(core["age"][:, 0], run.rows[core.attrs["burn_in"] - 30 :, 0])
    run.check(bacon.read(tmp_path, burn_in=30))


def test_raw_output_that_never_settled_is_refused(tmp_path):
    run = Run(tmp_path, iterations=200)
    run.rows[:, -1] += np.linspace(900, 0, 200)
    write_raw(run, run.rows)
    with pytest.raises(ValueError, match="burn_in="):
        bacon.read(tmp_path)


def test_a_large_file_is_lazy_and_the_same(tmp_path, small_blocks, monkeypatch, no_compute):
    Run(tmp_path, slumps=[(30, 34)], hiatuses=[61], BCAD=1)
    loaded = bacon.read(tmp_path)
    monkeypatch.setattr(chain, "LOAD_BYTES", 1000)
    with no_compute():
        lazy = bacon.read(tmp_path)
    assert lazy["age"].data.npartitions > 5
    xr.testing.assert_identical(lazy.compute(), loaded)


@pytest.mark.parametrize("chunks", [10, {"iteration": 10}])
def test_chunks_split_the_iterations(tmp_path, chunks):
    Run(tmp_path)
    assert xa.open_ensemble(tmp_path, chunks=chunks)["age"].chunks == ((10,) * 4, (21,))


def test_a_file_rewritten_under_a_lazy_core_is_noticed(tmp_path):
    Run(tmp_path)
    core = bacon.read(tmp_path, chunks={})
    Run(tmp_path, iterations=50)
    with pytest.raises(OSError, match="has changed"):
        core.compute()
