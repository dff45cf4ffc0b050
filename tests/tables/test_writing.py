"""What is written reads back as the same series, and is safe to open in a spreadsheet."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from darts_timevae import read_table, write_table

TIMES = {
    "days": pd.date_range("2021-01-01", periods=9).strftime("%Y-%m-%d"),
    "mid-month": [f"2021-{month:02}-15" for month in range(1, 10)],
    "the 30th": [f"2021-{month:02}-{28 if month == 2 else 30}" for month in range(1, 10)],
    "month ends": pd.date_range("2021", periods=9, freq="ME").strftime("%Y-%m-%d"),
    "utc": pd.date_range("2021-03-28", periods=9, freq="h", tz="UTC").astype(str),
    "steps": range(10, 55, 5),
    "fractions": [f"{i / 20:g}" for i in range(9)],
}


def marked(table, twins):
    return [
        one.with_metadata({"synthetic": True} | ({**one.metadata, "source": i} if twins else {}))
        for i, one in enumerate(table.series)
    ]


def write(table, path, source=False):
    return write_table(marked(table, source), path, like=table)


def assert_same(panel, expected):
    assert [one.with_metadata(None) for one in panel] == [x.with_metadata(None) for x in expected]


@pytest.mark.parametrize("times", TIMES)
def test_a_wide_table_comes_back_with_only_an_id_added(read, tmp_path, times):
    lines = ["n,time,x", *(f"{i},{t},{1e9 + i + 0.125}" for i, t in enumerate(TIMES[times]))]
    write(read("\n".join(lines)), tmp_path / "out.csv")
    expected = [f"series_id,{lines[0]}", *(f"synthetic_1,{line}" for line in lines[1:])]
    assert (tmp_path / "out.csv").read_text().splitlines() == expected


@pytest.mark.parametrize(
    ("header", "spell", "freq"),
    [
        ("Month,Year", lambda t: f"{t.month},{t.year}", "MS"),
        ("year,quarter", lambda t: f"{t.year},{t.quarter}", "QS"),
        ("year,month,day,hour", lambda t: f"{t.year},{t.month},{t.day},{t.hour}", "h"),
        ("YEAR,WEEK", lambda t: "{},{}".format(*t.isocalendar()), "W-MON"),
        ("year,doy", lambda t: f"{t.year},{t.dayofyear}", "D"),
        ("date,hr", lambda t: f"{t.date()},{t.hour}", "h"),
    ],
)
def test_a_time_in_parts_is_joined_and_split_again(read, tmp_path, header, spell, freq):
    times = pd.date_range("2020-12-31", periods=60, freq=freq)
    lines = [f"{header},y", *(f"{spell(t)},{i % 7}" for i, t in enumerate(times))]
    write(table := read("\n".join(lines)), tmp_path / "out.csv")
    assert table.series[0].time_index.equals(times)
    written = (tmp_path / "out.csv").read_text().splitlines()
    assert [line.partition(",")[2] for line in written] == lines


def test_a_date_and_a_clock_stay_in_two_columns(read, tmp_path):
    write(read("Date;Time;y\n13/01/2021;23:00;1\n14/01/2021;00:00;2\n"), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "synthetic_1,2021-01-13,23:00:00,1"


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".xlsx", ".parquet"])
def test_a_long_table_reads_back_equal(read, tmp_path, suffix):
    values = np.random.default_rng(0).normal(size=(3, 9)) * 1e-9
    rows = [
        f"{key},{day},{values[k, i]:.12g},{i}"
        for k, key in enumerate(["007,01,2.5", "NA,02,3", "7,01,4"])
        for i, day in enumerate(TIMES["days"])
    ]
    table = read("\n".join(["id,zip,area,ds,y,n", *rows]))
    write(table, path := tmp_path / f"out{suffix}", source=True)
    again = read_table(path, ignore="twin_of")
    assert again.ids == [("007_twin_1",), ("NA_twin_1",), ("7_twin_1",)]
    assert_same(again.series, table.series)
    if suffix == ".parquet":
        assert pd.read_parquet(path)["n"].dtype.kind == "i"


def test_names_never_become_formulas(read, tmp_path):
    rows = [f"{key},@x,{day},{-i}" for key in ("=1+1", "-5") for i, day in enumerate(TIMES["days"])]
    table = read("\n".join(["id,+kind,ds,=SUM(A1)", *rows]))
    write(table, path := tmp_path / "out.csv", source=True)
    cells = {cell for row in csv.reader(path.read_text().splitlines()) for cell in row}
    assert {cell for cell in cells if cell[0] in "=+-@"} == {f"-{i}" for i in range(1, 9)}
    assert_same(read_table(path, ignore="twin_of").series, table.series)
    write(table, path := tmp_path / "out.xlsx", source=True)
    cells = [cell for row in openpyxl.load_workbook(path).active for cell in row]
    assert {"=1+1", "=SUM(A1)"} <= {cell.value for cell in cells if cell.data_type == "s"}
    assert not [cell for cell in cells if cell.data_type == "f"]


def test_the_added_id_never_replaces_a_column(read, tmp_path):
    write(read("series_id,y\n1.5,2\n2.5,3\n"), tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["series_id"].tolist() == [1.5, 2.5]


def stores():
    days, rng = pd.date_range("2024-01-01", periods=12), np.random.default_rng(0)
    keys = pd.MultiIndex.from_product(
        [["north", "south"], [7, 8], days], names=["area", "item", "day"]
    )
    columns = {"sold": rng.poisson(9, 48), "sky": rng.choice(["sun", "rain"], 48)}
    return keys.to_frame(index=False).assign(**columns, price=rng.random(48))


def test_a_data_frame_comes_back_as_it_was():
    frame = stores().drop(index=5).reset_index(drop=True)
    table = read_table(frame, past_covariates="sky", future_covariates="price")
    covariates = {name: getattr(table, name) for name in ("past_covariates", "future_covariates")}
    back = write_table(table.series, like=table, **covariates)
    pd.testing.assert_frame_equal(back, frame, check_dtype=False)
    assert back["sold"].dtype.kind == back["item"].dtype.kind == "i"


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_real_new_and_twin_series_keep_shared_keys_and_stay_apart(tmp_path, suffix):
    table = read_table(stores())
    panel = [*table.series, *marked(table, True), *marked(table, True), *marked(table, False)]
    frame = write_table(panel, path := tmp_path / f"out{suffix}", like=table)
    assert set(frame["area"]) == {"north", "south"}
    assert frame["series_id"].nunique() == len(read_table(path).series) == 16
    assert set(frame["twin_of"].dropna()) < set(frame["series_id"])


def test_samples_are_written_as_median_and_intervals_and_never_rounded():
    table = read_table(stores()[["day", "sold"]][:12])
    real = table.series[0]
    paths = real.with_times_and_values(real.time_index, np.tile(np.arange(101) / 4, (12, 1, 1)))
    frame = write_table(paths, like=table, levels=[50])
    assert frame.iloc[0, 1:].to_dict() == {"sold": 12.5, "sold_low_50": 6.25, "sold_high_50": 18.75}


def test_series_from_elsewhere_give_a_wide_table(wavy):
    assert write_table(wavy(3)).columns.tolist() == ["time", "a"]
    assert write_table([wavy(1), wavy(1)])["series_id"].tolist() == ["series_1", "series_2"]


def test_the_file_that_was_read_is_not_replaced(read, tmp_path):
    table = read("y,remark\n1,first\n2,second\n")
    with pytest.raises(ValueError, match="Name another"):
        write_table(table.series, tmp_path / "in.csv", like=table)


HOURS = pd.date_range("2024-01-01", periods=24 * 35, freq="h")
DAYS, MONTHS = pd.date_range("2024", periods=70), pd.date_range("2015", periods=70, freq="MS")
OPEN = (HOURS.hour >= 8) & (HOURS.hour < 18)


@pytest.mark.parametrize(
    "times",
    [
        HOURS[OPEN],
        HOURS[OPEN & (HOURS.weekday < 5)],
        HOURS[OPEN & (HOURS.weekday + (HOURS.hour > 12) < 6)],
        DAYS[DAYS.weekday != 6],
        MONTHS[MONTHS.month != 8],
    ],
)
def test_times_that_never_occur_stay_absent_and_chance_gaps_do_not(times):
    table = read_table(pd.DataFrame({"time": times.delete([5, 17, 18]), "y": 1.5}))
    full = table.series[0].with_values(np.ones((len(table.series[0]), 1)))
    assert write_table(full, like=table)["time"].tolist() == times.tolist()


def test_a_twin_has_the_opening_days_of_its_own_source():
    shops = {"a": DAYS, "b": DAYS[DAYS.weekday != 2]}
    table = read_table(
        pd.concat(pd.DataFrame({"id": k, "day": d, "y": 1.5}) for k, d in shops.items())
    )
    twins = [one.with_values(np.ones((len(one), 1))) for one in marked(table, True)]
    assert write_table(twins, like=table).groupby("twin_of").size().tolist() == [70, 60]
