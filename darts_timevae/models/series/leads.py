"""Components that foretell others, as a past covariate does its target.

A twin of the follower is a twin of what is its own, plus its answer to the twin of the leader.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from darts_timevae.data.panel import evenly
from darts_timevae.data.regression import adaptive_ridge, wiggle
from darts_timevae.models.series.model import Explained, SeriesModel
from darts_timevae.models.series.parts import Parts
from darts_timevae.models.series.surprises import standardised

_LONGEST_LAG = 24  # A day of hours. Each lag that is searched is one more chance of a false lead.
_LINGERS = 4  # Steps for which an answer may go on after the last lag that shows
_WEAKEST = 0.25  # A weaker correlation explains too little to be worth keeping.
_FALSE_ALARMS = 0.002  # The chance that a search of unrelated components finds a lead
_MOST_STEPS, _MOST_COMPONENTS = 4096, 32  # These bound the cost of the search.


class Lead(NamedTuple):
    leader: int
    follower: int
    strength: float  # The correlation of their surprises
    lag: int
    codes: list[float]  # Of a leader whose values are codes
    center: np.ndarray
    weights: np.ndarray  # (feature, lag), with lags from 0 on

    def answer(self, leader: np.ndarray) -> np.ndarray:
        """What (..., time) values of the leader add to the follower."""
        features = _features(leader, self.codes) - self.center[:, None]
        return np.einsum("...ftl,fl->...t", _lagged(features, self.weights.shape[1]), self.weights)


def find_leads(model: SeriesModel, sources: list[Explained]) -> list[list[Lead]]:
    """For each series, the leads that it shows beyond chance, alone or along with the others."""
    columns = evenly(len(model.schema.names), _MOST_COMPONENTS)
    if len(columns) == 1:
        return [[] for _ in sources]
    products = np.array([_products(one.parts, columns) for one in sources])
    steps = np.array([min(len(one.values), _MOST_STEPS) for one in sources])
    shared = _beyond_chance(products.sum(0), steps.sum())
    return [
        _fitted(model, one, np.maximum(_beyond_chance(own, length), shared), columns)
        for one, own, length in zip(sources, products, steps, strict=True)
    ]


def leading_values(model: SeriesModel, source: Explained) -> np.ndarray:
    """The adjusted values without gaps. Codes stay as they are, and carry on over a gap."""
    values, coded = source.parts.filled, list(model.coded)
    if coded:
        values[:, coded] = pd.DataFrame(source.values[:, coded]).ffill().bfill().to_numpy()
    return values


def _products(parts: Parts, columns: np.ndarray) -> np.ndarray:
    """The sums of products of surprises, as (by rank or by value, lag, leader, follower)."""
    surprises = standardised(
        (parts.chance.innovations + parts.chance.outliers)[-_MOST_STEPS:, columns]
    )
    both = np.stack([standardised(stats.rankdata(surprises, axis=0)), surprises])
    length = len(surprises)
    products = np.zeros((2, _LONGEST_LAG + 1, len(columns), len(columns)))
    for lag in range(1, min(_LONGEST_LAG, length // 3) + 1):
        products[:, lag] = both[:, :-lag].mT @ both[:, lag:]
    return products * (1 - np.eye(len(columns)))


def _beyond_chance(products: np.ndarray, steps: int) -> np.ndarray:
    """The (lag, leader, follower) size of each correlation that counts, and 0 for the others."""
    by_rank, by_value = np.abs(products) / steps
    chance = stats.norm.isf(_FALSE_ALARMS / max(int(np.count_nonzero(by_rank)), 1)) / np.sqrt(steps)
    # Ranks decide, or two lone spikes would pass for a relation.
    return np.maximum(by_rank, by_value).clip(max=1) * (by_rank > max(chance, _WEAKEST))


def _fitted(
    model: SeriesModel, source: Explained, strengths: np.ndarray, columns: np.ndarray
) -> list[Lead]:
    """Give each component its strongest leader. No follower leads in turn.

    What codes do need not rise with them, so each covariate with codes is tried on each target.
    """
    leads, coded, own = list[Lead](), model.coded, source.parts.adjusted.copy()
    leading = leading_values(model, source)
    strengths[len(own) // 3 + 1 :] = 0
    for leader, follower in product(coded, range(model.targets)):
        lead = _regressed(model, source, own, leading, leader, follower, 0, _LINGERS)
        if lead is not None and lead.strength > _WEAKEST:
            leads.append(lead)
            own[:, follower] -= lead.answer(leading[:, leader])
    taken = set(coded)
    for lag, i, j in sorted(np.argwhere(strengths).tolist(), key=lambda at: -strengths[tuple(at)]):
        leader, follower = int(columns[i]), int(columns[j])
        if follower in taken or leader in [*coded, *(one.follower for one in leads)]:
            continue
        last = int(np.flatnonzero(strengths[:, i, j])[-1]) + _LINGERS
        lead = _regressed(model, source, own, leading, leader, follower, lag, last)
        if lead is not None:
            leads.append(lead._replace(strength=strengths[lag, i, j]))
            taken |= {leader, follower}
    return leads


def _regressed(
    model: SeriesModel,
    source: Explained,
    own: np.ndarray,
    leading: np.ndarray,
    leader: int,
    follower: int,
    lag: int,
    last: int,
) -> Lead | None:
    """Fit the answer over lags up to `last`. The first `lag` steps answer to what nobody saw."""
    codes = model.coded.get(leader, [])
    features = _features(leading[:, leader], codes)
    table = np.column_stack([own[:, follower], *_lagged(features, last + 1)])
    table[:lag] = np.nan
    if np.isfinite(table[:, 0]).sum() < 3:
        return None
    table -= np.nanmean(table, axis=0)
    table = wiggle(source.panel, model.calendar, table, model.quick_seasons, _LONGEST_LAG)
    table = table[np.isfinite(table).all(axis=1)]
    target, unit = table[:, :1], np.sqrt(np.mean(table[:, 1:] ** 2)) or 1.0
    weights = adaptive_ridge(table[:, 1:] / unit, np.ones_like(target), target) / unit
    share = 1 - np.square(target - table[:, 1:] @ weights).sum() / (np.square(target).sum() or 1.0)
    strength = np.sqrt(max(share, 0)) * weights.any()
    return Lead(
        leader, follower, strength, lag, codes, features.mean(1), weights.reshape(len(features), -1)
    )


def _features(values: np.ndarray, codes: list[float]) -> np.ndarray:
    """(..., feature, time): the values themselves, or a flag for each code."""
    return (
        1.0 * (values[..., None, :] == np.array(codes)[:, None]) if codes else values[..., None, :]
    )


def _lagged(values: np.ndarray, count: int) -> np.ndarray:
    """(..., time, lag) values. Before the start, they are the mean."""
    before = np.repeat(values.mean(-1, keepdims=True), count - 1, axis=-1)
    padded = np.concatenate([before, values], axis=-1)
    return np.lib.stride_tricks.sliding_window_view(padded, count, axis=-1)[..., ::-1]
