"""How much synthetic data `ratio="auto"` adds."""

import numpy as np
from darts import TimeSeries

_POINTS = 30_000
_MOST_VALUES = 5_000_000
_LEAST, _MOST = 2.0, 50.0


def auto_ratio(panel: list[TimeSeries]) -> float:
    """Synthetic points per real one: many when data is scarce, and none when it is plentiful.

    Long series count for more than their points. They show a forecaster how level and season
    move, which is what twins would otherwise add.
    """
    lengths = np.array([len(series) for series in panel])
    worth = np.sum(lengths * np.sqrt(np.maximum(lengths / 100, 1)))
    ratio = min(_POINTS / worth, _MOST_VALUES / (lengths.sum() * panel[0].width), _MOST)
    # Less than this changes errors by about as much as it risks.
    return float(ratio) if ratio >= _LEAST else 0.0
