import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries

from darts_timevae.data.schema import Schema

pytestmark = pytest.mark.filterwarnings("error")


def test_components_are_matched_by_name(wavy):
    real = wavy(10, "abc")
    schema, panel, _ = Schema.fit([real, real[["c", "a", "b"]]], None, None)
    np.testing.assert_array_equal(panel.values[:10], panel.values[10:])
    assert schema.like(real[["b", "c", "a"]], panel.values[:10]) == real[["b", "c", "a"]]


def test_covariates_are_matched_by_name_and_date_and_cut_to_the_span(wavy):
    long, real = wavy(30, "xy"), wavy(30)
    _, panel, _ = Schema.fit([real[5:15], real[10:20]], [long, long[["y", "x"]]], long)
    expected = long.values()[np.r_[5:15, 10:20]]
    np.testing.assert_array_equal(panel.values[:, 1:], expected)
    np.testing.assert_array_equal(panel.future, expected)


def test_covariates_with_other_holidays_are_not_shifted_onto_the_target(wavy):
    closed = pd.offsets.CustomBusinessDay(holidays=["2020-01-20"])
    real = wavy(pd.date_range("2020-01-06", periods=20, freq=closed))
    plan = wavy(pd.date_range("2020-01-06", periods=40, freq="B"))
    with pytest.raises(ValueError, match="does not cover every step"):
        Schema.fit(real, None, plan)


def test_a_panel_takes_the_widest_dtype(wavy):
    single, double = wavy(dtype=np.float32), wavy()
    assert Schema.fit([single, single], None, None)[0].dtype == "float32"
    assert Schema.fit([single, double], None, None)[0].dtype == "float64"


def test_masked_cells_of_an_array_are_missing():
    array = np.ma.masked_equal(np.array([[[1], [-200], [3]]] * 5), -200)
    np.testing.assert_array_equal(Schema.fit(array, None, None)[1].values[:3, 0], [1, np.nan, 3])


def test_a_hierarchy_becomes_sums_of_its_leaves():
    hierarchy = {"a": ["ab"], "b": ["ab"], "ab": ["all"], "c": ["all"]}
    names = ["all", "ab", "a", "b", "c"]
    real = TimeSeries.from_values(np.ones((9, 5)), columns=names, hierarchy=hierarchy)
    assert Schema.fit(real, None, None)[0].sums() == {0: [2, 3, 4], 1: [2, 3]}


def test_dressing_shares_nothing_with_the_template(wavy):
    real = wavy(static_covariates=pd.DataFrame({"kind": ["a"]}), metadata={"shop": 1})
    schema, panel, _ = Schema.fit(real, None, None)
    made = schema.like(real, panel.values, {"synthetic": True})
    made.static_covariates.iloc[0, 0] = "b"
    assert made.metadata == {"shop": 1, "synthetic": True}
    assert (real.metadata, real.static_covariates.iloc[0, 0]) == ({"shop": 1}, "a")


def test_a_narrow_dtype_does_not_overflow(wavy):
    real = wavy(dtype=np.float16)
    made = Schema.fit(real, None, None)[0].like(real, np.full((40, 1), 1e5))
    assert made.values().max() == np.finfo(np.float16).max
