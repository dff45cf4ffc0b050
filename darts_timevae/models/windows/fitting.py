"""Fitting a TimeVAE: the statistics of the data, the networks, the prior, the calibration."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from darts_timevae.data.crowd import shared_range
from darts_timevae.data.panel import Panel, evenly
from darts_timevae.data.request import Request
from darts_timevae.data.rules import Rules
from darts_timevae.data.schema import Schema
from darts_timevae.models.windows.calibration import Calibration
from darts_timevae.models.windows.core import Core, Units, tensor
from darts_timevae.models.windows.held_out import could_memorise, has_memorised, pick_rows
from darts_timevae.models.windows.noising import fit_noise
from darts_timevae.models.windows.objective import Elbo
from darts_timevae.models.windows.sampling import sample
from darts_timevae.models.windows.states import fit_prior, size_classes
from darts_timevae.nn.layers import initialise
from darts_timevae.nn.windows import Windows
from darts_timevae.training.descent import Descent


@dataclass
class Budget:
    steps: int
    steps_per_epoch: int
    batch_size: int
    learning_rate: float


def default_budget(panel: Panel, window: int, published: bool, batch_size: int | None) -> Budget:
    count = panel.count_windows(window)
    if published:
        batch_size = batch_size or 16
        per_epoch = -(-count // batch_size)
        return Budget(1000 * per_epoch, per_epoch, batch_size, 1e-3)
    batch_size = batch_size or int(
        np.clip(16_384 // (window * np.clip(panel.values.shape[1], 1, 21)), 16, 64)
    )
    # More data takes more steps to learn, and little data is memorised if given as many.
    steps = np.clip(300 * (panel.values.size / 600) ** 0.27, 200, 1200)
    # With many components, each step teaches more and costs more.
    steps = min(steps, 1200 * (16 / panel.values.shape[1]) ** 0.25)
    return Budget(int(round(steps, -1)), -(-count // batch_size), batch_size, 8e-3)


def measure_units(panel: Panel, published: bool, private: bool) -> Units:
    low, high = np.nanmin(panel.values, axis=0), np.nanmax(panel.values, axis=0)
    center = low if published else np.nanmean(panel.values, axis=0)
    scale = high - low if published else np.nanstd(panel.values, axis=0)
    scale = np.where(high > low, scale, panel.scale.max(0))
    if private and not published:
        known = ~np.isnan(panel.values.T)
        pairs = zip(panel.values.T, known, strict=True)
        low, high = np.transpose(
            [shared_range(one[seen], panel.owner[seen]) for one, seen in pairs]
        )
    return Units(
        center,
        scale,
        low,
        high,
        np.full(len(low), 1e-5),
        np.zeros(len(low), bool),
        np.ones(len(low)),
    )


def window_ends(panel: Panel, values: np.ndarray, window: int) -> np.ndarray:
    """The last rows of all windows that hold an observation. A short series has one, padded."""
    rows = np.arange(len(values))
    start, stop = panel.bounds[panel.owner], panel.bounds[panel.owner + 1]
    ends = rows[(rows - start >= window - 1) | (rows == stop - 1)]
    seen = np.append(0, (~np.isnan(values)).any(axis=1).cumsum())
    return ends[seen[ends + 1] > seen[np.maximum(ends + 1 - window, start[ends])]]


def fit_core(
    core: Core,
    schema: Schema,
    panel: Panel,
    labels: np.ndarray,
    rules: Rules,
    budget: Budget,
    weight: float,
    private: bool,
    rng: np.random.Generator,
    train: Callable[[Descent], list[float]],
) -> tuple[list[float], bool]:
    """Fit the network, the prior, the noise and the calibration in place. `rules` are `panel`'s.

    Returns the training losses, and whether the network has memorised the data. If so, it gets no
    prior, since its samples would be copies. If `private`, no part of the prior describes one
    series, so there is none where a label has only one.
    """
    terms = core.own_effects(panel)
    plain = core.effects.remove(panel.values, terms)
    checked = not core.published and could_memorise(panel, core.window)
    held_out = pick_rows(panel, rng) if checked else np.zeros(0, int)
    shown = np.ones((len(plain), 1))
    shown[held_out] = np.nan
    seen = plain * shown
    windows, ends = core.windows(panel, seen), window_ends(panel, seen, core.window)
    initialise(core.vae, int(rng.integers(2**63)))
    if not core.published:
        core.units.floor, typical = _spreads(core, windows, ends)
        core.units.late = _late(core, (panel.values - plain) / panel.scale[panel.owner] / typical)
        windows.floor = tensor(core.units.floor)
    objective = Elbo(core, windows, ends, budget.batch_size, weight)
    plan = Descent(
        objective,
        steps=budget.steps,
        learning_rate=budget.learning_rate,
        anneal=not core.published,
        seed=int(rng.integers(2**62)),
    )
    losses = train(plan)
    objective.cpu().float()
    if core.published:
        return losses, False
    if checked and has_memorised(core, panel, plain, held_out):
        return losses, True
    sizes = size_classes(panel)
    strata = np.unique(schema.statics.classes()[labels] * len(panel) + sizes, return_inverse=True)[
        1
    ]
    if private:
        crowded = np.bincount(strata)[strata] > 1
        if np.bincount(labels, crowded).min() < 2:
            return losses, False
        ends = ends[crowded[panel.owner[ends]]]
    core.prior, core.growth = fit_prior(core, panel, plain, ends, labels, strata, private, rng)
    if len(core.rules.free):
        core.noise = fit_noise(core, panel, terms, ends, rules, budget.steps, private, rng)
    # One map cannot serve groups of far apart sizes, as it would carry values across the gap, nor
    # values that a plan of covariates or a stated profile decides.
    if not (core.noise is None or sizes.any() or schema.future or core.effects.given):
        core.calibration = _calibrate(core, schema, panel, rng)
    return losses, False


def _calibrate(
    core: Core, schema: Schema, panel: Panel, rng: np.random.Generator
) -> Calibration | None:
    count = min(1_500_000 // (core.window * core.width), 4000)
    # Short series show too little of a window, and long windows cost too much.
    if count < 500 or core.window > min(np.median(panel.lengths), 200):
        return None
    request = Request.for_series(schema, count, core.window, None, None, None, None, rng)
    made = sample(core, request, True, 0.0, rng)[0]
    real = panel.values[evenly(len(panel.values), 50_000)]
    real = np.where(real == core.rules.atom, real, real.clip(core.units.low, core.units.high))
    return Calibration.fit(real, made, core.rules, core.units.late, rng)


def _late(core: Core, effect: np.ndarray) -> np.ndarray:
    """Which components get their noise first, given their `effect` in typical window spreads.

    Under the noise, an effect leaves zeros and repeats exact. But the noise model cannot follow
    one that dwarfs the noise, or one that it never saw, as a plan or a stated profile may bring.
    """
    large = (np.nan_to_num(effect).std(0) > 8) | bool(len(core.effects.center))
    return (large & np.isnan(core.rules.atom)) | bool(core.effects.given)


def _spreads(core: Core, windows: Windows, ends: np.ndarray) -> np.ndarray:
    """A spread for constant windows, just under that of the calmest others, and the median."""
    count = np.clip(2_000_000 // (core.window * core.width), 16, 4000)
    spread = windows(torch.from_numpy(ends[evenly(len(ends), count)])).spread[:, 0].numpy()
    moving = [column[column > 2e-5] for column in spread.T]
    pairs = [np.quantile(one, [0.005, 0.5]) / [2, 1] if len(one) else [1e-2, 1] for one in moving]
    return np.transpose(pairs)
