"""Twins: the trend and seasons of one real series, widened, with residual and noise drawn anew."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.ndimage import uniform_filter1d

from darts_timevae.data.marginals import give_marginals, odd_marginals
from darts_timevae.data.support import Support
from darts_timevae.models.series.known import Known
from darts_timevae.models.series.leads import Lead, find_leads, leading_values
from darts_timevae.models.series.model import Explained, SeriesModel
from darts_timevae.models.series.parts import Parts
from darts_timevae.models.series.surprises import (
    correlated,
    in_own_units,
    other_rows,
    redraw,
    standardised,
)
from darts_timevae.models.variation import SHIFT, SIZE, Variation, draw_variation

_REDRAWS = 8  # Tries at a twin that is no copy. A series of very few values may have none.
_POOLED = 32  # So many series are searched together for leads.
_SMOOTHING = 4  # Steps beyond a cycle, so that a series without seasons is smoothed too
_WALK_WINDOWS = 4  # A walk from the start of a long series would end far from anything seen.


class Twins:
    """Draws twins of one series, on its own dates."""

    def __init__(
        self,
        model: SeriesModel,
        source: Explained,
        leads: list[Lead],
        noise: bool,
        variation: float,
    ) -> None:
        self.model, self.source, self.leads, self.noise = model, source, leads, noise
        self.leading = leading_values(model, source)
        closed = source.known.closed
        shown = np.where(
            closed & (~closed & ~np.isnan(source.values)).any(axis=0), np.nan, source.values
        )
        self.support = Support.of(shown)
        self.rules = Support.of(source.values).narrowed(model.rules.obeyed_by(source.values))
        self.marginals = {
            j: known for j, known in odd_marginals(shown).items() if noise or known[0] == known[-1]
        }
        self.parts = self._own_parts() if leads else source.parts
        # Where a driver explains the series, a forecaster needs that relation more than new
        # levels, and it cannot tell a new level from the driver's doing.
        driven = max([self._driven_share(), *(lead.strength**2 for lead in leads)])
        self.variation = variation * (1 - driven) ** 2

    @classmethod
    def of_each(
        cls, model: SeriesModel, sources: Iterable[Explained], noise: bool, variation: float
    ) -> Iterator["Twins"]:
        sources = iter(sources)
        while some := list(islice(sources, _POOLED)):
            for source, leads in zip(some, find_leads(model, some), strict=True):
                yield cls(model, source, leads, noise, variation)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return (count, time, component) twins, in the original units."""
        twins, values = self._draw(count, rng), self.source.values
        targets = slice(self.model.targets)
        # A short series of small counts can come out as it was by chance.
        for _ in range(_REDRAWS * (self.noise and not self.source.panel.flat[0, targets].all())):
            copies = ((twins == values) | np.isnan(values))[..., targets].all((1, 2))
            if not copies.any():
                break
            twins[copies] = self._draw(copies.sum(), rng)
        return twins

    def resized(
        self, adjusted: np.ndarray, gains: Variation, rng: np.random.Generator
    ) -> np.ndarray:
        """Give (twin, time, component) values another level, and swings of another size."""
        level, deviation = self.parts.trend.mean(0), self.parts.deviation
        size, shift = gains.size[:, None, None], gains.shift[:, None, None]
        if len(level) > 1:
            slow = uniform_filter1d(self.parts.signal, self.model.cycle + _SMOOTHING, axis=0)
            shift = np.abs(shift) * correlated(slow, (len(size), 1), rng)
        # Near a true zero, level and movement grow together. Elsewhere zero means nothing.
        anchored = (self.rules.lower >= 0) & (level * SIZE <= SHIFT * deviation)
        return np.where(anchored, level * size, level + shift * deviation) + size * (
            adjusted - level
        )

    def finished(
        self, adjusted: np.ndarray, known: Known, sizes: np.ndarray | None, rng: np.random.Generator
    ) -> np.ndarray:
        """Add what is `known` and the answers to leaders, and impose the rules.

        With the `sizes` of the twins, components with odd marginals get their source's values.
        """
        coded, codes = list(self.model.coded), self._codes(len(adjusted), adjusted.shape[1], rng)

        def finish() -> np.ndarray:
            twins = self.support.confine(replace(known, closed=np.False_).restore(adjusted))
            if sizes is not None:
                give_marginals(twins, self.marginals, sizes, rng)
            return self.rules.impose(np.where(known.closed, 0.0, twins), snap=self.noise)

        twins = finish()
        if self.leads:
            shown, adjusted = known.remove(twins), adjusted.copy()
            shown = np.where(np.isnan(shown), adjusted, shown)
            shown[..., coded] = codes
            for lead in self.leads:
                adjusted[..., lead.follower] += lead.answer(shown[..., lead.leader])
            led, leaders = finish(), [lead.leader for lead in self.leads]
            led[..., leaders] = twins[..., leaders]
            twins = self.rules.impose(led, snap=self.noise)
        twins[..., coded] = codes
        return self.model.totals.obeyed_by(self.source.values).impose(twins)

    def _codes(self, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
        """Past covariates with codes stay real. After their end, they replay their own past."""
        if not self.model.coded:
            return np.zeros((count, length, 0))
        real = self.leading[:, list(self.model.coded)]
        rows = other_rows(len(real), count, length - len(real), self.model.cycle, rng)
        replayed = real[rows[:, : length - len(real)]]
        return np.hstack([np.broadcast_to(real, (count, *real.shape)), replayed])

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        gains, parts = draw_variation(self.variation, count, rng), self.parts
        _, _, trend, seasonal, loudness, walk = (gain[:, None, None] for gain in gains)
        growth = _steady_growth(parts.trend)
        adjusted = growth + trend * (parts.trend - growth) + seasonal * parts.seasonality
        if not self.noise:
            adjusted += parts.residual
        else:
            fresh = loudness * redraw(parts.chance, count, self.model.cycle, rng)
            if self.variation:
                fresh += walk * self._wander(fresh.shape[:2], rng)
            adjusted += in_own_units(fresh, parts.chance)
        return self.finished(self.resized(adjusted, gains, rng), self.source.known, gains.size, rng)

    def _wander(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        walk = correlated(standardised(self.parts.chance.innovations), shape, rng).cumsum(1)
        memory = min(_WALK_WINDOWS * self.model.window, 2 * shape[1])
        return walk - uniform_filter1d(walk, memory, axis=1)

    def _own_parts(self) -> Parts:
        """The parts of the series, with its followers less their answers to the leaders."""
        own = self.source.parts.adjusted.copy()
        for lead in self.leads:
            own[:, lead.follower] -= lead.answer(self.leading[:, lead.leader])
            own[: lead.lag, lead.follower] = np.nan  # These answer to what nobody saw.
        followers = sorted({lead.follower for lead in self.leads})
        again = self.model.parts(self.source.panel.with_values(own[:, followers]))[0]
        return self.source.parts.with_components(followers, again)

    def _driven_share(self) -> float:
        """The largest share of a component's unseasonal variance that future covariates cause."""
        term, parts = self.source.known.covariates, self.source.parts
        if term is None:
            return 0.0
        driven = (parts.signal * term.share + term.amount).var(0)
        own = (parts.filled - parts.seasonality).var(0)
        return float(np.max(driven / np.maximum(driven + own, 1e-300)))


def _steady_growth(trend: np.ndarray) -> np.ndarray:
    """The straight line or the exponential curve, whichever follows each component better."""
    time = np.arange(len(trend))[:, None] - (len(trend) - 1) / 2

    def line(values: np.ndarray) -> np.ndarray:
        center = values.mean(0)
        return center + time * (time.T @ (values - center)) / max(np.square(time).sum(), 1e-9)

    straight, curved = line(trend), np.exp(line(np.log(np.where(trend > 0, trend, 1))))
    better = np.abs(curved - trend).sum(0) < np.abs(straight - trend).sum(0)
    return np.where(better & (trend > 0).all(0), curved, straight)
