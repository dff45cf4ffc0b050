"""Gaps in distribution, autocorrelation and cross-correlation, component by component."""

from collections.abc import Callable

import numpy as np

from darts_timevae.evaluation.findings import LIKE_REAL, Finding, grade
from darts_timevae.evaluation.pairs import Pair

# With plenty of data even trivial gaps exceed chance, so no limit is tighter than this.
_SMALLEST_LIMIT = 0.1
_DEVIATIONS = 3.5
_N_SLICES = 200

# Maps windows to (aspect, component, entry). Each aspect of a component gets a limit of its own.
Profile = Callable[[np.ndarray], np.ndarray]


def distribution_gap(pair: Pair) -> Finding:
    """Wasserstein distance between values, and between steps, in units of their real spread."""
    real = pair.real.values
    spread = np.stack(
        [real.std(axis=(0, 1), dtype=float), _root_mean_square(np.diff(real, axis=1))]
    )
    spread = np.where(spread > 0, spread, 1)[..., None]

    def profile(windows: np.ndarray) -> np.ndarray:
        return np.stack([_slice_means(windows), _slice_means(np.diff(windows, axis=1))]) / spread

    return _judge(pair, profile, np.mean)


def autocorrelation_gap(pair: Pair) -> Finding:
    """Largest difference between mean autocorrelations, over lags up to half a window."""
    return _judge(pair, lambda windows: autocorrelation(windows)[None], np.max)


def cross_correlation_gap(pair: Pair) -> Finding:
    """Largest difference between correlations of two components, overall and within windows."""
    if len(pair.components) == 1:
        return Finding.not_measurable()

    def profile(windows: np.ndarray) -> np.ndarray:
        both = np.stack([cross_correlation(windows), _mean_products(_standardised(windows))])
        return both * (1 - np.eye(windows.shape[2]))

    # A broken component spoils one entry of every other, so the mean says which is to blame.
    return _judge(pair, profile, np.max, blame=np.mean)


def autocorrelation(windows: np.ndarray) -> np.ndarray:
    """Return (component, lag) from lag 1, averaged over windows, whatever their level or size."""
    scores = _standardised(windows).transpose(2, 0, 1)
    n, length, _ = windows.shape
    products = np.ascontiguousarray(scores.transpose(0, 2, 1)) @ np.ascontiguousarray(scores)
    lags = range(1, length // 2 + 1)
    return np.stack([products.trace(lag, 1, 2) for lag in lags], axis=1) / (n * length)


def cross_correlation(windows: np.ndarray) -> np.ndarray:
    """Return Pearson's correlations over all points, with 0 for a constant component."""
    return _mean_products(_standardised(windows.reshape(1, -1, windows.shape[2])))


def _judge(
    pair: Pair, profile: Profile, reduce: Callable, blame: Callable | None = None
) -> Finding:
    """Report the largest gap among those with the worst verdict."""
    real = pair.real.values
    differences = np.abs(profile(real) - profile(pair.synthetic.values))
    gaps = reduce(differences, axis=2)
    chance = [
        reduce(np.abs(profile(real[one]) - profile(real[other])), axis=2)
        for one, other in pair.splits
    ]
    references = np.mean(chance, axis=0)
    limits = np.maximum(references + _DEVIATIONS * np.std(chance, axis=0), _SMALLEST_LIMIT)
    far = 2 * limits
    severity = (gaps > limits).astype(int) + (gaps > far)
    worst = np.unravel_index(np.where(severity == severity.max(), gaps, -1).argmax(), gaps.shape)
    culprit = worst[1]
    if blame is not None:
        culprit = np.where(severity > 0, blame(differences, axis=2), -1).max(axis=0).argmax()
    verdict = grade(gaps[worst], limits[worst], far[worst])
    return Finding(
        float(gaps[worst]),
        float(references[worst]),
        float(limits[worst]),
        verdict,
        component="" if verdict == LIKE_REAL else pair.components[culprit],
        by_component=(gaps / limits).max(axis=0),
    )


def _slice_means(windows: np.ndarray) -> np.ndarray:
    """Means of equal slices of the sorted points: unlike quantiles, they keep the far tails."""
    points = np.sort(np.ascontiguousarray(windows.reshape(-1, windows.shape[2]).T), axis=1)
    points = points.repeat(-(-_N_SLICES // points.shape[1]), axis=1)
    edges = np.arange(_N_SLICES + 1) * points.shape[1] // _N_SLICES
    return np.add.reduceat(points, edges[:-1], axis=1, dtype=float) / np.diff(edges)


def _standardised(windows: np.ndarray) -> np.ndarray:
    # Taking off the first value makes a flat window exactly zero, which its rounded mean may not.
    centred = windows - windows[:, :1]
    centred -= centred.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.square(centred).mean(axis=1, keepdims=True))
    return centred / np.where(spread > 0, spread, 1)


def _mean_products(scores: np.ndarray) -> np.ndarray:
    points = scores.reshape(-1, scores.shape[2])
    return points.T @ points / len(points)


def _root_mean_square(windows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(windows).mean(axis=(0, 1), dtype=float))
