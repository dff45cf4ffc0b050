"""Between the window model and its noise: real windows to learn from, and series to draw."""

import numpy as np
import torch

from darts_timevae.data.panel import Panel, evenly
from darts_timevae.data.readings import Readings
from darts_timevae.data.rules import Rules
from darts_timevae.models.noise.model import Component, Drafts, Noise
from darts_timevae.models.windows.codes import encode
from darts_timevae.models.windows.model import WindowModel, tensor

_VALUES, _WINDOWS = 600_000, (32, 4000)  # To learn from
_DRAWS = 4  # At most so many latents are drawn for one window.
_ROWS_FOR_READINGS = 200_000


def fit_noise(
    model: WindowModel,
    panel: Panel,
    adjusted: np.ndarray,
    terms: list[np.ndarray],
    ends: np.ndarray,
    rules: Rules,
    steps: int,
    private: bool,
    rng: np.random.Generator,
) -> Noise:
    """Fit to the windows at `ends` of `panel`, which is `adjusted` without its effect `terms`.

    `rules` are the panel's own, without outages.
    """
    free, effects_last = model.rules.free, model.units.effects_last
    count = min(int(np.clip(_VALUES // (model.window * len(free)), *_WINDOWS)), _DRAWS * len(ends))
    ends = np.sort(rng.choice(ends, count, replace=count > len(ends)))
    codes, starts = encode(model, panel, adjusted, ends, rng), panel.bounds[panel.owner[ends], None]
    rows = ends[:, None] + np.arange(1 - model.window, 1)
    inside, rows = rows >= starts, np.maximum(rows, starts)
    stamps = panel.stamps[rows.ravel()]
    season = model.season_index(stamps).reshape(*rows.shape, len(model.phased))
    with torch.no_grad():
        decoded = model.vae.decode(tensor(codes.z), model.vae.season_maps(torch.from_numpy(season)))
    level, spread = codes.level[:, None], codes.spread[:, None]
    mean = level + spread * decoded.total().numpy()
    mean = model.effects.restore_to(mean, [term[rows] * ~effects_last for term in terms])
    ordinary = ~model.effects.events.table(stamps).any(axis=1)
    inside &= ordinary.reshape(rows.shape)
    real = np.where(
        inside[..., None], np.where(effects_last, adjusted[rows], panel.values[rows]), np.nan
    )
    return Noise.fit(
        [_component(model, panel, rules, j, private) for j in free],
        _drafts(model, mean, level, spread, season),
        np.ascontiguousarray(real[..., free].T),
        rules.atom[free],
        [count for count, _ in model.phased],
        steps,
        rng,
    )


def add_noise(
    model: WindowModel,
    noise: Noise,
    mean: np.ndarray,
    level: np.ndarray,
    spread: np.ndarray,
    season: np.ndarray,
    limited: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the (series, time, component) `mean`, at least a window long, with noise.

    `level` and `spread` broadcast against it, and all are in the original units. If `limited`,
    values keep close to the training range.
    """
    (count, length, width), window = mean.shape, model.window
    columns = np.empty((width, length, count))  # What follows reads whole components.
    others = np.setdiff1d(np.arange(width), model.rules.free)
    columns[others] = mean.T[others]
    if length == window:
        columns[model.rules.free] = noise.draw(
            _drafts(model, mean, level, spread, season), limited, 1, rng
        )
        return columns.T
    # A long series is a row of windows that share their ends, and all are drawn side by side.
    starts = np.arange(0, length - (window > 1), max(window - 1, 1))
    steps = (starts[:, None] + np.arange(window)).clip(max=length - 1)
    mean, level, spread, season = (
        each[:, steps].reshape(count * len(steps), window, each.shape[2])
        for each in (mean, level, spread, season)
    )
    drafts = _drafts(
        model, mean, level.mean(1, keepdims=True), spread.mean(1, keepdims=True), season
    )
    drawn = noise.draw(drafts, limited, len(steps) if window > 1 else 1, rng)
    part = starts.searchsorted(np.arange(length), "right") - 1
    drawn = drawn.reshape(-1, window, count, len(steps)).swapaxes(2, 3)
    columns[model.rules.free] = drawn[:, np.arange(length) - starts[part], part]
    return columns.T


def _component(model: WindowModel, panel: Panel, rules: Rules, j: int, private: bool) -> Component:
    units, atom, step, readings = model.units, rules.atom[j], rules.step[j], None
    if not units.effects_last[j] and not model.rules.relations[j].any():
        rows = evenly(len(panel.values), _ROWS_FOR_READINGS)
        rows = rows[~np.isnan(panel.values[rows, j])]
        readings = Readings.fit(panel.values[rows, j], panel.owner[rows] if private else None)
    low, high = max(rules.lower[j], model.rules.lower[j]), min(rules.upper[j], model.rules.upper[j])
    # An atom is a choice of its own, so no draw may be rounded onto it.
    low, high = low + step * (atom == low < high), high - step * (atom == high > low + step)
    return Component(
        center=units.center[j],
        scale=units.scale[j],
        edge=units.low[j] if np.isnan(atom) else atom,
        bounds=[low, high],
        range=rules.range[:, j].clip(low, high).tolist(),
        step=step,
        origin=rules.origin[j],
        readings=readings,
        final=not units.effects_last[j],
    )


def _drafts(
    model: WindowModel, mean: np.ndarray, level: np.ndarray, spread: np.ndarray, season: np.ndarray
) -> Drafts:
    free, shape = model.rules.free, ((mean - level) / spread).clip(-1e3, 1e3).astype(np.float32)
    return Drafts(
        np.ascontiguousarray(shape.T[free]),
        level[:, 0].T[free],
        spread[:, 0].T[free],
        np.ascontiguousarray(season.T),
    )
