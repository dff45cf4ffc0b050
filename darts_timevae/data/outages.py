"""Stretches in which sensors were out: they showed a marker such as -200, or were stuck.

These say nothing about what was measured, so they are taken out before fitting, and laid over new
series afterwards. All components go through one chain of episodes, and so fail together.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from darts_timevae.data.panel import Panel

_MARKED, _STUCK = 1, 2
_MARKER_GAP = 0.5, 10  # From all other values: in their standard deviations, and in their least gap
_FEWEST_VALUES = 20  # Distinct ones. Fewer are codes or small counts, whose runs are no outages.
_SHORTEST_STUCK, _BY_CHANCE = 12, np.log(1e-10)
_MOST_PATTERNS = 256


@dataclass
class Outages:
    markers: np.ndarray  # (component,), and NaN where there is none
    atoms: np.ndarray  # (component,): values that recur for a reason, and so are never stuck
    patterns: np.ndarray  # (pattern, component): 0, `_MARKED` or `_STUCK`
    episodes: np.ndarray  # (episode, 3), sorted: its kind, its steps, and the kind of the next
    cycle: int  # A kind is a pattern times this, plus the place in the cycle where it begins.

    @classmethod
    def fit(cls, panel: Panel, atoms: np.ndarray, clock: np.ndarray, cycle: int) -> Self | None:
        markers = np.array([_marker(*pair) for pair in zip(panel.values.T, atoms, strict=True)])
        states = _states(panel, markers, atoms)
        if not states.any():
            return None
        firsts = np.union1d(
            panel.bounds[:-1], np.flatnonzero(np.diff(states, axis=0).any(axis=1)) + 1
        )
        patterns, pattern = np.unique(states[firsts], axis=0, return_inverse=True)
        if len(patterns) > _MOST_PATTERNS:
            return None
        pattern = pattern.ravel() * cycle + clock[firsts] % cycle
        episodes = np.column_stack(
            [pattern, np.diff(firsts, append=len(states)), np.roll(pattern, -1)]
        )
        return cls(markers, atoms, patterns, episodes[np.lexsort(episodes.T[::-1])], cycle)

    def hide(self, panel: Panel) -> Panel:
        """Make outages gaps, but in components that have nothing else."""
        out = _states(panel, self.markers, self.atoms) > 0
        spared = np.logical_and.reduceat(out | np.isnan(panel.values), panel.bounds[:-1])
        return panel.with_values(np.where(out & ~spared[panel.owner], np.nan, panel.values))

    def impose(self, values: np.ndarray, first: np.ndarray, rng: np.random.Generator) -> None:
        """Lay outages over (series, time, component) `values`, in place."""
        pattern, steps = self._draw(first, values.shape[1], rng), np.arange(values.shape[1])
        for j in np.flatnonzero(self.patterns.any(axis=0)):
            state = self.patterns[:, j].take(pattern)
            if len(hit := np.flatnonzero((state == _STUCK).any(axis=1))):
                last = np.maximum.accumulate(steps * (state[hit] != _STUCK), axis=1)
                values[hit, :, j] = np.take_along_axis(values[hit, :, j], last, axis=1)
            values[..., j][state == _MARKED] = self.markers[j]

    def _draw(self, first: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
        """The (series, time) patterns. A series begins at any step that suits its clock."""
        kind, steps, following = self.episodes.T
        episode, time = np.empty((2, len(first)), np.int64)
        for place in np.unique(first % self.cycle):
            rows, wait = np.flatnonzero(first % self.cycle == place), (place - kind) % self.cycle
            chances = (steps - wait - 1) // self.cycle + 1 + 1e-9
            episode[rows] = own = rng.choice(len(kind), len(rows), p=chances / chances.sum())
            time[rows] = (
                steps[own]
                - wait[own]
                - self.cycle * (rng.random(len(own)) * chances[own]).astype(int)
            )
        pattern, series = kind // self.cycle, np.arange(len(first))
        firsts, sizes = kind.searchsorted(following), np.bincount(kind)[following]
        changes, time = np.zeros((len(first), length), np.int16), time.clip(1)
        changes[:, 0] = pattern[episode]
        while (going := time < length).any():
            series, time, last = series[going], time[going], episode[going]
            episode = firsts[last] + (rng.random(len(last)) * sizes[last]).astype(np.int64)
            changes[series, time] = pattern[episode] - pattern[last]
            time = time + steps[episode]
        return changes.cumsum(1)


def _marker(column: np.ndarray, atom: float) -> float:
    """The atom, if it lies far from all other values. Zero is left to the noise model."""
    if np.isnan(atom) or atom == 0:
        return np.nan
    others = column[(column != atom) & ~np.isnan(column)]
    distinct = np.unique(others)
    if len(distinct) < _FEWEST_VALUES:
        return np.nan
    gap = max(distinct[0] - atom, atom - distinct[-1])
    return (
        atom
        if gap > max(_MARKER_GAP * np.array([others.std(), np.diff(distinct).min()]))
        else np.nan
    )


def _states(panel: Panel, markers: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    states = (panel.values == markers).astype(np.int8) * _MARKED
    for state, column, atom in zip(states.T, panel.values.T, atoms, strict=True):
        repeats = np.append(False, np.diff(column) == 0)
        # A sensor at the end of its range is not stuck.
        repeats &= ~np.isin(column, [0, atom, np.nanmin(column), np.nanmax(column)])
        repeats[panel.bounds[:-1]] = False
        if repeats.sum() < _SHORTEST_STUCK:
            continue
        run = (~repeats).cumsum()
        sizes = np.bincount(run)[run]
        # Calm spells repeat values too. Their chance of going on is read from the shorter runs.
        short = repeats & (sizes < _SHORTEST_STUCK)
        stays = (np.sum(short[1:] & short[:-1]) + 1) / (short.sum() + 10)
        stuck = repeats & (sizes >= max(_SHORTEST_STUCK, _BY_CHANCE / np.log(stays)))
        stuck &= sizes < panel.lengths[panel.owner]
        if stuck.any() and len(np.unique(column)) >= _FEWEST_VALUES:
            state[stuck] = _STUCK
    return states
