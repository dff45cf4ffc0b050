"""Translation between what a forecaster accepts and what a generator reads and returns.

A forecaster takes covariates of any extent. A generator needs them on the target's own time
steps. Past the target's end it may read future covariates and nothing else: in a backtest, that is
the future.
"""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.utils.utils import n_steps_between

from darts_timevae.augmentation.training_set import Entry, TrainingSet, weight_series
from darts_timevae.data.calendar import Calendar
from darts_timevae.data.checks import values_by_name
from darts_timevae.data.output import index_ahead, series_like
from darts_timevae.models.forecaster import renamed

_FURTHEST = 3  # Times its length, which is more than any twin goes past its source


def calendar_of(series: TimeSeries) -> Calendar:
    """Return the time axis that a generator fitted on `series` would have."""
    return Calendar(series.freq, series.start_time(), series.end_time(), None)


def by_frequency(entries: dict[int, Entry]) -> Iterator[dict[int, Entry]]:
    """Split `entries` into the groups that one model can read."""
    while entries:
        calendar = calendar_of(next(iter(entries.values())).series)
        group = {i: one for i, one in entries.items() if calendar.accepts(one.series.freq)}
        yield group
        entries = {i: one for i, one in entries.items() if i not in group}


def known_ahead(entry: Entry, most: int) -> int:
    """For how many steps after the target, up to `most`, its future covariates have no gap."""
    if (plan := entry.future_covariates) is None:
        return most
    last = plan.time_index.get_indexer(entry.series.time_index[-1:])[0]
    after = plan.values(copy=False)[last + 1 :][: most * (last >= 0)]
    return int(np.append(~np.isfinite(after).all(axis=1), True).argmax())


def on_steps_of(target: TimeSeries, other: TimeSeries) -> np.ndarray:
    """Return the values of `other` at the time steps of `target`, with NaN where it has none."""
    rows = other.time_index.get_indexer(target.time_index)
    return np.where(rows[:, None] < 0, np.nan, other.values(copy=False)[rows])


def interpolated(values: np.ndarray) -> np.ndarray:
    """Fill the gaps of (time, component) `values` by lines, and their ends by the nearest value."""
    return pd.DataFrame(values).interpolate(limit_direction="both").to_numpy()


def for_generator(entry: Entry, first: Entry) -> Entry:
    """Return `entry` as a generator reads it: on the target's steps, and named like `first`.

    The target is hidden where its weight is 0, which is how Darts users mark outliers and
    filled gaps, and where its future covariates are unknown, so that no false relation is learned.
    """
    target, values = entry.series, entry.series.values()
    past = future = None
    if entry.sample_weight is not None:
        ignored = on_steps_of(target, entry.sample_weight) == 0
        if ignored.shape[1] not in (1, target.width):
            raise ValueError(
                f"`sample_weight` has {ignored.shape[1]} components. Give it 1, or "
                f"{target.width} like the target."
            )
        values = np.where(ignored, np.nan, values)
    if entry.past_covariates is not None:
        known = on_steps_of(target, entry.past_covariates)
        past = TimeSeries(
            target.time_index,
            known,
            components=_names(entry.past_covariates, first.past_covariates),
        )
    if entry.future_covariates is not None:
        known = on_steps_of(target, entry.future_covariates)
        values[np.isnan(known).any(axis=1)] = np.nan
        future = TimeSeries(
            target.time_index,
            pd.DataFrame(known).ffill().bfill().to_numpy(),
            components=_names(entry.future_covariates, first.future_covariates),
        )
    return Entry(renamed(target.with_values(values), _names(target, first.series)), past, future)


def plan_ahead(entry: Entry, view: Entry) -> TimeSeries:
    """The future covariates of `view`, and those of `entry` after it as far as they are known."""
    assert view.future_covariates is not None
    assert entry.future_covariates is not None
    steps = known_ahead(entry, _FURTHEST * len(view.series))
    plan, index = entry.future_covariates, index_ahead(view.series, steps)
    after = plan.all_values(copy=False)[plan.time_index.get_indexer(index[len(view.series) :])]
    return series_like(
        view.future_covariates, index, np.concatenate([view.future_covariates.all_values(), after])
    )


def for_forecaster(
    source: Entry, twins: list[TimeSeries], pasts: list[TimeSeries] | None
) -> list[Entry]:
    """Give the twins of `source` the covariates and weights that a forecaster needs with them."""
    target, end = source.series, max(twin.end_time() for twin in twins)
    if source.sample_weight is not None and end > target.end_time():
        weights = _carried_on(source.sample_weight, target, end)
        source = source._replace(sample_weight=weights)
    covariates: list[Any] = [source.past_covariates] * len(twins)
    if pasts is not None and source.past_covariates is not None:
        real = _carried_on(source.past_covariates, target, end)
        covariates = [
            _in_place_of(real, past, _moved_by(target, twin))
            for twin, past in zip(twins, pasts, strict=True)
        ]
    return [
        source._replace(series=renamed(twin, target.components), past_covariates=past)
        for twin, past in zip(twins, covariates, strict=True)
    ]


def like_real(windows: list[TimeSeries], real: TrainingSet) -> TrainingSet:
    """Give series that have no source what a forecaster expects from every entry."""
    real = real.with_weight_series()
    weights = [
        np.nanmean(on_steps_of(entry.series, entry.sample_weight), axis=0)
        for entry in real.entries
        if entry.sample_weight is not None
    ]
    entries = []
    for i, window in zip(cycle(range(len(real.entries))), windows):
        pattern = real.entries[i].series
        values = values_by_name(window, real.entries[0].series.components, "The generator's output")
        own = window.static_covariates is not None and pattern.static_covariates is not None
        target = TimeSeries(
            window.time_index,
            values.astype(pattern.dtype),
            components=pattern.components,
            static_covariates=(window if own else pattern).static_covariates,
            metadata=window.metadata,
        )
        weight = weight_series(target, np.tile(weights[i], (len(target), 1))) if weights else None
        entries.append(Entry(target, sample_weight=weight))
    return TrainingSet(entries)


def _carried_on(other: TimeSeries, target: TimeSeries, end: Any) -> TimeSeries:
    """Cut `other` at the end of `target`, and repeat its last value from there up to `end`."""
    head = other[: int((other.time_index <= target.end_time()).sum())]
    index = index_ahead(head, n_steps_between(end, head.end_time(), head.freq))
    rows = np.minimum(np.arange(len(index)), len(head) - 1)
    return series_like(head, index, head.all_values(copy=False)[rows])


def _moved_by(source: TimeSeries, twin: TimeSeries) -> int:
    """The steps by which a twin of its source's length starts later. Its covariates do the same."""
    whole = len(twin) == len(source)
    return int(source.time_index.searchsorted(twin.start_time())) if whole else 0


def _in_place_of(real: TimeSeries, twin: TimeSeries, first: int) -> TimeSeries:
    """Overwrite `real` with `twin`, and end with it. Earlier values stay, for lags to reach."""
    stop = int(real.time_index.searchsorted(twin.end_time(), "right"))
    values, own = real.all_values(copy=False)[:stop].copy(), twin.all_values(copy=False)
    if not twin.components.equals(real.components) and twin.components.isin(real.components).all():
        own = own[:, twin.components.get_indexer(real.components)]
    own = own[: len(own) - int((twin.time_index > real.end_time()).sum())]
    values[-len(own) :] = own[-stop:]
    return series_like(real, real.time_index[first:stop], values[first:], twin.metadata)


def _names(series: TimeSeries, first: TimeSeries | None) -> pd.Index:
    """Forecasters match components by position, so a panel may name them differently."""
    if first is None or series.width != first.width:
        return series.components
    return series.components if series.components.isin(first.components).all() else first.components
