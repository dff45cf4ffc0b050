"""New series: states from the prior, decoded, joined to any length, and given their noise."""

import numpy as np
import torch

from darts_timevae.data.orders import Order, place_order
from darts_timevae.data.panel import Panel, evenly
from darts_timevae.data.schema import Schema
from darts_timevae.models.calibration import Calibration
from darts_timevae.models.core import Core, chunks, taper, tensor
from darts_timevae.models.fitting import size_classes
from darts_timevae.models.noise import add_noise
from darts_timevae.models.variation import draw_variation

_VALUES_AT_ONCE = 250_000


def sample(
    core: Core, order: Order, noise: bool, variation: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    width = len(core.units.center)
    values = np.empty((len(order), order.length, width), order.schema.dtype)
    labels = np.empty(len(order), np.int64)
    core = core.placed(values.size)
    size = max(_VALUES_AT_ONCE // (max(order.length, core.window) * width), 1)
    if core.vae.basis.is_cuda:
        size *= 64
    elif noise:  # It is drawn a step at a time, and needs many series at once to be quick.
        size = min(size * 64, max(size * 8, 64), 4096)
    for start in range(0, len(order), size):
        some = slice(start, start + size)
        values[some], labels[some] = _sample_some(core, order, some, noise, variation, rng)
    return values, labels


def calibrate(core: Core, schema: Schema, panel: Panel, rng: np.random.Generator) -> None:
    """Fit the map onto the real values, where one map can serve all samples.

    It cannot for groups of far apart sizes, where it would carry values across the gap, nor
    where a plan of covariates or a stated profile decides the values.
    """
    if core.texture is None or schema.future or core.effects.given or size_classes(panel).any():
        return
    count = int(np.clip(1_500_000 // (core.window * len(schema.names)), 0, 4000))
    # Short series show too little of a window, and long windows cost too much.
    if count >= 500 and core.window <= min(np.median(panel.lengths), 200):
        order = place_order(schema, count, core.window, None, None, None, None, rng)
        made = sample(core, order, True, 0.0, rng)[0]
        real = panel.values[evenly(len(panel.values), 50_000)]
        core.calibration = Calibration.fit(real, made, core.rules, core.units.late, rng)


def _sample_some(
    core: Core, order: Order, some: slice, noise: bool, variation: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    length, window, hop = order.length, core.window, core.hop
    # Windows overhang both ends of a long series, so that every step is covered alike.
    starts = np.arange(hop - window, length, hop) if length > window else np.zeros(1, np.int64)
    z, level, spread, labels = _draw_states(core, order, some, len(starts), rng)
    conditions, count = order.conditions(some), len(z)
    season = core.season_index(conditions.stamps).reshape(count, length, -1)
    steps = starts[:, None] + np.arange(window)
    inside = np.where(steps < 0, steps % core.cycle, steps)
    inside = np.where(
        inside < length, inside, inside - core.cycle * ((inside - length) // core.cycle + 1)
    )
    gains = draw_variation(variation, count, rng)
    shape, residual = _decode(
        core, z, season[:, inside.clip(0, length - 1)], gains.trend, gains.season
    )
    if variation:
        level = level + gains.shift[:, None, None] * spread.mean(1, keepdims=True)
    level, spread = level[:, :, None], spread[:, :, None]
    if length <= window:
        level, spread = level[:, 0], spread[:, 0]
        mean = level + spread * (shape + residual)[:, 0, :length]
    else:
        mean = _join(level + spread * shape, steps, length, 1)
        # Residuals of neighbouring windows are unrelated, so averaging would flatten them.
        mean += _join(spread * residual, steps, length, 2)
        level, spread = _join(level, steps, length, 1), _join(spread, steps, length, 1)
    terms = [term.reshape(mean.shape) for term in core.effects.pooled(conditions, core.calendar)]
    limited = not (variation or core.effects.given) and order.future is None
    if noise:
        late = core.units.late
        mean = core.effects.restore_to(mean, [term * ~late for term in terms])
        add_noise(core, mean, level, spread, season, limited, rng)
        terms = [term * late for term in terms if late.any()]
    mean = core.effects.restore_to(mean, terms)
    if noise and limited and core.calibration is not None:
        core.calibration.apply(mean, core.rules)
    return core.rules.impose(mean, snap=noise), labels


def _draw_states(
    core: Core, order: Order, some: slice, hops: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the (series, hop, ...) latent, level and spread, and the label of each series."""
    count, units = len(order.offsets[some]), core.units
    if core.prior is None:
        z = rng.standard_normal((count, 1, core.latent)).repeat(hops, axis=1)
        ones = np.ones((count, hops, 1))
        return z, ones * units.center, ones * units.scale, order.draw_labels(count, rng)
    states, labels, starts = core.prior.sample(count, hops, order.allowed, rng)
    if hops == 1:
        order.redate(some, starts)
    z, level, spread = np.split(states, [core.latent, core.latent + len(units.knee)], axis=2)
    return z, np.sinh(level) * units.knee, np.exp(spread), labels


@torch.no_grad()
def _decode(
    core: Core, z: np.ndarray, season: np.ndarray, trend_gain: np.ndarray, season_gain: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return trend plus seasons, and the residual, each (series, hop, time, component)."""
    count, hops = z.shape[:2]
    width, device = len(core.units.center), core.vae.basis.device
    latents = tensor(z).flatten(0, 1).to(device)
    index = torch.from_numpy(season).flatten(0, 1).to(device)
    gains = tensor(np.stack([trend_gain, season_gain]).repeat(hops, axis=1)).to(device)
    result = torch.empty(2, count * hops, core.window, width)
    for chunk in chunks(len(latents), core.window * max(width, 16), device):
        decoded = core.vae.decode(latents[chunk], core.vae.season_maps(index[chunk]))
        trend, seasonal = gains[:, chunk, None, None]
        level = decoded.trend.mean(1, keepdim=True)
        shape = level + trend * (decoded.trend - level)
        result[0, chunk] = sum((seasonal * part for part in decoded.seasons), shape)
        result[1, chunk] = decoded.residual
    shape, residual = result.view(2, count, hops, core.window, width).numpy()
    return shape, residual


def _join(windows: np.ndarray, steps: np.ndarray, length: int, power: int) -> np.ndarray:
    """Overlap-add (series, hop, time, component). `power` 1 keeps means, and 2 keeps variances."""
    weights = taper(steps.shape[1])
    weighted = windows * weights[:, None]
    total = np.zeros((len(windows), steps.max() - steps.min() + 1, windows.shape[3]))
    norm = np.zeros(total.shape[1])
    for t, rows in enumerate((steps - steps.min()).T):
        total[:, rows] += weighted[:, :, t]
        norm[rows] += weights[t] ** power
    kept = slice(-steps.min(), length - steps.min())
    return total[:, kept] / norm[kept, None] ** (1 / power)
