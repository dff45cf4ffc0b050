"""Windows cut from series: where they lie, which of them overlap, and what to do about gaps."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows as positions on one line, along which all series of a side lie end to end.

    Values are gathered only on request, since stride-1 windows repeat each point many times.
    """

    line: np.ndarray  # (step, component), with gaps interpolated
    missing: np.ndarray  # (step, component)
    starts: np.ndarray  # (window,), increasing
    owners: np.ndarray  # (window,), the series of each
    length: int

    @classmethod
    def cut(cls, series: list[np.ndarray], length: int, *, complete: bool = False) -> "Windows":
        """Find the stride-1 windows that have no gaps.

        If those are a minority and `complete` is not set, find instead the windows in which at
        least half of every component is observed.
        """
        line = np.concatenate(series)
        missing = np.isnan(line)
        owners = np.repeat(np.arange(len(series)), [len(values) for values in series])
        starts = np.arange(max(0, len(line) - length + 1))
        starts = starts[owners[starts] == owners[starts + length - 1]]
        if missing.any():
            seen = np.pad(missing, [(1, 0), (0, 0)]).cumsum(axis=0, dtype=np.int32)
            gaps = (seen[starts + length] - seen[starts]).max(axis=1)
            whole, usable = gaps == 0, gaps <= length // 2
            starts = starts[whole if complete or 2 * whole.sum() >= usable.sum() else usable]
            line = np.concatenate(filled(series))
        return cls(line, missing, starts, owners[starts], length)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: np.ndarray | slice) -> "Windows":
        return Windows(self.line, self.missing, self.starts[rows], self.owners[rows], self.length)

    def values(self) -> np.ndarray:
        """Return (window, time, component) values, with gaps interpolated."""
        return self.line[self.starts[:, None] + np.arange(self.length)]

    def gaps(self) -> np.ndarray:
        """Return (window, time, component) flags of the values that were missing."""
        return self.missing[self.starts[:, None] + np.arange(self.length)]

    @property
    def ends(self) -> np.ndarray:
        """Flag the first and the last window of each series."""
        changes = np.diff(self.owners, prepend=-1, append=-1) != 0
        return changes[:-1] | changes[1:]

    def tiles(self) -> "Windows":
        """Keep as few windows as cover each series."""
        firsts = self.starts[np.searchsorted(self.owners, self.owners)]
        return self[((self.starts - firsts) % self.length == 0) | self.ends]

    @property
    def n_independent(self) -> float:
        """How many windows without overlap would cover as many points."""
        return 1 + float(np.minimum(np.diff(self.starts), self.length).sum()) / self.length

    def overlaps(self, others: "Windows") -> np.ndarray:
        """Flag the windows that share a point with any of `others`, which lie on the same line."""
        first = np.searchsorted(others.starts, self.starts - self.length, side="right")
        return first < np.searchsorted(others.starts, self.starts + self.length)

    def with_gaps_of(self, other: "Windows", rng: np.random.Generator) -> np.ndarray:
        """Return the values after adding, to each window, the gaps of a random `other` window.

        Interpolated stretches are smooth, so a judge could otherwise spot the side with more gaps.
        """
        values = self.values()
        gaps = self.gaps() | other[rng.integers(len(other), size=len(self))].gaps()
        if not gaps.any():
            return values
        filled = interpolate(np.where(gaps, np.nan, values))
        return np.where(np.isnan(filled), values, filled)


def filled(series: list[np.ndarray]) -> list[np.ndarray]:
    """Interpolate the gaps of each (time, component) series."""
    return [interpolate(values[None])[0] for values in series]


def interpolate(values: np.ndarray) -> np.ndarray:
    """Fill NaNs of (window, time, component) linearly in time, holding the ends level."""
    missing, length = np.isnan(values), values.shape[1]
    if not missing.any():
        return values
    time = np.arange(length)[:, None]
    before = np.maximum.accumulate(np.where(missing, -1, time), axis=1)
    after = np.minimum.accumulate(np.where(missing, length, time)[:, ::-1], axis=1)[:, ::-1]
    before, after = np.where(before < 0, after, before), np.where(after == length, before, after)
    left, right = (np.take_along_axis(values, i.clip(0, length - 1), 1) for i in (before, after))
    share = (time - before) / np.maximum(after - before, 1)
    return (left + share * (right - left)).astype(values.dtype)


def standardised(values: np.ndarray) -> np.ndarray:
    """Give (window, time, ...) values mean 0 and spread 1 over time, or leave 0 if flat."""
    # Taking off the first value makes a flat window exactly zero, which its rounded mean may not.
    centred = values - values[:, :1]
    centred -= centred.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.square(centred).mean(axis=1, keepdims=True))
    return centred / np.where(spread > 0, spread, 1)


def step_shapes(windows: np.ndarray) -> np.ndarray:
    """Return standardised steps, which no shift or rescaling of a series changes."""
    return standardised(np.diff(windows, axis=1))
