"""The sparse part of the demand benchmark: counts that are mostly 0, scored by RMSSE."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from darts import TimeSeries

from darts_timevae import TimeVAEForecaster
from darts_timevae.benchmark.references import unavailable
from darts_timevae.benchmark.settings import SETTINGS, Task, draw_task
from darts_timevae.benchmark.weights import held_out_weights

PANELS = SETTINGS["counts"].panels
METHODS = ("timevae", "timevae_median", "croston", "sba", "tsb", "zero", "mean")

_SETTING = replace(SETTINGS["counts"], n_series=300)
# Darts has no default rates for TSB, so it gets the one that the other two have built in.
_CROSTON: dict[str, dict[str, Any]] = {
    "croston": {"version": "classic"},
    "sba": {"version": "sba"},
    "tsb": {"version": "tsb", "alpha_d": 0.1, "alpha_p": 0.1},
}

Method = Callable[[Task, int], np.ndarray]
"""Given a task and a seed, returns (series, step, component, path)."""


def draw(name: str, panel: list[TimeSeries], seed: int) -> Task:
    """Draw 300 series as the counts setting of the augmentation benchmark draws its ten."""
    return draw_task(_SETTING, name, panel, seed)


def load_method(name: str, panel: str, num_samples: int) -> Method:
    """Prepare one of `METHODS` for all draws from a panel."""
    if name in _CROSTON:
        try:
            from darts.models.forecasting.sf_croston import Croston
        except ImportError as error:
            raise unavailable("It needs statsforecast", error) from error
        return partial(_local, partial(Croston, **_CROSTON[name]))
    if name in ("zero", "mean"):
        return _zero if name == "zero" else _mean
    return partial(_timevae, held_out_weights(panel), num_samples if name == "timevae" else 1)


def score(task: Task, paths: np.ndarray) -> dict[str, float]:
    """Return the RMSSE of the paths' mean, and the share of their values that are whole.

    ``error`` is the mean of the series' RMSSE, as in Darts. Over a few steps without a sale that
    favours forecasts near 0, so ``pooled`` takes the root last, which favours the true mean.
    """
    misses = np.square(paths.mean(axis=-1) - task.actuals).mean(axis=1)
    naive = np.array([np.square(np.diff(one.values(), axis=0)).mean(axis=0) for one in task.train])
    return {
        "error": float(np.sqrt(misses / naive).mean()),
        "pooled": float(np.sqrt(np.mean(misses / naive))),
        "whole": float(np.mean(paths % 1 == 0)),
    }


def _timevae(weights: str, num_samples: int, task: Task, seed: int) -> np.ndarray:
    model = TimeVAEForecaster(seed, weights=weights).fit(task.train)
    forecasts = model.predict(task.protocol.horizon, task.train, num_samples=num_samples)
    return np.array([one.all_values() for one in forecasts])


def _local(build: Callable[[], Any], task: Task, seed: int) -> np.ndarray:
    forecasts = [build().fit(one).predict(task.protocol.horizon) for one in task.train]
    return np.array([one.all_values() for one in forecasts])


def _zero(task: Task, seed: int) -> np.ndarray:
    return np.zeros((*task.actuals.shape, 1))


def _mean(task: Task, seed: int) -> np.ndarray:
    means = np.array([one.all_values().mean(axis=0, keepdims=True) for one in task.train])
    return means.repeat(task.protocol.horizon, axis=1)
