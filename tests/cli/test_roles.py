"""Time, id, static and value columns are told apart, or the user is asked."""

import numpy as np
import pandas as pd
import pytest

DAYS = pd.date_range("2021-01-01", periods=10).strftime("%Y-%m-%d")


def long(header, keys, times=DAYS):
    """Series k has the values 100 k + 0.5, 100 k + 1.5, and so on."""
    rows = [f"{key},{t},{100 * k + i}.5" for k, key in enumerate(keys) for i, t in enumerate(times)]
    return "\n".join([header, *rows])


def assert_separated(table, n):
    values = [series.univariate_values() for series in table.series]
    np.testing.assert_array_equal(values, 100 * np.arange(n)[:, None] + np.arange(10) + 0.5)


@pytest.mark.parametrize(
    "keys",
    [["007", "7", "NA", "null", "7.0x"], ["1", "2", "3"], ["007", "NA", "x1"], ["a|b", "c|d"]],
)
@pytest.mark.parametrize("name", ["unique_id", "shop"])
def test_ids_stay_as_typed(read, name, keys):
    table = read(long(f"{name},ds,y", keys))
    assert table.ids == [(key,) for key in keys]
    assert_separated(table, len(keys))


def test_rows_of_different_series_may_interleave(read):
    header, *rows = long("shop,ds,y", "abc").split("\n")
    assert_separated(read("\n".join([header, *sorted(rows, key=lambda row: row[2:])])), 3)


@pytest.mark.parametrize("keys", [["a,x", "a,y", "b,x", "b,y"], ["1,1", "1,2", "2,1", "2,2"]])
def test_two_columns_can_name_a_series_together(read, keys):
    table = read(long("store,item,ds,y", keys))
    assert table.layout.ids == ["store", "item"]
    assert_separated(table, 4)


def test_columns_constant_within_each_id_are_static(read):
    keys = ["a,big,12.5,01234", "b,big,3,56789", "c,NA,3,56789"]
    table = read(long("shop,kind,area,zip,ds,y", keys))
    assert_separated(table, 3)
    statics = [series.static_covariates.iloc[0].tolist() for series in table.series]
    assert statics == [["big", 12.5, "01234"], ["big", 3.0, "56789"], ["NA", 3.0, "56789"]]


def test_a_constant_number_in_a_single_series_stays_a_value(read):
    layout = read(long("ticker,split,ds,y", ["A,0"])).layout
    assert (layout.ids, layout.statics, layout.values) == ([], ["ticker"], ["split", "y"])


def test_numbered_steps_restart_for_each_id(read):
    table = read(long("shop,k,y", "abc", range(5, 15)))
    assert table.series[2].time_index.equals(pd.RangeIndex(5, 15))
    assert_separated(table, 3)


@pytest.mark.parametrize("keys", ["abc", "123"])
def test_a_long_file_needs_no_time_column(read, keys):
    assert_separated(read(long("shop,note,y", keys, [""] * 10)), 3)


def test_a_temperature_is_not_a_time(read):
    assert read("T,RH\n13.6,48.9\n13.3,47.7\n11.9,54.0\n").layout.values == ["T", "RH"]


def test_a_heart_rate_is_not_an_hour(read):
    assert read(long("id,ds,HR", "ab").replace(".5", "")).layout.values == ["HR"]


def test_one_repeated_date_does_not_turn_a_flag_into_an_id(read):
    with pytest.raises(ValueError, match="same step as row 2"):
        read(long("promo,ds,y", "0") + f"\n1,{DAYS[0]},7")


def test_two_possible_time_columns_need_a_choice(read):
    content = "ordered,shipped,y\n" + "".join(f"{d},{d},{i}\n" for i, d in enumerate(DAYS))
    with pytest.raises(ValueError, match=r"'ordered', 'shipped'.*--time-column"):
        read(content)
    assert read(content, time_column=["Shipped"], ignore=["ordered"]).layout.time == ["shipped"]


def test_text_that_changes_within_a_series_is_refused(read):
    with pytest.raises(ValueError, match=r"row 3, column 'kind'.*row 2.*--ignore"):
        read(long("shop,kind,ds,y", ["a,big", "b,big"]).replace("big", "Big", 1))


def test_mixed_frequencies_are_refused(read):
    weeks = pd.date_range("2021-01-01", periods=9, freq="7D")
    with pytest.raises(ValueError, match=r"row 12.*one row per 7 steps"):
        read(long("id,ds,y", "a") + "".join(f"\nb,{week},1" for week in weeks))


def test_a_series_without_values_is_dropped_and_reported(read):
    table = read(long("id,ds,y", "ab") + f"\nc,{DAYS[0]},\nc,{DAYS[1]},NA")
    assert_separated(table, 2)
    assert "dropped the rows of 'c'" in " ".join(table.notes)


def test_future_covariates_leave_the_values(read):
    content = "ds,promo,y\n" + "".join(f"{d},{i % 2 == 1},{i}\n" for i, d in enumerate(DAYS))
    table = read(content, future_covariates=["Promo"])
    assert table.layout.values == ["y"]
    np.testing.assert_array_equal(table.future_covariates[0].univariate_values(), [0, 1] * 5)
