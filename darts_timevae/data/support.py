"""The open interval that a series lives in: amounts above 0, shares below 1, percentages."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from darts_timevae.data.rules import Rules

_CEILINGS = (100.0, 1.0)
_SATURATED = 3  # So many values on a ceiling show that it is one. Min-max scaling gives just one.


@dataclass(frozen=True)
class Support:
    """Values within a margin of a limit are bent so that they never reach it.

    Clipping would give zeros and ones, on which Gamma, LogNormal and Beta likelihoods fail.
    """

    floor_margin: np.ndarray  # (component,), and 0 unless all values are positive
    ceiling: np.ndarray
    ceiling_margin: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """Read it from (time, component) `values`, which may have gaps."""
        ceiling = np.full(values.shape[1], np.inf)
        for j, column in enumerate(values.T):
            known = column[~np.isnan(column)]
            quarter = max(len(known) // 4, 1)
            heading = 2 * known[-quarter:].mean() - known[-3 * quarter :][:quarter].mean()
            for limit in _CEILINGS:
                below = known.max() < limit or np.sum(known == limit) >= _SATURATED
                # A series that is growing through 100 is no percentage.
                if below and known.min() >= 0 and max(known.max(), heading) <= limit:
                    ceiling[j] = limit
        low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        return cls(low.clip(0) / 2, ceiling, np.nan_to_num((ceiling - high) / 2, posinf=0))

    def confine(self, values: np.ndarray) -> np.ndarray:
        """Return (..., component) `values` inside the support. Those clear of it are unchanged."""
        values = values.copy()
        for j in np.flatnonzero(self.floor_margin):
            values[..., j] = above_zero(values[..., j], self.floor_margin[j])
        for j in np.flatnonzero(np.isfinite(self.ceiling)):
            left, margin = self.ceiling[j] - values[..., j], self.ceiling_margin[j]
            near = left < margin
            values[near, j] = self.ceiling[j] - (above_zero(left[near], margin) if margin else 0)
        return values

    def narrowed(self, rules: Rules) -> Rules:
        """Return `rules` whose grids do not round onto an open limit."""
        step = np.where(rules.step > 0, rules.step, np.nan)
        first = rules.origin + step * (np.floor(-rules.origin / step + 1e-6) + 1)
        room = np.where(self.ceiling_margin > 0, self.ceiling, np.nan) - rules.origin
        last = rules.origin + step * (np.ceil(room / step - 1e-6) - 1)
        return replace(
            rules,
            lower=np.fmax(rules.lower, np.where(self.floor_margin > 0, first, np.nan)),
            upper=np.fmin(rules.upper, last),
        )


def above_zero(values: np.ndarray, margin: np.ndarray | float) -> np.ndarray:
    """A hyperbola below `margin`, which meets the identity there at the same slope."""
    return np.where(values < margin, margin / (2 - np.minimum(values / margin, 1)), values)
