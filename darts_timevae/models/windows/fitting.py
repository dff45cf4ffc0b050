"""The stages of fitting the window model: the network, the prior, the noise, the calibration."""

from dataclasses import replace

import numpy as np
import torch

from darts_timevae.data.panel import Panel, evenly
from darts_timevae.data.request import Request
from darts_timevae.data.rules import Rules
from darts_timevae.data.schema import Schema
from darts_timevae.models.windows.calibration import Calibration
from darts_timevae.models.windows.held_out import could_memorise, has_memorised, pick_rows
from darts_timevae.models.windows.model import Units, WindowModel
from darts_timevae.models.windows.noise import fit_noise
from darts_timevae.models.windows.sampling import sample
from darts_timevae.models.windows.states import fit_prior, size_classes
from darts_timevae.models.windows.training import Trainer, window_ends

_LARGE_EFFECT = 8  # In typical spreads of a window
_MEASURED = 2_000_000, (16, 4000)  # The values that spreads are read from, and their windows
_SAMPLED = 1_500_000, (500, 4000)  # The same for the sample that calibration compares
_LONGEST_CALIBRATED, _REAL_ROWS = 200, 50_000


def fit_window_model(
    model: WindowModel,
    schema: Schema,
    panel: Panel,
    labels: np.ndarray,
    rules: Rules,
    private: bool,
    trainer: Trainer,
    rng: np.random.Generator,
) -> tuple[WindowModel, list[float], bool]:
    """Return the fitted `model`, its losses, and whether it has memorised `panel`, of `rules`.

    One that has gets no prior, since its samples would be copies. If `private`, no part of the
    prior describes one series, so there is none where a label has only one.
    """
    terms = model.own_effects(panel)
    adjusted, checked = (
        model.effects.remove(panel.values, terms),
        could_memorise(panel, model.window),
    )
    held_out, seen = pick_rows(panel, rng) if checked else np.zeros(0, int), adjusted.copy()
    seen[held_out] = np.nan
    ends = window_ends(panel, seen, model.window)
    model = replace(model, units=_with_spreads(model, panel, adjusted, seen, ends))
    losses = trainer.train(model, panel, seen, ends, rng)
    if checked and has_memorised(model, panel, adjusted, held_out):
        return model, losses, True

    sizes = size_classes(panel)
    _, strata = np.unique(
        schema.statics.classes()[labels] * len(panel) + sizes, return_inverse=True
    )
    if private:
        crowded = np.bincount(strata)[strata] > 1
        if np.bincount(labels, crowded).min() < 2:
            return model, losses, False
        ends = ends[crowded[panel.owner[ends]]]
    prior, growth, knee = fit_prior(model, panel, adjusted, ends, labels, strata, private, rng)
    model = replace(model, prior=prior, growth=growth, units=replace(model.units, knee=knee))
    if not len(model.rules.free):
        return model, losses, False
    steps = trainer.budget.steps
    noise = fit_noise(model, panel, adjusted, terms, ends, rules, steps, private, rng)
    model = replace(model, noise=noise)
    # One map cannot serve groups of far apart sizes, as it would carry values across the gap, nor
    # values that a plan of covariates or a stated profile decides.
    if not (sizes.any() or schema.future or model.effects.given):
        model = replace(model, calibration=_calibration(model, schema, panel, rng))
    return model, losses, False


def _with_spreads(
    model: WindowModel, panel: Panel, adjusted: np.ndarray, seen: np.ndarray, ends: np.ndarray
) -> Units:
    """The model's units, with what the spreads of its windows decide."""
    count = np.clip(_MEASURED[0] // (model.window * model.width), *_MEASURED[1])
    some = torch.from_numpy(ends[evenly(len(ends), count)])
    spreads = model.windows(panel, seen)(some).spread[:, 0].numpy()
    moving = [
        one[one > 2 * least]
        for one, least in zip(spreads.T, model.units.floor.tolist(), strict=True)
    ]
    # A constant window gets a spread just under that of the calmest others.
    pairs = [np.quantile(one, [0.005, 0.5]) / [2, 1] if len(one) else [1e-2, 1] for one in moving]
    floor, typical = np.transpose(pairs)
    # Under the noise, an effect leaves zeros and repeats exact. But the noise model cannot follow
    # one that dwarfs the noise, or one that it never saw, as a plan or a stated profile may bring.
    effect = np.nan_to_num((panel.values - adjusted) / panel.scale[panel.owner] / typical)
    large = (effect.std(0) > _LARGE_EFFECT) | bool(len(model.effects.center))
    last = (large & np.isnan(model.rules.atom)) | bool(model.effects.given)
    return replace(model.units, floor=floor, effects_last=last)


def _calibration(
    model: WindowModel, schema: Schema, panel: Panel, rng: np.random.Generator
) -> Calibration | None:
    (values, (fewest, most)), units = _SAMPLED, model.units
    count = min(values // (model.window * model.width), most)
    # Short series show too little of a window, and long windows cost too much.
    if count < fewest or model.window > min(np.median(panel.lengths), _LONGEST_CALIBRATED):
        return None
    request = Request.for_series(schema, count, model.window, None, None, None, None, rng)
    made = sample(model, request, True, 0.0, rng)[0]
    real = panel.values[evenly(len(panel.values), _REAL_ROWS)]
    real = np.where(real == model.rules.atom, real, real.clip(units.low, units.high))
    return Calibration.fit(real, made, model.rules, units.effects_last, rng)
