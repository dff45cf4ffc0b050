"""Components that were measured less often than the others, and filled in by straight lines."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from darts_timevae.data.panel import Panel
from darts_timevae.data.readings import Readings

_LONGEST, _ROWS = 60, 20_000
_FEWEST_BENDS, _ON_TIME = 20, 0.95  # The share of bends that must fall on the steps of measurement


@dataclass
class Upsampling:
    column: int
    period: int
    phase: int  # Of the measured steps, on `Calendar.clock`
    readings: Readings | None  # Of the measured values

    @classmethod
    def find(cls, panel: Panel, clock: np.ndarray, precision: float, private: bool) -> list[Self]:
        values, found = panel.values[:_ROWS], []
        inside = panel.owner[:_ROWS][2:] == panel.owner[:_ROWS][:-2]
        for j, column in enumerate(values.T):
            steps = np.abs(np.diff(column))
            tolerance = 1e-3 * (steps[1:] + steps[:-1]) + 8 * precision * np.abs(column[1:-1])
            bent = np.abs(np.diff(column, 2)) > tolerance
            bends = clock[1 : len(column) - 1][bent & inside]
            sloping = ~bent & (steps[1:] > 0)
            if min(len(bends), sloping.sum()) < _FEWEST_BENDS or bent.mean() > 0.6:
                continue
            for period in range(_LONGEST, 1, -1):
                if (counts := np.bincount(bends % period)).max() >= _ON_TIME * len(bends):
                    rows = np.flatnonzero(
                        (clock % period == counts.argmax()) & ~np.isnan(panel.values[:, j])
                    )
                    readings = Readings.fit(
                        panel.values[rows, j], panel.owner[rows] if private else None
                    )
                    found.append(cls(j, period, int(counts.argmax()), readings))
                    break
        return found

    def impose(self, values: np.ndarray, first: np.ndarray) -> None:
        """Straighten (series, time, component) `values`, which begin at clock `first`, in place."""
        column, period, length = values[..., self.column], self.period, values.shape[1]
        late = (first[:, None] - self.phase) % period
        times = np.arange(length // period + 3) * period - late
        inside = times.clip(0, length - 1)
        knots = np.take_along_axis(column, inside, axis=1)
        # A measurement beyond either end lies on the line through that end.
        slopes = np.diff(knots) / np.diff(inside).clip(1)
        knots[:, :1] -= slopes[:, :1] * late
        knots[:, 1:] += slopes * (times - inside)[:, 1:]
        if self.readings:
            knots = self.readings.snap(knots)
        which, since = np.divmod(np.arange(length) + late, period)
        start, rise = (np.take_along_axis(each, which, axis=1) for each in (knots, np.diff(knots)))
        column[:] = start + rise * (since / period)
