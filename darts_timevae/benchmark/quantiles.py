"""Quantile forecasts, and their scores."""

from typing import NamedTuple

import numpy as np

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
MEDIAN = QUANTILES.index(0.5)


class Forecast(NamedTuple):
    """Forecasts of several series."""

    point: np.ndarray
    """(series, step, component)."""
    quantiles: np.ndarray
    """(series, step, component, quantile), at `QUANTILES`."""


def quantiles_of(samples: np.ndarray) -> np.ndarray:
    """Replace the last axis, of samples, by one of `QUANTILES`."""
    return np.moveaxis(np.quantile(samples, QUANTILES, axis=-1), 0, -1)


def pinball(quantiles: np.ndarray, actuals: np.ndarray) -> np.ndarray:
    """Return the pinball loss at each of `actuals`, as a mean over `QUANTILES`."""
    errors, levels = actuals[..., None] - quantiles, np.array(QUANTILES)
    return np.maximum(levels * errors, (levels - 1) * errors).mean(axis=-1)


def coverage(quantiles: np.ndarray, actuals: np.ndarray) -> float:
    """Return the share of `actuals` in the 80% interval, its ends included."""
    return float(((quantiles[..., 0] <= actuals) & (actuals <= quantiles[..., -1])).mean())
