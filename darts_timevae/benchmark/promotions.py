"""Promotions and closed days, planted on real daily series since no panel here records them."""

import numpy as np
from darts import TimeSeries

_STARTS, _DAYS = 0.04, 3  # The chance that a promotion starts on a day, and how long it lasts
_LIFT, _LIFT_SPREAD = 0.5, 0.25  # The median share that it adds, and its spread in logarithms
_SUNDAY, _CLOSED_ON_SUNDAYS = 6, 0.5
_CLOSED_DATES = 4


def plant(
    panel: list[TimeSeries], rng: np.random.Generator
) -> tuple[list[TimeSeries], list[TimeSeries]]:
    """Return the changed series, and the plan of each with the flags ``promotion`` and ``open``.

    Each series has promotions and a lift of its own, and half of them close on Sundays. All close
    on the same few steps besides. ``open`` is 0 on closed days of both kinds.
    """
    length = len(panel[0])
    closed_for_all = np.isin(np.arange(length), rng.choice(length, _CLOSED_DATES, replace=False))
    closes_weekly = rng.permutation(len(panel)) < _CLOSED_ON_SUNDAYS * len(panel)
    planted, plans = [], []
    for one, weekly in zip(panel, closes_weekly, strict=True):
        starts = rng.random(length + _DAYS - 1) < _STARTS
        promotion = np.convolve(starts, np.ones(_DAYS), "valid") > 0
        is_open = ~(closed_for_all | (weekly & (one.time_index.dayofweek == _SUNDAY)))
        factor = is_open * (1 + promotion * _LIFT * rng.lognormal(0, _LIFT_SPREAD))
        planted.append(one.with_values((one.values() * factor[:, None]).astype(one.dtype)))
        flags = np.column_stack([promotion, is_open]).astype(one.dtype)
        plans.append(TimeSeries(one.time_index, flags, components=["promotion", "open"]))
    return planted, plans
