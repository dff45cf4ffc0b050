"""Twins: the parts of a real series, widened, with its noise drawn anew."""

import numpy as np
from scipy.signal import lfilter

from darts_timevae.models.core import Core
from darts_timevae.models.parts import Parts
from darts_timevae.models.variation import draw_variation


def make_twins(
    core: Core,
    values: np.ndarray,
    parts: Parts,
    season: np.ndarray,
    count: int,
    noise: bool,
    variation: float,
    rng: np.random.Generator,
) -> np.ndarray:
    gains = draw_variation(variation, count, rng)
    size, shift, trend, seasonal, walk = (gain[:, None, None] for gain in gains)
    level = parts.trend.mean(0)
    kept = (1 - min(variation, 1)) * parts.residual
    twins = trend * (parts.trend - level) + seasonal * parts.seasonality + kept
    if noise:
        left = np.nan_to_num(parts.plain - parts.trend - parts.seasonality - kept)
        fresh = left[rng.integers(len(left), size=(count, len(left)))]
        twins = twins + lfilter([1], [1], fresh, axis=1)
    gain, offset = core.effects.gain_and_shift(parts.effects)
    return core.rules.impose((level + twins) * size * gain + offset, snap=noise)
