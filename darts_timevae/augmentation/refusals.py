"""Forecasters that cannot be augmented, or cannot be backtested honestly."""

from collections.abc import Sequence
from typing import Any

from darts import TimeSeries
from darts.models.forecasting.ensemble_model import EnsembleModel
from darts.models.forecasting.forecasting_model import ForecastingModel, GlobalForecastingModel

from darts_timevae.augmentation.internals import is_classifier, trains


def require_augmentable(model: Any) -> None:
    if not isinstance(model, ForecastingModel):
        raise TypeError(
            f"`model` must be a Darts forecaster such as `LinearRegressionModel(lags=12)`, "
            f"not {model!r}."
        )
    name = type(model).__name__
    if not isinstance(model, GlobalForecastingModel) or not getattr(
        model, "is_global_ensemble", True
    ):
        raise ValueError(
            f"{name} is or holds a local model, which learns from one series only, so synthetic "
            "series cannot help it. Use a global model such as LinearRegressionModel, "
            "LightGBMModel or NBEATSModel."
        )
    if is_classifier(model):
        raise ValueError(
            f"{name} forecasts class labels, and synthetic series are quantities. "
            "Fit it without augmentation."
        )
    if hasattr(model, "cal_length"):
        raise ValueError(
            f"{name} must calibrate on real series. Nest them the other way round: "
            f"`{name}(AugmentedForecaster(model).fit(series), ...)`."
        )


def require_training(model: ForecastingModel) -> None:
    if trains(model):
        return
    way_out = "Use it as it is"
    if getattr(model, "enable_finetuning", None) is False:
        way_out += ", or build it with `enable_finetuning=True`"
    elif not getattr(model, "train_forecasting_models", True):
        way_out += ", or give it unfitted members and `train_forecasting_models=True`"
    raise ValueError(
        f"{type(model).__name__} does not train in `fit`, so synthetic series cannot change its "
        f"forecasts. {way_out}."
    )


def require_no_foresight(model: ForecastingModel, panel: Sequence[TimeSeries]) -> None:
    """Refuse members that were fitted beyond the end of `panel`: in a backtest, the future."""
    for member in _fitted_members(model):
        if (seen := member.training_series) is None:
            continue
        ends = [one.end_time() for one in panel if one.has_range_index == seen.has_range_index]
        if ends and seen.end_time() > max(ends):
            raise ValueError(
                f"The ensemble's {type(member).__name__} was fitted on data up to "
                f"{seen.end_time()}, so it has seen what follows {max(ends)}, where these series "
                "end. Start the backtest later, or give the ensemble unfitted members and "
                "`train_forecasting_models=True`."
            )


def unchecked_members_note(model: ForecastingModel) -> str | None:
    """Say so where `require_no_foresight` cannot tell: Darts records a single series only."""
    if all(member.training_series is not None for member in _fitted_members(model)):
        return None
    return (
        "The ensemble's members arrived fitted, with no record of their series. Any date that "
        "they have seen is not a test. With `train_forecasting_models=True` each fold refits them."
    )


def _fitted_members(model: ForecastingModel) -> list[ForecastingModel]:
    """Return the members that were trained by the user, and that `fit` leaves as they are."""
    if not isinstance(model, EnsembleModel):
        return []
    own = [] if model.train_forecasting_models else list(filter(trains, model.forecasting_models))
    return own + [one for member in model.forecasting_models for one in _fitted_members(member)]
