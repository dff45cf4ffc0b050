"""The seasons that a series too short to show them takes from the others of its kind."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.panel import Panel, evenly, group_mean
from darts_timevae.data.seasons import period, shrink_profile

_CYCLES = 1.5  # With so many, a series has seen part of its season twice.
_DOUBT = 0.15  # How far the size of its season may differ from the others'
_MOST_VALUES = 300_000


@dataclass
class Inheritance:
    relative: np.ndarray  # (component,): whether profiles are shares of the level, or amounts
    seasons: list[Season]
    profiles: list[np.ndarray]  # (kind, season, component) each. Kind 0 is the whole panel.

    @classmethod
    def fit(cls, panel: Panel, calendar: Calendar, seasons: list[Season], kinds: int) -> Self:
        panel = panel.select(
            evenly(len(panel), max(len(panel) * _MOST_VALUES // panel.values.size, 8)), 5000
        )
        relative, values, profiles = np.sum(panel.values < 0, axis=0) == 0, panel.values, []
        kind = np.zeros(len(panel), int) if panel.kinds is None else panel.kinds
        for season in seasons:
            count, place = season[0], calendar.season_index(panel.stamps, season)
            level = panel.smooth(values, period(season))
            left = (values - level) / np.where(relative, np.where(level > 0, level, np.nan), 1)
            left[(panel.lengths < period(season))[panel.owner]] = np.nan
            whole = _profile(left, place, count)
            own = [left[kind[panel.owner] == k] for k in range(kinds + 1)]
            table = [whole] + [
                _profile(own[k], place[kind[panel.owner] == k], count)
                if np.isfinite(own[k]).any(axis=1).sum() >= 2 * period(season)
                else whole
                for k in range(1, kinds + 1)
            ]
            profiles.append(np.stack(table))
            term = profiles[-1][kind[panel.owner], place]
            values = (values - term * ~relative) / (1 + term * relative).clip(0.1)
        return cls(relative, seasons, profiles)

    def terms(self, panel: Panel, calendar: Calendar) -> dict[Season, np.ndarray]:
        """The (row, component) effect of each season that some series is too short to show."""
        seen = np.add.reduceat(~np.isnan(panel.values), panel.bounds[:-1])
        kind = np.zeros(len(panel), int) if panel.kinds is None else panel.kinds
        terms = {}
        for season, profiles in zip(self.seasons, self.profiles, strict=True):
            if (short := (seen < _CYCLES * period(season)) & ~panel.flat).any():
                place = calendar.season_index(panel.stamps, season)
                term = profiles[kind[panel.owner], place]
                terms[season] = term * (short * self._strength(panel, term))[panel.owner]
        return terms

    def _strength(self, panel: Panel, term: np.ndarray) -> np.ndarray:
        """How much of `term` each (series, component) has: all, unless its steps say otherwise."""
        gain = group_mean(
            np.where(np.isnan(panel.values), np.nan, 1 + term), panel.owner, len(panel)
        )[0]
        level = np.where(self.relative & (panel.center > 0), panel.center / gain.clip(0.1), 1)[
            panel.owner
        ]
        y = (panel.values - panel.lagged(panel.values, 1)) / level
        x = np.where(np.isnan(y), np.nan, term - panel.lagged(term, 1))
        (xx, seen), (xy, _), (yy, _) = (
            group_mean(z, panel.owner, len(panel)) for z in (x * x, x * y, y * y)
        )
        noise = (yy - xy**2 / np.maximum(xx, 1e-300)).clip(0) + 0.02 * xx + 1e-300
        evidence = (seen - 2).clip(0) / noise * _DOUBT**2
        return ((1 + evidence * xy) / (1 + evidence * xx)).clip(0, 2)


def _profile(values: np.ndarray, place: np.ndarray, count: int) -> np.ndarray:
    means, seen = group_mean(values, place, count)
    free = seen.sum(0) - (seen > 0).sum(0)
    variance = np.nansum((values - means[place]) ** 2, axis=0) / np.maximum(free, 1)
    return shrink_profile(means, np.where(free > 0, variance / np.maximum(seen.mean(0), 1), np.inf))
