"""New series: states from the prior, decoded, joined to any length, and given their noise."""

from typing import NamedTuple

import numpy as np
import torch

from darts_timevae.data.request import Request
from darts_timevae.data.spans import age
from darts_timevae.models.noise.stepwise.drawing import add_stepwise_noise
from darts_timevae.models.variation import draw_variation
from darts_timevae.models.windows.model import WindowModel, chunks, taper, tensor
from darts_timevae.models.windows.noise import add_noise

_SERIES_AT_ONCE = 4096


class _States(NamedTuple):
    """What was drawn for each series. The first three are (series, hop, ...)."""

    z: np.ndarray
    level: np.ndarray
    spread: np.ndarray
    trend_gain: np.ndarray
    season_gain: np.ndarray
    beyond: np.ndarray  # Whether it has grown past the training span


class _Draft(NamedTuple):
    """Series before their effects and noise. Arrays broadcast to (series, time, ...).

    One that is shorter than a window is filled up to it.
    """

    mean: np.ndarray
    level: np.ndarray
    spread: np.ndarray
    season: np.ndarray
    effects: list[np.ndarray]


def sample(
    model: WindowModel, request: Request, noise: bool, variation: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return (series, time, component) values, and the static label of each series."""
    values = np.empty((len(request), request.length, model.width), request.schema.dtype)
    labels = np.empty(len(request), np.int64)
    model = model.placed(values.size)
    # States and noise are quick only for many series at once. Memory limits how many.
    fit = 4_000_000 / (max(request.length, model.window) * model.width)
    size = max(int(min(4 * fit, max(fit, 64), _SERIES_AT_ONCE)), 1)
    for start in range(0, len(request), size):
        block = slice(start, start + size)
        states, labels[block] = _draw_states(model, request, block, variation, rng)
        part = request.part(block)
        if noise and not model.published:
            values[block] = _noisy(model, part, states, bool(variation), rng)
            continue
        for piece in chunks(
            len(part), max(part.length, model.window) * max(model.width, 8), model.device
        ):
            draft = _draft(
                model, part.part(piece), _States(*(each[piece] for each in states)), bool(variation)
            )
            mean = model.effects.restore_to(draft.mean, draft.effects)[:, : part.length]
            values[block][piece] = model.rules.impose(mean, snap=False)
    return values, labels


def _noisy(
    model: WindowModel, request: Request, states: _States, varied: bool, rng: np.random.Generator
) -> np.ndarray:
    draft, length = _draft(model, request, states, varied), request.length
    restore, effects_last = model.effects.restore_to, model.units.effects_last
    limited = not (varied or model.effects.given or states.beyond.any()) and request.future is None

    def with_first(effects: list[np.ndarray]) -> np.ndarray:
        return restore(
            draft.mean, [x * ~effects_last for x in effects] if effects_last.any() else effects
        )

    values = with_first(draft.effects)
    if model.noise:
        # The noise model has seen too few holidays to follow one, so their lift goes on top.
        ordinary = model.effects.without_events(draft.effects)
        mean = values if ordinary is draft.effects else with_first(ordinary)
        noisy = add_noise(
            model, model.noise, mean, draft.level, draft.spread, draft.season, limited, rng
        )
        values = noisy if mean is values else noisy + (values - mean)
    elif model.stepwise:
        values, level, spread, season = (x[:, :length] for x in (values, *draft[1:4]))
        values = add_stepwise_noise(model, values, level, spread, season, limited, rng)
    values = restore(
        values[:, :length],
        [x[:, :length] * effects_last for x in draft.effects if effects_last.any()],
    )
    if limited and model.calibration is not None:
        model.calibration.apply(values, model.rules)
    values = model.rules.impose(values)
    if model.noise and any(one.readings for one in model.noise.components):
        for j, one in zip(model.rules.free, model.noise.components, strict=True):
            values[..., j] = one.readings.snap(values[..., j]) if one.readings else values[..., j]
        values = model.rules.impose(values, snap=False)
    return values


def _window_steps(model: WindowModel, length: int) -> np.ndarray:
    """The (hop, time) steps that windows cover. They overhang both ends of a long series."""
    starts = (
        np.arange(model.hop - model.window, length, model.hop) if length > model.window else [0]
    )
    return np.add.outer(starts, np.arange(model.window))


def _draw_states(
    model: WindowModel, request: Request, block: slice, variation: float, rng: np.random.Generator
) -> tuple[_States, np.ndarray]:
    """Also return the label of each series."""
    count, units = len(request.offsets[block]), model.units
    steps, beyond = _window_steps(model, request.length), np.zeros(count, bool)
    hops = len(steps)
    if model.prior is None:
        z = rng.standard_normal((count, 1, model.latent)).repeat(hops, axis=1)
        ones, labels = np.ones((count, hops, 1)), request.draw_labels(count, rng)
        level, spread = ones * units.center, ones * units.scale
    else:
        states, labels, starts = model.prior.sample(count, hops, request.allowed, rng)
        if hops == 1:
            request.redate(block, starts)
        if model.growth and (hops > 1 or request.dated):
            own, calendar = request.part(block), model.calendar
            _, start, length = own.draw_lives(rng)[..., None]
            begins = calendar.elapsed(own.first_stamps())[:, None]
            middles = steps.mean(1) if hops > 1 else (request.length - 1) / 2
            ages = age(begins + middles - start, length)
            model.growth.move(states[..., model.latent :], ages, rng)
            beyond = np.abs(ages).max(1) > 0.5 + model.window / length[:, 0]
        z, level, spread = np.split(states, [model.latent, model.latent + model.width], axis=2)
        level, spread = np.sinh(level) * units.knee, np.exp(spread)
    gains = draw_variation(variation, count, rng)
    if variation:
        level += gains.shift[:, None, None] * spread.mean(1, keepdims=True)
    return _States(z, level, spread, gains.trend, gains.season, beyond), labels


def _draft(model: WindowModel, request: Request, states: _States, varied: bool) -> _Draft:
    conditions, count, length, cycle = (
        request.conditions(),
        len(request),
        request.length,
        model.cycle,
    )
    season = model.season_index(conditions.stamps).reshape(count, length, len(model.phased))
    effects = [
        t.reshape(count, length, -1) for t in model.effects.pooled(conditions, model.calendar)
    ]
    steps = _window_steps(model, length)
    # A step beyond either end takes the season of one that is whole cycles away.
    inside = np.where(steps < 0, steps % cycle, steps)
    inside = np.where(inside < length, inside, inside - cycle * ((inside - length) // cycle + 1))
    index = season[..., : len(model.fast)][:, inside.clip(0, length - 1)]
    shape, residual = _decode(model, states, index, varied)
    if len(steps) == 1:
        mean = states.spread * (shape[:, 0] + residual[:, 0])
        mean += states.level
        if length < model.window:
            season, *effects = (x[:, inside[0].clip(0, length - 1)] for x in (season, *effects))
        return _Draft(mean, states.level, states.spread, season, effects)
    level, spread = states.level[:, :, None], states.spread[:, :, None]
    # Residuals of neighbouring windows are unrelated, so averaging would flatten them.
    mean = _join(level + spread * shape, steps, length, 1)
    mean += _join(spread * residual, steps, length, 2)
    level, spread = _join(level, steps, length, 1), _join(spread, steps, length, 1)
    return _Draft(mean, level, spread, season, effects)


@torch.inference_mode()
def _decode(
    model: WindowModel, states: _States, season: np.ndarray, varied: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return trend plus seasons, and the residual, each (series, hop, time, component)."""
    (count, hops), device = states.z.shape[:2], model.device
    latents = tensor(states.z).flatten(0, 1).to(device)
    index = torch.from_numpy(season).flatten(0, 1).to(device)
    gains = tensor(np.repeat([states.trend_gain, states.season_gain], hops, axis=1)).to(device)
    result = torch.empty(2, count * hops, model.window, model.width)
    for chunk in chunks(len(latents), model.window * max(model.width, 16), device):
        trend, seasons, residual, _ = model.vae.decode(
            latents[chunk], model.vae.season_maps(index[chunk])
        )
        if varied:
            trend_gain, season_gain = gains[:, chunk, None, None]
            trend = trend.mean(1, keepdim=True).lerp(trend, trend_gain)
            seasons = [season_gain * part for part in seasons]
        result[0, chunk], result[1, chunk] = sum(seasons, trend), residual
    shape, residual = result.view(2, count, hops, model.window, model.width).numpy()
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
