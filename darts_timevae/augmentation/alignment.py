"""Translation between what a forecaster accepts and what a generator reads and returns.

A forecaster takes covariates of any extent. A generator needs them on the target's own time
steps, and must not read past the target's end: in a backtest, that is the future.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae.augmentation.training_set import Entry
from darts_timevae.data.calendar import Calendar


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
    """For how many steps after the target, up to `most`, its future covariates have no gap.

    Below 0 if they have one on the target's own steps.
    """
    target, plan = entry.series, entry.future_covariates
    if plan is None:
        return most
    first = plan.time_index.get_indexer(target.time_index[:1])[0]
    gaps = ~np.isfinite(plan.values(copy=False)[first:][: len(target) + most]).all(axis=1)
    return -1 if first < 0 else int(np.append(gaps, True).argmax()) - len(target)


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
    return Entry(_renamed(target.with_values(values), _names(target, first.series)), past, future)


def for_forecaster(source: Entry, twin: TimeSeries, past: TimeSeries | None) -> Entry:
    """Return a twin with covariates and weights that yield the same training rows as `source`."""
    if past is not None and source.past_covariates is not None:
        past = _in_place_of(source.past_covariates, past)
    return source._replace(series=_renamed(twin, source.series.components), past_covariates=past)


def _in_place_of(real: TimeSeries, twin: TimeSeries) -> TimeSeries:
    """Overwrite `real` with `twin`, and end with it. Earlier values stay, for lags to reach."""
    head = real[: int((real.time_index <= twin.end_time()).sum())]
    inside = head.time_index >= twin.start_time()
    values = np.where(inside[:, None], on_steps_of(head, twin), head.values(copy=False))
    return head.with_values(values).with_metadata(twin.metadata)


def _names(series: TimeSeries, first: TimeSeries | None) -> pd.Index:
    """Forecasters match components by position, so a panel may name them differently."""
    if first is None or series.width != first.width:
        return series.components
    return series.components if series.components.isin(first.components).all() else first.components


def _renamed(series: TimeSeries, names: pd.Index) -> TimeSeries:
    if series.components.equals(names):
        return series
    return series.with_columns_renamed(list(series.components), list(names))
