"""Many series that differ only in their values and dates, without Darts' checks for each.

The constructor of `TimeSeries` checks component names and static covariates anew each time, which
takes longer than generating the values. This sets its private fields instead.
"""

import numpy as np
import pandas as pd
from darts import TimeSeries


def patterned(pattern: TimeSeries, index: pd.Index, values: np.ndarray) -> TimeSeries:
    """Return `pattern` with another index of its frequency, and other values of its dtype.

    `values` are (time, component, sample), and are not copied.
    """
    series = TimeSeries.__new__(TimeSeries)
    attributes = {
        name: None if each is None else each.copy() for name, each in pattern._attrs.items()
    }
    vars(series).update(vars(pattern), _time_index=index, _values=values, _attrs=attributes)
    return series
