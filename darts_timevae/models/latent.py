"""The latents of one series, as users read and edit them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae.data.panel import Panel


@dataclass
class Latent:
    """What `TimeVAE.encode` makes of one series: a row for each of its overlapping windows.

    Edit the arrays, then pass it to `TimeVAE.decode`.

    Attributes
    ----------
    time_index
        The last time stamp of each window.
    z
        The (window, latent) posterior means, which hold each window's shape.
    level, spread
        The (window, component) mean and standard deviation, in the original units.
    """

    time_index: pd.Index
    z: np.ndarray
    level: np.ndarray
    spread: np.ndarray
    _source: TimeSeries = field(repr=False)
    _panel: Panel = field(repr=False)
    _effects: list[np.ndarray] = field(repr=False)
