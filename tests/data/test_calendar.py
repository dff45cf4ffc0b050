import numpy as np
import pandas as pd
import pytest
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from darts_timevae.data.calendar import Calendar

CLOSED = offsets.CustomBusinessDay(holidays=["2020-01-20"])


def dated(freq, periods=50, start="2020-01-06", unit="us"):
    index = pd.date_range(start, periods=periods, freq=freq, unit=unit)
    return Calendar(index.freq, index[0], index[-1]), index


@pytest.mark.parametrize("freq", ["D", "7h", "W-FRI", "ME", "QS", "B", "bh", "SMS", CLOSED])
def test_positions_and_stamps_undo_each_other(freq):
    calendar, index = dated(freq)
    assert calendar.span == 50
    np.testing.assert_array_equal(calendar.position(index.to_numpy()), np.arange(50))
    np.testing.assert_array_equal(calendar.stamps(index[0], np.arange(50)), index)
    for made, at in zip(calendar.indexes(index[2], np.array([0, 9]), 5), (2, 11), strict=True):
        pd.testing.assert_index_equal(made, index[at : at + 5])


@pytest.mark.parametrize(
    ("freq", "season", "field"),
    [
        ("h", (24, 1), lambda index: index.hour),
        ("h", (7, 24), lambda index: index.dayofweek),
        ("D", (7, 1), lambda index: index.dayofweek),
        ("D", (12, 30), lambda index: index.month - 1),
        (CLOSED, (5, 1), lambda index: index.dayofweek),
        ("ME", (12, 1), lambda index: index.month - 1),
        ("QE", (4, 1), lambda index: index.quarter - 1),
    ],
)
@pytest.mark.parametrize("start", ["1931-05-13", "2019-12-11"])
def test_seasons_are_read_from_the_stamps(freq, season, field, start):
    calendar, index = dated(freq, 400, start)
    np.testing.assert_array_equal(calendar.season_index(index.to_numpy(), season), field(index))


def test_weeks_of_the_year_do_not_drift():
    calendar, index = dated("W", 52 * 40)
    week = calendar.season_index(index.to_numpy(), (52, 1))
    assert set(index[week == 0].month) == {1}
    assert set(index[week == 51].month) == {12}


def test_an_offset_of_one_day_has_the_seasons_of_daily_data():
    assert dated(pd.DateOffset(days=1))[0].natural_seasons() == [(7, 1), (52, 7)]


@pytest.mark.parametrize("freq", ["9ms", "64ms", "40s", "min", "h"])
def test_a_daily_profile_has_few_slots_that_fill_the_day(freq):
    slots, steps = dated(freq)[0].natural_seasons()[0]
    assert slots <= 288
    assert slots * steps * pd.Timedelta(to_offset(freq)) == pd.Timedelta(days=1)


@pytest.mark.parametrize(
    ("ours", "theirs", "same"),
    [
        ("D", "24h", True),
        ("W-MON", "W-SUN", True),
        ("MS", "ME", True),
        ("B", CLOSED, True),
        ("bh", "bh", True),
        ("B", "D", False),
        ("B", offsets.CustomBusinessDay(weekmask="1111110"), False),
        ("bh", "SMS", False),
        ("MS", "QS", False),
    ],
)
def test_frequencies_match_by_the_size_of_their_steps(ours, theirs, same):
    calendar = dated(ours)[0]
    assert calendar.accepts(to_offset(theirs)) is same
    assert not calendar.accepts(1)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("2020-01-15", "next date that is: 2020-01-31"),
        ("soon", "Pass a timestamp"),
        (2020, "Pass a timestamp"),
        (pd.NaT, "Pass a timestamp"),
        ("2261-12-31", "do not fit in dates of unit 'ns'"),
        ("2500-01-31", "do not fit in dates of unit 'ns'"),
    ],
)
def test_a_start_that_cannot_be_honoured_is_refused(start, message):
    with pytest.raises(ValueError, match=message):
        dated("ME", unit="ns")[0].index(start, 24)


@pytest.mark.parametrize("start", ["2020", 1.5, True, np.int64(2**63 - 2)])
def test_an_integer_index_needs_an_integer_start_that_fits(start):
    with pytest.raises(ValueError, match="`start`"):
        Calendar(1, 0, 9).index(start, 5)


def test_a_start_in_a_time_zone_keeps_its_clock_time():
    index = dated("h")[0].index(pd.Timestamp("2020-06-01 09:00", tz="Asia/Tokyo"), 2)
    assert index[0] == pd.Timestamp("2020-06-01 09:00")


def test_only_a_frequency_can_be_restored():
    state = dated("D")[0].state()
    state["freq"]["type"] = "__class__"
    with pytest.raises(ValueError, match="not a frequency"):
        Calendar.restore(state)
