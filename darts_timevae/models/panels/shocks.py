"""Movement that many series of a panel share on the same dates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

_MOST_PATHS = 4
_FEWEST_SERIES = 5  # On one date, and behind one path
_LONGEST = 5000
_COMMON = 0.5  # The least share of a path's variance that is no series' own noise
_BEYOND_CHANCE = 1.3  # Times the largest eigenvalue that unrelated series would give


@dataclass
class Shocks:
    first: int  # The first date, in steps from the first of the training data
    paths: np.ndarray  # (time, path, component), with a mean square of 1 or 0

    @classmethod
    def fit(cls, series: list[np.ndarray], starts: np.ndarray) -> tuple[Self, np.ndarray]:
        """Take shared paths out of (time, component) `series`, in place.

        Also return the (series, path, component) loadings.
        """
        stops, width = starts + [len(one) for one in series], series[0].shape[1]
        enough = len(series) >= _FEWEST_SERIES
        stop = np.sort(stops)[-_FEWEST_SERIES] if enough else 0
        first = np.clip(np.sort(starts)[_FEWEST_SERIES - 1], stop - _LONGEST, stop) if enough else 0
        table = np.full((width, len(series), stop - first), np.nan)
        shown = [
            one[max(first - at, 0) : max(stop - at, 0)]
            for one, at in zip(series, starts, strict=True)
        ]
        places = [
            slice(at, at + len(one))
            for one, at in zip(shown, (starts - first).clip(0), strict=True)
        ]
        for i, (one, place) in enumerate(zip(shown, places, strict=True)):
            table[:, i, place] = one.T
        paths = np.zeros((stop - first, _MOST_PATHS, width))
        loadings = np.zeros((len(series), _MOST_PATHS, width))
        for j, rows in enumerate(table if stop - first > 2 else []):
            for k in range(_MOST_PATHS):
                weights = _together(rows) if k else np.ones(len(rows))
                if weights is None:
                    break
                paths[:, k, j], loadings[:, k, j] = _take_out(rows, weights)
        for i, (one, place) in enumerate(zip(shown, places, strict=True)):
            one[:] = table[:, i, place].T
        used = paths.any(axis=(0, 2))
        return cls(int(first), paths[:, used]), loadings[:, used]

    def at(self, clock: np.ndarray, loadings: np.ndarray, period: float) -> np.ndarray:
        """The (series, time, component) shocks. Other dates take those whole `period`s away."""
        if not self.paths.size:
            return np.zeros((1, 1, 1))
        size, steps = len(self.paths), clock - self.first
        whole = max(np.round(size / period - 0.4), 1) * period
        again = np.rint(steps % whole).astype(np.int64)
        steps = np.where((steps >= 0) & (steps < size), steps, again)
        paths = np.pad(self.paths, ((0, 1), (0, 0), (0, 0)))
        return np.einsum("stpc,spc->stc", paths[steps.clip(max=size)], loadings)


def _unit(rows: np.ndarray) -> np.ndarray:
    """Give each row a mean square of 1, and 0 in its gaps."""
    count = np.isfinite(rows).sum(-1, keepdims=True).clip(1)
    rows = np.nan_to_num(rows)
    return rows / np.sqrt(np.square(rows).sum(-1, keepdims=True) / count + 1e-300)


def _together(rows: np.ndarray) -> np.ndarray | None:
    """The weights of the series whose steps move together most, if that is beyond chance."""
    steps = _unit(np.diff(rows))
    steps /= np.linalg.norm(steps, axis=1, keepdims=True) + 1e-300
    axis, (size,), _ = randomized_svd(steps, 1, random_state=0)
    chance = (1 + np.sqrt(len(rows) / steps.shape[1])) ** 2
    several = np.sum(axis**4) <= 1 / (_FEWEST_SERIES - 1)
    return axis[:, 0] if several and size**2 > _BEYOND_CHANCE * chance else None


def _take_out(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take the weighted mean out of `rows` as far as each follows it. Return it, and how far."""
    seen = np.isfinite(rows)
    votes = np.where(seen, _unit(rows) * np.sign(weights)[:, None], np.nan)
    weight = np.abs(weights)[:, None] * seen
    weight *= weight.sum(0) ** 2 >= (_FEWEST_SERIES - 1) * np.square(weight).sum(0)
    # What befell one series alone must not show, so the extremes of a date count as the next.
    low, high = (sign * np.sort(sign * votes, axis=0)[1] for sign in (1, -1))
    votes = np.nan_to_num(votes.clip(low, high)) * weight / (weight.sum(0) + 1e-300)
    path = votes.sum(0)
    if np.square(votes).sum() >= (1 - _COMMON) * (path @ path):
        return np.zeros_like(path), np.zeros(len(rows))
    # Each series is set against the others alone, or it would seem to follow its own noise.
    others = np.where(seen, _unit(path - votes), 0)
    loadings = (np.nan_to_num(rows) * others).sum(1) / np.maximum(np.square(others).sum(1), 1)
    rows -= loadings[:, None] * others
    return _unit(path), loadings
