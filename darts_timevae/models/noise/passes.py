"""The order in which the steps of a window are drawn, and what is known before each.

The two ends come first. Each later pass fills the middle of every gap, so a window of any length
takes few passes, and no error can build up along it. Arrays are (step, window) in float32, and in
units of each window's spread around its level.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

FEATURES, REGRESSORS = 23, 5
_FINE = 30  # Sizes are told apart down to about a 30th of the spread.
_SHARP = 4  # Differences between neighbours are small, so they are shown this much larger.


class Pass(NamedTuple):
    steps: np.ndarray
    around: np.ndarray  # (4, step): the two nearest known steps on each side, from left to right
    share: np.ndarray  # (step, 1): how far each lies from its left neighbour to its right one
    stretch: np.ndarray  # (3, step, 1): the middle gap over each gap, and 0 where there is none
    halves: np.ndarray  # (2, step, 1): 1 over the distance to each neighbour
    weights: np.ndarray  # (step of the window,): the share of it that lies nearest each known step


class Setting(NamedTuple):
    """What is fixed before one component of some windows is drawn."""

    mean: np.ndarray  # As decoded
    guide: np.ndarray  # What the components before it add to that
    activity: np.ndarray  # How lively they and the season make each step, summed from the first on
    level: np.ndarray  # (window,), against all training data
    log_spread: np.ndarray
    edge: np.ndarray  # (window,): the atom, or else the least training value


class View(NamedTuple):
    """Of the steps of one pass. The last regressor is the line between the two neighbours."""

    features: np.ndarray  # (feature, step, window)
    regressors: np.ndarray
    left: np.ndarray
    right: np.ndarray


@lru_cache(maxsize=8)
def passes(length: int) -> list[Pass]:
    first, known = np.zeros(1, np.int64), np.unique([0, length - 1])
    found = [_pass(first + end, np.zeros((4, 1), np.int64), first, length) for end in known]
    while len(gaps := np.flatnonzero(np.diff(known) > 1)):
        around = known[(gaps + np.arange(-1, 3)[:, None]).clip(0, len(known) - 1)]
        found.append(_pass(around[1:3].sum(0) // 2, around, known, length))
        known = np.union1d(known, found[-1].steps)
    return found


def view(values: np.ndarray, setting: Setting, current: Pass) -> View:
    """Look at the known `values`. Before the first pass, those are the mean plus the guide."""
    steps, around, share, stretch, halves, weights = current
    near, (_, low, high, _) = values[around], around
    slopes = near[1:] - near[:-1]
    slopes *= stretch
    before, rise, after = slopes
    for outer, missing in ((before, stretch[0, :, 0] == 0), (after, stretch[2, :, 0] == 0)):
        outer[missing] = rise[missing]

    regressors = np.empty((REGRESSORS, *rise.shape), np.float32)
    bend, guided, pull, turn, line = regressors
    np.add(near[1], rise * share, out=line)
    mean, guide = setting.mean[steps], setting.guide[steps]
    mean_line, guide_line = (
        path[low] * (1 - share) + path[high] * share for path in (setting.mean, setting.guide)
    )
    np.subtract(mean, mean_line, out=bend)
    np.subtract(guide, guide_line, out=guided)
    np.subtract(mean_line + guide_line, line, out=pull)
    np.subtract(before, after, out=turn)

    features = np.empty((FEATURES, *rise.shape), np.float32)
    signed, sizes, local, whole = features[:8], features[8:11], features[11:17], features[17:]
    np.multiply(regressors[:4], _SHARP, out=signed[:4])
    signed[4], signed[5], signed[6], signed[7] = line, _SHARP * rise, mean, setting.edge - line
    np.arcsinh(signed, out=signed)
    np.abs(rise, out=sizes[0])
    np.add(np.abs(before), np.abs(after), out=sizes[1])
    np.add(np.abs(before - rise), np.abs(after - rise), out=sizes[2])
    sizes *= _FINE
    np.log1p(sizes, out=sizes)
    activity = setting.activity[steps]
    earlier, later = (
        (activity - setting.activity[low]) * halves[0],
        (setting.activity[high] - activity) * halves[1],
    )
    local[0], local[1], local[2] = rise == 0, earlier + later, earlier - later
    np.add(near[1] == setting.edge, near[2] == setting.edge, out=local[3], dtype=np.float32)
    local[4] = np.sign(stretch[0]) - np.sign(stretch[2])
    local[5] = halves[1] / halves[1].max(initial=1e-9)  # The gaps of a pass may differ by a step.
    whole[0], whole[1] = setting.level, setting.log_spread
    whole[2], whole[3] = np.arcsinh(weights @ values), np.log1p(weights @ np.square(values))
    whole[4:] = (np.full(len(steps), 1 / len(steps), np.float32) @ sizes[::2])[:, None]
    return View(features, regressors, near[1], near[2])


def liveliness(values: np.ndarray) -> np.ndarray:
    """The size of the step to each (..., step, window) value, on a log scale from 0 on."""
    before = np.abs(np.arange(values.shape[-2]) - 1).clip(max=values.shape[-2] - 1)
    return np.log1p(_FINE * np.abs(values - values[..., before, :]))


def _pass(steps: np.ndarray, around: np.ndarray, known: np.ndarray, length: int) -> Pass:
    gaps, reach = np.diff(around, axis=0), np.stack([steps - around[1], around[2] - steps])
    weights = np.zeros(length)
    weights[known] = np.diff([0, *(known[1:] + known[:-1] + 1) / 2, length]) / length
    factors = [
        reach[0] / gaps[1].clip(1) * (gaps[1] > 0),
        gaps[1] / gaps.clip(1) * (gaps > 0),
        (reach > 0) / reach.clip(1),
    ]
    share, stretch, halves = (one.astype(np.float32)[..., None] for one in factors)
    return Pass(steps, around, share, stretch, halves, weights.astype(np.float32))
