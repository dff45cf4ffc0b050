"""All that augmentation needs of Darts' private names. Check it first when Darts changes."""

import copy
from typing import Any, Self

import pandas as pd
import torch
from darts import TimeSeries
from darts.models import TFTModel
from darts.models.forecasting.ensemble_model import EnsembleModel
from darts.models.forecasting.forecasting_model import ForecastingModel
from darts.models.forecasting.sklearn_model import SKLearnModel
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from darts.utils.utils import ModelType

from darts_timevae.augmentation import tensors
from darts_timevae.data.checks import SeriesLike
from darts_timevae.models.saving import SafelySaved
from darts_timevae.models.series.training_twins import Rows


def _of_inner_model(name: str) -> Any:
    return property(lambda self: getattr(self.model, name), doc=f"The inner model's `{name}`.")


class Wrapper(SafelySaved):
    """A Darts model that can do what its inner `model` can, and keeps Darts' records."""

    model: Any

    considers_static_covariates = _of_inner_model("considers_static_covariates")
    extreme_lags = _of_inner_model("extreme_lags")
    likelihood = _of_inner_model("likelihood")
    min_train_samples = _of_inner_model("min_train_samples")
    multi_models = _of_inner_model("multi_models")
    output_chunk_length = _of_inner_model("output_chunk_length")
    output_chunk_shift = _of_inner_model("output_chunk_shift")
    supports_future_covariates = _of_inner_model("supports_future_covariates")
    supports_likelihood_parameter_prediction = _of_inner_model(
        "supports_likelihood_parameter_prediction"
    )
    supports_multivariate = _of_inner_model("supports_multivariate")
    supports_past_covariates = _of_inner_model("supports_past_covariates")
    supports_probabilistic_prediction = _of_inner_model("supports_probabilistic_prediction")
    supports_sample_weight = _of_inner_model("supports_sample_weight")
    supports_static_covariates = _of_inner_model("supports_static_covariates")
    uses_future_covariates = _of_inner_model("uses_future_covariates")
    uses_past_covariates = _of_inner_model("uses_past_covariates")
    uses_static_covariates = _of_inner_model("uses_static_covariates")
    _requires_training = _of_inner_model("_requires_training")
    _supports_val_series = _of_inner_model("_supports_val_series")
    _target_window_lengths = _of_inner_model("_target_window_lengths")

    @property
    def _model_encoder_settings(self) -> tuple[None, None, bool, bool, None, None]:
        return None, None, False, False, None, None  # Encoders stay on the inner model.

    @property
    def _is_fitted(self) -> bool:
        return self._fit_called

    def _record_options(self, **options: Any) -> None:
        """Replace some of the constructor's arguments, from which Darts builds each fold."""
        self._model_params: dict[str, Any] = self.model_params | options

    def _record_fit(
        self, series: SeriesLike, past: SeriesLike | None, future: SeriesLike | None, mixed: bool
    ) -> None:
        """Record a single real series as Darts does, so that `predict(n)` continues it."""
        series, past, future = map(_single, (series, past, future))
        self.training_series, inner = series, self.model
        self.past_covariate_series, self.future_covariate_series = past, future
        if mixed and series is not None:  # The inner model saw a list, and kept none.
            if inner.encoders.encoding_available:  # Explainers expect them among the covariates.
                past, future = inner.generate_fit_encodings(series, past, future)
            inner.training_series = series
            inner.past_covariate_series, inner.future_covariate_series = past, future
        self.static_covariates = inner.static_covariates
        self._fit_called = True

    def _clean(self) -> Self:
        clean = super()._clean()
        clean.model = _cleaned(self.model)
        clean._record_options(model=_cleaned(self.model_params["model"]))
        clean._clean_own_state()
        return clean

    def _clean_own_state(self) -> None:
        """Drop what else `save(clean=True)` leaves out."""


def _single(series: SeriesLike | None) -> TimeSeries | None:
    if series is None or isinstance(series, TimeSeries):
        return series
    return series[0] if len(series) == 1 else None


def is_classifier(model: ForecastingModel) -> bool:
    return getattr(model, "_model_type", None) == ModelType.FORECASTING_CLASSIFIER


def trains(model: ForecastingModel) -> bool:
    """Whether `fit` changes what `model` forecasts."""
    if not isinstance(model, EnsembleModel):
        return model._requires_training
    members = model.forecasting_models if model.train_forecasting_models else []
    return model.ensemble_model is not None or any(map(trains, members))


def training_span(model: ForecastingModel) -> int:
    """Return the length that every series needs for `model` to train on it."""
    if isinstance(model, SKLearnModel):  # Its minimum of samples counts over all series together.
        return sum(model._target_window_lengths)
    return model.min_train_series_length


def training_rows(model: ForecastingModel) -> Rows:
    """Describe the rows that `model` trains on."""
    _, last, first_past, *_ = model.extreme_lags
    span = training_span(model)
    horizon = min(last + 1, span)
    members = model.forecasting_models if isinstance(model, EnsembleModel) else [model]
    probabilistic = any(member.likelihood is not None for member in members)
    return Rows(span, horizon, max(span - horizon, -(first_past or 0)), probabilistic)


def plan_margin(model: ForecastingModel) -> int:
    """Return how many steps beyond its forecast `model` may read future covariates."""
    return max((model.extreme_lags[5] or 0) - model.extreme_lags[1], 0)


def torch_parts(model: ForecastingModel) -> list[TorchForecastingModel]:
    """Return `model` if it is a torch model, or the torch models in an ensemble."""
    if isinstance(model, EnsembleModel):
        return [part for member in model.forecasting_models for part in torch_parts(member)]
    return [model] if isinstance(model, TorchForecastingModel) else []


def _cleaned(model: ForecastingModel) -> ForecastingModel:
    """Return a copy without training series and trainer options, which hold the callbacks."""
    original, model = model, model._clean()
    if isinstance(model, TorchForecastingModel):
        model.trainer_params = original.trainer_params
        set_trainer_options(model, {})
        if model.train_sample is not None:  # It is a real window, of which only the shapes count.
            model.train_sample = copy.deepcopy(model.train_sample)
            for values in model.train_sample.iter_arrays():
                values.fill(1)  # Zeros are the mark of `load_weights`.
    if isinstance(model, EnsembleModel):
        model.forecasting_models = list(map(_cleaned, model.forecasting_models))
        # Darts would leave these two as they are.
        recorded = list(map(_cleaned, model.model_params["forecasting_models"]))
        model._model_params = {**model.model_params, "forecasting_models": recorded}
        if model.ensemble_model is not None:
            model.ensemble_model = _cleaned(model.ensemble_model)
    return model


def set_trainer_options(model: TorchForecastingModel, options: dict[str, Any]) -> None:
    """Replace `pl_trainer_kwargs`. Unlike Lightning's defaults, the rest write no files."""
    model.model_params["pl_trainer_kwargs"] = copy.deepcopy(options)
    model.trainer_params = {
        "logger": False,
        "enable_checkpointing": model.save_checkpoints,
        "precision": model.trainer_params.get("precision"),  # `fit` took it from the data.
        **options,
    }


def restore_network(model: TorchForecastingModel, weights: bytes) -> None:
    """Give a fitted model back the network that Darts leaves out of a pickle or a deep copy."""
    builder = copy.copy(model)
    if (
        isinstance(model, TFTModel)
        and (statics := model.train_sample.static_covariates) is not None
    ):
        # Building its first network renamed the keys of `categorical_embedding_sizes` like this.
        names = [f"static_covariate_{i}" for i in range(statics.shape[1])]
        builder.static_covariates = pd.DataFrame(columns=names)
    with torch.random.fork_rng(devices=[]):  # Building a network draws its first weights.
        model.model = _with_weights(builder._create_model(model.train_sample), weights)


def carry_loaded_weights(source: TorchForecastingModel, clone: TorchForecastingModel) -> None:
    """Note on an unfitted `clone` the weights that `load_weights` gave `source`, if it did.

    They are kept as bytes, which survive the deep copies that Darts makes of a model.
    """
    start = getattr(source, "_starting_point", None)
    if start is None and _holds_loaded_weights(source):
        start = source.train_sample, tensors.pack(source.model.state_dict()), source.add_encoders
    if start is not None:
        clone._starting_point = start


def start_from_loaded_weights(model: TorchForecastingModel) -> None:
    """Do to a clone what `load_weights` did to its source."""
    if (start := getattr(model, "_starting_point", None)) is not None:
        model.train_sample, weights, encoders = start
        model.add_encoders = copy.deepcopy(encoders)
        with torch.random.fork_rng(devices=[]):
            model.model = _with_weights(model._init_model(), weights)


def _holds_loaded_weights(model: TorchForecastingModel) -> bool:
    """Whether the network came from `load_weights`, and has not been trained since.

    Darts keeps no record of that, and `predict` replaces the trainer that could tell.
    """
    # `fit` keeps a real sample, where `load_weights` puts zeros.
    if not model.model_created or any(one.any() for one in model.train_sample.iter_arrays()):
        return False
    # `load` and `load_best` build the network from a file, which may hold any training since.
    shapes = "train_sample_shape"
    if model.model.hparams[shapes] is not model.pl_module_params[shapes]:
        return False
    # torch counts the writes to each tensor, so a step of training shows beside a fresh load.
    fresh = copy.copy(model)
    restore_network(fresh, tensors.pack(model.model.state_dict()))
    pairs = zip(model.model.parameters(), fresh.model.parameters(), strict=True)
    return all(own._version <= loaded._version for own, loaded in pairs)


def _with_weights(network: torch.nn.Module, weights: bytes) -> torch.nn.Module:
    state = tensors.unpack(weights)
    dtype = next((one.dtype for one in state.values() if one.is_floating_point()), None)
    network.to(dtype or torch.float32).load_state_dict(state)
    return network
