import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries


@pytest.fixture(scope="session")
def week():
    """Offsets from Monday to Sunday, with a peak on Saturday."""
    return np.array([0.0, -1, -1, 0, 1, 4, -3])


@pytest.fixture(scope="session")
def dated():
    """Put values on dates, by default on days from a Monday."""

    def build(values, start="2021-01-04", freq="D", **attributes):
        return TimeSeries(
            pd.date_range(start, periods=len(values), freq=freq), values, **attributes
        )

    return build
