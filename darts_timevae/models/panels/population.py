"""The series that a panel could have held.

Each training series is taken apart by the pretrained network, and summed up in traits. Only a
smooth fit to those is kept. A new series draws its traits from that, and its own irregular part.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from darts_timevae.data.calendar import Season
from darts_timevae.data.crowd import FEWEST, in_proportion
from darts_timevae.data.panel import Panel, evenly, group_mean
from darts_timevae.data.request import Request
from darts_timevae.data.spans import Spans, age
from darts_timevae.data.support import Support, above_zero
from darts_timevae.models.panels import irregular, profiles
from darts_timevae.models.panels.copula import Copula
from darts_timevae.models.panels.shocks import Shocks
from darts_timevae.models.panels.traits import (
    SPARSE,
    Scale,
    Traits,
    of_irregular,
    of_trend_and_seasons,
    without_typos,
)
from darts_timevae.models.series.model import SeriesModel, anchored
from darts_timevae.models.variation import draw_variation

_SERIES, _VALUES = (30, 1000), 200_000  # How many series are measured, and the values aimed for
_VALUES_AT_ONCE = 200_000
_DENOISING = 3  # Steps over which the irregular part is smoothed where no noise is wanted
_FELT = 0.8  # Values that never reach this share of 1 or 100 show no sign of being held by it.
_NEAR_CEILING = 0.01  # Values within this share of an open ceiling are bent away from it.
_UNKNOWN = {"powers": -30.0}  # Stands in for a trait that no series could show. Others take 0.


@dataclass
class Population:
    length: int  # Of a typical training series
    seasons: list[Season]
    items: dict[str, int]  # In each trait
    copula: Copula
    shocks: Shocks
    ties: list[np.ndarray]  # Between components. See `irregular.ties`.
    ceiling: np.ndarray  # (component,): 1 for shares, 100 for percentages, or infinite

    @classmethod
    def fit(
        cls,
        model: SeriesModel,
        panel: Panel,
        labels: np.ndarray,
        private: bool,
        adjusted: bool = False,
    ) -> Self:
        """Fit to `panel`, which if `adjusted` holds no effects of calendar and covariates."""
        schema, calendar = model.schema, model.calendar
        length = int(np.median(panel.lengths))
        codes, counts = _codes(model, labels, Spans.fit(panel, calendar)[1])
        chosen = _choose(codes, int(np.clip(_VALUES // (length * len(schema.names)), *_SERIES)))
        some = panel.select(chosen)
        some, shared = (some, {}) if adjusted else _without_effects(model, some)
        seasons = [max(seasons) for seasons in model.branches.values()]
        places = {season: calendar.season_index(some.stamps, season) for season in seasons}
        courses, lefts = [], []
        for i, parts in enumerate(model.parts(anchored(some))):
            own = {season: place[some.rows(i)] for season, place in places.items()}
            course, left = of_trend_and_seasons(parts, own, model.rules.lower >= 0)
            courses.append(course)
            lefts.append(left)
        shocks, loadings = Shocks.fit(lefts, calendar.elapsed(some.stamps[some.bounds[:-1]]))
        # Only now, since a surprise that befell all series is no typo.
        lefts, edges = list(map(without_typos, lefts)), irregular.edges_for(length)
        each = [
            course | of_irregular(left, edges, model.cycle)
            for course, left in zip(courses, lefts, strict=True)
        ]
        traits = {name: np.stack([one[name] for one in each]) for name in each[0]}
        traits |= shared | {"loadings": loadings}
        unseen = [season for season in seasons if np.isnan(traits[str(season)]).all()]
        for season in unseen:
            del traits[str(season)]
        for name, trait in traits.items():
            trait[:, np.isnan(trait).all(axis=0)] = _UNKNOWN.get(name, 0.0)
        table = np.hstack(list(traits.values())).reshape(len(some), -1)
        ceiling = Support.of(panel.values).ceiling
        return cls(
            length,
            [season for season in seasons if season not in unseen],
            {name: trait.shape[1] for name, trait in traits.items()},
            Copula.fit(table, codes[chosen], counts, private),
            shocks,
            irregular.ties(lefts, edges),
            np.where(np.nanmax(panel.values, axis=0) >= _FELT * ceiling, ceiling, np.inf),
        )

    def sample(
        self,
        model: SeriesModel,
        request: Request,
        noise: bool,
        variation: float,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (series, time, component) values, and the static label of each series."""
        schema, count, width = model.schema, len(request), len(self.ceiling)
        labels = in_proportion(schema.statics.counts * request.allowed, count, rng)
        lives = request.draw_lives(rng)
        codes = _codes(model, labels, lives[0])[0]
        values = np.empty((count, request.length, width), schema.dtype)
        size = max(_VALUES_AT_ONCE // ((request.length + self.length) * width), 1)
        for start in range(0, count, size):
            part = slice(start, start + size)
            table = self.copula.draw(codes[part], rng).reshape(len(codes[part]), -1, width)
            columns = np.split(table, np.cumsum(list(self.items.values()))[:-1], axis=1)
            traits = dict(zip(self.items, columns, strict=True))
            conditions = request.part(part).conditions()
            adjusted = self._adjusted(
                model, traits, conditions, lives[1:, part, None], noise, variation, rng
            )
            values[part] = self._finished(model, traits, conditions, adjusted, noise, rng)
        return values, labels

    def _adjusted(
        self,
        model: SeriesModel,
        traits: Traits,
        conditions: Panel,
        lives: np.ndarray,
        noise: bool,
        variation: float,
        rng: np.random.Generator,
    ) -> np.ndarray:
        calendar, count = model.calendar, len(conditions)
        gains = draw_variation(variation, count, rng)
        _, shift, trend, seasonal, loudness, _ = (gain[:, None, None] for gain in gains)
        clock = calendar.elapsed(conditions.stamps).reshape(count, -1)
        start, length = lives
        growth = np.where(traits["direction"] < 0, -1, 1) * traits["growth"]
        shape = shift + trend * growth * age(clock - start, length)[..., None]
        for season in self.seasons:
            place = calendar.season_index(conditions.stamps, season).reshape(count, -1, 1)
            shape += seasonal * np.take_along_axis(profiles.build(traits[str(season)]), place, 1)
        cycles = [calendar.period(season) for season in model.seasons + calendar.natural_seasons()]
        period = max((one for one in cycles if one <= len(self.shocks.paths) + 1), default=1)
        edges = irregular.edges_for(self.length)
        response = irregular.responses(
            traits["powers"], traits["persistence"], edges, model.cycle, self.length
        )
        rest = loudness * irregular.draw(
            response, traits["tails"], self.ties, edges, clock.shape[1], rng
        )
        shape += rest if noise else gaussian_filter1d(rest, _DENOISING, axis=1)
        shape += self.shocks.at(clock, traits["loadings"], period)
        scale = Scale(np.exp(traits["size"]), traits["power"].clip(0.05, 1))
        return scale.invert(
            traits["level"] + np.exp(traits["spread"]) * shape, np.exp(traits["most"])
        )

    def _finished(
        self,
        model: SeriesModel,
        traits: Traits,
        conditions: Panel,
        adjusted: np.ndarray,
        noise: bool,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Put the effects back, and keep values where real ones can be."""
        effects, rules = model.shared.effects, model.rules
        terms = [
            term.reshape(adjusted.shape) for term in effects.pooled(conditions, model.calendar)
        ]
        if effects.weights.size:
            terms[-1] *= traits.get("lift", 1.0)
        values = effects.restore_to(adjusted, terms)
        margin = np.exp(traits["size"]) * traits["least"].clip(0.02, 1) / 2
        values = np.where(rules.lower >= 0, above_zero(values, margin), values)
        near = np.where(self.ceiling < rules.upper, _NEAR_CEILING * self.ceiling, 0)
        values = Support(np.zeros(len(near)), self.ceiling, near).confine(values)
        for j in np.flatnonzero((rules.lower == 0) & noise & ("zeros" in traits)):
            size, zeros = np.exp(traits["size"][..., j]), traits["zeros"][..., j]
            values[..., j] = _with_zeros(values[..., j], zeros, size, rules.step[j], rng)
        return rules.impose(values, snap=noise)

    def state(self) -> dict[str, Any]:
        return vars(self) | {"copula": vars(self.copula), "shocks": vars(self.shocks)}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        seasons = [(count, steps) for count, steps in state["seasons"]]
        copula, shocks = Copula(**state["copula"]), Shocks(**state["shocks"])
        fields: dict[str, Any] = state | {"seasons": seasons, "copula": copula, "shocks": shocks}
        return cls(**fields)


def _codes(
    model: SeriesModel, labels: np.ndarray, spans: np.ndarray
) -> tuple[np.ndarray, list[int]]:
    """What traits may depend on, as (series, column) codes, and the codes in each column."""
    statics = model.schema.statics
    columns = [statics.codes(name) for name in statics.columns]
    counts = [int(column.max()) + 1 for column in columns] + [len(model.schema.spans.counts)]
    return np.column_stack([*(column[labels] for column in columns), spans]), counts


def _choose(codes: np.ndarray, count: int) -> np.ndarray:
    """About `count` series, and more where a code would otherwise lack a few."""
    chosen = np.zeros(len(codes), bool)
    chosen[evenly(len(codes), count)] = True
    for column in codes.T:
        order = np.lexsort((~chosen, column))
        rank = np.arange(len(order)) - column[order].searchsorted(column[order])
        chosen[order[rank < FEWEST]] = True
    return np.flatnonzero(chosen)


def _without_effects(model: SeriesModel, panel: Panel) -> tuple[Panel, Traits]:
    """Return adjusted values, each series' share of zeros, and how strongly covariates move it."""
    effects, calendar = model.shared.effects, model.calendar
    closed = model.shared.closures.own(panel, calendar)
    panel = panel.with_values(np.where(closed & ~panel.flat[panel.owner], np.nan, panel.values))

    def means(values: np.ndarray) -> np.ndarray:
        return group_mean(values, panel.owner, len(panel))[0][:, None]

    traits = {"zeros": means(np.where(np.isnan(panel.values), np.nan, panel.values == 0))}
    terms = effects.pooled(panel, calendar)
    if effects.weights.size:
        pooled = terms[-1]
        terms[-1] = effects.own(panel, calendar, model.quick_seasons, model.window)[-1]
        power = means(pooled**2)
        traits["lift"] = means(pooled * terms[-1]) / np.where(power > 0, power, np.nan)
    return panel.with_values(effects.remove(panel.values, terms)), traits


def _with_zeros(
    values: np.ndarray, share: np.ndarray, size: np.ndarray, step: float, rng: np.random.Generator
) -> np.ndarray:
    """Make the lowest `share` of each (series, time) row 0, and no more.

    In sparse rows, the rest is scaled to make up the series' `size`.
    """
    rank = values.argsort(1).argsort(1) + rng.random((len(values), 1))
    kept = rank >= share * values.shape[1]
    usual = (values * kept).sum(1, keepdims=True) / kept.sum(1, keepdims=True).clip(1)
    gain = np.where(share >= SPARSE, size / np.maximum(usual * (1 - share), 1e-3 * size), 1)
    return np.maximum(values * np.where(kept, gain, 0), step) * kept
