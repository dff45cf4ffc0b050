"""Dates are read in one spelling and put on a grid, without moving a value in time."""

import numpy as np
import pandas as pd
import pytest


def csv(times, name="when"):
    return f"{name};y\n" + "".join(f"{time};{i}.5\n" for i, time in enumerate(times))


def assert_at(table, expected):
    """Row i of `csv` must lie at expected[i], and every other step must be missing."""
    observed = table.series[0].to_series().dropna().sort_values()
    assert observed.index.tolist() == list(expected)


HOURS = pd.date_range("2021-01-12 09:00", periods=30, freq="h")
DAYS = pd.date_range("2021-01-05", periods=30)
MONTHS = pd.date_range("1949-01", periods=300, freq="MS")


@pytest.mark.parametrize(
    ("times", "spelling"),
    [
        *((DAYS, s) for s in ("%d.%m.%Y", "%m/%d/%Y", "%m/%d/%y", "%Y/%m/%d", "%Y%m%d", "%d%b%Y")),
        *((DAYS, s) for s in ("%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y", "%Y-%m-%d 00:00:00")),
        *((HOURS, s) for s in ("%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%d.%m.%Y, %H:%M")),
        *((HOURS, s) for s in ("%Y-%m-%d %H:%M:%S.%f", "%b %d %Y %I%p")),
        *((MONTHS, s) for s in ("%Y-%m", "%b %Y", "%b-%y", "%m/%Y", "%YM%m")),
        (pd.date_range("2020-12-07", periods=9, freq="7D"), "%G-W%V"),
    ],
)
def test_spellings_with_one_reading_need_no_option(read, times, spelling):
    assert_at(read(csv(times.strftime(spelling))), times)


def test_quarters_start_on_their_first_day(read):
    quarters = pd.period_range("2019Q3", periods=6, freq="Q")
    assert_at(read(csv(quarters)), quarters.to_timestamp())


def test_monthly_dates_with_two_readings_are_refused_until_the_order_is_given(read):
    months = pd.date_range("2020-01", periods=12, freq="MS")
    content = csv(months.strftime("%d/%m/%Y"))
    with pytest.raises(ValueError, match=r"row 3.*date_order=.dmy.` for 2020-02-01"):
        read(content)
    assert_at(read(content, date_order="dmy"), months)
    assert_at(read(content, date_order="mdy"), pd.date_range("2020-01-01", periods=12))


def test_the_date_order_never_swaps_iso_dates(read):
    assert_at(read(csv(DAYS[:7].strftime("%Y-%m-%d")), date_order="dmy"), DAYS[:7])


@pytest.mark.parametrize("odd", ["2021-02-30", "20/01/2021", "now", "2021-01-20 25:00", "44216"])
def test_an_odd_date_is_named_by_row(read, odd):
    times = DAYS.strftime("%Y-%m-%d").tolist()
    times[15] = odd
    with pytest.raises(ValueError, match=f"row 17, column 'when': '{odd}'"):
        read(csv(times))


def test_day_and_month_are_not_swapped_row_by_row(read):
    with pytest.raises(ValueError, match="row 4"):
        read(csv(["13/01/2021", "14/01/2021", "01/15/2021", "16/01/2021"]))


def test_years_stay_numbers(read):
    assert (
        read(csv(range(1990, 2020, 5), "Year"))
        .series[0]
        .time_index.equals(pd.RangeIndex(1990, 2020, 5))
    )


def test_serial_dates_are_pointed_out_and_read_by_option(read):
    assert "date_format='excel'" in " ".join(read(csv(range(44201, 44231), "date")).notes)
    serials = [f"{44208.375 + i / 24:.6f}" for i in range(30)]
    assert_at(read(csv(serials, "date"), date_format="excel"), HOURS)
    seconds = HOURS.as_unit("s").astype("int64")
    assert_at(read(csv(seconds, "timestamp"), date_format="unix"), HOURS)


@pytest.mark.parametrize("start", ["2021-03-27", "2021-10-30"])
def test_hours_across_a_clock_change_have_no_gap_or_repeat(read, start):
    times = pd.date_range(start, periods=60, freq="h", tz="Europe/Berlin")
    table = read(csv(times))
    assert table.layout.utc
    assert table.series[0].time_index.equals(times.tz_convert(None))


def test_days_across_a_clock_change_keep_their_dates(read):
    times = pd.date_range("2021-03-20", periods=20, tz="Europe/Berlin")
    assert read(csv(times)).series[0].time_index.equals(times.tz_localize(None))


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London"])
@pytest.mark.parametrize("start", ["2021-03-20", "2021-10-20"])
def test_local_midnights_written_in_utc_move_by_an_hour_at_most(read, zone, start):
    times = pd.date_range(start, periods=20, tz=zone).tz_convert("UTC")
    index = read(csv(times)).series[0].time_index
    assert abs(index - times.tz_localize(None)).max() == pd.Timedelta(hours=1)


def test_months_written_as_fractions_are_not_steps(read):
    content = csv(MONTHS[:30].strftime("%Y.%m"), "month")
    with pytest.raises(ValueError, match="date_format"):
        read(content)
    assert_at(read(content, date_format="%Y.%m"), MONTHS[:30])


def test_times_with_and_without_an_offset_do_not_mix(read):
    with pytest.raises(ValueError, match=r"row 4.*offset"):
        read(csv(["2021-01-01 01:00+01:00", "2021-01-01 02:00+01:00", "2021-01-01 03:00"]))


@pytest.mark.parametrize("clock", ["%H:%M", "%H.%M.%S"])
def test_a_date_column_and_a_clock_column_are_joined(read, clock):
    assert_at(read(csv(HOURS.strftime(f"%d/%m/%Y;{clock}"), "Date;Time")), HOURS)


@pytest.mark.parametrize(
    "freq",
    "250ms 15min h D 2D B W-SUN 4W-WED 30D MS ME BMS BME 2MS QS-FEB QE-DEC YS-JUL YE-DEC".split(),  # noqa: SIM905
)
def test_the_frequency_survives_gaps_and_shuffling(read, freq):
    rng = np.random.default_rng(0)
    full = pd.date_range("2001-01-01", periods=40, freq=freq)
    kept = full[rng.permutation(np.delete(np.arange(40), [3, 4, 17, 30]))]
    table = read(csv(kept))
    assert table.series[0].time_index.equals(full)
    assert table.series[0].freq == full.freq
    assert_at(table, kept)
    assert "added 4 rows" in " ".join(table.notes)


@pytest.mark.parametrize("day", [15, 30])
def test_mid_month_dates_are_monthly(read, day):
    table = read(csv([month + pd.DateOffset(day=day) for month in MONTHS[:14]]))
    assert_at(table, MONTHS[:14])
    assert table.layout.day_of_month == day


@pytest.mark.parametrize("stray", ["2250-12-31", "1970-01-01"])
def test_a_stray_date_is_refused_before_rows_are_added(read, stray):
    times = [*pd.date_range("2021-01-01", periods=30, freq="s"), stray]
    for options in ({}, {"freq": "s"}):
        with pytest.raises(ValueError, match=f"row 32.*'{stray}'.*would add"):
            read(csv(times), **options)


def test_a_stray_date_cannot_set_the_frequency(read):
    with pytest.raises(ValueError, match=r"row 3.*century"):
        read(csv(["2020-01-10", "2250-12-31"]))


def test_one_time_off_the_grid_does_not_halve_the_step(read):
    content = csv([*HOURS, "2021-01-12 10:30"])
    with pytest.raises(ValueError, match=r"row 32.*freq"):
        read(content)
    assert_at(read(content, freq="h", duplicates="first"), HOURS)


def test_repeated_times_are_refused_or_merged(read):
    content = csv([*DAYS, DAYS[1]])
    with pytest.raises(ValueError, match=r"row 32.*row 3\..*duplicates"):
        read(content)
    table = read(content, duplicates="mean")
    assert table.series[0].values()[1, 0] == (1.5 + 30.5) / 2
    assert "merged 1 row" in " ".join(table.notes)


@pytest.mark.parametrize("freq", ["D", "W", "MS", "ME", "QS", "QE-NOV", "YS"])
def test_a_given_frequency_sums_like_pandas(read, freq):
    hours = np.random.default_rng(0).integers(0, 20_000, 100)
    times = pd.Timestamp("2020-02-10") + pd.to_timedelta(hours, "h")
    expected = pd.Series(np.arange(100) + 0.5, times).resample(freq).sum()
    found = read(csv(times), freq=freq, duplicates="sum", fill=0.0).series[0].to_series()
    assert found.to_dict() == expected.to_dict()


@pytest.mark.parametrize(
    "options", [{}, {"time_column": "WEEK"}, {"time_column": ["week", "year"]}]
)
def test_weeks_run_on_over_new_year(read, options):
    mondays = pd.date_range("2020-10-05", periods=30, freq="W-MON")
    assert_at(read(csv(mondays.strftime("%G;%V"), "YEAR;WEEK"), **options), mondays)
    assert_at(read(csv(mondays.strftime("%G%V"), "WEEK")), mondays)


@pytest.mark.parametrize(("year", "last", "first_day"), [(2014, 53, "09-28"), (2015, 52, "10-04")])
def test_us_epidemic_weeks_have_no_gap_or_repeat(read, year, last, first_day):
    weeks = [f"{year};{w}" for w in range(40, last + 1)] + [f"{year + 1};{w}" for w in range(1, 9)]
    sundays = pd.date_range(f"{year}-{first_day}", periods=len(weeks), freq="7D")
    assert_at(read(csv(weeks, "YEAR;WEEK")), sundays)


@pytest.mark.parametrize("weeks", [[*range(40, 53), *range(1, 9)], [*range(1, 53)] * 2])
def test_weeks_without_a_year_are_not_sorted_into_one(read, weeks):
    with pytest.raises(ValueError, match="starts the count again"):
        read(csv(weeks, "week"))
    assert len(read(csv(weeks, "week"), no_time=True, ignore="week").series[0]) == len(weeks)


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y"])
def test_years_of_months_have_one_even_reading(read, spelling):
    assert_at(table := read(csv(MONTHS[:30].strftime(spelling))), MONTHS[:30])
    assert "date_order" in str(table)


def test_a_start_and_an_end_with_their_clocks_give_the_start(read):
    spans = HOURS.strftime("%d.%m.%Y;%H:%M;") + HOURS.shift(1).strftime("%d.%m.%Y;%H:%M")
    assert_at(read(csv(spans, "Start date;Start time;End date;End time")), HOURS)


def test_hour_24_ends_its_day(read):
    hours = pd.date_range("2021-01-13 01:00", periods=48, freq="h")
    rows = [f"2021-01-{13 + i // 24};{i % 24 + 1}" for i in range(48)]
    assert_at(read(csv(rows, "Date;Hour")), hours)


def test_trading_hours_keep_the_local_clock_across_a_clock_change(read):
    hours = pd.date_range("2021-03-22", periods=24 * 14, freq="h", tz="Europe/Berlin")
    hours = hours[hours.indexer_between_time("9:00", "17:00")]
    assert_at(read(csv(hours)), hours.tz_localize(None))
