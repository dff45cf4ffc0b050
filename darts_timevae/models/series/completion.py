"""Values that one series does not show: those in its gaps, and those after its end."""

import numpy as np
from scipy.signal import lfilter

from darts_timevae.data.panel import group_mean
from darts_timevae.data.remainder import Remainder
from darts_timevae.models.series.parts import Parts, noise_scale
from darts_timevae.models.windows.core import Core

_SMOOTHING = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0])
_DAMPING = 0.98
_HISTORY = 1000


def with_noise(
    core: Core, parts: Parts, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the noise scale, the noise in units of it, and `count` fresh draws of that."""
    left = parts.plain - parts.signal
    scale = noise_scale(core, parts, left)
    remainder = Remainder.fit(left / scale, core.most_lags)
    return scale, remainder.values, remainder.draw(count, len(left), rng)


def fill_gaps(
    core: Core,
    values: np.ndarray,
    parts: Parts,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (count, time, component) values: one best guess, or several draws."""
    scale, left, fresh = with_noise(core, parts, count, rng)
    fresh *= (count > 1) * _unseen(core, len(values))
    plain = parts.signal + scale * (fresh + _bridge(left, left - fresh))
    filled = core.rules.obeyed_by(values).impose(
        core.effects.restore_to(plain, parts.effects), snap=count > 1
    )
    return np.where(np.isnan(values), filled, values)


def _unseen(core: Core, length: int) -> float:
    """How much larger errors are on unseen points than on those that the seasons were fitted to."""
    return (1 + 2 * core.cycle / min(length, 2 * core.window)) ** 0.5


def _bridge(noise: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Carry (count, time, component) `known` into its gaps, by the lag-1 memory of `noise`."""
    length, steps = len(noise), np.arange(len(noise))[:, None]
    memory = np.nansum(noise[1:] * noise[:-1], 0) / np.maximum(np.nansum(noise**2, 0), 1e-300)
    memory, gap = memory.clip(0, 0.999), np.isnan(noise)
    before = np.maximum.accumulate(np.where(gap, -1, steps))
    after = np.minimum.accumulate(np.where(gap, length, steps)[::-1])[::-1]
    left = np.where(before >= 0, memory ** (steps - before), 0.0)
    right = np.where(after < length, memory ** (after - steps), 0.0)
    first, last = (
        np.nan_to_num(np.take_along_axis(known, end.clip(0, length - 1)[None], axis=1))
        for end in (before, after)
    )
    guess = left * (1 - right**2) * first + right * (1 - left**2) * last
    return np.where(gap, guess / np.where(gap, 1 - (left * right) ** 2, 1), known)


def continue_series(
    core: Core, parts: Parts, season: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return (count, step, component) plain values for the rows of `season` beyond `parts`.

    Seasons repeat as the decoder last saw them, and its trend goes on, damped. The level follows
    the latest values as closely as paid off in the past, and each error moves it further.
    """
    length, horizon = len(parts.plain), len(season) - len(parts.plain)
    past = slice(max(length - _HISTORY, 0), length)
    recent = slice(max(length - core.window, 0), length)
    seasonal = np.zeros((horizon, parts.plain.shape[1]))
    for k, part in enumerate(parts.seasons):
        profile = group_mean(
            part[recent] / parts.spread[recent], season[recent, k], core.fast[k][0]
        )[0]
        seasonal += profile[season[length:, k]] * parts.spread[-1]
    path = (
        np.where(np.isnan(parts.plain), parts.signal, parts.plain)[past] - parts.seasonality[past]
    )
    span = min(2 * core.window, length - 1)
    slope = (parts.trend[-1] - parts.trend[-1 - span]) / max(span, 1)
    path = path - slope * np.arange(1 - len(path), 1)[:, None]

    start = path[: core.cycle + 2].mean(0)
    errors = np.stack(
        [lfilter([1, -1], [1, rate - 1], path - start, axis=0) for rate in _SMOOTHING]
    )
    best = np.argmin(np.square(errors / parts.spread[past]).sum(1), axis=0)
    rate, errors = _SMOOTHING[best], np.take_along_axis(errors, best[None, None], axis=0)[0]
    level = path[-1] - (1 - rate) * errors[-1]
    errors = np.where(np.isnan(parts.plain[past]), np.nan, errors / parts.spread[past])
    remainder = Remainder.fit(errors, core.most_lags)
    remainder.innovations *= _unseen(core, length)
    shocks = remainder.draw(count, horizon, rng, onward=True) * parts.spread[-1]

    doubt = rate * remainder.innovations.std(0) * parts.spread[-1] / np.sqrt(max(span, 1))
    trust = slope**2 / np.maximum(slope**2 + doubt**2, 1e-300)
    drift = trust * slope + np.hypot(doubt, 0.6 * slope) * rng.standard_normal((count, 1, 1))
    reach = np.cumsum(_DAMPING ** np.arange(horizon))[:, None]
    return level + drift * reach + seasonal + shocks + rate.clip(0.15) * (shocks.cumsum(1) - shocks)
