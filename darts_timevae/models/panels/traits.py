"""The traits of one series: the few numbers that make it the kind of series that it is."""

from typing import NamedTuple

import numpy as np

from darts_timevae.data.calendar import Season
from darts_timevae.data.panel import group_mean
from darts_timevae.models.panels import irregular, profiles
from darts_timevae.models.series.parts import Parts

Traits = dict[str, np.ndarray]
"""By name, (item, component) for one series and (series, item, component) for many."""

_SHIFT = 0.05  # Of the size. It keeps zeros finite on the Box-Cox scale.
SPARSE = 0.2  # From this share of zeros on, spikes are the series itself, and no outliers.
_CURVED_UP_TO = 4  # Times the largest value. Traits that do not agree then cannot explode.
_FEWEST_POINTS = 4  # That show a spectrum
_WORST = 1.5  # The largest surprise counts as at most this many times the next: it may be a typo.


class Scale(NamedTuple):
    """The scale on which parts add up: shares of the series' size, through a Box-Cox power.

    The size itself is 0 on it, whatever the power, so the two can be drawn apart.
    """

    size: np.ndarray
    power: np.ndarray

    def apply(self, values: np.ndarray) -> np.ndarray:
        shares = (values / self.size + _SHIFT) / (1 + _SHIFT)
        return (
            np.where(self.power < 1, shares.clip(_SHIFT / 2), shares) ** self.power - 1
        ) / self.power

    def invert(self, values: np.ndarray, most: np.ndarray) -> np.ndarray:
        """Far above the `most` that was seen, in sizes, the curve goes on as a straight line."""
        base, top = 1 + self.power * values, (_CURVED_UP_TO * most) ** self.power
        curved = np.sign(base) * np.abs(base.clip(-top, top)) ** (1 / self.power)
        straight = (base - base.clip(-top, top)) * top ** (1 / self.power - 1) / self.power
        return self.size * ((curved + straight) * (1 + _SHIFT) - _SHIFT)


def of_trend_and_seasons(
    parts: Parts, places: dict[Season, np.ndarray], positive: np.ndarray
) -> tuple[Traits, np.ndarray]:
    """Return the traits of size, growth and seasons, and what those leave, in units of `spread`."""
    known, length = ~np.isnan(parts.adjusted), len(parts.adjusted)
    sparse = np.sum(parts.adjusted == 0, axis=0) >= SPARSE * known.sum(0)
    size = np.abs(parts.signal).mean(0) + np.where(positive, 0, parts.chance.size.mean(0))
    size = np.where((size > 0) & ~sparse, size, np.nanmean(np.abs(parts.adjusted), axis=0))
    empty, size = size == 0, np.where(size > 0, size, 1)
    power = parts.chance.power.mean(0)
    scale = Scale(size, np.where(positive & (power > 0), power, 1))
    sums = scale.apply(np.concatenate([parts.trend[None], parts.seasons]).cumsum(0))
    shapes = [
        group_mean(part, place, season[0])[0]
        for part, (season, place) in zip(np.diff(sums, axis=0), places.items(), strict=True)
    ]
    shapes = [shape - shape.mean(0) for shape in shapes]
    seasonal = sum(
        (shape[place] for shape, place in zip(shapes, places.values(), strict=True)),
        np.zeros_like(parts.adjusted),
    )
    left = np.where(known, scale.apply(parts.adjusted) - seasonal - sums[0], 0)
    course = sums[0] + without_typos(left)
    age = (np.arange(length)[:, None] + 0.5) / length - 0.5
    level, growth = course.mean(0), (age * course).sum(0) / max(np.square(age).sum(), 1e-9)
    spread = (course + seasonal).std(0) + 1e-7
    traits = {
        "size": np.where(empty, np.nan, np.log(size)),
        "power": scale.power,
        "level": level,
        "spread": np.log(spread),
        "growth": np.abs(growth / spread),
        # Apart from its size, since steep series have less of all else, whichever way they go.
        "direction": np.sign(growth),
        "least": np.nanmin(parts.adjusted, axis=0) / size,
        "most": np.log(np.abs(scale.invert(course + seasonal, np.array(1e9))).max(0) / size + 1),
    }
    for season, shape in zip(places, shapes, strict=True):
        shown = np.where(known.sum(0) >= season[0] * season[1] + 2, 1, np.nan)
        traits[str(season)] = profiles.describe(shape / spread) * shown
    left = np.where(known, sums[0] + left - level - growth * age, np.nan) / spread
    return {name: np.atleast_2d(trait) for name, trait in traits.items()}, left


def without_typos(values: np.ndarray) -> np.ndarray:
    limit = _WORST * np.sort(np.abs(np.nan_to_num(values)), axis=0)[-2:][0]
    return values.clip(-limit, limit)


def of_irregular(left: np.ndarray, edges: list[float], cycle: int) -> Traits:
    rows = np.full((len(edges) + 4, left.shape[1]), np.nan)
    for row, column in zip(rows.T, left.T, strict=True):
        if len(known := column[~np.isnan(column)]) >= _FEWEST_POINTS:
            row[0] = irregular.persistence(column, cycle)
            row[1:3], row[3:] = irregular.tails(known), irregular.powers(known, edges)
    return {"persistence": rows[:1], "tails": rows[1:3], "powers": rows[3:]}
