"""The series-level model of a panel: the pretrained network, and what the panel's series share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.closures import Closures
from darts_timevae.data.effects import Effects
from darts_timevae.data.events import Events
from darts_timevae.data.inheritance import Inheritance
from darts_timevae.data.panel import Panel
from darts_timevae.data.request import Request
from darts_timevae.data.rules import Rules
from darts_timevae.data.schema import Schema
from darts_timevae.data.seasons import period, pick_window
from darts_timevae.data.totals import Totals
from darts_timevae.models.series import stretches, weights
from darts_timevae.models.series.completion import complete
from darts_timevae.models.series.known import Known, Shared
from darts_timevae.models.series.parts import Parts, explain
from darts_timevae.models.series.surprises import correlated, standardised
from darts_timevae.nn.layers import weights_of
from darts_timevae.nn.series import SeriesVAE

# A season is a branch up to the first length, or up to the second in series that are read in
# stretches. Longer ones are followed on the calendar, over the whole series, by `Effects`.
_LONGEST_BRANCH, _LONGEST_IN_STRETCHES = 400, 64
_VALUES_AT_ONCE = 500_000  # Parts take many times the memory of their series.


class Explained(NamedTuple):
    panel: Panel  # Of this series alone
    parts: Parts
    known: Known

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
    shared: Shared
    rules: Rules
    totals: Totals

    @classmethod
    def fit(
        cls,
        network: SeriesVAE,
        schema: Schema,
        panel: Panel,
        rules: Rules,
        seasons: list[Season],
        country: str | None,
        usual: bool = True,
        given: dict[Season, np.ndarray] | None = None,
    ) -> Self:
        """Learn what the series share. The `given` profiles of seasons stay as they are stated."""
        given, window, calendar = given or {}, pick_window(panel.lengths, seasons), schema.calendar
        whole = np.median(panel.lengths) <= stretches.WHOLE
        longest = _LONGEST_BRANCH if whole else _LONGEST_IN_STRETCHES
        slow = [season for season in seasons if period(season) > longest]
        quick = [season for season in seasons if season not in slow]
        totals, closures = Totals.fit(panel), Closures.fit(panel, calendar, seasons)
        panel = panel.with_values(np.where(closures.own(panel, calendar), np.nan, panel.values))
        panel = anchored(panel)
        events = Events.fit(panel, calendar, quick, window, country)
        effects = Effects.fit(
            panel, calendar, given, slow, quick, window, schema.future_codes, events
        )
        if effects and quick:
            panel = panel.with_values(effects.remove(panel.values, effects.pooled(panel, calendar)))
        shared = Shared(
            effects, closures, Inheritance.fit(panel, calendar, quick, len(schema.kinds))
        )
        seasons = sorted([*seasons, *given], key=period)
        return cls(network, schema, seasons, usual, window, shared, rules, totals)

    @property
    def calendar(self) -> Calendar:
        return self.schema.calendar

    @property
    def targets(self) -> int:
        return len(self.schema.components)

    @cached_property
    def coded(self) -> dict[int, list[float]]:
        """The codes of each past covariate that has some, by its column in a panel."""
        return {j: codes for j, codes in enumerate(self.schema.past_codes, self.targets) if codes}

    @cached_property
    def quick_seasons(self) -> list[Season]:
        return [season for season in self.seasons if season not in self.shared.effects.seasons]

    @cached_property
    def branches(self) -> dict[float, list[Season]]:
        """The seasons that are branches, by their exact length in steps."""
        found: dict[float, list[Season]] = {}
        for season in self.quick_seasons:
            found.setdefault(self.calendar.period(season), []).append(season)
        taken = set(map(self.calendar.period, self.shared.effects.seasons))
        for season in self.calendar.natural_seasons() if self.usual else []:
            if (steps := self.calendar.period(season)) <= _LONGEST_BRANCH and steps not in taken:
                found.setdefault(steps, [season])
        return dict(sorted(found.items()))

    @property
    def stretch(self) -> int:
        """The points in a stretch of a long series. Long seasons count only if found."""
        found = map(self.calendar.period, self.quick_seasons)
        short = (steps for steps in self.branches if steps <= _LONGEST_IN_STRETCHES)
        return stretches.size_for(max([0, *found, *short]))

    @property
    def cycle(self) -> int:
        return min(map(period, self.seasons), default=1)

    def known(self, panel: Panel) -> Known:
        return self.shared.known(panel, self.calendar, self.quick_seasons, self.window)

    def parts(self, adjusted: Panel) -> list[Parts]:
        return explain(self.network, adjusted, list(self.branches), self.stretch)

    def explain(self, panel: Panel, wanted: np.ndarray | None = None) -> Iterator[Explained]:
        """Take each series apart, or those at the `wanted` positions."""
        for group, adjusted, known in self._groups(panel, wanted):
            for i, parts in enumerate(self.parts(adjusted)):
                yield Explained(group.select(np.array([i])), parts, known.at(group.rows(i)))

    def impute(self, panel: Panel, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Each series' (count, time, component) values. One path is the median."""
        for group, adjusted, known in self._groups(panel):
            rows = np.flatnonzero(np.isnan(adjusted.values).any(axis=1))
            cover = stretches.covering(adjusted, self.stretch)
            paths = np.repeat(adjusted.values[None], count, axis=0)
            paths[:, rows] = self._complete(
                adjusted, cover, rows, self._white(adjusted, rows, count, rng)
            )
            paths = known.restore(paths)
            for own in map(group.rows, range(len(group))):
                values = group.values[own]
                filled = self.rules.obeyed_by(values).impose(paths[:, own], snap=count > 1)
                filled = np.where(np.isnan(values), filled, values)
                yield self.totals.obeyed_by(values).impose(filled, values)

    def forecast(
        self, panel: Panel, n: int, count: int, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Each series' last `n` rows, which are unobserved. One path is the median."""
        for group, adjusted, known in self._groups(panel):
            rows = (group.bounds[1:, None] + np.arange(-n, 0)).ravel()
            white = self._white(adjusted, rows, count, rng)
            paths = known.at(rows).restore(
                self._complete(adjusted, stretches.latest(adjusted, n), rows, white)
            )
            for i, own in enumerate(np.split(paths, len(group), axis=1)):
                values = group.values[group.rows(i)]
                own = self.rules.obeyed_by(values).impose(own)
                if self.totals.rising:
                    last = np.nan_to_num(np.nanmax(values, axis=0))
                    own = np.hstack([np.broadcast_to(last, own[:, :1].shape), own])
                    anchor = np.vstack([last, values[-n:]])
                    own = self.totals.obeyed_by(values).impose(own, anchor)[:, 1:]
                yield own

    def continued(
        self, adjusted: Panel, parts: Parts, spread: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw the last rows of one adjusted series, with each surprise times its `spread`.

        That is (path, row, component), and `parts` are those of the rows before.
        """
        count, n, _ = spread.shape
        white = _mirrored(_surprises(parts, (-(-count // 2), n), rng), count) * spread
        rows = len(adjusted.values) + np.arange(-n, 0)
        return self._complete(adjusted, stretches.latest(adjusted, n), rows, white)

    def finish_new(self, values: np.ndarray, request: Request, noise: bool) -> np.ndarray:
        """Give new series what all training series have: closed steps, totals and codes."""
        if self.shared.closures:
            closed = self.shared.closures.shared(
                request.conditions(), self.calendar, values.shape[2]
            )
            values = self.rules.impose(
                np.where(closed.reshape(values.shape), 0, values), snap=noise
            )
        for j, codes in self.coded.items():
            values[..., j] = np.take(codes, np.abs(values[..., j, None] - codes).argmin(-1))
        return self.totals.impose(values)

    def _complete(
        self,
        adjusted: Panel,
        cover: Iterable[stretches.Stretch],
        rows: np.ndarray,
        white: np.ndarray | None,
    ) -> np.ndarray:
        places = np.zeros(len(adjusted.stamps), int)
        if self.quick_seasons:
            places = self.calendar.season_index(adjusted.stamps, self.quick_seasons[0])
        return complete(self.network, adjusted, cover, list(self.branches), places, rows, white)

    def _white(
        self, adjusted: Panel, rows: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray | None:
        if count == 1:
            return None
        half = -(-count // 2)
        if adjusted.values.shape[1] == 1:
            return _mirrored(rng.standard_normal((half, len(rows), 1)), count)
        sizes = np.bincount(adjusted.owner[rows], minlength=len(adjusted))
        recent = anchored(adjusted.select(np.arange(len(adjusted)), stretches.WHOLE + sizes.max()))
        each = zip(self.parts(recent), sizes, strict=True)
        return _mirrored(np.hstack([_surprises(x, (half, n), rng) for x, n in each]), count)

    def _groups(
        self, panel: Panel, wanted: np.ndarray | None = None
    ) -> Iterator[tuple[Panel, Panel, Known]]:
        """Yield some series at a time: as they are, adjusted, and what was taken out."""
        wanted = np.arange(len(panel)) if wanted is None else wanted
        group = panel.lengths[wanted].cumsum() * panel.values.shape[1] // _VALUES_AT_ONCE
        for positions in filter(len, np.split(wanted, np.flatnonzero(np.diff(group)) + 1)):
            some = panel.select(positions)
            known = self.known(some)
            yield some, anchored(some.with_values(known.remove(some.values))), known

    def state(self) -> dict[str, Any]:
        return {
            "weights": weights_of(self.network),
            "seasons": self.seasons,
            "usual": self.usual,
            "window": self.window,
            "totals": vars(self.totals),
            **self.shared.state(),
        }

    @classmethod
    def restore(cls, state: dict[str, Any], schema: Schema, rules: Rules) -> Self:
        seasons = [(int(count), int(steps)) for count, steps in state["seasons"]]
        return cls(
            weights.restore(state["weights"]), schema, seasons, state["usual"], state["window"],
            Shared.restore(state), rules, Totals(**state["totals"]),
        )  # fmt: skip

    @classmethod
    def from_version_1(
        cls,
        effects: dict[str, Any],
        schema: Schema,
        rules: Rules,
        seasons: list[Season],
        usual: bool,
        window: int,
    ) -> Self:
        """Files of that format hold the window model alone, and get the shipped network."""
        shared = Shared.of(Effects.restore(effects))
        return cls(
            weights.shipped("default"),
            schema,
            seasons,
            usual,
            window,
            shared,
            rules,
            Totals([], []),
        )


def _surprises(parts: Parts, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Components are conditioned alone, and tied by drawing their surprises together."""
    return correlated(standardised(parts.chance.innovations), shape, rng)


def _mirrored(white: np.ndarray, count: int) -> np.ndarray:
    """In mirrored pairs, the median of even a few paths is the model's own."""
    return np.stack([white, -white], axis=1).reshape(2 * len(white), *white.shape[1:])[:count]


def anchored(panel: Panel) -> Panel:
    """Put a 0 at the start of each component that has no known value, such as one always closed."""
    values, starts = panel.values.copy(), panel.bounds[:-1]
    empty = np.logical_and.reduceat(np.isnan(values), starts)
    values[starts] = np.where(empty, 0.0, values[starts])
    return panel.with_values(values)
