"""Components that foretell others, as a past covariate does its target.

A twin of the follower is a twin of what is its own, plus its answer to the twin of the leader.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, stats

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.panel import Panel, evenly
from darts_timevae.data.regression import adaptive_ridge, wiggle
from darts_timevae.models.series.chance import standardised
from darts_timevae.models.series.parts import Parts

_LONGEST_LAG, _ECHOES = 24, 4
_WEAKEST, _FALSE_ALARMS = 0.3, 0.002
_MOST_STEPS, _MOST_COMPONENTS = 4096, 32


class Lead(NamedTuple):
    leader: int
    follower: int
    strength: float  # The correlation of their surprises
    lag: int
    center: float
    weights: np.ndarray  # By lag, from 0 on

    def answer(self, leader: np.ndarray) -> np.ndarray:
        """What (..., time) values of the leader add to the follower."""
        return _lagged(leader - self.center, len(self.weights)) @ self.weights


def find_leads(
    series: Panel, parts: Parts, calendar: Calendar, seasons: list[Season]
) -> list[Lead]:
    """The strongest leader of each component of one series. No follower leads in turn."""
    leads = list[Lead]()
    for strength, lag, leader, follower in _candidates(parts):
        followers, leaders = [one.follower for one in leads], [one.leader for one in leads]
        if follower in followers + leaders or leader in followers:
            continue
        values = known_or_signal(parts)[:, leader]
        table = np.column_stack([parts.plain[:, follower], _lagged(values, lag + _ECHOES + 1)])
        table[:lag] = np.nan
        table = wiggle(series, calendar, table - np.nanmean(table, axis=0), seasons, _LONGEST_LAG)
        unit = np.sqrt(np.nanmean(table[:, 1:] ** 2)) or 1.0
        weights = adaptive_ridge(table[:, 1:] / unit, np.ones((len(table), 1)), table[:, :1])
        leads.append(Lead(leader, follower, strength, lag, values.mean(), weights[:, 0] / unit))
    return leads


def known_or_signal(parts: Parts) -> np.ndarray:
    return np.where(np.isnan(parts.plain), parts.signal, parts.plain)


def _candidates(parts: Parts) -> list[tuple[float, int, int, int]]:
    """(strength, lag, leader, follower) of the leads beyond chance, the strongest first."""
    columns = evenly(parts.plain.shape[1], _MOST_COMPONENTS)
    length, width = min(len(parts.plain), _MOST_STEPS), len(columns)
    lags = min(_LONGEST_LAG, length // 3)
    if width == 1 or lags < 1:
        return []
    surprises = standardised((parts.chance.innovations + parts.chance.outliers)[-length:, columns])
    # By ranks, or two lone spikes would pass for a relation.
    spectrum = fft.rfft(standardised(stats.rankdata(surprises, axis=0)), 2 * length, axis=0)
    cross = np.abs(fft.irfft(spectrum[:, :, None].conj() * spectrum[:, None], axis=0)) / length
    lag = cross[1 : lags + 1].argmax(0) + 1
    strength = np.take_along_axis(cross, lag[None], 0)[0] * (1 - np.eye(width))
    chance = stats.norm.isf(_FALSE_ALARMS / (lags * width * (width - 1))) / np.sqrt(length)
    found = []
    for i, j in np.argwhere(strength > max(chance, _WEAKEST)):
        linear = abs(surprises[: -lag[i, j], i] @ surprises[lag[i, j] :, j]) / length
        found.append((min(max(strength[i, j], linear), 1), int(lag[i, j]), columns[i], columns[j]))
    return sorted(found, reverse=True)


def _lagged(values: np.ndarray, count: int) -> np.ndarray:
    """(..., time, lag) values. Before the start, they are the mean."""
    before = np.repeat(values.mean(-1, keepdims=True), count - 1, axis=-1)
    padded = np.concatenate([before, values], axis=-1)
    return np.lib.stride_tricks.sliding_window_view(padded, count, axis=-1)[..., ::-1]
