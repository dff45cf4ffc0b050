"""Every kind of time index survives fitting, generating, saving and loading."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries import offsets
from pandas.tseries.holiday import FR

from darts_timevae import TimeVAE

# NumPy 2.2 warns about the week mask that it made itself.
pytestmark = pytest.mark.filterwarnings(
    "error", "ignore:In future, it will be an error for 'np.bool'"
)

HOLIDAYS = ["2020-01-20", "2020-02-17"]
ALIASES = "D 2D 7h 5min 250ms 9ms us B 2B bh ME MS 5ME BME SME SMS W-WED 2W-TUE QE QS-FEB YE YS-JUL"
FREQUENCIES = {alias: alias for alias in [*ALIASES.split(), "WOM-2TUE", "RE-N-DEC-MON"]} | {
    "holidays": offsets.CustomBusinessDay(holidays=HOLIDAYS),
    "Sunday to Thursday": offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu"),
    "week as a list": offsets.CustomBusinessDay(weekmask=[1, 1, 1, 0, 0, 1, 0]),
    "NumPy calendar": offsets.CustomBusinessDay(calendar=np.busdaycalendar("1111001", HOLIDAYS)),
    "lunch break": offsets.BusinessHour(start=["08:00", "14:00"], end=["12:00", "18:00"]),
    "mornings": offsets.CustomBusinessHour(start="08:30", end="12:30", holidays=HOLIDAYS),
    "last open day": offsets.CustomBusinessMonthEnd(holidays=["2020-01-31"]),
    "normalised": offsets.MonthEnd(normalize=True),
    "offset in months": pd.DateOffset(months=1),
    "offset in days": pd.DateOffset(days=3),
    "offset in both": pd.DateOffset(months=1, days=2),
    "first Friday": pd.DateOffset(months=1, day=1, weekday=FR(1)),
}
INDEXES = {
    **{name: pd.date_range("2020-01-15", periods=40, freq=f) for name, f in FREQUENCIES.items()},
    **{
        f"unit {unit}": pd.date_range("2020", periods=40, freq="h", unit=unit, name="when")
        for unit in ("s", "ms", "us", "ns")
    },
    "nanoseconds": pd.date_range("2020", periods=40, freq="ns", unit="ns"),
    "from the 31st": pd.date_range("2020-01-31", periods=40, freq=pd.DateOffset(months=1)),
    "month ends at noon": pd.date_range("2020-01-31 12:00", periods=40, freq="ME"),
    "before 1677": pd.date_range("1500", periods=40, freq="YS", unit="s"),
    "stepped and negative": pd.RangeIndex(-31, 169, 5, name="step"),
    "named by a tuple": pd.RangeIndex(40, name=("run", 1)),
    "beyond float precision": pd.RangeIndex(2**60, 2**60 + 40),
}


def fit(series, **options):
    return TimeVAE(8, max_steps=1, random_state=0, **options).fit(series)


@pytest.mark.parametrize("name", INDEXES)
def test_the_index_is_kept(name, wavy, tmp_path):
    if getattr(INDEXES[name], "unit", "ns") != "ns" and pd.__version__.startswith("2."):
        pytest.skip("Other units than ns need pandas 3.")
    real = wavy(INDEXES[name])
    index, model = real.time_index, fit(real)
    model.save(tmp_path / "model")
    for one in (model, TimeVAE.load(tmp_path / "model")):
        for new in one.generate(n_series=6):
            at = index.get_loc(new.start_time())
            pd.testing.assert_index_equal(new.time_index, index[at : at + 8])
        (late,) = one.generate(length=20, start=index[13])
        pd.testing.assert_index_equal(late.time_index, index[13:33])
        pd.testing.assert_index_equal(one.generate(real)[0].time_index, index)


def test_weeks_that_start_on_different_days_form_one_panel(wavy):
    panel = [wavy(pd.date_range("2020", periods=20, freq=freq)) for freq in ("W-SUN", "W-WED")]
    model = fit(panel)
    assert {new.freq_str for new in model.generate(n_series=5)} == {"W-SUN"}
    assert [twin.freq_str for twin in model.generate(panel)] == ["W-SUN", "W-WED"]


def test_shops_with_different_holidays_form_one_panel(wavy):
    panel = [wavy(INDEXES["holidays"]), wavy(INDEXES["B"])]
    for real, twin in zip(panel, fit(panel).generate(panel), strict=True):
        assert twin.time_index.equals(real.time_index)


def test_units_may_differ_within_a_panel(wavy):
    panel = [wavy(INDEXES["unit s"]), wavy(INDEXES["unit ns"])]
    assert [twin.time_index.unit for twin in fit(panel).generate(panel)] == ["s", "ns"]


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize(
    "indexes",
    [
        [pd.date_range(start, periods=30, freq="ms") for start in ("2000", "2024")],
        [pd.RangeIndex(start, start + 30) for start in (0, 10**15)],
    ],
)
def test_recordings_far_apart_do_not_list_the_steps_between_them(indexes, recipe, wavy):
    for new in fit([wavy(index) for index in indexes], recipe=recipe).generate(n_series=10):
        assert indexes[0][0] <= new.start_time() < new.end_time() <= indexes[1][-1]
        assert len(new) == 8


def test_a_season_follows_the_date_asked_for(wavy):
    index = pd.date_range("2015", periods=72, freq="MS")
    real = wavy(index)
    real = real.with_values(real.values() + 50 * (index.month == 12)[:, None])
    model = TimeVAE(24, max_steps=60, random_state=0).fit(real)
    for start in ("2030-01", "2030-06"):
        (new,) = model.generate(length=12, start=start, noise=False)
        assert new.time_index[new.values().argmax()].month == 12
