"""Forecasts that need no training set: TimeVAE's own, and those of its rivals."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from darts import TimeSeries
from darts.utils.likelihood_models import QuantileRegression
from scipy.stats import norm

from darts_timevae import TimeVAEForecaster
from darts_timevae.augmentation import references
from darts_timevae.augmentation.folds import Fold
from darts_timevae.augmentation.training_set import TrainingSet
from darts_timevae.benchmark.experiment import UnavailableError
from darts_timevae.benchmark.quantiles import MEDIAN, QUANTILES, Forecast, quantiles_of
from darts_timevae.benchmark.settings import Task
from darts_timevae.benchmark.weights import weights_for
from darts_timevae.training.quiet import quiet_lightning

Reference = Callable[[Task, int], Forecast]
"""Given a task and a seed, forecasts what follows each of its histories."""


def load_reference(name: str, task: Task, num_samples: int = 1000) -> Reference:
    """Prepare a method for all tasks with the `shape_of` this one."""
    if name in ("timevae", "untrained"):
        return partial(_timevae, name, num_samples)
    if name == "holt_winters":
        return _holt_winters
    if name == "chronos2":
        return partial(_chronos2, load_chronos2(*shape_of(task)))
    if name == "ets_theta":
        try:
            from statsforecast.models import AutoETS, AutoTheta
        except ImportError as error:
            raise unavailable("It needs statsforecast", error) from error
        return partial(_ets_theta, [AutoETS, AutoTheta])
    return _seasonal_naive


def shape_of(task: Task) -> tuple[int, int, int]:
    """The steps that the shortest history holds, the horizon and the number of covariates."""
    width = task.plans[0].width if task.plans else 0
    return min(map(len, task.histories)), task.protocol.horizon, width


def load_chronos2(n: int, horizon: int, n_covariates: int = 0) -> Any:
    """Return Darts' Chronos-2, ready to predict. Its first use downloads the weights."""
    # Fitting trains nothing, but Darts asks for a series to learn the shapes from.
    ramp = np.arange(n + horizon, dtype=np.float32)
    plan = TimeSeries.from_values(np.tile(ramp[:, None], n_covariates)) if n_covariates else None
    try:
        from darts.models import Chronos2Model

        with quiet_lightning():
            return Chronos2Model(
                n,
                horizon,
                likelihood=QuantileRegression(list(QUANTILES)),
                pl_trainer_kwargs={
                    "accelerator": "cpu",
                    "enable_progress_bar": False,
                    "enable_model_summary": False,
                },
            ).fit(TimeSeries.from_values(ramp), future_covariates=plan)
    except (ImportError, OSError) as error:
        raise unavailable("Chronos-2 could not be loaded", error) from error


def unavailable(problem: str, cause: Exception) -> UnavailableError:
    first_line = str(cause).partition("\n")[0].rstrip(".") or type(cause).__name__
    return UnavailableError(f"{problem} ({first_line}).")


def chronos2_quantiles(
    model: Any, horizon: int, histories: list[TimeSeries], plans: list[TimeSeries] | None = None
) -> np.ndarray:
    """Return (series, step, quantile) by the `model` that `load_chronos2` gave."""
    with quiet_lightning():
        forecasts = model.predict(
            horizon, histories, future_covariates=plans, predict_likelihood_parameters=True
        )
    return np.array([one.values() for one in forecasts])


def _timevae(name: str, num_samples: int, task: Task, seed: int) -> Forecast:
    model = TimeVAEForecaster(random_state=seed, weights=weights_for(name, task.panel))
    # A fit on the histories would show earlier forecasts the steps that they are scored on.
    model.fit(task.train, None, task.plans)
    predict = partial(model.predict, task.protocol.horizon, task.histories, None, task.plans)
    medians = np.array([one.values() for one in predict(num_samples=1)])
    paths = np.array([one.all_values() for one in predict(num_samples=num_samples)])
    return Forecast(medians, quantiles_of(paths))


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


def _chronos2(model: Any, task: Task, seed: int) -> Forecast:
    quantiles = chronos2_quantiles(model, task.protocol.horizon, _columns(task), task.plans)
    return _from_columns(quantiles, task)


def _ets_theta(classes: list[Any], task: Task, seed: int) -> Forecast:
    """The mean of AutoETS and AutoTheta, quantile by quantile."""

    def quantiles_by(model: Any, history: TimeSeries) -> np.ndarray:
        values = history.univariate_values().astype(float)
        result = model.forecast(values, task.protocol.horizon, level=[40, 80])
        return np.stack([result[key] for key in ("lo-80", "lo-40", "mean", "hi-40", "hi-80")], -1)

    models = [cls(season_length=task.protocol.season_length) for cls in classes]
    with warnings.catch_warnings(action="ignore"):  # Their searches try models that do not fit.
        each = [[quantiles_by(model, one) for one in _columns(task)] for model in models]
    return _from_columns(np.mean(each, axis=0), task)


def _seasonal_naive(task: Task, seed: int) -> Forecast:
    """With the quantiles of a Gaussian random walk from one cycle to the next."""
    horizon, season = task.protocol.horizon, task.protocol.season_length
    values = [one.values().astype(float) for one in task.histories]
    point = np.array([references.seasonal_naive(one, horizon, season) for one in values])
    variance = np.array([np.square(one[season:] - one[:-season]).mean(axis=0) for one in values])
    spread = np.sqrt(variance[:, None] * (np.arange(horizon)[:, None] // season + 1))
    return Forecast(point, point[..., None] + spread[..., None] * norm.ppf(QUANTILES))


def _columns(task: Task) -> list[TimeSeries]:
    """Each component of each history as a series of its own."""
    return [TimeSeries(one.time_index, x) for one in task.histories for x in one.values().T]


def _from_columns(quantiles: np.ndarray, task: Task) -> Forecast:
    count, horizon, width = task.actuals.shape
    quantiles = quantiles.astype(float).reshape(count, width, horizon, -1).swapaxes(1, 2)
    return Forecast(quantiles[..., MEDIAN], quantiles)
