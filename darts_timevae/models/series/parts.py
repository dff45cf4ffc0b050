"""The parts of given series, in their own units."""

import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from darts_timevae.data.panel import Panel
from darts_timevae.models.series.branches import RESPONSE_LENGTH, chance_response
from darts_timevae.models.series.conditioning import Posterior
from darts_timevae.models.series.stretches import conditioned, covering
from darts_timevae.nn.series import SeriesVAE


class Chance(NamedTuple):
    """What it takes to draw residual and noise anew. All but the last are (time, component)."""

    innovations: np.ndarray  # In standard units, and NaN where there are none
    outliers: np.ndarray  # In the same units
    size: np.ndarray  # What one such unit is worth
    bend: np.ndarray  # With `power`, the curve of the Box-Cox scale around the signal
    power: np.ndarray
    response: np.ndarray  # (lag, component): what is left of an innovation


_CHANCE_LAYERS = len(Chance._fields) - 1


@dataclass
class Parts:
    """The (time, component) parts of one series without its calendar and covariate effects."""

    adjusted: np.ndarray  # NaN where unknown
    trend: np.ndarray  # With the level
    seasons: np.ndarray  # (period, time, component)
    residual: np.ndarray
    chance: Chance

    @property
    def seasonality(self) -> np.ndarray:
        return self.seasons.sum(0)

    @property
    def signal(self) -> np.ndarray:
        return self.trend + self.seasonality + self.residual

    @property
    def filled(self) -> np.ndarray:
        """The adjusted values, with the signal in their gaps."""
        return np.where(np.isnan(self.adjusted), self.signal, self.adjusted)

    @property
    def deviation(self) -> np.ndarray:
        """The standard deviation of each component, were it not for outliers."""
        return np.sqrt(self.signal.var(0) + np.square(self.chance.size).mean(0))

    def with_components(self, columns: list[int], other: "Parts") -> "Parts":
        """Return a copy in which the components of `other` take the place of those `columns`."""
        parts = copy.deepcopy(self)
        own, new = ([x.adjusted, x.trend, x.seasons, x.residual, *x.chance] for x in (parts, other))
        for whole, part in zip(own, new, strict=True):
            whole[..., columns] = part
        return parts


def explain(network: SeriesVAE, panel: Panel, periods: list[float], stretch: int) -> list[Parts]:
    """Take each series apart. The stretches of a long one are faded into each other."""
    (length, width), values = panel.values.shape, panel.values
    totals = np.zeros((width, 2 + len(periods) + _CHANCE_LAYERS, length))  # As in `_layers`
    weights = np.zeros((width, 1, length))
    responses = np.zeros((len(panel), width, RESPONSE_LENGTH))
    responses[..., 0] = 1e-9  # A constant series has no other.
    for batch, posterior in conditioned(network, values, covering(panel, stretch), periods):
        for one in batch:
            weights[one.column, 0, one.rows] += one.fade
        if posterior is None:  # A constant is its own trend, and has a power of 1.
            for one in batch:
                totals[one.column, 0, one.rows] += one.fade * values[one.known[0], one.column]
                totals[one.column, -1, one.rows] += one.fade
            continue
        for one, layers, response in zip(batch, *_layers(posterior, periods), strict=True):
            totals[one.column, :, one.rows] += one.fade * layers[:, : len(one.fade)]
            responses[one.series, one.column] += response
    totals /= weights
    layers, responses = totals.transpose(1, 2, 0), responses / responses[..., :1]
    trend, residual, seasons = layers[0], layers[1], layers[2:-_CHANCE_LAYERS]
    innovations, _, size, _, _ = chance = layers[-_CHANCE_LAYERS:]
    innovations[np.isnan(values) | np.isnan(panel.lagged(values, 1)) | (size == 0)] = np.nan
    parts = []
    for i, rows in enumerate(map(panel.rows, range(len(panel)))):
        own = Chance._make([*chance[:, rows], responses[i].T])
        parts.append(Parts(values[rows], trend[rows], seasons[:, rows], residual[rows], own))
    return parts


def _layers(posterior: Posterior, periods: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """Return (series, layer, step) trend, residual, seasons and `Chance`, and the responses.

    The branches add up on the Box-Cox scale. In the series' own units, each part is what its
    branch adds to those before it.
    """
    means, box_cox, times = posterior.means(), posterior.box_cox, posterior.times
    zeros = torch.zeros_like(means.trend)
    shown = dict(zip(posterior.periods, means.seasons, strict=True))
    branches = [means.trend, *(shown.get(period, zeros) for period in periods), means.residual]
    sums = torch.stack(branches).cumsum(0)
    trend, *seasons, residual = box_cox.invert(sums).diff(dim=0, prepend=zeros[None])
    response = chance_response(posterior.character)
    unit = posterior.scale * response[:, :1]
    slope, bend = box_cox.stretch(sums[-2])
    chance = [
        zeros.scatter(1, times[:, 1:], posterior.innovations()),
        zeros.scatter(1, times, posterior.outliers() / unit),
        unit * slope,
        bend,
        box_cox.power.expand_as(zeros),
    ]
    layers = torch.stack([trend, residual, *seasons, *chance], 1)
    return layers.numpy(), (response / response[:, :1]).numpy()
