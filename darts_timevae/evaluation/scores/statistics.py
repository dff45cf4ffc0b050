"""Gaps in distribution, autocorrelation and cross-correlation, component by component."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from darts_timevae.evaluation.samples import Comparison
from darts_timevae.evaluation.verdicts import DEVIATIONS, SMALLEST_LIMIT, Score, worst_gap
from darts_timevae.evaluation.windows import standardised

_N_SLICES = 200  # Half a percent each, so that rare spikes fill a slice of their own.

# Maps windows to (aspect, component, entry). Each aspect of a component gets a limit of its own.
Profile = Callable[[np.ndarray], np.ndarray]


def distribution_gap(pair: Comparison) -> Score:
    """Wasserstein distance between values, and between steps, in units of their real spread."""
    real = pair.real.values
    step_size = np.sqrt(np.square(np.diff(real, axis=1)).mean(axis=(0, 1), dtype=float))
    spread = np.stack([real.std(axis=(0, 1), dtype=float), step_size])
    spread = np.where(spread > 0, spread, 1)[..., None]

    def profile(windows: np.ndarray) -> np.ndarray:
        return np.stack([_slice_means(windows), _slice_means(np.diff(windows, axis=1))]) / spread

    return _judge(pair, profile, np.mean)


def autocorrelation_gap(pair: Comparison) -> Score:
    """Largest difference between mean autocorrelations, over lags up to half a window."""
    return _judge(pair, lambda windows: autocorrelation(windows)[None], np.max)


def cross_correlation_gap(pair: Comparison) -> Score:
    """Largest difference between correlations of two components, overall and within windows."""
    if len(pair.series.components) == 1:
        return Score(obstacle="there is only one component")

    def profile(windows: np.ndarray) -> np.ndarray:
        both = np.stack([cross_correlation(windows), _mean_products(standardised(windows))])
        return both * (1 - np.eye(windows.shape[2]))

    # A broken component spoils one entry of every other, so the mean says which is to blame.
    return _judge(pair, profile, np.max, blame=np.mean)


def autocorrelation(windows: np.ndarray) -> np.ndarray:
    """Return (component, lag) from lag 1, averaged over windows, whatever their level or size."""
    scores = standardised(windows).transpose(2, 0, 1)
    n, length, _ = windows.shape
    products = np.ascontiguousarray(scores.transpose(0, 2, 1)) @ np.ascontiguousarray(scores)
    lags = range(1, length // 2 + 1)
    return np.stack([products.trace(lag, 1, 2) for lag in lags], axis=1) / (n * length)


def cross_correlation(windows: np.ndarray) -> np.ndarray:
    """Return Pearson's correlations over all points, with 0 for a constant component."""
    return _mean_products(standardised(windows.reshape(1, -1, windows.shape[2])))


def _judge(
    pair: Comparison, profile: Profile, reduce: Callable, blame: Callable | None = None
) -> Score:
    """Grade each gap between the sides against those between parts of the real side."""
    real = pair.real.values
    differences = np.abs(profile(real) - profile(pair.synthetic.values))
    gaps = reduce(differences, axis=2)
    chance = [
        reduce(np.abs(profile(real[one]) - profile(real[other])), axis=2)
        for one, other in pair.splits
    ]
    references = np.mean(chance, axis=0)
    limits = np.maximum(references + DEVIATIONS * np.std(chance, axis=0), SMALLEST_LIMIT)
    score = worst_gap(gaps, references, limits, pair.series.components)
    if blame is None or not score.component:
        return score
    culprit = np.where(gaps > limits, blame(differences, axis=2), -1).max(axis=0).argmax()
    return replace(score, component=pair.series.components[culprit])


def _slice_means(windows: np.ndarray) -> np.ndarray:
    """Means of equal slices of the sorted points: unlike quantiles, they keep the far tails."""
    points = np.sort(np.ascontiguousarray(windows.reshape(-1, windows.shape[2]).T), axis=1)
    points = points.repeat(-(-_N_SLICES // points.shape[1]), axis=1)
    edges = np.arange(_N_SLICES + 1) * points.shape[1] // _N_SLICES
    return np.add.reduceat(points, edges[:-1], axis=1, dtype=float) / np.diff(edges)


def _mean_products(scores: np.ndarray) -> np.ndarray:
    points = scores.reshape(-1, scores.shape[2])
    return points.T @ points / len(points)
