"""The migration from format version 2, which held summaries in place of a `Population`."""

from typing import Any

import numpy as np
from scipy.signal import fftconvolve

from darts_timevae.data.panel import Panel
from darts_timevae.models.panels.population import Population
from darts_timevae.models.series.model import SeriesModel

_EACH = 16


def from_version_2(old: dict[str, Any], model: SeriesModel) -> Population:
    """Draw a few series for each label from the `old` summaries, and fit to those."""
    rng, calendar, length = np.random.default_rng(0), model.calendar, old["length"]
    statics = model.schema.statics
    labels = np.repeat(np.arange(len(statics.labels)), _EACH)
    scores = rng.standard_normal((len(labels), len(old["factors"]))).clip(-2, 2)
    summary = old["means"][statics.classes()[labels]] + np.tensordot(scores, old["factors"], 1)
    level, size, loudness, _ = np.exp(summary[:, :4].clip(*old["limits"])).swapaxes(0, 1)[
        :, :, None
    ]
    white = rng.standard_normal((len(labels), length + len(old["response"]) - 1, len(old["root"])))
    shape = loudness * fftconvolve(white @ old["root"], old["response"][None], "valid", axes=1)
    shape += summary[:, 4:5] * np.linspace(-0.5, 0.5, length)[:, None]
    stamps, first = calendar.stamps(calendar.first, np.arange(length)), 5
    for season in map(max, model.branches.values()):
        shape += summary[:, first + calendar.season_index(stamps, season)]
        first += season[0]
    adjusted = model.rules.impose(old["origin"] + level + size * shape).reshape(-1, shape.shape[2])
    panel = Panel(adjusted, np.tile(stamps, len(labels)), np.arange(len(labels) + 1) * length)
    return Population.fit(model, panel, labels, private=True, adjusted=True)
