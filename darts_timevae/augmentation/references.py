"""The forecasts that a user could make in place of training a model."""

import warnings
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.models import ExponentialSmoothing
from darts.utils.utils import SeasonalityMode, generate_index

from darts_timevae.augmentation.alignment import (
    by_frequency,
    calendar_of,
    interpolated,
    known_ahead,
    on_steps_of,
)
from darts_timevae.augmentation.folds import NUM_SAMPLES, Fold
from darts_timevae.augmentation.training_set import Entry
from darts_timevae.data.seasons import period
from darts_timevae.models import TimeVAEForecaster

Reference: TypeAlias = Callable[[Fold, int], list[TimeSeries]]
"""Given a fold and a seed, forecasts `fold.n_steps` for each series of `fold.scored`."""

SEASONAL_NAIVE = "seasonal naive"
_LONGEST_OPTIMISED_SEASON = 24  # Optimising the start of more seasons is slow, and fits noise.
_SMOOTHED_STEPS = 1000  # Earlier ones cost time, and the smoother has forgotten them.
_SMOOTHING_PARAMETERS = 5  # Seasons add one each, and one more.


def calendar_season(series: TimeSeries) -> int:
    """Return the shortest usual cycle for the frequency of `series`, or 1 if it has none."""
    return min(map(period, calendar_of(series).natural_seasons()), default=1)


# Each of the next five maps a (time, component) history with gaps to a forecast of `n` steps.


def _naive(history: np.ndarray, n: int, season_length: int, seed: int) -> np.ndarray:
    return seasonal_naive(history, n, 1)


def seasonal_naive(history: np.ndarray, n: int, season_length: int, seed: int = 0) -> np.ndarray:
    """Repeat the last observed value of each season, or the last value if a cycle is not full."""
    season_length = season_length if season_length <= len(history) else 1
    by_season = pd.DataFrame(history).groupby(np.arange(len(history)) % season_length)
    cycle = interpolated(by_season.ffill().to_numpy())[-season_length:]
    return cycle[np.arange(n) % season_length]


def _mean(history: np.ndarray, n: int, season_length: int, seed: int) -> np.ndarray:
    return np.tile(np.nanmean(history, axis=0), (n, 1))


def _drift(history: np.ndarray, n: int, season_length: int, seed: int) -> np.ndarray:
    """Extend the line through the first and the last observed value."""
    values, steps = interpolated(history), np.arange(len(history))[:, None]
    last = np.where(np.isnan(history), 0, steps).max(axis=0)
    slope = (values[-1] - values[0]) / np.maximum(last, 1)
    return values[-1] + slope * (len(history) + np.arange(n)[:, None] - last)


def _smoothing(history: np.ndarray, n: int, season_length: int, seed: int) -> np.ndarray:
    """Damped Holt-Winters, with samples. It is seasonal from two cycles on."""
    values = interpolated(history)[-max(_SMOOTHED_STEPS, 4 * season_length) :]
    spare = len(values) - _SMOOTHING_PARAMETERS  # With none, it cannot size its noise.
    if spare <= 0:
        return _naive(history, n, season_length, seed)
    seasonal = 1 < season_length <= min(len(values) / 2, spare - 2)
    heuristic = seasonal and season_length > _LONGEST_OPTIMISED_SEASON
    model = ExponentialSmoothing(
        damped=True,
        seasonal=SeasonalityMode.ADDITIVE if seasonal else SeasonalityMode.NONE,
        seasonal_periods=season_length if seasonal else 1,
        kwargs={"initialization_method": "heuristic" if heuristic else "estimated"},
        random_state=seed,
    )
    columns = []
    for column in values.T:
        with warnings.catch_warnings(action="ignore"):  # Its optimiser often stops short.
            point = model.fit(TimeSeries.from_values(column)).predict(n).all_values()
            samples = model.predict(n, NUM_SAMPLES, random_state=seed).all_values()
        # Sampling error in the median would count against it.
        columns.append(point + samples - np.median(samples, axis=2, keepdims=True))
    return np.concatenate(columns, axis=1)


def _pretrained(fold: Fold, seed: int) -> list[TimeSeries]:
    """`TimeVAEForecaster`, fitted on the series of each frequency."""
    forecasts, n = dict[int, TimeSeries](), fold.n_steps
    for group in by_frequency(dict(enumerate(fold.train.entries))):
        scored = [i for i in group if i < len(fold.positions)]  # These come first.
        series, plans = [one.series for one in group.values()], None
        if all(_is_planned(one, n * (i in scored)) for i, one in group.items()):
            plans = [one.future_covariates for one in group.values()]
        if scored:
            model = TimeVAEForecaster(seed).fit(series, future_covariates=plans)
            series, plans = series[: len(scored)], plans[: len(scored)] if plans else None
            paths = model.predict(n, series, future_covariates=plans, num_samples=NUM_SAMPLES)
            forecasts.update(zip(scored, paths, strict=True))
    return [forecasts[i] for i in sorted(forecasts)]


def _is_planned(entry: Entry, n: int) -> bool:
    """Whether future covariates are known on every step of the target, and on `n` more."""
    plan = entry.future_covariates
    known = plan is not None and np.isfinite(on_steps_of(entry.series, plan)).all()
    return bool(known) and known_ahead(entry, n) == n


def _for_each_series(forecast: Callable[[np.ndarray, int, int, int], np.ndarray]) -> Reference:
    def reference(fold: Fold, seed: int) -> list[TimeSeries]:
        forecasts = []
        for one, season_length in zip(fold.scored.series, fold.seasons, strict=True):
            history = one.values(copy=False).astype(float)
            values = np.atleast_3d(forecast(history, fold.n_steps, season_length, seed))
            floor = np.where((history < 0).any(axis=0), -np.inf, 0.0)
            times = generate_index(one.end_time(), length=fold.n_steps + 1, freq=one.freq)[1:]
            forecasts.append(one.with_times_and_values(times, np.maximum(values, floor[:, None])))
        return forecasts

    return reference


NAIVE_REFERENCES: dict[str, Reference] = {
    "naive": _for_each_series(_naive),
    SEASONAL_NAIVE: _for_each_series(seasonal_naive),
    "mean": _for_each_series(_mean),
    "drift": _for_each_series(_drift),
}
REFERENCES: dict[str, Reference] = {
    **NAIVE_REFERENCES,
    "exponential smoothing": _for_each_series(_smoothing),
    "TimeVAEForecaster": _pretrained,
}
"""The rows of a comparison that are neither the user's model nor an augmented one, by name."""
