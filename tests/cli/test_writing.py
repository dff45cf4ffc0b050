"""What is written reads back as the same series, and is safe to open in a spreadsheet."""

import csv

import numpy as np
import pandas as pd
import pytest

from darts_timevae.cli.options import ReadOptions
from darts_timevae.cli.reading import read_table
from darts_timevae.cli.writing import Sample, write_samples

TIMES = {
    "days": pd.date_range("2021-01-01", periods=9).strftime("%Y-%m-%d"),
    "mid-month": [f"2021-{month:02}-15" for month in range(1, 10)],
    "the 30th": [f"2021-{month:02}-{28 if month == 2 else 30}" for month in range(1, 10)],
    "month ends": pd.date_range("2021", periods=9, freq="ME").strftime("%Y-%m-%d"),
    "utc": pd.date_range("2021-03-28", periods=9, freq="h", tz="UTC").astype(str),
    "steps": range(10, 55, 5),
    "fractions": [f"{i / 20:g}" for i in range(9)],
}


def write(table, path, source=False):
    batches = [
        [Sample(s, i + 1, table.ids[i] if source else None)] for i, s in enumerate(table.series)
    ]
    write_samples(path, batches, table.layout)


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


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_batches_of_a_long_table_read_back_equal(read, tmp_path, suffix):
    values = np.random.default_rng(0).normal(size=(3, 9)) * 1e-9
    rows = [
        f"{key},{day},{values[k, i]:.12g},{i}"
        for k, key in enumerate(["007,01,2.5", "NA,02,3", "7,01,4"])
        for i, day in enumerate(TIMES["days"])
    ]
    table = read("\n".join(["id,zip,area,ds,y,n", *rows]))
    write(table, path := tmp_path / f"out{suffix}", source=True)
    again = read_table(path, ReadOptions(ignore=["twin_of"]))
    assert again.ids == [("007_twin_1",), ("NA_twin_2",), ("7_twin_3",)]
    assert again.series == table.series
    if suffix == ".parquet":
        assert pd.read_parquet(path)["n"].dtype.kind == "i"


def test_names_never_become_formulas(read, tmp_path):
    rows = [f"{key},@x,{day},{-i}" for key in ("=1+1", "-5") for i, day in enumerate(TIMES["days"])]
    table = read("\n".join(["id,+kind,ds,=SUM(A1)", *rows]))
    write(table, path := tmp_path / "out.csv", source=True)
    cells = {cell for row in csv.reader(path.read_text().splitlines()) for cell in row}
    assert {cell for cell in cells if cell[0] in "=+-@"} == {f"-{i}" for i in range(1, 9)}
    assert read_table(path, ReadOptions(ignore=["twin_of"])).series == table.series


def test_the_added_id_never_replaces_a_column(read, tmp_path):
    write(read("series_id,y\n1.5,2\n2.5,3\n"), tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["series_id"].tolist() == [1.5, 2.5]
