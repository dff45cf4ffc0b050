"""The references of the augmentation benchmark: forecasts that need no training set."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from darts import TimeSeries

from darts_timevae.augmentation import references
from darts_timevae.augmentation.folds import Fold
from darts_timevae.augmentation.training_set import TrainingSet
from darts_timevae.benchmark.forecast_methods import (
    Method,
    chronos2_forecast,
    load_chronos2,
    load_method,
    timevae_forecast,
)
from darts_timevae.benchmark.panels import Protocol
from darts_timevae.benchmark.quantiles import QUANTILES, Forecast, quantiles_of
from darts_timevae.benchmark.settings import Task
from darts_timevae.benchmark.weights import held_out_weights

REFERENCES = ("seasonal_naive", "holt_winters", "timevae", "ets_theta", "chronos2")

Reference = Callable[[Task, int], Forecast]
"""Given a task and a seed, forecasts what follows each of its histories."""

_NUM_SAMPLES = 1000


def shape_of(task: Task) -> Protocol:
    """Return the protocol for a reference, which may read all that the shortest history holds."""
    return task.protocol._replace(n=min(map(len, task.histories)))


def load_reference(name: str, task: Task) -> Reference:
    """Prepare one of `REFERENCES` for all tasks with the `shape_of` and covariates of this one."""
    if name == "timevae":
        return _timevae
    if name == "holt_winters":
        return _holt_winters
    if name == "chronos2" and task.plans is not None:
        return partial(_planned_chronos2, load_chronos2(shape_of(task), task.plans[0].width))
    return partial(_by_component, load_method(name, task.panel, _NUM_SAMPLES, shape_of(task)))


def _timevae(task: Task, seed: int) -> Forecast:
    # A fit on the histories would show earlier forecasts the steps that they are scored on.
    weights = held_out_weights(task.panel)
    return timevae_forecast(
        weights, _NUM_SAMPLES, task.protocol, task.histories, seed, task.train, task.plans
    )


def _planned_chronos2(model: Any, task: Task, seed: int) -> Forecast:
    return chronos2_forecast(model, task.protocol, task.histories, seed, task.plans)


def _holt_winters(task: Task, seed: int) -> Forecast:
    count, protocol = len(task.histories), task.protocol
    fold = Fold(
        TrainingSet.checked(task.histories),
        list(range(count)),
        [protocol.season_length] * count,
        protocol.horizon,
    )
    forecasts = references.REFERENCES["exponential smoothing"](fold, seed)
    samples = [one.all_values() for one in forecasts]
    return Forecast(
        np.array([np.median(one, axis=-1) for one in samples]),
        np.array([quantiles_of(one) for one in samples]),
    )


def _by_component(method: Method, task: Task, seed: int) -> Forecast:
    """Give `method` each component as a series of its own."""
    count, horizon, width = task.actuals.shape
    columns = [
        TimeSeries(one.time_index, column) for one in task.histories for column in one.values().T
    ]
    point = np.empty((len(columns), horizon, 1))
    quantiles = np.empty((*point.shape, len(QUANTILES)))
    # Methods take histories of one length, and a task with several origins has several.
    lengths = np.array([len(one) for one in columns])
    for length in np.unique(lengths):
        group = np.flatnonzero(lengths == length)
        point[group], quantiles[group] = method([columns[i] for i in group], seed)
    points, levels = (
        one.reshape(count, width, horizon, -1).swapaxes(1, 2) for one in (point, quantiles)
    )
    return Forecast(points[..., 0], levels)
