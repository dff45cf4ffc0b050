"""The parts of given series: the one inference routine behind twins, decomposing and imputing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from darts_timevae.data.panel import Panel, group_mean
from darts_timevae.data.seasons import period, season_profiles
from darts_timevae.models.windows.codes import decode, encode, overlapping_ends
from darts_timevae.models.windows.core import Core


@dataclass
class Parts:
    """(row, component) arrays in the original units. All but `effects` are of the plain values."""

    plain: np.ndarray  # The values without calendar and covariate effects; NaN where unknown
    trend: np.ndarray  # With the level
    seasons: list[np.ndarray]
    residual: np.ndarray
    spread: np.ndarray  # The local size of all movement
    scale: np.ndarray  # The local size of the noise
    effects: list[np.ndarray]
    season: np.ndarray  # (row, seasonality) indices

    @property
    def seasonality(self) -> np.ndarray:
        return sum(self.seasons, np.zeros_like(self.trend))

    @property
    def signal(self) -> np.ndarray:
        return self.trend + self.seasonality + self.residual

    def of(self, rows: slice) -> "Parts":
        def cut(part: Any) -> Any:
            return [each[rows] for each in part] if isinstance(part, list) else part[rows]

        return Parts(*map(cut, vars(self).values()))


def infer(core: Core, panel: Panel, effects: list[np.ndarray] | None = None) -> Parts:
    """Decode overlapping windows of each series, and fade their parts into each other."""
    effects = core.own_effects(panel) if effects is None else effects
    plain = core.effects.remove(panel.values, effects)
    codes = encode(
        core, panel, first_guess(core, panel, plain), overlapping_ends(panel, core.window)
    )
    trend, *seasons, residual, spread, scale = decode(core, panel, codes)
    parts = Parts(
        plain, trend, seasons, residual, spread, scale, effects, core.season_index(panel.stamps)
    )
    if not core.published:
        _refine(core, panel, parts)
    flat = panel.flat[panel.owner]
    for part in (*parts.seasons, parts.residual, parts.scale, *parts.effects):
        part[flat] = 0.0
    parts.trend = np.where(flat, panel.center[panel.owner], parts.trend)
    parts.plain = np.where(flat, parts.trend, parts.plain)
    return parts


def first_guess(core: Core, panel: Panel, plain: np.ndarray) -> np.ndarray:
    """Fill gaps roughly. Otherwise a window's level and spread would depend on its gaps."""
    if not np.isnan(plain).any():
        return plain
    center, index = panel.center[panel.owner], core.season_index(panel.stamps)
    left, seasonal = plain - center, np.zeros_like(plain)
    for _ in range(3 if core.fast else 0):
        base = panel.smooth(panel.interpolate(left - seasonal), core.cycle)
        seasonal = np.zeros_like(plain)
        for k, (count, _) in enumerate(core.fast):
            profile = season_profiles(panel, left - base - seasonal, index[:, k], count)
            seasonal += profile[panel.owner, index[:, k]]
    return center + seasonal + panel.interpolate(left - seasonal)


def noise_scale(core: Core, parts: Parts, left: np.ndarray) -> np.ndarray:
    """The decoder's noise scale, louder in the seasons where `left` clearly is."""
    scale = np.where(parts.scale > 0, parts.scale, parts.spread)
    for k, (count, _) in enumerate(core.fast):
        size = np.abs(left) / scale
        mean, seen = group_mean(size, parts.season[:, k], count)
        overall = np.maximum((mean * seen).sum(0) / np.maximum(seen.sum(0), 1), 1e-12)
        ratio = np.where(seen > 0, mean / overall, 1)
        # Of normal noise, a mean of n absolute values has this relative variance.
        doubt = 0.57 / np.maximum(seen.mean(0), 1)
        trust = (1 - 1.5 * doubt / np.maximum(ratio.var(0), 1e-12)).clip(0, 0.95)
        scale = scale * (1 + trust * (ratio - 1))[parts.season[:, k]]
    return scale


def _refine(core: Core, panel: Panel, parts: Parts) -> None:
    """Return to each branch what the remainder clearly still holds of it.

    One latent cannot carry the exact profile of many components, or of a series unlike those in
    training.
    """
    if core.trend_degree is not None:
        left = parts.plain - parts.signal
        parts.trend += np.nan_to_num(panel.smooth(panel.smooth(left, core.window), core.window))
    for k, season in enumerate(core.fast):
        count, slot = season[0], parts.season[:, k]
        # With many cycles a series knows its mean profile better than the network does.
        rich = (panel.lengths >= max(8 * period(season), 100))[:, None, None]
        learned = rich * panel.season_means(parts.seasons[k] / parts.spread, slot, count)[0]
        parts.seasons[k] -= learned[panel.owner, slot] * parts.spread
        if count >= 18:  # How so many seasons drift is smooth; the rest is the window's noise.
            drift = panel.smooth(panel.smooth(parts.seasons[k], count // 8 | 1), count // 8 | 1)
            parts.seasons[k] = np.where(rich[panel.owner, 0], drift, parts.seasons[k])
        left = parts.plain - parts.signal
        left = (left - panel.smooth(left, period(season))) / parts.spread
        parts.seasons[k] += (
            season_profiles(panel, left, slot, count)[panel.owner, slot] * parts.spread
        )
    if core.residual:
        parts.residual += _smooth_if_it_predicts(panel, parts.plain - parts.signal, core.window)
    gaps = np.isnan(parts.plain)
    if gaps.any():  # Filled gaps are smooth, so the decoder finds too little noise near them.
        seen = panel.smooth(1.0 - gaps, core.window)
        clear = seen >= 0.9 * np.maximum.reduceat(seen, panel.bounds[:-1])[panel.owner]
        parts.scale = panel.interpolate(np.where(clear, parts.scale, np.nan))
    power = group_mean(((parts.plain - parts.signal) / parts.scale) ** 2, panel.owner, len(panel))
    parts.scale = parts.scale * np.sqrt(power[0])[panel.owner].clip(1e-3)


def _smooth_if_it_predicts(panel: Panel, left: np.ndarray, window: int) -> np.ndarray:
    """Smooth each series at the width that best predicts left-out points, or give 0."""
    seen, left = ~np.isnan(left), np.nan_to_num(left)
    best, lowest = np.zeros_like(left), 0.97 * group_mean(left**2, panel.owner, len(panel))[0]
    for width in {max(window // share, 5) | 1 for share in (2, 4, 8)}:
        # Zeros between the series keep the kernel from reaching into a neighbour.
        rows = np.arange(len(left)) + width * panel.owner
        padded = np.zeros((rows[-1] + 1, 2, left.shape[1]))
        padded[rows] = np.stack([left, seen], axis=1)
        for _ in range(2):
            padded = uniform_filter1d(padded, width, axis=0, mode="constant")
        total, weight = padded[rows].swapaxes(0, 1)
        others = (total - left / width) / np.maximum(weight - seen / width, 0.2)
        error = group_mean((left - others) ** 2 * seen, panel.owner, len(panel))[0]
        best = np.where((error < lowest)[panel.owner], total / np.maximum(weight, 0.2), best)
        lowest = np.minimum(error, lowest)
    return best
