"""New series from the series-level model, for data too small for the window network to learn.

Each training series is summed up by its level, size, slope and seasonal profiles. A new one takes
such a summary from a Gaussian fitted to them, and gets a trend and noise of its own.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import fftconvolve
from scipy.special import ndtr

from darts_timevae.data.calendar import Season
from darts_timevae.data.marginals import give_marginals, odd_marginals
from darts_timevae.data.orders import Order
from darts_timevae.data.panel import Panel, evenly, group_mean
from darts_timevae.models.series.chance import correlation_root, standardised, trimmed
from darts_timevae.models.series.model import Explained, SeriesModel
from darts_timevae.models.variation import draw_variation

_FACTORS, _QUANTILES, _MOST_SERIES = 8, 64, 500
_TURNS = 12  # A trend wanders smoothly over this share of a typical series.
_BOUNDED = 4  # The first traits of a summary are logs, which stay within what was seen.


@dataclass
class Population:
    """A summary is (trait, component): see `_summary`."""

    length: int  # Of a typical training series
    origin: np.ndarray  # (component,): below every level
    means: np.ndarray  # (class of static labels, trait, component)
    factors: np.ndarray  # (factor, trait, component)
    limits: np.ndarray  # (2, bounded trait, component)
    response: np.ndarray  # (lag, component)
    root: np.ndarray  # Of the correlation between the components' surprises
    surprises: np.ndarray  # (quantile, component)
    marginals: np.ndarray  # (quantile, component), and NaN but for sparse or few-valued ones

    @classmethod
    def fit(cls, model: SeriesModel, panel: Panel, labels: np.ndarray) -> Self:
        chosen = evenly(len(panel), _MOST_SERIES)
        series, classes = list(model.explain(panel, chosen)), model.schema.statics.classes()
        levels = np.array([one.parts.trend.mean(0) for one in series])
        sizes = np.array([one.parts.deviation for one in series])
        sizes = np.maximum(sizes, 1e-3 * panel.scale[chosen])
        origin = levels.min(0) - np.maximum(sizes.min(0), 1e-9 * np.abs(levels).max(0))
        table = np.array(
            [_summary(model, one, origin, size) for one, size in zip(series, sizes, strict=True)]
        )
        flat, own = table.reshape(len(table), -1), classes[labels[chosen]]
        means, seen = group_mean(flat, own, classes.max() + 1)
        means = np.where(seen > 0, means, flat.mean(0))
        _, spread, directions = np.linalg.svd(flat - means[own], full_matrices=False)
        factors = (spread[:, None] * directions)[:_FACTORS] / np.sqrt(len(flat))
        surprises = np.concatenate([standardised(one.parts.chance.innovations) for one in series])
        levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        marginals = np.full((_QUANTILES, len(origin)), np.nan)
        for j, known in odd_marginals(np.concatenate([one.parts.plain for one in series])).items():
            marginals[:, j] = known[(levels * len(known)).astype(int)]
        return cls(
            length=int(np.median(panel.lengths)),
            origin=origin,
            means=means.reshape(-1, *table.shape[1:]),
            factors=factors.reshape(-1, *table.shape[1:]),
            limits=np.stack([table.min(0), table.max(0)])[:, :_BOUNDED],
            response=trimmed(np.mean([one.parts.chance.response for one in series], axis=0)),
            root=correlation_root(surprises),
            surprises=np.quantile(surprises, levels, axis=0),
            marginals=marginals,
        )

    def sample(
        self,
        model: SeriesModel,
        order: Order,
        noise: bool,
        variation: float,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (series, time, component) values, and the static label of each series."""
        statics, count, length = model.schema.statics, len(order), order.length
        shares = statics.counts * order.allowed
        labels = rng.choice(len(shares), count, p=shares / shares.sum())
        scores = rng.standard_normal((count, len(self.factors))).clip(-2, 2)
        summary = self.means[statics.classes()[labels]] + np.tensordot(scores, self.factors, 1)
        level, size, loudness, wander = np.exp(summary[:, :_BOUNDED].clip(*self.limits)).swapaxes(
            0, 1
        )[:, :, None]
        gains = draw_variation(variation, count, rng)

        # A trend is not carried on beyond the length over which it was seen.
        offsets = order.offsets if order.leeway else rng.integers(2**31, size=count)
        spare = max(self.length - length, 0)
        time = np.arange(length) + (offsets % (spare + 1))[:, None] - (length + spare - 1) / 2
        trend = summary[:, _BOUNDED, None] * (time / self.length).clip(-0.5, 0.5)[..., None]
        shape = gains.trend[:, None, None] * (trend + wander * self._wander(count, length, rng))
        conditions, first = order.conditions(), _BOUNDED + 1
        for season in _seasons(model):
            place = model.calendar.season_index(conditions.stamps, season).reshape(count, length, 1)
            shape += gains.season[:, None, None] * np.take_along_axis(summary, first + place, 1)
            first += season[0]
        if noise:
            shape += loudness * self._chance(count, length, rng)
        plain = self.origin + level + size * (shape + gains.shift[:, None, None])
        effects = model.shared.effects
        terms = effects.pooled(conditions, model.calendar)
        values = effects.restore_to(plain, [term.reshape(plain.shape) for term in terms])
        if noise and not effects:
            odd = {j: known for j, known in enumerate(self.marginals.T) if not np.isnan(known[0])}
            give_marginals(values.reshape(1, -1, len(self.origin)), odd, np.ones(1), rng)
        return model.rules.impose(values, snap=noise), labels

    def _white(self, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal((count, length, len(self.root))) @ self.root

    def _wander(self, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
        width = np.clip(self.length / _TURNS, 1, 100)
        margin = int(4 * width) + 1
        smooth = gaussian_filter1d(self._white(count, length + 2 * margin, rng), width, axis=1)
        return smooth[:, margin:-margin] * np.sqrt(2 * np.sqrt(np.pi) * width)

    def _chance(self, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
        ranks = ndtr(self._white(count, length + len(self.response) - 1, rng)) * _QUANTILES - 0.5
        for j, known in enumerate(self.surprises.T):
            ranks[..., j] = np.interp(ranks[..., j], np.arange(_QUANTILES), known)
        return fftconvolve(ranks, self.response[None], "valid", axes=1)


def _seasons(model: SeriesModel) -> list[Season]:
    return [max(seasons) for seasons in model.branches.values()]


def _with_inherited(model: SeriesModel, one: Explained) -> np.ndarray:
    """The series' seasons, with what it takes from the panel where it is too short to show one."""
    seasons = one.parts.seasons.copy()
    for part, names in zip(seasons, model.branches.values(), strict=True):
        for term in (one.known.seasons[name] for name in names if name in one.known.seasons):
            part += one.parts.signal * term.share + term.amount
    return seasons


def _summary(
    model: SeriesModel, one: Explained, origin: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """The logs of level, size, noise and wander, the rise over the series, and its profiles."""
    parts, length = one.parts, len(one.values)
    time = (np.arange(length)[:, None] - (length - 1) / 2) / length
    course = (parts.trend - parts.trend.mean(0)) / size
    rise = (time * course).sum(0) / max(np.square(time).sum(), 1e-9)
    loudness = np.sqrt(np.square(parts.chance.size / size).mean(0)) + 1e-4
    logs = np.log(
        [parts.trend.mean(0) - origin, size, loudness, (course - rise * time).std(0) + 1e-4]
    )
    profiles = [
        group_mean(part / size, model.calendar.season_index(one.panel.stamps, season), season[0])[0]
        for season, part in zip(_seasons(model), _with_inherited(model, one), strict=True)
    ]
    return np.vstack([logs, rise, *profiles])
