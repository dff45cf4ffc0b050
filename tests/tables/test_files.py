"""Files as people save them read like a clean file, or are refused with the way out."""

import gzip
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from darts_timevae import read_table
from darts_timevae.tables import files

DAYS = pd.date_range("2021-01-05", periods=12)
VALUES = np.array([[950.0 + 37 * i % 100, (7 * i % 23 - 4) / 4] for i in range(12)])
ROWS = [f"{day:%Y-%m-%d},{a:.0f},{b}" for day, (a, b) in zip(DAYS, VALUES, strict=True)]
HEADER = "date,#Passengers,Heart rate"
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators in data only": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "empty first column": "".join(f",{line}\n" for line in [HEADER, *ROWS]),
    "blank rows": "\n\n".join([HEADER, *ROWS[:5], ",,", *ROWS[5:]]),
    "title": "Sales, by day\nExported,2024-01-05\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "title with commas": "Sales, in euros, net, daily\n" + GERMAN,
    "excel hint": "sep=;\n" + GERMAN,
    "unicode minus": CLEAN.replace(",-", ",\u2212"),
    "spaced thousands": re.sub(r",1(\d{3}),", ",1\u00a0\\1,", CLEAN),
    "grouped thousands": re.sub(r",1(\d{3}),", r',"1,\1",', CLEAN),
    "german thousands": re.sub(r";1(\d{3});", r";1.\1;", GERMAN),
    "remarks": CLEAN + "\nSource: our tills\nProvisional,,\n",
    "descending": "\n".join([HEADER, *ROWS[::-1]]),
    "unsorted": "\n".join([HEADER, *ROWS[1::2], *ROWS[::2]]),
    "pandas index": "\n".join([f",{HEADER}", *(f"{2 * i},{row}" for i, row in enumerate(ROWS))]),
    "row numbers": "\n".join([f"No,{HEADER}", *(f"{i},{row}" for i, row in enumerate(ROWS, 1))]),
}


def assert_clean(table):
    (series,) = table.series
    assert series.components.tolist() == ["#Passengers", "Heart rate"]
    assert series.time_index.equals(DAYS)
    np.testing.assert_array_equal(series.values(), VALUES)


@pytest.mark.parametrize("name", SAME)
def test_variants_read_like_the_clean_file(read, name):
    assert_clean(read(SAME[name]))


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("title", "skipped 2 rows above the header in row 4"),
        ("blank rows", "skipped 13 blank rows"),
        ("descending", "sorted"),
        ("row numbers", "left out 'No'"),
    ],
)
def test_what_is_skipped_is_reported(read, name, note):
    assert note in " ".join(read(SAME[name]).notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no data"),
        (HEADER, "no rows of data"),
        ("\n".join(ROWS), "no header.*header_row"),
        (CLEAN + "Total,1,2", "row 14, column 'date': 'Total'"),
        (CLEAN + ",1,2", "row 14, column 'date': an empty cell"),
        (CLEAN + CLEAN, "row 14, column 'date': 'date'"),
        ("\n".join([HEADER, "day,people,bpm", *ROWS]), "rows 1 and 2.*header_row"),
        ("\n".join([HEADER, ",people,", *ROWS]), "row 2"),
        (CLEAN.replace(",950,", ",about 950,"), "row 2, column '#Passengers': 'about 950'"),
        ("Title\n\n" + CLEAN.replace("0.75", "#DIV/0!"), "row 5, column 'Heart rate': '#DIV/0!'"),
        (CLEAN.replace("0.75", "inf"), "row 3, column 'Heart rate': 'inf'"),
        (CLEAN.replace("0.75", "1e999"), "row 3, column 'Heart rate'"),
        (CLEAN.replace("0.75", "1_0"), "row 3, column 'Heart rate'"),
        (CLEAN.replace("0.75", "0,75"), "row 3 has 4 cells"),
        (CLEAN.replace("0.75", '"0.75'), "row 3, column 'Heart rate'.*quote"),
        (CLEAN.replace("Heart rate", "#Passengers"), "repeats the name"),
        (CLEAN.replace("0.75", '"-4,25"', 1), "row 3.*decimal mark"),
        ('y\n"1,234"\n"2,345"\n', "row 2.*two readings.*decimal"),
        ("y\n950\n1.200\n1.350\n", "row 3.*two readings"),
        ("id,2020-01,2020-02,2020-03\na,1,2,3\nb,4,5,6\n", "Transpose"),
        ("a,b\n" + "".join(f"{i % 3},{i % 4}\n" for i in range(12)) + "12,18", "row 14.*totals"),
        (CLEAN.replace("rate", "raté").encode("cp1252"), "encoding"),
        (CLEAN.encode("utf-16"), "encoding"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (re.sub(r",1(\d{3}),", r',"1,\1",', CLEAN), {"decimal": "."}),
        (re.sub(r";1(\d{3});", r";1.\1;", GERMAN), {"decimal": ","}),
        ("when,how many,how fast\n" + CLEAN, {"header_row": 2}),
        (CLEAN, {"time_column": [" DATE"], "columns": ["#passengers", "heart_rate"]}),
    ],
)
def test_options_settle_what_is_ambiguous(read, content, options):
    assert_clean(read(content, **options))


def test_a_file_without_a_header_loses_no_row(read):
    series = read("\n".join(ROWS), header_row=0).series[0]
    np.testing.assert_array_equal(series.values(), VALUES)


def test_a_thousands_mark_must_group_by_three(read):
    with pytest.raises(ValueError, match="row 3"):
        read('y\n1.5\n"-4,25"\n', decimal=".")


def test_numbers_keep_every_digit(read):
    values = np.random.default_rng(0).normal(size=50) * np.logspace(-30, 30, 50)
    table = read("y\n" + "\n".join(map(str, values.tolist())))
    np.testing.assert_array_equal(table.series[0].univariate_values(), values)


def test_a_blank_line_in_a_single_column_is_a_missing_value(read):
    table = read("Heart rate\n61\n\n63\nNA\n65\n\n\n")
    assert table.layout.values == ["Heart rate"]
    np.testing.assert_array_equal(table.series[0].univariate_values(), [61, np.nan, 63, np.nan, 65])


def test_missing_markers_match_by_value_or_by_text(read):
    table = read("a;b\n-200;1\n-200,0;?\n3,5;-2000\n", missing=["-200", "?"])
    np.testing.assert_array_equal(
        table.series[0].values().T, [[np.nan] * 2 + [3.5], [1, np.nan, -2000]]
    )
    assert "3 cells" in " ".join(table.notes)


def test_a_marker_in_the_first_row_is_not_a_header(read):
    series = read("y\n?\n4\n2\n7\n", missing=["?"]).series[0]
    np.testing.assert_array_equal(series.univariate_values(), [np.nan, 4, 2, 7])


def test_the_column_numbers_of_pandas_are_a_header(read):
    series = read(pd.DataFrame(VALUES, DAYS).to_csv()).series[0]
    np.testing.assert_array_equal(series.values(), VALUES)


def test_short_rows_are_reported(read):
    table = read(CLEAN.replace(",0.75", ""))
    assert np.isnan(table.series[0].values()[1, 1])
    assert "1 row shorter than the header, first row 3" in " ".join(table.notes)


def test_row_numbers_run_on_across_chunks(read, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK_CELLS", 50)
    with pytest.raises(ValueError, match="row 3002, column 'y'"):
        read("y\n" + "1\n" * 3000 + "x\n")


@pytest.mark.parametrize("index", ["column", "index", "period"])
def test_parquet_reads_like_csv(tmp_path, index):
    frame = pd.DataFrame(VALUES, DAYS.rename("date"), ["#Passengers", "Heart rate"])
    frame = {"column": frame.reset_index(), "index": frame, "period": frame.to_period()}[index]
    frame.to_parquet(tmp_path / "in.parquet")
    assert_clean(read_table(tmp_path / "in.parquet"))


def test_a_damaged_parquet_file_is_named(tmp_path):
    (tmp_path / "in.parquet").write_text(CLEAN)
    with pytest.raises(ValueError, match=r"in\.parquet: not a readable Parquet"):
        read_table(tmp_path / "in.parquet")


FRAME = pd.DataFrame(VALUES, DAYS.rename("date"), ["#Passengers", "Heart rate"])


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.reset_index(),
        FRAME.reset_index().astype(str),
        FRAME.reset_index().convert_dtypes(),
        FRAME.reset_index().astype("category"),
        FRAME.reset_index().assign(date=DAYS.date),
        FRAME.tz_localize("Asia/Tokyo"),
        FRAME.reset_index().set_index("date", drop=False),
    ],
)
def test_a_data_frame_reads_like_csv_and_is_not_changed(frame):
    before = frame.copy()
    assert_clean(read_table(frame))
    pd.testing.assert_frame_equal(frame, before)


def test_typed_columns_are_not_guessed_again():
    frame = pd.DataFrame({"day": DAYS[:3], "y": [950, 1.2, 1.35]})
    assert read_table(frame, decimal=",").series[0].values()[1, 0] == 1.2
    assert read_table(frame.astype({"y": "float32"})).series[0].dtype == "float32"


def test_a_packed_file_reads_like_a_plain_one(tmp_path):
    (path := tmp_path / "in.csv.gz").write_bytes(gzip.compress(SAME["title with commas"].encode()))
    assert_clean(read_table(path))


def test_a_workbook_reads_like_csv_from_the_chosen_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "in.xlsx") as book:
        pd.DataFrame({"Exported in": [2024]}).to_excel(book, sheet_name="Cover")
        FRAME.to_excel(book, sheet_name="Sales", startrow=2, startcol=1)
        book.sheets["Sales"]["B1"] = "A title"
        (2 * FRAME).to_excel(book, sheet_name="Plan")
    assert_clean(table := read_table(path))
    assert "'Plan'" in str(table)
    np.testing.assert_array_equal(read_table(path, sheet="plan").series[0].values(), 2 * VALUES)
    with pytest.raises(ValueError, match="among 'Cover', 'Sales', 'Plan'"):
        read_table(path, sheet="Costs")


@pytest.mark.parametrize("name", ["in.csv.gz", "in.xlsx"])
@pytest.mark.parametrize("content", [CLEAN.encode(), gzip.compress(CLEAN.encode())[:-20]])
def test_a_damaged_archive_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}: not a"):
        read_table(tmp_path / name)


def test_files_that_expand_hugely_are_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "ANY_EXPANSION_BYTES", 1000)
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(b"y\n" + b"1\n" * 100_000))
    with zipfile.ZipFile(tmp_path / "in.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 200_000)
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="expands"):
            read_table(path)


def test_short_rows_under_a_vast_header_are_not_padded(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_PADDING", 10_000)
    with pytest.raises(ValueError, match="differ in length"):
        read(",".join(f"c{i}" for i in range(500)) + "\n1" * 500, header_row=1)


def test_a_stray_cell_far_out_does_not_fill_the_rectangle(tmp_path):
    book = openpyxl.Workbook()
    for row in [["y"], [1], [2]]:
        book.active.append(row)
    book.active["XFD2000"] = "x"
    book.save(tmp_path / "in.xlsx")
    with pytest.raises(ValueError, match="row 2000"):
        read_table(tmp_path / "in.xlsx")


def test_one_error_lists_every_problem_and_its_advice_works(read):
    content = CLEAN.replace(",950,", ",-,").replace(",0.75", ",#DIV/0!") + ROWS[5]
    with pytest.raises(ValueError, match="3 problems") as caught:
        read(content)
    assert "--" not in str(caught.value)
    advice = re.findall(r"`(missing|duplicates)=(.*?)`", str(caught.value))
    assert advice == [("missing", "['-']"), ("missing", "['#DIV/0!']"), ("duplicates", "'sum'")]
    assert (
        np.isnan(read(content, missing=["-", "#DIV/0!"], duplicates="sum").series[0].values()).sum()
        == 2
    )


@pytest.mark.parametrize(
    "options", [{"duplicates": "max"}, {"decimal": ";"}, {"fill": np.inf}, {"header_row": -1}]
)
def test_a_bad_option_is_named(read, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read(CLEAN, **options)
