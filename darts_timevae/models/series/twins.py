"""Twins: the trend and seasons of one real series, widened, with residual and noise drawn anew."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from darts_timevae.data.marginals import give_marginals, odd_marginals
from darts_timevae.models.series.chance import correlated, in_own_units, redraw, standardised
from darts_timevae.models.series.leads import Lead, find_leads, known_or_signal
from darts_timevae.models.series.model import Explained, SeriesModel
from darts_timevae.models.series.parts import Parts
from darts_timevae.models.variation import SHIFT, SIZE, Variation, draw_variation

_REDRAWS = 8


class Twins:
    """Draws twins of one series."""

    def __init__(self, model: SeriesModel, source: Explained, noise: bool, variation: float):
        self.model, self.source, self.noise = model, source, noise
        self.rules = model.rules.obeyed_by(source.values)
        self.marginals = {
            j: known
            for j, known in odd_marginals(source.values).items()
            if noise or known[0] == known[-1]
        }
        self.leads = find_leads(source.panel, source.parts, model.calendar, model.quick_seasons)
        self.parts = self._own_parts(self.leads) if self.leads else source.parts
        # Where a driver explains the series, a forecaster needs that relation more than new
        # levels, and it cannot tell a new level from the driver's doing.
        driven = max([self._driven_share(), *(lead.strength**2 for lead in self.leads)])
        self.variation = variation * (1 - driven) ** 2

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

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        gains = draw_variation(self.variation, count, rng)
        plain = self._levels(gains, rng) + gains.size[:, None, None] * self._movement(gains, rng)
        twins = self._finished(plain, gains, rng)
        if not self.leads:
            return twins
        leaders = [lead.leader for lead in self.leads]
        shown = self.model.effects.remove(twins, self.source.effects)
        shown = np.where(np.isnan(shown), plain, shown)
        for lead in self.leads:
            plain[..., lead.follower] += lead.answer(shown[..., lead.leader])
        led = self._finished(plain, gains, rng)
        led[..., leaders] = twins[..., leaders]
        return self.rules.impose(led, snap=self.noise)

    def _movement(self, gains: Variation, rng: np.random.Generator) -> np.ndarray:
        parts, chance, count = self.parts, self.parts.chance, len(gains.size)
        _, _, trend, seasonal, loudness, walk = (gain[:, None, None] for gain in gains)
        movement = trend * (parts.trend - parts.trend.mean(0)) + seasonal * parts.seasonality
        if not self.noise:
            return movement + parts.residual
        fresh = loudness * redraw(chance, count, self.model.cycle, rng)
        if self.variation:
            steps = correlated(standardised(chance.innovations), fresh.shape[:2], rng)
            wander = steps.cumsum(1)
            # A walk from the start of a long series would end far from anything seen.
            reach = min(4 * self.model.window, 2 * len(parts.plain))
            fresh += walk * (wander - uniform_filter1d(wander, reach, axis=1))
        return movement + in_own_units(fresh, chance)

    def _levels(self, gains: Variation, rng: np.random.Generator) -> np.ndarray:
        level, deviation = self.parts.trend.mean(0), self.parts.deviation
        size, shift = gains.size[:, None, None], gains.shift[:, None, None]
        if len(level) > 1:
            slow = uniform_filter1d(self.parts.signal, self.model.cycle + 4, axis=0)
            shift = self.variation * SHIFT * correlated(slow, (len(size), 1), rng)
        # Near a true zero, level and movement grow together. Elsewhere zero means nothing.
        anchored = (self.rules.lower >= 0) & (level * SIZE <= SHIFT * deviation)
        return np.where(anchored, level * size, level + shift * deviation)

    def _finished(
        self, plain: np.ndarray, gains: Variation, rng: np.random.Generator
    ) -> np.ndarray:
        twins = self.model.effects.restore_to(plain.copy(), self.source.effects)
        give_marginals(twins, self.marginals, gains.size, rng)
        return self.rules.impose(twins, snap=self.noise)

    def _own_parts(self, leads: list[Lead]) -> Parts:
        """The parts of the series, with its followers less their answers to the leaders."""
        own, known = self.source.parts.plain.copy(), known_or_signal(self.source.parts)
        for lead in leads:
            own[:, lead.follower] -= lead.answer(known[:, lead.leader])
            own[: lead.lag, lead.follower] = np.nan  # These answer to what nobody saw.
        return self.model.parts(self.source.panel.with_values(own))[0]

    def _driven_share(self) -> float:
        """The largest share of a component's unseasonal variance that future covariates cause."""
        effects, parts = self.model.effects, self.source.parts
        if not effects.weights.size:
            return 0.0
        driven = (effects.restore_to(parts.signal, self.source.effects[-1:]) - parts.signal).var(0)
        own = (known_or_signal(parts) - parts.seasonality).var(0)
        return float(np.max(driven / np.maximum(driven + own, 1e-300)))
