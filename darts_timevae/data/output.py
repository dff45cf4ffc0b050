"""Arrays as series that look like a given one."""

from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.timeseries import METADATA_TAG

from darts_timevae.data.calendar import Calendar


def index_ahead(series: TimeSeries, n: int) -> pd.Index:
    """The time index of `series`, and `n` more steps."""
    index, start = series.time_index, series.start_time()
    return (
        Calendar(series.freq, start, start, index.name).index(start, len(index) + n) if n else index
    )


def dressed(
    template: TimeSeries,
    names: list[str],
    values: np.ndarray,
    metadata: dict[str, Any] | None,
    index: pd.Index | None,
) -> list[TimeSeries]:
    """Make a series of each (time, column, sample) array in `values`."""
    order = [names.index(name) for name in template.components] if len(names) > 1 else [0]
    statics, largest = template.static_covariates, float(np.finfo(template.dtype).max)
    index = template.time_index if index is None else index
    values = values.take(order, axis=2).clip(-largest, largest).astype(template.dtype, copy=False)
    first = TimeSeries(
        index,
        values[0],
        components=template.components,
        static_covariates=None if statics is None else statics.copy(),
        hierarchy=template.hierarchy,
        metadata={**(template.metadata or {}), **(metadata or {})} or None,
        copy=False,
    )
    return [first, *(series_like(first, index, one) for one in values[1:])]


def series_like(
    pattern: TimeSeries, index: pd.Index, values: np.ndarray, metadata: dict[str, Any] | None = None
) -> TimeSeries:
    """Return `pattern` with another index of its frequency, and other values of its dtype.

    `values` are (time, component, sample), and are not copied. The constructor checks names and
    static covariates anew for each series, which takes longer than generating its values. So this
    sets private fields of Darts instead.
    """
    series = TimeSeries.__new__(TimeSeries)
    attributes = {
        name: None if each is None else each.copy() for name, each in pattern._attrs.items()
    }
    if metadata is not None:
        attributes[METADATA_TAG] = dict(metadata)
    vars(series).update(vars(pattern), _time_index=index, _values=values, _attrs=attributes)
    for remembered in ("_start_time", "_end_time"):
        vars(series).pop(remembered, None)
    return series
