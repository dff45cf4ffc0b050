"""The forecasters that the augmentation benchmark trains, and how each is scored."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from darts import TimeSeries, models
from darts.models.forecasting.forecasting_model import GlobalForecastingModel
from darts.utils.likelihood_models import QuantileRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from darts_timevae import next_step_score
from darts_timevae.benchmark.levelled import Levelled
from darts_timevae.benchmark.quantiles import MEDIAN, QUANTILES, Forecast
from darts_timevae.benchmark.settings import Task
from darts_timevae.training.quiet import quiet_lightning

FORECASTERS = ("linear", "trees", "ridge_levelled", "trees_levelled", "nbeats")
"""The five that run by default, and over which the headline figures are taken."""
POINT = (*FORECASTERS, "lightgbm")
PROBABILISTIC = ("quantile_lightgbm", "quantile_network")
LSTM = "next_step_score"
ALL_FORECASTERS = (*POINT, *PROBABILISTIC, LSTM)
NEURAL = ("nbeats", "quantile_network")
"""Those that train for `neural_steps`."""
WITH_COVARIATES = ("linear", "trees", "lightgbm", "quantile_lightgbm")
"""Those that take future covariates. The others are left out of a setting that has any."""

_PENALTIES = np.logspace(-3, 3, 7)
_LSTM_LOOKBACK = 12


def unavailable(forecasters: Sequence[str]) -> dict[str, str]:
    """Return why each of `forecasters` that cannot run here cannot."""
    return {
        name: "It needs LightGBM: pip install lightgbm."
        for name in forecasters
        if name.endswith("lightgbm") and find_spec("lightgbm") is None
    }


def build(name: str, task: Task, neural_steps: int, seed: int) -> GlobalForecastingModel:
    """Return one of `POINT` or `PROBABILISTIC`, unfitted. Each arm gets the same seed."""
    if name in NEURAL:
        return _nbeats(task, neural_steps, seed, probabilistic=name in PROBABILISTIC)
    horizon = task.protocol.horizon
    shape: dict[str, Any] = {"lags": task.protocol.lags, "output_chunk_length": horizon}
    if task.plans is not None:
        shape["lags_future_covariates"] = (0, horizon)
    booster = {"force_col_wise": True, "n_jobs": 1, "verbose": -1, "random_state": seed}
    if name == "linear":
        return models.LinearRegressionModel(**shape)
    if name == "lightgbm":
        # On the few hundred real rows, small trees do better than LightGBM's defaults.
        return models.LightGBMModel(
            **shape,
            n_estimators=50,
            learning_rate=0.15,
            num_leaves=7,
            min_child_samples=10,
            **booster,
        )
    if name == "quantile_lightgbm":
        # There is one booster for each step and quantile, so each takes few and large steps.
        return models.LightGBMModel(
            **shape,
            likelihood="quantile",
            quantiles=list(QUANTILES),
            n_estimators=30,
            learning_rate=0.25,
            num_leaves=15,
            colsample_bytree=0.5,
            **booster,
        )
    trees = ExtraTreesRegressor(30, max_features=0.5, min_samples_leaf=2, random_state=seed)
    layout = task.protocol.season_length, task.train[0].width
    estimators = {
        "trees": trees,
        "ridge_levelled": Levelled(RidgeCV(_PENALTIES), *layout),
        "trees_levelled": Levelled(trees, *layout, divide=True),
    }
    return models.SKLearnModel(**shape, model=estimators[name])


def fit_and_score(
    model: GlobalForecastingModel,
    series: list[TimeSeries],
    task: Task,
    future_covariates: list[TimeSeries] | None = None,
) -> dict[str, float]:
    """Fit `model` on `series`, and score its forecasts of what `task` holds out."""
    probabilistic = model.likelihood is not None
    with quiet_lightning():
        model.fit(series, future_covariates=future_covariates, verbose=False)
        forecasts = model.predict(
            task.protocol.horizon,
            task.histories,
            future_covariates=task.plans,
            predict_likelihood_parameters=probabilistic,
        )
    values = np.array([one.values() for one in forecasts])
    if not probabilistic:
        return task.score(values)
    # Quantiles that are fitted separately can cross.
    quantiles = np.sort(values.reshape(*task.actuals.shape, len(QUANTILES)))
    return task.score_quantiles(Forecast(quantiles[..., MEDIAN], quantiles))


def score_lstm(series: list[TimeSeries], task: Task) -> dict[str, float]:
    """Return the `next_step_score` of training on `series`, over the held-out steps alone."""
    # The LSTM reads this many steps, so its first forecast is of the first held-out one.
    lookback = min(_LSTM_LOOKBACK, min(map(len, task.train)) - 1)
    before = np.array([one.values()[-lookback:] for one in task.histories])
    return {LSTM: next_step_score(np.concatenate([before, task.actuals], axis=1), series)}


def _nbeats(task: Task, steps: int, seed: int, probabilistic: bool) -> GlobalForecastingModel:
    return models.NBEATSModel(
        input_chunk_length=task.protocol.lags,
        output_chunk_length=task.protocol.horizon,
        num_stacks=2,
        num_layers=2,
        layer_widths=128,
        expansion_coefficient_dim=16,
        use_reversible_instance_norm=True,
        likelihood=QuantileRegression(list(QUANTILES)) if probabilistic else None,
        batch_size=64,
        optimizer_kwargs={"fused": True},
        n_epochs=steps,  # Never reached before `max_steps`, which is the same in each arm.
        random_state=seed,
        pl_trainer_kwargs={
            "max_steps": steps,
            "accelerator": "cpu",
            "enable_progress_bar": False,
            "enable_model_summary": False,
        },
    )
