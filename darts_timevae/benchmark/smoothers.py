"""Classical ways to fill and to smooth one series, which `impute` and `denoise` must beat."""

import numpy as np
import pandas as pd
from statsmodels.nonparametric.smoothers_lowess import lowess
from statsmodels.tsa.seasonal import STL

_AVERAGE_WIDTHS = range(3, 27, 2)
_LOESS_STEPS = 7
_FILLING_ROUNDS = 10


def linear_interpolation(values: np.ndarray) -> np.ndarray:
    steps, observed = np.arange(len(values)), ~np.isnan(values)
    return np.interp(steps, steps[observed], values[observed])


def seasonal_interpolation(values: np.ndarray, season_length: int) -> np.ndarray:
    """Take out STL's season, interpolate, and put it back."""
    filled = linear_interpolation(values)
    # STL needs a whole series, and the straight lines of the first guess flatten its season.
    for _ in range(_FILLING_ROUNDS if season_length > 1 else 0):
        _, season = _stl(filled, season_length, robust=False)
        filled = linear_interpolation(values - season) + season
    return filled


def best_moving_average(values: np.ndarray, original: np.ndarray) -> np.ndarray:
    """Return the centred moving average that is closest to `original`, which no user knows."""
    averages = (
        pd.Series(values).rolling(width, min_periods=1, center=True).mean().to_numpy()
        for width in _AVERAGE_WIDTHS
    )
    return min(averages, key=lambda average: float(np.abs(average - original).mean()))


def trend_and_season(values: np.ndarray, season_length: int, robust: bool) -> np.ndarray:
    """Return STL's trend plus its season, or a LOESS trend alone where there is no season."""
    if season_length > 1:
        return np.add(*_stl(values, season_length, robust))
    share, steps = min(_LOESS_STEPS / len(values), 1), np.arange(len(values))
    return lowess(values, steps, frac=share, it=3 if robust else 0, return_sorted=False)


def _stl(values: np.ndarray, season_length: int, robust: bool) -> tuple[np.ndarray, np.ndarray]:
    # Over a few cycles, statsmodels' default season is so flexible that it takes in the noise.
    parts = STL(values, period=season_length, seasonal=11, seasonal_deg=0, robust=robust).fit()
    return parts.trend, parts.seasonal
