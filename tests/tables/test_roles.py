"""Time, id, static and value columns are told apart, or the user is asked."""

import numpy as np
import pandas as pd
import pytest

from darts_timevae import read_table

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


def test_hours_worked_are_not_a_time_of_day():
    worked = frame(who=np.repeat(["a", "b"], 10), date=[*DAYS] * 2, hour=np.arange(20) % 7)
    assert read_table(worked).layout.values == ["hour", "y"]


def test_one_repeated_date_does_not_turn_a_flag_into_an_id(read):
    with pytest.raises(ValueError, match="same step as row 2"):
        read(long("promo,ds,y", "0") + f"\n1,{DAYS[0]},7")


def frame(**columns):
    return pd.DataFrame({**columns, "y": np.arange(len(next(iter(columns.values())))) + 0.5})


HOURS = pd.date_range("2021-01-30", periods=96, freq="h")


@pytest.mark.parametrize(
    "columns",
    [
        {"start": HOURS, "end": HOURS.shift(1)},
        {"period end": HOURS.shift(1), "start": HOURS},
        {"day": HOURS.strftime("%d.%m.%Y"), "start": HOURS},
        {
            "exported": ["2024-05-05"] * 96,
            "start": HOURS,
            "again": HOURS.strftime("%d %b %Y %H:%M"),
        },
        {"start": HOURS, "year": HOURS.year, "Month": HOURS.month, "hr": HOURS.hour},
        {"start": HOURS, "week": HOURS.isocalendar().week.values, "weekday": HOURS.weekday + 1},
        {"start": HOURS, "name": HOURS.day_name(), "quality": ["read"] * 90 + ["estimated"] * 6},
        {"start": HOURS, "reading_id": np.arange(96) * 3, "status_id": np.arange(96) ** 2 % 7},
    ],
)
def test_what_repeats_the_time_or_varies_as_text_is_left_out_with_a_note(read, columns):
    table = read(frame(**columns).to_csv(index=False))
    assert (table.layout.time, table.layout.values) == (["start"], ["y"])
    assert table.series[0].time_index.equals(HOURS)
    left_out = " ".join(note for note in table.notes if "left out" in note)
    assert all(repr(name) in left_out for name in set(columns) - {"start", "exported"})


def test_unrelated_dates_need_a_choice(read):
    content = frame(ordered=np.repeat(DAYS, 2), shipped=np.tile(DAYS, 2)).to_csv(index=False)
    with pytest.raises(ValueError, match=r"'ordered', 'shipped'.*time_column"):
        read(content)
    assert read(content, time_column="Shipped", duplicates="sum").layout.time == ["shipped"]


def test_a_date_that_labels_each_series_is_not_the_time(read):
    joined = pd.date_range("2015-01-01", periods=30).repeat(10)
    table = read_table(
        frame(who=[f"c{i // 10}" for i in range(300)], joined=joined, on=[*DAYS] * 30)
    )
    assert (table.layout.time, table.layout.statics) == (["on"], ["joined"])


@pytest.mark.parametrize("typed", ["north", "NORTH", "North.", "\uff2eorth"])
@pytest.mark.parametrize("second", [[""], ["1", "2"]])
def test_an_id_or_label_typed_in_another_case_is_the_same(read, typed, second):
    keys = [f"{region},{item},big" for region in ("North", "South") for item in second]
    content = (
        long("region,item,kind,ds,y", keys).replace("North", typed, 4).replace("big", "Big", 1)
    )
    assert_separated(table := read(content), len(keys))
    assert table.ids[0][0] == "North"
    assert table.series[0].static_covariates["kind"].item() == "big"


def test_an_id_with_a_stray_row_is_pointed_out(read):
    assert "two of 'Nrth'" in str(read(long("id,ds,y", ["North", "South"]).replace("No", "N", 1)))


def test_ids_that_differ_in_case_at_the_same_times_stay_apart(read):
    assert_separated(read(long("id,ds,y", ["aB", "ab"])), 2)


@pytest.mark.parametrize(
    ("name", "ids", "times"),
    [
        ("pos", np.repeat([101, 205], 10), [*DAYS, *DAYS]),
        ("pos", np.repeat([101, 205], 10), [*HOURS[:10], *HOURS[8:18]]),
        ("pos", np.repeat([101, 205], 10), [*range(10), *range(10)]),
        ("station", np.repeat([101, 205], 10), HOURS[:20]),
        ("sensor", np.tile([101, 205], 10), HOURS[:20]),
    ],
)
def test_a_number_that_names_series_is_not_a_value(read, name, ids, times):
    table = read(frame(**{name: ids, "k": times}).to_csv(index=False))
    assert (table.ids, table.layout.values) == ([("101",), ("205",)], ["y"])


def test_store_numbers_in_a_list_of_sales_are_not_added_up(read):
    sales = frame(day=np.repeat(DAYS, 6), store=np.resize([1, 1, 2], 60)).to_csv(index=False)
    with pytest.raises(ValueError, match="duplicates"):
        read(sales)
    assert read(sales, duplicates="sum").layout.values == ["y"]
    assert len(read(sales, duplicates="sum", id_column="store").series) == 2


def test_amounts_under_the_name_of_a_key_stay_values():
    sold = np.random.default_rng(0).poisson(3, 96)
    assert read_table(frame(time=HOURS, store=sold)).layout.values == ["store", "y"]


def test_keys_that_series_share_are_static_and_the_others_only_on_request(read):
    content = long("unit,code,ds,y", ["%,a", "%,b", "n,c", "n,d"])
    assert read(content, id_column=["unit", "code"]).layout.statics == ["unit"]
    assert read(content, keep_ids=True).layout.statics == ["unit", "code"]
    table = read(long("unit,region,ds,y", ["%,a", "%,b", "n,a", "n,b"]))
    assert table.series[2].static_covariates.iloc[0].tolist() == ["n", "a"]


@pytest.mark.parametrize("role", ["past_covariates", "future_covariates"])
@pytest.mark.parametrize("codes", [["0", "a", "b"], ["0", "a", "a"], ["", "Easter", "None"]])
def test_text_covariates_are_categories(read, role, codes):
    cells = [codes[1], *[codes[0]] * 8, codes[2]]
    table = read(frame(day=DAYS, holiday=cells).to_csv(index=False), **{role: "holiday"})
    known, numbers = table.layout.categories["holiday"], getattr(table, role)[0].values()[:, 0]
    assert [known[int(number)] for number in numbers] == cells
    assert (table.categorical_covariates, known[0]) == (["holiday"], codes[0])


def test_rows_after_the_last_value_are_a_plan():
    rows = frame(day=DAYS, promo=np.arange(10) % 2).assign(y=[*range(7), *[np.nan] * 3])
    table = read_table(rows.drop(index=2), future_covariates="promo")
    assert (len(table.series[0]), len(table.future_covariates[0])) == (7, 10)
    assert np.isfinite(table.future_covariates[0].values()).all()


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
