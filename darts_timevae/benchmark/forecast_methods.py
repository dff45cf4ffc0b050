"""What the forecast benchmark compares. Each method sees only the series that it must continue."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from darts import TimeSeries
from darts.utils.likelihood_models import QuantileRegression
from scipy.stats import norm

from darts_timevae import TimeVAEForecaster
from darts_timevae.augmentation.references import seasonal_naive
from darts_timevae.benchmark.panels import PROTOCOLS, Protocol
from darts_timevae.benchmark.quantiles import QUANTILES, Forecast, quantiles_of
from darts_timevae.benchmark.weights import UNTRAINED, held_out_weights
from darts_timevae.training.quiet import quiet_lightning

OWN_METHODS = ("timevae", "untrained")
METHODS = (*OWN_METHODS, "seasonal_naive", "ets_theta", "chronos2")

Method = Callable[[list[TimeSeries], int], Forecast]
"""Given histories and a seed, forecasts the horizon of their panel."""

_MEDIAN = QUANTILES.index(0.5)


class UnavailableError(RuntimeError):
    """An optional reference cannot be imported or downloaded."""


def load_method(
    name: str, panel: str, num_samples: int, protocol: Protocol | None = None
) -> Method:
    """Prepare one of `METHODS` for all draws from a panel, by default under its own protocol."""
    protocol = protocol or PROTOCOLS[panel]
    if name in OWN_METHODS:
        weights = UNTRAINED if name == "untrained" else held_out_weights(panel)
        return partial(timevae_forecast, weights, num_samples, protocol)
    if name == "chronos2":
        return partial(chronos2_forecast, load_chronos2(protocol), protocol)
    if name == "ets_theta":
        return partial(_ets_theta, _load_statsforecast(), protocol)
    return partial(_seasonal_naive, protocol)


def load_chronos2(protocol: Protocol, n_covariates: int = 0) -> Any:
    """Return Darts' Chronos-2, ready to predict. Its first use downloads the weights."""
    # Fitting trains nothing, but Darts asks for a series to learn the shapes from.
    ramp = np.arange(protocol.n + protocol.horizon, dtype=np.float32)
    plan = TimeSeries.from_values(np.tile(ramp[:, None], n_covariates)) if n_covariates else None
    try:
        from darts.models import Chronos2Model

        with quiet_lightning():
            return Chronos2Model(
                protocol.n,
                protocol.horizon,
                likelihood=QuantileRegression(list(QUANTILES)),
                pl_trainer_kwargs={
                    "accelerator": "cpu",
                    "enable_progress_bar": False,
                    "enable_model_summary": False,
                },
            ).fit(TimeSeries.from_values(ramp), future_covariates=plan)
    except (ImportError, OSError) as error:
        raise UnavailableError(f"Chronos-2 could not be loaded ({_first_line(error)}).") from error


def _load_statsforecast() -> list[Any]:
    try:
        from statsforecast.models import AutoETS, AutoTheta
    except ImportError as error:
        raise without_statsforecast(error) from error
    return [AutoETS, AutoTheta]


def without_statsforecast(error: ImportError) -> UnavailableError:
    return UnavailableError(f"It needs statsforecast ({_first_line(error)}).")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__


def timevae_forecast(
    weights: str,
    num_samples: int,
    protocol: Protocol,
    histories: list[TimeSeries],
    seed: int,
    train: list[TimeSeries] | None = None,
    plans: list[TimeSeries] | None = None,
) -> Forecast:
    """Fit `TimeVAEForecaster` on `train`, or else on `histories`, and continue the histories."""
    model = TimeVAEForecaster(random_state=seed, weights=weights)
    model.fit(train or histories, None, plans)
    medians = model.predict(protocol.horizon, histories, None, plans, num_samples=1)
    paths = model.predict(protocol.horizon, histories, None, plans, num_samples=num_samples)
    return Forecast(
        np.array([one.values() for one in medians]),
        quantiles_of(np.array([one.all_values() for one in paths])),
    )


def chronos2_forecast(
    model: Any,
    protocol: Protocol,
    histories: list[TimeSeries],
    seed: int,
    plans: list[TimeSeries] | None = None,
) -> Forecast:
    """Continue the histories with the `model` that `load_chronos2` gave."""
    with quiet_lightning():
        forecasts = model.predict(
            protocol.horizon, histories, future_covariates=plans, predict_likelihood_parameters=True
        )
    quantiles = np.array([one.values() for one in forecasts])[:, :, None]
    return Forecast(quantiles[..., _MEDIAN], quantiles)


def _ets_theta(
    classes: list[Any], protocol: Protocol, histories: list[TimeSeries], seed: int
) -> Forecast:
    """The mean of AutoETS and AutoTheta, quantile by quantile."""

    def quantiles_by(model: Any, history: TimeSeries) -> np.ndarray:
        values = history.univariate_values().astype(float)
        result = model.forecast(values, protocol.horizon, level=[40, 80])
        return np.stack([result[key] for key in ("lo-80", "lo-40", "mean", "hi-40", "hi-80")], -1)

    models = [cls(season_length=protocol.season_length) for cls in classes]
    with warnings.catch_warnings(action="ignore"):  # Their searches try models that do not fit.
        each = [[quantiles_by(model, one) for one in histories] for model in models]
    quantiles = np.mean(each, axis=0)[:, :, None]
    return Forecast(quantiles[..., _MEDIAN], quantiles)


def _seasonal_naive(protocol: Protocol, histories: list[TimeSeries], seed: int) -> Forecast:
    """With the quantiles of a Gaussian random walk from one cycle to the next."""
    horizon, season = protocol.horizon, protocol.season_length
    values = np.array([one.values() for one in histories], float)
    point = np.array([seasonal_naive(one, horizon, season) for one in values])
    variance = np.square(values[:, season:] - values[:, :-season]).mean(axis=1, keepdims=True)
    spread = np.sqrt(variance * (np.arange(horizon)[:, None] // season + 1))
    return Forecast(point, point[..., None] + spread[..., None] * norm.ppf(QUANTILES))
