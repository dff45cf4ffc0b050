"""How much synthetic data `ratio="auto"` adds, and how many twins each series gets."""

import numpy as np
from darts import TimeSeries

_POINTS = 30_000  # Synthetic points to aim for. Twins help scarce data, and blur plentiful data.
_SHORT = 100  # Steps. A longer series counts for more than its points.
_MOST_VALUES = 5_000_000  # Bounds time and memory where there are many components
_MOST = 50.0  # Bounds them where series are very short
_LEAST = 2.0  # Less than this changes errors by about as much as it risks.


def auto_ratio(panel: list[TimeSeries]) -> float:
    """Synthetic points per real one: many when data is scarce, and none when it is plentiful.

    Long series count for more than their points. They show a forecaster how level and season
    move, which is what twins would otherwise add.
    """
    lengths = np.array([len(series) for series in panel])
    worth = np.sum(lengths * np.sqrt(np.maximum(lengths / _SHORT, 1)))
    ratio = min(_POINTS / worth, _MOST_VALUES / (lengths.sum() * panel[0].width), _MOST)
    return float(ratio) if ratio >= _LEAST else 0.0


def twin_counts(
    lengths: np.ndarray, ratio: float, at_least: int, rng: np.random.Generator
) -> np.ndarray:
    """Share out ``ratio * len(lengths)`` twins as evenly as possible.

    Regression models weigh a series by its length and torch models weigh all alike. Spreading
    the left-over twins evenly from short to long series makes `ratio` hold for both.
    """
    n_real = len(lengths)
    each, left_over = divmod(max(int(ratio * n_real + 0.5), at_least), n_real)
    by_length = np.lexsort((rng.random(n_real), lengths))
    counts = np.full(n_real, each)
    if left_over:
        counts[by_length[((np.arange(left_over) + 0.5) * n_real / left_over).astype(int)]] += 1
    return counts
