import io
import sys
from types import SimpleNamespace

import dask
import dask.array as da
import numba
import pytest
import xarray as xr

import xr_agedepth as xa
from xr_agedepth import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def short_delay(monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 0)


def lazy_array():
    return xr.DataArray(da.ones(2, chunks=1))


def computing(folder):
    with xa.progress_bar():
        assert lazy_array().sum().compute() == 2


def saving(folder):
    lazy_array().agedepth.save(folder / "ones.nc")


def fitting(folder):
    assert list(progress.steps(range(2), "Fitting")) == [0, 1]


@pytest.mark.parametrize("job", [computing, saving, fitting])
@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_a_long_job_shows_a_bar_in_a_terminal_only(monkeypatch, tmp_path, job, stream):
    monkeypatch.setattr(sys, "stderr", stream())
    job(tmp_path)
    shown = sys.stderr.getvalue()
    assert job.__name__.title() in shown if stream is Terminal else not shown


def test_a_notebook_shows_a_bar(monkeypatch, capsys):
    shell = SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    fitting(None)
    assert "Fitting" in capsys.readouterr().err


def test_a_short_job_is_silent(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "DELAY", 60)
    computing(None)
    assert not sys.stderr.getvalue()


def test_bars_do_not_nest_and_end_with_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stderr", Terminal())
    with pytest.raises(ZeroDivisionError), xa.progress_bar():
        saving(tmp_path)
        dask.delayed(divmod)(1, 0).compute()
    assert "Saving" not in sys.stderr.getvalue()
    assert not dask.callbacks.Callback.active


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_compiling_is_announced_once_and_only_when_it_happens(monkeypatch, stream):
    monkeypatch.setattr(sys, "stderr", stream())
    double = numba.njit(lambda x: 2 * x)
    for name in ("the first", "the second"):
        with progress.compiling(name):
            assert double(1) == double(1.0) == 2
    shown = sys.stderr.getvalue()
    assert shown.count("Compiling") == shown.count("Compiling the first") == (stream is Terminal)
