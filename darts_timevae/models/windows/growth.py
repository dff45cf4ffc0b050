"""How the level and spread of windows move over the life of their series.

The prior knows which states occur, but not when. This moves a drawn state to its date.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from darts_timevae.data.panel import group_mean

_CLEAR = 0.3  # The share of a coordinate's variance that age must explain
_RIDGE = 0.01


@dataclass
class Growth:
    slopes: np.ndarray  # (coordinate,): the change over a whole life, and 0 where none is clear
    reader: np.ndarray  # (coordinate,): tells from a state the age that it looks
    doubt: float  # What that misses by
    center: np.ndarray | None  # Of a lone series. Those of a panel each have their own.

    @classmethod
    def fit(cls, states: np.ndarray, ages: np.ndarray, series: np.ndarray) -> Self | None:
        """Fit to the (window, coordinate) `states` of windows of those `ages` and `series`."""
        means = group_mean(states, series, series.max() + 1)[0]
        moves = states - means[series]
        slopes = ages @ moves / max(ages @ ages, 1e-9)
        clear = np.square(slopes) * (ages @ ages) > _CLEAR * np.square(moves).sum(0) + 1e-300
        if not clear.any():
            return None
        gram, reader = moves[:, clear].T @ moves[:, clear], np.zeros(len(slopes))
        reader[clear] = np.linalg.solve(
            gram + _RIDGE * np.diag(gram.diagonal()), ages @ moves[:, clear]
        )
        return cls(
            slopes * clear,
            reader,
            float(np.std(ages - moves @ reader)),
            means[0] if len(means) == 1 else None,
        )

    def move(self, states: np.ndarray, ages: np.ndarray, rng: np.random.Generator) -> None:
        """Condition (series, hop, coordinate) `states` on (series, hop) `ages`, in place."""
        center = states.mean(1, keepdims=True) if self.center is None else self.center
        looks = (states - center) @ self.reader + self.doubt * rng.standard_normal((len(states), 1))
        states += (ages - looks)[..., None] * self.slopes
