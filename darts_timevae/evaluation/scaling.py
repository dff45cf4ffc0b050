"""The scale on which everything is scored: the real range of each component becomes [0, 1]."""

from typing import NamedTuple

import numpy as np


class UnitRange(NamedTuple):
    """Minimum and range of each real component."""

    low: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, real: np.ndarray) -> "UnitRange":
        """Measure `real`, whose last axis is the component. NaNs are ignored."""
        points = real.reshape(-1, real.shape[-1])
        low = np.nanmin(points, axis=0).astype(np.float64)
        span = np.nanmax(points, axis=0) - low
        # A constant has no range, so departures from it are measured against its size.
        return cls(low, np.where(span > 0, span, np.where(low != 0, np.abs(low), 1.0)))

    def scale(self, values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """Return `dtype` values, scaled in float64 so that a large offset costs no precision."""
        shifted = values - self.low
        shifted /= self.span
        return shifted.astype(dtype, copy=False)
