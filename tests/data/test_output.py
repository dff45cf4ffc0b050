import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries

from darts_timevae.data.output import series_like


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(0, 20, 2, name="t"), pd.date_range("2020-01-31", periods=10, freq="ME")]
)
@pytest.mark.parametrize("described", [False, True])
def test_every_field_is_what_the_constructor_would_set(index, described):
    def build(steps, values):
        attributes = {
            "static_covariates": pd.DataFrame({"kind": list("xyz"), "size": [1, 2, 3]}),
            "hierarchy": {"a": ["all"], "b": ["all"]},
            "metadata": {"synthetic": True},
        }
        return TimeSeries(
            steps, values, components=["all", "a", "b"], **attributes if described else {}
        )

    values = np.arange(18, dtype=np.float32).reshape(6, 3, 1)
    made = series_like(build(index[:4], np.zeros((4, 3), np.float32)), index[4:], values)
    assert made == build(index[4:], values)
    assert repr(vars(made)) == repr(vars(build(index[4:], values)))


def test_editing_one_series_leaves_the_others_alone(wavy):
    table = pd.DataFrame({"kind": ["x"]})
    pattern = wavy(5, static_covariates=table, metadata={"synthetic": True})
    made = series_like(pattern, pattern.time_index, pattern.all_values())
    made.static_covariates.iloc[0, 0], made.metadata["note"] = "y", 1
    assert pattern.static_covariates.iloc[0, 0] == "x"
    assert pattern.metadata == {"synthetic": True}


def test_nothing_that_the_pattern_has_cached_carries_over(wavy):
    pattern, other = wavy(10), wavy(30)[15:]
    assert pattern.end_time() > pattern.start_time()
    made = series_like(pattern, other.time_index, other.all_values())
    assert (made.start_time(), made.end_time()) == (other.start_time(), other.end_time())
