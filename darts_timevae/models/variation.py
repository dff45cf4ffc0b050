"""How far generated series stray from what was seen.

Faithful samples teach a forecaster nothing new. The gain comes from widening what may change
while keeping what repeats. The constants are those of `variation=1`, chosen on development draws
of the augmentation benchmark and the same for all data.
"""

from typing import NamedTuple

import numpy as np

SIZE = 0.2
SHIFT = 1.5
TREND_DAMPING = 0.4
TREND = 0.7
SEASON = 0.25
NOISE = 0.15
WALK = 0.15


class Variation(NamedTuple):
    """One draw per series, shared by its components so that their relations hold."""

    size: np.ndarray  # Multiplies all movement
    shift: np.ndarray  # Moves the level, in standard deviations of the series
    trend: np.ndarray
    season: np.ndarray
    noise: np.ndarray
    walk: np.ndarray  # The steps of an added random walk, in standard deviations of the noise


def draw_variation(variation: float, count: int, rng: np.random.Generator) -> Variation:
    # Mirrored pairs keep a handful of draws from leaning one way.
    half = rng.standard_normal((5, -(-count // 2), 1))
    normal = variation * np.concatenate([half, -half], axis=2).reshape(5, -1)[:, :count]
    damping = min(variation, 1)
    return Variation(
        size=np.exp(SIZE * normal[0]),
        shift=SHIFT * normal[1],
        trend=1 - TREND_DAMPING * damping + TREND * normal[2],
        season=np.exp(SEASON * normal[3]),
        noise=np.exp(NOISE * normal[4]),
        walk=WALK * variation * rng.random(count),
    )
