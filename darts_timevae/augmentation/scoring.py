"""The error, bias and interval coverage of one forecast, on observed values only."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from darts import TimeSeries

INTERVAL = 0.8  # Whose coverage is shown. Short backtests have too few misses to judge a wider one.


def mase_scale(history: np.ndarray, season_length: int) -> np.ndarray:
    """Return the seasonal naive forecast's mean absolute error on `history`, per component."""
    history = history.astype(float)
    misses = np.abs(history[season_length:] - history[:-season_length])
    return np.nansum(misses, axis=0) / np.maximum((~np.isnan(misses)).sum(axis=0), 1)


@dataclass(frozen=True)
class Scorer:
    """Scores forecasts of one series.

    Attributes
    ----------
    series
        The whole series, with its gaps.
    last_origin
        The steps that scale the default MASE. One scale for all origins keeps them comparable.
    """

    series: TimeSeries
    last_origin: int
    season_length: int
    metric: Callable[..., float] | None
    metric_kwargs: Mapping[str, Any]

    def __call__(self, forecast: TimeSeries, n_samples: int) -> dict[str, Any]:
        """Score `forecast`. The metric gets it with `n_samples`, like those of the user's model."""
        first = self.series.time_index.get_loc(forecast.start_time())
        actual = self.series[first : first + len(forecast)]
        values, samples = actual.values(copy=False), forecast.all_values(copy=False)
        observed, median = ~np.isnan(values), np.median(samples, axis=2)
        whole = self.series.values(copy=False)
        if self.metric is None:
            history = whole[: self.last_origin]
            scale = mase_scale(history, self._lag(history))
            error: Any = _relative(np.abs(median - values), scale)[observed].mean()
        else:
            if forecast.n_samples != n_samples:
                forecast = forecast.with_values(median[..., None].repeat(n_samples, axis=2))
            error = self.metric(actual, forecast, **self._options(self.metric, self.series[:first]))
        coverage = np.nan
        if samples.shape[2] > 1:
            low, high = np.quantile(samples, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=2)
            coverage = ((low <= values) & (values <= high))[observed].mean()
        bias = _relative(median - values, np.nanmean(np.abs(whole), axis=0))[observed].mean()
        return {"error": error, "bias": float(bias), "coverage": float(coverage)}

    def _options(self, metric: Callable[..., float], history: TimeSeries) -> dict[str, Any]:
        takes, options = inspect.signature(metric).parameters, dict[str, Any]()
        if "insample" in takes:
            options["insample"] = history
        if "m" in takes and "m" not in getattr(metric, "keywords", {}):  # A `partial` has those.
            options["m"] = self._lag(history.values(copy=False))
        return options | dict(self.metric_kwargs)

    def _lag(self, history: np.ndarray) -> int:
        """The season length, unless `history` holds no two values that far apart."""
        lag = self.season_length
        return lag if np.isfinite(history[lag:] - history[:-lag]).any(axis=0).all() else 1


def _relative(misses: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return misses / np.where(scale > 0, scale, 1.0)
