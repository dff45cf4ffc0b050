import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries

from darts_timevae.data.schema import Schema
from darts_timevae.data.seasons import find_seasons, pick_window


def found(values, freq=None):
    index = (
        pd.date_range("2020", periods=len(values), freq=freq)
        if freq
        else pd.RangeIndex(len(values))
    )
    schema, panel, _ = Schema.fit(TimeSeries(index, values), None, None)
    return find_seasons(panel, schema.calendar)


@pytest.mark.parametrize(
    ("freq", "period", "length"),
    [("MS", 12, 60), ("QS", 4, 32), ("D", 7, 70), ("B", 5, 60), ("h", 24, 200), ("D", 10, 200),
     (None, 5, 60), (None, 17, 300), (None, 50, 400)],
)  # fmt: skip
@pytest.mark.parametrize("smooth", [True, False])
def test_a_planted_season_is_found_on_top_of_a_trend(freq, period, length, smooth):
    rng, t = np.random.default_rng(0), np.arange(length)
    profile = np.sin(2 * np.pi * t / period) if smooth else rng.normal(size=period)[t % period]
    assert found(profile / profile.std() + 0.05 * t + 0.3 * rng.normal(size=length), freq) == [
        (period, 1)
    ]


def test_a_day_and_a_week_are_both_found():
    rng, t = np.random.default_rng(0), np.arange(24 * 7 * 6)
    values = np.sin(2 * np.pi * t / 24) + (t // 24 % 7 > 4) + 0.2 * rng.normal(size=len(t))
    assert found(values, "h")[:2] == [(24, 1), (7, 24)]


@pytest.mark.parametrize("walk", [False, True])
def test_noise_and_random_walks_rarely_get_a_season(walk):
    draws = np.random.default_rng(0).normal(size=(60, 300))
    assert sum(bool(found(one)) for one in (draws.cumsum(1) if walk else draws)) <= 1


def test_the_window_holds_whole_cycles_but_fits_the_series():
    assert pick_window(np.array([500]), [(12, 1)]) == 36
    assert pick_window(np.array([500]), [(7, 1), (52, 7)]) == 28
    assert pick_window(np.array([15, 20, 900]), [(12, 1)]) == 20
