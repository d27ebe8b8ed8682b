import matplotlib.pyplot as plt
import numpy as np
import pytest

import xr_agedepth as xa


@pytest.fixture(autouse=True)
def leaves_matplotlib_alone(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda *_: pytest.fail("a figure was shown"))
    before = dict(plt.rcParams)
    yield
    assert dict(plt.rcParams) == before


@pytest.fixture(scope="module")
def core():
    return xa.tutorial.core(iterations=120)


@pytest.fixture(scope="module")
def cube(core):
    return core.agedepth.resample(np.arange(200, 1800, 20))


@pytest.fixture(scope="module")
def lead(cube):
    return cube.sel(proxy="Pb")


@pytest.fixture(scope="module")
def sites():
    cores = {f"Lake {k}": xa.tutorial.core(iterations=40, seed=k) for k in range(5)}
    return xa.stack_sites(cores, np.arange(200, 1800, 40), proxies="Pb")
