"""A regressor for Darts' lagged rows that takes the level out of each row first."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, clone

_LEAST_SPREAD = 0.02


class Levelled(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Fit `estimator` on rows less the mean of their last season, component by component.

    Parameters
    ----------
    estimator
        A regressor with several outputs.
    season_length
        How many of the latest lags make the level.
    n_components
        Darts lays out both lags and labels step by step, with this many values for each step.
    divide
        Whether to also divide by the standard deviation of the row's lags, plus 0.02.
    """

    def __init__(
        self, estimator: Any, season_length: int, n_components: int = 1, divide: bool = False
    ) -> None:
        self.estimator, self.season_length = estimator, season_length
        self.n_components, self.divide = n_components, divide

    def fit(self, lags: np.ndarray, labels: np.ndarray) -> Self:
        level, spread = self._units(lags)
        inputs, outputs = (_flat((self._steps(one) - level) / spread) for one in (lags, labels))
        self.estimator_ = clone(self.estimator)
        self.estimator_.fit(inputs, outputs[:, 0] if outputs.shape[1] == 1 else outputs)
        return self

    def predict(self, lags: np.ndarray) -> np.ndarray:
        level, spread = self._units(lags)
        outputs = self.estimator_.predict(_flat((self._steps(lags) - level) / spread))
        return _flat(self._steps(outputs) * spread + level)

    def _steps(self, rows: np.ndarray) -> np.ndarray:
        """Return (row, step, component), in double precision since levelled lags are collinear."""
        return np.asarray(rows, float).reshape(len(rows), -1, self.n_components)

    def _units(self, lags: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        steps = self._steps(lags)
        level = steps[:, -self.season_length :].mean(axis=1, keepdims=True)
        return level, steps.std(axis=1, keepdims=True) + _LEAST_SPREAD if self.divide else 1.0


def _flat(steps: np.ndarray) -> np.ndarray:
    return steps.reshape(len(steps), -1)
