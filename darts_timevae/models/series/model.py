"""The series-level model of a panel: the pretrained network, and what the panel's series share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.effects import Effects
from darts_timevae.data.panel import Panel
from darts_timevae.data.rules import Rules
from darts_timevae.data.schema import Schema
from darts_timevae.data.seasons import period, pick_window
from darts_timevae.models.series import stretches, weights
from darts_timevae.models.series.chance import correlated, standardised
from darts_timevae.models.series.completion import complete
from darts_timevae.models.series.parts import Parts, explain
from darts_timevae.nn.layers import weights_of
from darts_timevae.nn.series import SeriesVAE

# A season is a branch up to the first length, or up to the second in series that are read in
# stretches. Longer ones are followed on the calendar, over the whole series, by `Effects`.
_LONGEST_BRANCH, _LONGEST_IN_STRETCHES = 200, 64
_VALUES_AT_ONCE = 500_000  # Parts take many times the memory of their series.


class Explained(NamedTuple):
    panel: Panel  # Of this series alone
    parts: Parts
    effects: list[np.ndarray]

    @property
    def values(self) -> np.ndarray:
        return self.panel.values


@dataclass
class SeriesModel:
    """Its methods take any panel of the training data's form."""

    network: SeriesVAE
    schema: Schema
    seasons: list[Season]  # Found or stated
    usual: bool  # Whether the calendar's usual seasons are branches too, to be used where they show
    window: int  # The steps over which a level counts as steady
    effects: Effects
    rules: Rules

    @classmethod
    def fit(
        cls,
        network: SeriesVAE,
        schema: Schema,
        panel: Panel,
        rules: Rules,
        seasons: list[Season],
        usual: bool = True,
        given: dict[Season, np.ndarray] | None = None,
    ) -> Self:
        """Learn the effects of long seasons and of covariates. `given` profiles stay as stated."""
        given, window = given or {}, pick_window(panel.lengths, seasons)
        whole = np.median(panel.lengths) <= stretches.WHOLE
        longest = _LONGEST_BRANCH if whole else _LONGEST_IN_STRETCHES
        slow = [season for season in seasons if period(season) > longest]
        quick = [season for season in seasons if season not in slow]
        effects = Effects.fit(panel, schema.calendar, given, slow, quick, window)
        return cls(
            network, schema, sorted([*seasons, *given], key=period), usual, window, effects, rules
        )

    @property
    def calendar(self) -> Calendar:
        return self.schema.calendar

    @property
    def targets(self) -> int:
        return len(self.schema.components)

    @cached_property
    def quick_seasons(self) -> list[Season]:
        return [season for season in self.seasons if season not in self.effects.seasons]

    @cached_property
    def branches(self) -> dict[float, list[Season]]:
        """The seasons that are branches, by their exact length in steps."""
        found: dict[float, list[Season]] = {}
        for season in self.quick_seasons:
            found.setdefault(self.calendar.period(season), []).append(season)
        taken = set(map(self.calendar.period, self.effects.seasons))
        for season in self.calendar.natural_seasons() if self.usual else []:
            if (steps := self.calendar.period(season)) <= _LONGEST_BRANCH and steps not in taken:
                found.setdefault(steps, [season])
        return dict(sorted(found.items()))

    @property
    def cycle(self) -> int:
        return min(map(period, self.seasons), default=1)

    def parts(self, plain: Panel) -> list[Parts]:
        return explain(self.network, plain, list(self.branches))

    def explain(self, panel: Panel, wanted: np.ndarray | None = None) -> Iterator[Explained]:
        """Take each series apart, or those at the `wanted` positions."""
        for group in _groups(panel, wanted):
            plain, effects = self._plain(group)
            for i, parts in enumerate(self.parts(plain)):
                own = [term[group.rows(i)] for term in effects]
                yield Explained(group.select(np.array([i])), parts, own)

    def impute(self, panel: Panel, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Each series' (count, time, component) values. One path is the median."""
        for group in _groups(panel):
            plain, effects = self._plain(group)
            rows = np.flatnonzero(np.isnan(plain.values).any(axis=1))
            cover = stretches.covering(plain, list(self.branches))
            paths = np.repeat(plain.values[None], count, axis=0)
            paths[:, rows] = self._complete(plain, cover, rows, count, rng)
            paths = self.effects.restore_to(paths, effects)
            for own in map(group.rows, range(len(group))):
                values = group.values[own]
                filled = self.rules.obeyed_by(values).impose(paths[:, own], snap=count > 1)
                yield np.where(np.isnan(values), filled, values)

    def forecast(
        self, panel: Panel, n: int, count: int, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Each series' last `n` rows, which are unobserved. One path is the median."""
        for group in _groups(panel):
            plain, effects = self._plain(group)
            rows = (group.bounds[1:, None] + np.arange(-n, 0)).ravel()
            paths = self._complete(plain, stretches.latest(plain, n), rows, count, rng)
            paths = self.effects.restore_to(paths, [term[rows] for term in effects])
            for i, own in enumerate(np.split(paths, len(group), axis=1)):
                yield self.rules.obeyed_by(group.values[group.rows(i)]).impose(own)

    def continued(
        self, plain: Panel, parts: Parts, spread: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw the last rows of one series without effects, each surprise times its `spread`.

        That is (path, row, 1), and `parts` are those of the rows before.
        """
        count, n, _ = spread.shape
        white = _mirrored(_surprises(parts, (-(-count // 2), n), rng), count) * spread
        rows, cover = len(plain.values) + np.arange(-n, 0), stretches.latest(plain, n)
        return complete(self.network, plain, cover, list(self.branches), rows, white)

    def own_effects(self, panel: Panel) -> list[np.ndarray]:
        """The (row, component) effect of each long season, and last that of the covariates."""
        if not self.effects:
            return []
        terms = self.effects.own(panel, self.calendar, self.quick_seasons, self.window)
        return [np.where(panel.flat[panel.owner], 0.0, term) for term in terms]

    def _complete(
        self,
        plain: Panel,
        cover: Iterator[stretches.Stretch],
        rows: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        white, half = None, -(-count // 2)
        if count > 1 and plain.values.shape[1] == 1:
            white = _mirrored(rng.standard_normal((half, len(rows), 1)), count)
        elif count > 1:
            sizes = np.bincount(plain.owner[rows], minlength=len(plain))
            recent = _anchored(plain.select(np.arange(len(plain)), stretches.WHOLE + sizes.max()))
            each = zip(self.parts(recent), sizes, strict=True)
            white = _mirrored(np.hstack([_surprises(x, (half, n), rng) for x, n in each]), count)
        return complete(self.network, plain, cover, list(self.branches), rows, white)

    def _plain(self, panel: Panel) -> tuple[Panel, list[np.ndarray]]:
        """Take each series' own calendar and covariate effects out of it."""
        if not (terms := self.own_effects(panel)):
            return panel, []
        return _anchored(panel.with_values(self.effects.remove(panel.values, terms))), terms

    def state(self) -> dict[str, Any]:
        return {
            "weights": weights_of(self.network),
            "seasons": self.seasons,
            "usual": self.usual,
            "window": self.window,
            "effects": self.effects.state(),
        }

    @classmethod
    def restore(cls, state: dict[str, Any], schema: Schema, rules: Rules) -> Self:
        seasons = [(int(count), int(steps)) for count, steps in state["seasons"]]
        network, effects = weights.restore(state["weights"]), Effects.restore(state["effects"])
        return cls(network, schema, seasons, state["usual"], state["window"], effects, rules)


def _groups(panel: Panel, wanted: np.ndarray | None = None) -> Iterator[Panel]:
    wanted = np.arange(len(panel)) if wanted is None else wanted
    group = panel.lengths[wanted].cumsum() * panel.values.shape[1] // _VALUES_AT_ONCE
    return map(
        panel.select, np.split(wanted, np.flatnonzero(np.diff(group)) + 1) if len(wanted) else []
    )


def _surprises(parts: Parts, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Components are conditioned alone, and tied by drawing their surprises together."""
    return correlated(standardised(parts.chance.innovations), shape, rng)


def _mirrored(white: np.ndarray, count: int) -> np.ndarray:
    """In mirrored pairs, the median of even a few paths is the model's own."""
    return np.stack([white, -white], axis=1).reshape(2 * len(white), *white.shape[1:])[:count]


def _anchored(panel: Panel) -> Panel:
    """Put a 0 at the start of each component that has no known value, such as one always closed."""
    values, starts = panel.values.copy(), panel.bounds[:-1]
    empty = np.logical_and.reduceat(np.isnan(values), starts)
    values[starts] = np.where(empty, 0.0, values[starts])
    return panel.with_values(values)
