"""The dates at which a backtest cuts a whole panel."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from darts import TimeSeries

Start: TypeAlias = pd.Timestamp | float | int

# Recent forecasts say most about the next ones, so a few series that ended long ago do not count.
_ENOUGH_OF_THE_MOST = 0.9


class Origins(NamedTuple):
    """For each (origin, series), the steps that lie before it and whether it is scored there."""

    times: pd.Index
    steps: np.ndarray
    scored: np.ndarray


def start_time(panel: list[TimeSeries], start: Start) -> pd.Timestamp | int:
    """Return the time that `start` means. Positions and fractions are of the longest series."""
    longest = max(panel, key=len)
    if isinstance(start, pd.Timestamp) and longest.has_datetime_index:
        return start
    if not isinstance(start, int | np.integer):
        start = longest.get_index_at_point(start)
    if not -len(longest) <= start < len(longest):
        raise ValueError(f"`start` is {start}, and the longest series has {len(longest)} steps.")
    return longest.time_index[start]


def pick_origins(
    panel: list[TimeSeries],
    seasons: list[int],
    *,
    needed: int,
    horizon: int,
    shift: int,
    start: pd.Timestamp | int | None,
    stride: int,
    most: int | None,
) -> Origins:
    """Choose times that all series share, so that none trains on what another must forecast.

    Each series proposes the origins that it would have alone. The latest proposal wins that scores
    nearly as many forecasts as any, or with a `start` the one that scores most.
    """
    lengths = np.array([len(one) for one in panel])
    lasts, firsts = lengths - horizon - shift, np.full(len(panel), needed)
    if start is None:  # Leave half of a series to train on, and a whole cycle if there is room.
        cycles = np.where(np.array(seasons) < lasts, np.array(seasons) + 1, 0)
        firsts = np.maximum(firsts, np.minimum(np.maximum(lengths // 2, cycles), lasts))
    stamps = [one.time_index.to_numpy() for one in panel]

    def scored(i: int, times: np.ndarray) -> np.ndarray:
        at = np.searchsorted(stamps[i], times)
        seen = np.append(0, (~np.isnan(panel[i].values(copy=False))).any(axis=1).cumsum())
        before, after = (seen[np.minimum(at + shift + n, lengths[i])] for n in (0, horizon))
        return (firsts[i] <= at) & (at <= lasts[i]) & (after > before)

    proposals = []
    for own, first, last in zip(stamps, firsts, lasts, strict=True):
        if start is None:
            proposals.append(own[np.arange(last, first - 1, -stride)[:most][::-1]])
        elif (at := _position(own, start)) >= first:
            proposals.append(own[np.arange(at, last + 1, stride)[:most]])
    proposals = [times for times in proposals if len(times)]
    if not proposals:
        i = int(lengths.argmax())
        at = firsts[i] if start is None else _position(stamps[i], start)
        raise ValueError(
            f"`series[{i}]` has {lengths[i]} steps and its first origin would be at {at}. The "
            f"model needs {needed} before an origin and {horizon + shift} after it. Shorten its "
            "lags or `forecast_horizon`, or move `start`."
        )
    candidates = np.unique(np.concatenate(proposals))
    n_scored = np.sum([scored(i, candidates) for i in range(len(panel))], axis=0)
    rows = [np.searchsorted(candidates, times) for times in proposals]
    totals = np.array([n_scored[own].sum() for own in rows])
    if not totals.any():
        raise ValueError("No value is observed after any origin. Move `start`.")
    good = np.flatnonzero(totals >= totals.max() * (_ENOUGH_OF_THE_MOST if start is None else 1))
    best = rows[max(good, key=lambda k: (rows[k][-1], totals[k]))]
    times = candidates[best[n_scored[best] > 0]]
    return Origins(
        pd.Index(times),
        np.column_stack([np.searchsorted(own, times) for own in stamps]),
        np.column_stack([scored(i, times) for i in range(len(panel))]),
    )


def _position(stamps: np.ndarray, time: pd.Timestamp | int) -> int:
    return int(np.searchsorted(stamps, pd.Index([time]).to_numpy()[0]))
