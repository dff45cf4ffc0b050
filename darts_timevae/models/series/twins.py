"""Twins: the parts of one real series, widened, with its noise drawn anew."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from darts_timevae.data.panel import group_mean
from darts_timevae.data.remainder import Remainder
from darts_timevae.models.series.parts import Parts, noise_scale
from darts_timevae.models.variation import SHIFT, SIZE, draw_variation
from darts_timevae.models.windows.core import Core


def make_twins(
    core: Core,
    values: np.ndarray,
    parts: Parts,
    count: int,
    noise: bool,
    variation: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (count, time, component) twins of `values`, in the original units."""
    rules, noisy = core.rules.obeyed_by(values), noise and not core.published
    # The residual and the drift of a season are mostly chance, so variation redraws them too.
    chance = 0.0 if core.published else min(variation, 1)
    level, kept = parts.trend.mean(0), (1 - chance) * parts.residual
    course, seasonality = parts.trend - level, _steadied(core, parts, chance)
    left = parts.plain - parts.trend - seasonality - kept
    scale = noise_scale(core, parts, left)
    left /= scale
    remainder = Remainder.fit(left, core.most_lags)
    lead = remainder.lead(core.window) if noisy else 0.0
    # Where a driver explains the series, a forecaster needs that relation more than new levels,
    # and it cannot tell a new level from the driver's doing.
    variation *= (1 - max(lead**2, _driven_share(core, parts))) ** 2
    gains = draw_variation(variation, count, rng)
    size, shift, trend, seasonal, loudness, walk = (gain[:, None, None] for gain in gains)
    if lead:
        # Parts that are fitted rigidly take the same from a leader as from its follower.
        line, profile = _rigid_parts(core, parts)
        course += lead**2 * (line - course)
        seasonality += lead**2 * (profile - seasonality)
        rest = _spliced(parts.plain - level - course - seasonality, core.cycle, count, rng)
        movement = trend * course + seasonal * seasonality + loudness * rest
    else:
        movement = trend * course + seasonal * seasonality + kept
    if noisy and not lead:
        steps = scale * _correlated(remainder.innovations, (count, len(left)), rng)
        wander = (steps * np.nan_to_num(_deviation(left))).cumsum(1)
        # A walk from the start of a long series would end far from anything seen.
        wander -= uniform_filter1d(wander, min(4 * core.window, 2 * len(left)), axis=1)
        movement += loudness * scale * remainder.draw(count, len(left), rng) + walk * wander

    deviation = _deviation(parts.plain)
    # Near a true zero, level and movement grow together. Elsewhere zero means nothing.
    anchored = (rules.lower >= 0) & (level * SIZE <= SHIFT * deviation)
    direction = _correlated(uniform_filter1d(parts.signal, core.cycle + 4, axis=0), (count, 1), rng)
    shift = shift if len(level) == 1 else variation * SHIFT * direction
    moved = np.where(anchored, level * size, level + shift * deviation)
    twins = core.effects.restore_to(moved + size * movement, parts.effects)
    if not core.published:
        # Blocks of a clear leader hold real values already, and new ones would not be followed.
        _keep_marginals(twins, values, size[:, 0] if noise and lead < 0.7 else None, rng)
    return rules.impose(twins, snap=noise)


def _driven_share(core: Core, parts: Parts) -> float:
    """The largest share of a component's unseasonal variance that future covariates cause."""
    if not core.effects.weights.size:
        return 0.0
    driven = (core.effects.restore_to(parts.signal, parts.effects[-1:]) - parts.signal).var(0)
    own = _deviation(parts.plain - parts.seasonality) ** 2
    return float(np.max(driven / np.maximum(driven + own, 1e-300)))


def _rigid_parts(core: Core, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
    """A straight line through the trend, and fixed seasonal profiles around it."""
    season = parts.season
    time = np.arange(len(season))[:, None] - (len(season) - 1) / 2
    line = time * (time.T @ parts.trend) / np.square(time).sum()
    left, profiles = parts.plain - parts.trend.mean(0) - line, np.zeros_like(line)
    for k, (count, _) in enumerate(core.fast):
        profiles += group_mean(left - profiles, season[:, k], count)[0][season[:, k]]
    return line, profiles


def _spliced(values: np.ndarray, cycle: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Copies of `values`, each from two long blocks. Relations between lags survive but once."""
    length, steps = len(values), np.arange(len(values))
    cut = rng.integers(length // 4, 3 * length // 4 + 1, size=(count, 1))
    first, second = rng.integers(length - cut + 1), rng.integers(cut + 1) - cut
    unit = cycle if length >= 6 * cycle else 1  # Whole cycles keep each value in its season.
    moves = np.where(steps < cut, first // unit, -(-second // unit)) * unit
    return np.nan_to_num(values)[steps + moves]


def _deviation(values: np.ndarray) -> np.ndarray:
    """The standard deviation of each column's known values, or 0."""
    known = np.isfinite(values)
    count = np.maximum(known.sum(0), 1)
    return np.sqrt(
        np.square(values - values.sum(0, where=known) / count).sum(0, where=known) / count
    )


def _correlated(like: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Standard normal draws whose components are correlated as those of `like` are."""
    like = like - like.mean(0)
    norm = np.linalg.norm(like, axis=0)
    root = np.linalg.qr(like / np.where(norm > 0, norm, np.inf), mode="r")
    return rng.standard_normal((*shape, len(root))) @ root


def _steadied(core: Core, parts: Parts, share: float) -> np.ndarray:
    """Move each season toward its mean profile, unless the series is long enough to show drift."""
    season = parts.season
    share *= min(4 * core.window / len(season), 1)
    total = parts.seasonality
    for k, part in enumerate(parts.seasons):
        profile = group_mean(part / parts.spread, season[:, k], core.fast[k][0])[0]
        total += share * (profile[season[:, k]] * parts.spread - part)
    return total


def _keep_marginals(
    twins: np.ndarray,
    values: np.ndarray,
    size: np.ndarray | None,
    rng: np.random.Generator,
) -> None:
    """Give constant, sparse and few-valued components their source's values, in the twin's order.

    A sum of parts, clipped and rounded, would get the share of zeros and the size of spikes wrong.
    Without `size`, only constants are kept.
    """
    for j, column in enumerate(values.T):
        known = np.sort(column[~np.isnan(column)])
        distinct = np.count_nonzero(np.diff(known)) + 1
        if distinct == 1:
            twins[..., j] = known[0]
        few = distinct <= min(5, len(known) / 6)
        sparse = max(np.mean(known == known[0]), np.mean(known == known[-1])) >= max(
            0.1, 3 / len(known)
        )
        if size is None or distinct == 1 or not (few or sparse):
            continue
        order = np.argsort(twins[..., j], axis=1)
        # Each rank gets a quantile of its own slice, so twins differ yet keep the shares.
        quantiles = (np.arange(len(column)) + rng.random(order.shape)) / len(column)
        drawn = known[(quantiles * len(known)).astype(int).clip(max=len(known) - 1)]
        if not few and known[0] >= 0:
            drawn = known[0] + (drawn - known[0]) * size
        np.put_along_axis(twins[..., j], order, drawn, axis=1)
