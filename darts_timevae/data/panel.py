"""Many series end to end in one array, and the statistics that respect their borders."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Panel:
    """Series `i` takes the rows from `bounds[i]` up to `bounds[i + 1]`. NaN is unobserved."""

    values: np.ndarray  # (row, component), float64: the targets, then the past covariates
    stamps: np.ndarray  # (row,), integers or datetime64
    bounds: np.ndarray
    future: np.ndarray | None = None  # (row, future covariate)
    kinds: np.ndarray | None = None  # (series,): from 1 on by static covariates, and 0 if unknown

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def with_values(self, values: np.ndarray) -> Self:
        return replace(self, values=values)

    def rows(self, series: int) -> slice:
        return slice(self.bounds[series], self.bounds[series + 1])

    def select(self, series: np.ndarray, tail: int | None = None) -> "Panel":
        """Keep the given series, and of each at most the last `tail` steps."""
        lengths = self.lengths[series] if tail is None else self.lengths[series].clip(max=tail)
        kinds = None if self.kinds is None else self.kinds[series]
        return self._before(self.bounds[series + 1], lengths, kinds)

    def shortened(self, steps: list[int]) -> "Panel":
        """Drop so many `steps` from the end of each series."""
        return self._before(self.bounds[1:] - steps, self.lengths - steps, self.kinds)

    def _before(self, ends: np.ndarray, lengths: np.ndarray, kinds: np.ndarray | None) -> "Panel":
        bounds = np.append(0, lengths.cumsum())
        rows = np.arange(bounds[-1]) + np.repeat(ends - bounds[1:], lengths)
        future = None if self.future is None else self.future[rows]
        return Panel(self.values[rows], self.stamps[rows], bounds, future, kinds)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @cached_property
    def owner(self) -> np.ndarray:
        """The series of each row."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def flat(self) -> np.ndarray:
        """Whether each (series, component) holds one value only."""
        starts = self.bounds[:-1]
        return ~(np.fmax.reduceat(self.values, starts) > np.fmin.reduceat(self.values, starts))

    @cached_property
    def center(self) -> np.ndarray:
        """The mean of each (series, component)."""
        mean = group_mean(self.values, self.owner, len(self))[0]
        only = np.nan_to_num(np.fmax.reduceat(self.values, self.bounds[:-1]))
        return np.where(self.flat, only, mean)

    @cached_property
    def scale(self) -> np.ndarray:
        """The standard deviation of each (series, component), and never 0."""
        squares = np.square(self.values - self.center[self.owner])
        scale = np.sqrt(group_mean(squares, self.owner, len(self))[0])
        # No absolute epsilon: it would swamp values near 1e-9.
        size = np.abs(self.center)
        smallest = np.where(self.flat, np.inf, scale).min(axis=0)
        stand_in = np.minimum(smallest, np.where(size > 0, 1e-6 * size, np.inf))
        return np.where(self.flat, np.where(np.isfinite(stand_in), stand_in, 1.0), scale)

    def count_windows(self, window: int) -> int:
        """The windows of that length, a step apart. A shorter series counts as one."""
        return int((self.lengths - window + 1).clip(1).sum())

    def standardised(self) -> np.ndarray:
        return (self.values - self.center[self.owner]) / self.scale[self.owner]

    def lagged(self, values: np.ndarray, lag: int) -> np.ndarray:
        """Return `values` as they were `lag` steps earlier, and NaN before a series starts."""
        rows = np.arange(len(values)) - lag
        return np.where((rows >= self.bounds[self.owner])[:, None], values[rows.clip(0)], np.nan)

    def smooth(self, values: np.ndarray, width: int) -> np.ndarray:
        """A centred moving average that keeps straight lines and cancels a cycle of `width`.

        Near the ends the window stays whole and the average is carried on along its slope.
        """
        observed = ~np.isnan(values)
        total = np.zeros((len(values) + 1, values.shape[1]))
        count = np.zeros(total.shape, np.int32)
        np.cumsum(np.where(observed, values, 0.0), axis=0, out=total[1:])
        np.cumsum(observed, axis=0, out=count[1:])
        size = self.lengths.clip(max=width)[self.owner]
        low, high = self.bounds[self.owner], self.bounds[self.owner + 1] - size

        def mean(start: np.ndarray) -> np.ndarray:
            seen = count[start + size] - count[start]
            return (total[start + size] - total[start]) / np.where(seen > 0, seen, np.nan)

        row = np.arange(len(values))
        start = (row - size // 2).clip(low, high)
        before, after = np.maximum(start - size, low), np.minimum(start + size, high)
        slope = (mean(after) - mean(before)) / np.maximum(after - before, size / 2)[:, None]
        return mean(start) + np.nan_to_num(slope) * (row - start - (size - 1) / 2)[:, None]

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """Fill NaN linearly within each series, and with the nearest value at its ends."""
        gaps = np.isnan(values)
        if not gaps.any():
            return values
        filled = values.copy()
        for series, column in np.argwhere(np.logical_or.reduceat(gaps, self.bounds[:-1])):
            line = filled[self.rows(series), column]
            missing = np.isnan(line)
            known = np.flatnonzero(~missing)
            line[missing] = (
                np.interp(np.flatnonzero(missing), known, line[known]) if len(known) else 0
            )
        return filled

    def run_means(
        self, values: np.ndarray, index: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Average each run of one season, whose steps are not independent evidence.

        Returns which rows begin a run, and each run's mean (NaN if none) and observations.
        """
        begins = np.append(True, (np.diff(index) != 0) | (np.diff(self.owner) != 0))
        means, seen = group_mean(values, begins.cumsum() - 1, int(begins.sum()))
        return begins, np.where(seen > 0, means, np.nan), seen

    def season_means(
        self, values: np.ndarray, index: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Means and numbers of observations, each (series, season, component)."""
        means, seen = group_mean(values, self.owner * count + index, len(self) * count)
        return means.reshape(len(self), count, -1), seen.reshape(len(self), count, -1)


def group_mean(values: np.ndarray, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean (0 if there is none) and number of observed rows in each group."""
    member = sparse.csc_array(
        (np.ones(len(groups)), groups, np.arange(len(groups) + 1)), (count, len(groups))
    )
    missing = np.isnan(values)
    if missing.any():
        seen, values = member @ (~missing).astype(float), np.where(missing, 0.0, values)
    else:
        seen = np.repeat(np.bincount(groups, minlength=count)[:, None], values.shape[1], axis=1)
    return member @ values / np.maximum(seen, 1), seen


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` positions, spread over `range(count)`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)
