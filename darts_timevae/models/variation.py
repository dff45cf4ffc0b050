"""How far generated series stray from what was seen, at `variation=1`."""

from typing import NamedTuple

import numpy as np


class Variation(NamedTuple):
    """One draw per series, shared by its components so that their relations hold."""

    size: np.ndarray  # Multiplies all movement, and the level of data that has a true zero
    shift: np.ndarray  # Moves the level, in standard deviations of the series
    trend: np.ndarray
    season: np.ndarray
    walk: np.ndarray  # The steps of an added random walk, in standard deviations of the noise


def draw_variation(variation: float, count: int, rng: np.random.Generator) -> Variation:
    normal = rng.standard_normal((4, count)) * variation
    return Variation(
        size=np.exp(0.2 * normal[0]),
        shift=1.0 * normal[1],
        trend=1 - 0.5 * min(variation, 1) + 0.7 * normal[2],
        season=np.exp(0.15 * normal[3]),
        walk=0.4 * variation * rng.random(count),
    )
