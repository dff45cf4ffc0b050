"""Steps at which a component is 0 for a reason: a shut shop, the night, an item that is gone.

They are no evidence about its level or noise, and they are exactly 0 in every output.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.events import day_of_year
from darts_timevae.data.panel import Panel
from darts_timevae.data.seasons import period

_BY_CHANCE = 0.005
_MOST_VALUES = 32  # Of a covariate that can close a series
_BEFORE_LAUNCH, _AFTER_THE_END = 3, (6, 25)  # The fewest zeros. After the end, that is a cycle.


@dataclass
class Closures:
    """A clock gives each step a reading: its season, its date, or the value of a covariate."""

    seasons: list[Season]
    closed: list[list[list[float]]]  # By clock and component, the readings closed in all series

    @classmethod
    def fit(cls, panel: Panel, calendar: Calendar, seasons: list[Season]) -> Self:
        closures = cls(sorted({*seasons, *calendar.natural_seasons()}, key=period), [])
        if (panel.values == 0).any():
            values = np.where(closures._outside_its_life(panel), np.nan, panel.values)
            closures.closed = _always_zero(values, panel.stamps, closures._clocks(panel, calendar))
        return closures

    def __bool__(self) -> bool:
        return any(any(readings) for readings in self.closed)

    def shared(self, panel: Panel, calendar: Calendar, width: int) -> np.ndarray:
        """The (row, component) steps that are closed in every series, new ones included."""
        closed = np.zeros((len(panel.stamps), width), bool)
        if self:
            for clock, readings in zip(self._clocks(panel, calendar), self.closed, strict=True):
                closed |= np.column_stack([np.isin(clock, one) for one in readings])
        return closed

    def own(self, panel: Panel, calendar: Calendar) -> np.ndarray:
        """As `shared`, with what each series shows of its own, and without what it contradicts."""
        values, starts = panel.values, panel.bounds[:-1]
        closed = self.shared(panel, calendar, values.shape[1])
        closed &= ~np.logical_or.reduceat(closed & (np.abs(values) > 0), starts)[panel.owner]
        zeros = np.add.reduceat((values == 0) & ~closed, starts) * ~panel.flat
        if not (zeros > 1).any():
            return closed
        closed |= self._outside_its_life(panel)
        clocks = self._clocks(panel, calendar)
        for rows in map(panel.rows, np.flatnonzero((zeros > 1).any(axis=1)).tolist()):
            own = [clock[rows] for clock in clocks]
            left = np.where(closed[rows], np.nan, values[rows])
            for clock, readings in zip(
                own, _always_zero(left, panel.stamps[rows], own), strict=True
            ):
                closed[rows] |= np.column_stack([np.isin(clock, one) for one in readings])
        return closed

    def _clocks(self, panel: Panel, calendar: Calendar) -> list[np.ndarray]:
        clocks = [calendar.season_index(panel.stamps, season) for season in self.seasons]
        if 0 < calendar.days_per_step <= 1:
            clocks.append(day_of_year(panel.stamps))
        return clocks + ([] if panel.future is None else list(panel.future.T))

    def _outside_its_life(self, panel: Panel) -> np.ndarray:
        """Runs of zeros at either end of a series that are too long to be chance."""
        outside = np.zeros(panel.values.shape, bool)
        last = np.clip(min(map(period, self.seasons), default=0) + 1, *_AFTER_THE_END)
        has_zeros = np.logical_or.reduceat(panel.values == 0, panel.bounds[:-1]) & ~panel.flat
        for series, j in np.argwhere(has_zeros):
            column, marks = panel.values[panel.rows(series), j], outside[panel.rows(series), j]
            known = np.flatnonzero(~np.isnan(column))
            alive = np.flatnonzero(column[known])
            # Zeros come in runs, so a run's chance is that of staying at 0.
            pauses = np.diff(alive) - 1
            stays = (pauses.sum() - np.count_nonzero(pauses) + 1) / (pauses.sum() + 2)
            begins = (np.count_nonzero(pauses) + 1) / (len(alive) + 1)
            for run, fewest, steps in (
                (alive[0], _BEFORE_LAUNCH, slice(known[alive[0]])),
                (len(known) - 1 - alive[-1], last, slice(known[alive[-1]] + 1, None)),
            ):
                marks[steps] |= run >= fewest and begins * stays ** (run - 1) < _BY_CHANCE
        return outside


def _always_zero(
    values: np.ndarray, stamps: np.ndarray, clocks: list[np.ndarray]
) -> list[list[list[float]]]:
    """By clock and component, the readings at which there are zeros too often for chance."""
    found: list[list[list[float]]] = [[[] for _ in values.T] for _ in clocks]
    for j in np.flatnonzero((values == 0).any(axis=0)):
        rows = np.flatnonzero(~np.isnan(values[:, j]))
        for k, clock in enumerate(clocks):
            readings, reading = np.unique(clock[rows], return_inverse=True)
            zero = values[rows, j] == 0
            never = np.bincount(reading, ~zero, len(readings)) == 0
            if (
                never.all()
                or not never.any()
                or (clock.dtype.kind == "f" and len(readings) > _MOST_VALUES)
            ):
                continue
            # One outage is one occasion, however many steps and series it hits.
            begins = np.append(True, np.diff(clock) != 0).cumsum()[rows]
            first = np.append(True, np.diff(begins) != 0)
            once = np.unique(stamps[rows][first], return_index=True)[1]
            occasions = np.bincount(reading[first][once], minlength=len(readings))
            if clock.dtype.kind == "f":  # A covariate's own runs are planned, and no accident.
                occasions = np.bincount(reading, minlength=len(readings))
            others = zero[~never[reading]]
            chance = ((others.sum() + 1) / (len(others) + 2)) ** occasions * len(readings)
            closed = never & (occasions > 1) & (chance < _BY_CHANCE)
            found[k][j] = readings[closed].tolist()
            rows = rows[~closed[reading]]
    return found
