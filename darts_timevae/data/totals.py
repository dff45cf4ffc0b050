"""Components that never fall, and running totals of other components."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from darts_timevae.data.panel import Panel

_FEWEST_RISES = 30  # A growing amount can rise for fewer steps in a row by chance.


@dataclass
class Totals:
    rising: list[int]
    increments: list[int]  # For each of those, the component that it rises by, or -1

    @classmethod
    def fit(cls, panel: Panel) -> Self:
        steps = panel.values - panel.lagged(panel.values, 1)
        rises, rising, increments = (steps > 0).sum(0), [], []
        for j in np.flatnonzero(~(steps < 0).any(axis=0) & (rises > 3)).tolist():
            by = np.flatnonzero(_adds_up(panel.values, steps[:, [j]], panel.values[:, j]))
            if len(by := by[by != j]) or rises[j] >= _FEWEST_RISES:
                rising.append(j)
                increments.append(int(by[0]) if len(by) else -1)
        return cls(rising, increments)

    def impose(self, paths: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """Make (path, time, component) `paths` obey, in place, around any `known` values."""
        for j, by in zip(self.rising, self.increments, strict=True):
            anchor = np.full(paths.shape[1], np.nan) if known is None else known[:, j]
            seen = ~np.isnan(anchor)
            column = np.where(seen, anchor, paths[..., j])
            if by >= 0:  # Each step adds up from the last known value, or else from the first.
                since = np.maximum.accumulate(np.where(seen, np.arange(len(seen)), 0))
                summed = paths[..., by].cumsum(1)
                column = column[:, since] + summed - summed[:, since]
            ceiling = np.fmin.accumulate(np.where(seen, anchor, np.inf)[::-1])[::-1]
            paths[..., j] = np.maximum.accumulate(np.minimum(column, ceiling), axis=1)
        return paths

    def obeyed_by(self, values: np.ndarray) -> "Totals":
        """Drop what one (time, component) series breaks."""
        steps, kept = np.diff(values, axis=0, prepend=np.nan), Totals([], [])
        for j, by in zip(self.rising, self.increments, strict=True):
            if not (np.diff(values[~np.isnan(values[:, j]), j]) < 0).any():
                kept.rising.append(j)
                holds = by >= 0 and _adds_up(values[:, [by]], steps[:, [j]], values[:, j])[0]
                kept.increments.append(by if holds else -1)
        return kept


def _adds_up(increments: np.ndarray, steps: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Whether each column of `increments` equals `steps`, up to the rounding of float32."""
    misfit = np.abs(increments - steps)
    return ~(misfit > 3e-7 * np.abs(total)[:, None]).any(axis=0) & np.isfinite(misfit).any(axis=0)
