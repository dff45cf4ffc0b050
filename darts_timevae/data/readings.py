"""The values that an instrument can show, where those keep recurring but lie on no even grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

_RECURS, _FEWEST, _MOST = 4, 3, 4096  # How often a reading is seen, and how many there may be
_COVERED = 0.5  # The least share of values that are readings
_REACH = 1.5  # In usual gaps: how far a value moves to reach a reading
_CELLS = 2**15


@dataclass
class Readings:
    values: np.ndarray
    borders: np.ndarray  # (2, reading): of what is rounded to each. Common ones take in more.

    @classmethod
    def fit(cls, column: np.ndarray, owner: np.ndarray | None) -> Self | None:
        """Given the `owner` of each value, those of one series alone are no readings."""
        values, first, counts = np.unique(column, return_index=True, return_counts=True)
        kept = counts >= _RECURS
        if owner is not None:
            kept &= owner[first] != owner[::-1][np.unique(column[::-1], return_index=True)[1]]
        values, counts = values[kept], counts[kept]
        if not _FEWEST <= len(values) <= _MOST or counts.sum() < _COVERED * len(column):
            return None
        gaps = np.diff(values)
        reach = _REACH * np.quantile(gaps, 0.75)
        middles = values[:-1] + gaps * counts[:-1] / (counts[:-1] + counts[1:])
        low, high = np.append(-np.inf, middles), np.append(middles, np.inf)
        return cls(
            values, np.stack([np.maximum(low, values - reach), np.minimum(high, values + reach)])
        )

    def state(self) -> dict[str, Any]:
        return {"values": self.values, "borders": self.borders}

    @classmethod
    def restore(cls, state: dict[str, Any] | None) -> Self | None:
        return cls(**state) if state else None

    def snap(self, values: np.ndarray) -> np.ndarray:
        """Round to readings. Values far from any stay as they are."""
        table, low, size = self._table
        found = table.take(((values - low) / size).astype(np.int64), mode="clip")
        return np.where(np.isnan(found), values, found)

    def widths(self, values: np.ndarray) -> np.ndarray:
        """The size of the range that is rounded to each of `values`, and 0 for no readings."""
        place = self.values.searchsorted(values).clip(max=len(self.values) - 1)
        return np.diff(self.borders, axis=0)[0, place] * (self.values[place] == values)

    @cached_property
    def _table(self) -> tuple[np.ndarray, float, float]:
        """What each of many small cells is rounded to, where they begin, and their size."""
        size = float(np.ptp(self.borders)) / (_CELLS - 4)
        low = float(self.borders.min()) - 2 * size
        middles = low + size * (np.arange(_CELLS) + 0.5)
        place = self.borders[1].searchsorted(middles).clip(max=len(self.values) - 1)
        inside = (self.borders[0, place] <= middles) & (middles <= self.borders[1, place])
        table = np.where(inside, self.values[place], np.nan)
        table[((self.values - low) / size).astype(np.int64)] = self.values
        return table, low, size
