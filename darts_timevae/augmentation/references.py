"""Forecasts that need no training, and the error scale that they define."""

import numpy as np
from darts import TimeSeries

from darts_timevae.augmentation.alignment import calendar_of
from darts_timevae.data.seasons import period


def calendar_season(series: TimeSeries) -> int:
    """Return the shortest usual cycle for the frequency of `series`, or 1 if it has none."""
    return min(map(period, calendar_of(series).natural_seasons()), default=1)


def seasonal_naive(history: np.ndarray, n: int, season_length: int) -> np.ndarray:
    """Repeat the last cycle of (time, component) `history` for `n` steps."""
    cycle = history[-season_length:]
    return cycle[np.arange(n) % len(cycle)]


def naive_forecasts(history: np.ndarray, n: int, season_length: int) -> dict[str, np.ndarray]:
    """Return each reference forecast of `n` steps by its name."""
    forecasts = {"naive": seasonal_naive(history, n, 1)}
    if season_length > 1:
        forecasts["seasonal naive"] = seasonal_naive(history, n, season_length)
    return forecasts | {"mean": np.tile(history.mean(axis=0), (n, 1))}


def mase_scale(history: np.ndarray, season_length: int) -> np.ndarray:
    """Return the seasonal naive forecast's mean absolute error on `history`, per component."""
    history = history.astype(float)
    return np.abs(history[season_length:] - history[:-season_length]).mean(axis=0)
