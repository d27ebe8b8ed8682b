import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import core_of, table_of


def cube(depths, ages, **options):
    core = core_of([0, 10_000], [0, 1000], "BP").merge(table_of(depths, x=depths))
    return core.agedepth.resample(ages, **options)


def test_a_long_gap_is_blank_by_default_and_is_recorded():
    depths = np.r_[0:100, 900:1000]
    found = cube(depths, [500, 990, 5000, 9000])
    assert_allclose(found.squeeze(), [50, 99, np.nan, 900])
    assert json.loads(found.agedepth.summary().attrs["blanked_gaps"]) == {"x": [[99, 900]]}
    assert cube(depths, [5000], max_gap=np.inf).round(9) == 500


@pytest.mark.parametrize(
    ("depths", "blank"),
    [
        (np.r_[0:490, 510:1000], True),  # 21 spacings, and 2.1% of the record
        (np.r_[0:490, 509:1000], False),  # 20 spacings
        (np.r_[0:495:0.1, 505:1000:0.1], False),  # 100 spacings, but 1% of the record
        (np.r_[0:450, 550:1000:50], False),  # The sampling only gets coarser.
    ],
)
def test_a_gap_must_be_long_for_both_sides_and_for_the_record(depths, blank):
    for method in ("linear", "nearest"):
        assert_array_equal(cube(depths, [5000], method=method).isnull(), blank)


def test_many_samples_beyond_the_model_are_reported():
    with pytest.warns(UserWarning, match="x: 99 of 200 samples"):
        found = cube(np.arange(0, 2000, 10), [500])
    assert "99 of 200" in found.attrs["samples_beyond_model"]
