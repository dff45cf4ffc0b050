"""A Darts forecasting model that augments whatever it is fitted on."""

import copy
import functools
import inspect
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from darts import TimeSeries
from darts.models.forecasting.forecasting_model import ForecastingModel, GlobalForecastingModel
from darts.models.forecasting.sklearn_model import SKLearnModel
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from darts.utils.serialization import add_safe_globals
from darts.utils.utils import ModelType

from darts_timevae.augmentation import tensors
from darts_timevae.augmentation.cloning import clone, torch_parts
from darts_timevae.augmentation.synthesis import Generator, Ratio, Recipe, synthesize
from darts_timevae.augmentation.training_set import Entry, TrainingSet
from darts_timevae.data.checks import Seed, SeriesLike, as_rng


def _of_inner_model(name: str) -> Any:
    return property(lambda self: getattr(self.model, name), doc=f"The inner model's `{name}`.")


class AugmentedForecaster(GlobalForecastingModel):
    """A forecaster that trains on its real series together with synthetic ones.

    Every `fit` trains a fresh generator on the series it is given and on nothing else, so
    `historical_forecasts`, `backtest` and `gridsearch` cannot leak the future.

    Parameters
    ----------
    model
        A global Darts forecaster. Only its options are used; it is never fitted or changed.
    generator
        ``TimeVAE()`` by default. Only its options are used, even if it is fitted. To reuse what a
        generator has learned, call `augment`.
    ratio
        Synthetic time points per real one. ``"auto"`` adds less as the data grows, and 0 gives
        the inner model's own forecasts.
    random_state
        Seeds the synthetic series, and the generator and the inner model where they have no
        seed of their own.
    variation
        How far twins stray from their source in level, trend and seasonal amplitude.

    Attributes
    ----------
    model
        The inner model, fitted once the wrapper is.
    fitted_generator
        The generator of the last `fit`, or None if that added nothing.
    n_synthetic
        The number of synthetic series in the last `fit`.

    Examples
    --------
    >>> model = AugmentedForecaster(LinearRegressionModel(lags=24), random_state=0)
    >>> model.backtest(series, start=0.8, forecast_horizon=12, stride=12)
    """

    _keeps_generator = True

    def __init__(
        self,
        model: GlobalForecastingModel,
        generator: Generator | None = None,
        ratio: Ratio = "auto",
        random_state: Seed = None,
        variation: float = 1.0,
    ) -> None:
        _require_augmentable(model)
        recipe = Recipe.checked(generator, ratio, variation)
        if not isinstance(random_state, np.random.RandomState):
            as_rng(random_state)  # Refuse a bad seed now, not in the middle of a backtest.
        super().__init__()
        self.model, self.generator = clone(model), recipe.generator.untrained_model()
        self.ratio, self.variation, self.random_state = recipe.ratio, recipe.variation, random_state
        self.fitted_generator: Generator | None = None
        self.n_synthetic = 0
        # Darts recorded the arguments as they came, with any data that they were fitted on.
        self._model_params["model"] = self.model
        if generator is not None:
            self._model_params["generator"] = self.generator

    def fit(
        self,
        series: SeriesLike,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        verbose: bool | None = None,
        sample_weight: SeriesLike | str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Fit a fresh generator on `series`, then the inner model on real and synthetic series.

        Parameters
        ----------
        series, past_covariates, future_covariates, sample_weight
            As for the inner model. With too little data for a generator, it is fitted on the
            real series alone.
        verbose
            Whether the generator and the inner model show their progress.
        **kwargs
            Passed to the inner model's `fit` unchanged. So `val_series` is never augmented, and
            the generator does not see it.
        """
        rng = as_rng(self.random_state)
        model = clone(self.model_params["model"], int(rng.integers(2**30)))
        given = {
            "series": series,
            "past_covariates": past_covariates,
            "future_covariates": future_covariates,
            "sample_weight": sample_weight,
        }
        arguments = {name: value for name, value in given.items() if value is not None}
        for name in ("past_covariates", "future_covariates"):
            if name in arguments and not getattr(model, f"supports_{name}"):
                raise ValueError(f"{type(model).__name__} takes no `{name}`. Leave them out.")

        synthetic = generator = None
        if self.ratio != 0 and model._requires_training:
            real = TrainingSet.checked(**arguments)
            recipe = Recipe(self._generator_for(model), self.ratio, self.variation)
            used = _part_used(real, model, kwargs)
            synthetic, generator = synthesize(used, recipe, rng, verbose, self._keeps_generator)
        if synthetic is not None and generator is not None:
            if not generator.supports_twins and isinstance(model, TorchForecastingModel):
                real = real.in_pieces(len(synthetic.series[0]), _span(model))
            arguments = real.extended(synthetic).arguments()
        model.fit(**arguments, verbose=verbose, **kwargs)

        self.model, self.fitted_generator = model, generator if self._keeps_generator else None
        self.n_synthetic = 0 if synthetic is None else len(synthetic.entries)
        self._remember(series, past_covariates, future_covariates)
        return self

    def predict(
        self,
        n: int,
        series: SeriesLike | None = None,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        num_samples: int = 1,
        verbose: bool | None = None,
        predict_likelihood_parameters: bool = False,
        show_warnings: bool = True,
        random_state: int | None = None,
        **kwargs: Any,
    ) -> SeriesLike:
        """Forecast `n` steps with the inner model, whose `predict` takes the same arguments.

        After a fit on a single series, `series` and its covariates may be left out.
        """
        if not self._fit_called:
            raise ValueError("The model is not fitted. Call `fit` before `predict`.")
        return self.model.predict(
            n=n,
            series=series,
            past_covariates=past_covariates,
            future_covariates=future_covariates,
            num_samples=num_samples,
            verbose=verbose,
            predict_likelihood_parameters=predict_likelihood_parameters,
            show_warnings=show_warnings,
            random_state=random_state,
            **kwargs,
        )

    # Darts reads this signature to check `fit_kwargs`, so it must stay that of the base class.
    @functools.wraps(GlobalForecastingModel.historical_forecasts)
    def historical_forecasts(self, *args: Any, **kwargs: Any) -> Any:
        general = super(AugmentedForecaster, for_folds(self)).historical_forecasts
        retrain = inspect.signature(general).bind(*args, **kwargs).arguments.get("retrain", True)
        if self._fit_called and retrain == 0:  # Nothing is fitted, so take the inner fast path.
            return self.model.historical_forecasts(*args, **kwargs)
        return general(*args, **kwargs)

    def untrained_model(self) -> Self:
        """Return an unfitted wrapper with the same options."""
        # The constructor makes its own copies, which a deep copy would strip of torch weights.
        fresh = type(self)(**self.model_params)
        fresh._keeps_generator = self._keeps_generator
        return fresh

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

    def _generator_for(self, model: GlobalForecastingModel) -> Generator:
        """Make sure that a generator of loose windows makes them long enough to train on."""
        generator, needed = self.generator, model.min_train_series_length
        if generator.supports_twins:
            return generator
        if generator.window_length is None:
            return generator.untrained_model(window_length=needed)
        if generator.window_length < _span(model):
            raise ValueError(
                f"The generator makes series of {generator.window_length} steps, too short for "
                f"{type(model).__name__} to train on. Give it `window_length={needed}` or more."
            )
        return generator

    def _remember(self, *given: SeriesLike | None) -> None:
        """Record a single real series as Darts does, so that `predict(n)` continues it."""
        series, past, future = (_single(one) for one in given)
        # The inner model saw a list, and so kept nothing to fall back on.
        for model in (self, self.model) if self.n_synthetic else (self,):
            model.training_series = series
            model.past_covariate_series = past
            model.future_covariate_series = future
        self.static_covariates = self.model.static_covariates
        self._fit_called = True

    def _clean(self) -> Self:
        cleaned = super()._clean()
        cleaned.model = self.model._clean()
        return cleaned

    def __copy__(self) -> Self:
        shallow = object.__new__(type(self))
        shallow.__dict__.update(self.__dict__)
        return shallow

    def __getstate__(self) -> dict[str, Any]:
        # Darts leaves the network out when it pickles a torch model. Storing the weights as bytes,
        # not as a nested pickle, leaves the choice between safe and trusted loading to the caller.
        weights = [
            tensors.pack(part.model.state_dict()) if part.model_created else None
            for part in self._torch_parts()
        ]
        return {**tensors.loadable(self.__dict__), "_weights": weights}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        for part, weights in zip(self._torch_parts(), self.__dict__.pop("_weights"), strict=True):
            if weights is not None:
                _unpack_weights(part, weights)

    def _torch_parts(self) -> list[TorchForecastingModel]:
        return torch_parts(self.model) + torch_parts(self.model_params["model"])


def for_folds(model: AugmentedForecaster) -> AugmentedForecaster:
    """Return a copy that fits faster, since nobody will ask for its `fitted_generator`."""
    model = copy.copy(model)
    model._keeps_generator = False
    return model


def _require_augmentable(model: Any) -> None:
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
    if getattr(model, "_model_type", None) == ModelType.FORECASTING_CLASSIFIER:
        raise ValueError(
            f"{name} forecasts class labels, and synthetic series are quantities. "
            "Fit it without augmentation."
        )
    if hasattr(model, "cal_length"):
        raise ValueError(
            f"{name} must calibrate on real series. Nest them the other way round: "
            f"`{name}(AugmentedForecaster(model).fit(series), ...)`."
        )


def _span(model: GlobalForecastingModel) -> int:
    """Return the length that every series needs for `model` to train on it."""
    if isinstance(model, SKLearnModel):  # Its minimum of samples counts over all series together.
        return sum(model._target_window_lengths)
    return model.min_train_series_length


def _part_used(
    real: TrainingSet, model: GlobalForecastingModel, fit_options: dict[str, Any]
) -> TrainingSet:
    """Return the part of `real` that `model` trains on, which is all a generator may see."""
    span = _span(model)
    for i, one in enumerate(real.series):
        if len(one) < span:
            raise ValueError(
                f"`series[{i}]` has {len(one)} steps, and {type(model).__name__} needs {span} for "
                "one training sample. Leave the series out, or shorten the model's lags."
            )
    if (n_samples := fit_options.get("max_samples_per_ts")) is None:
        return real
    length = span + (n_samples - 1) * fit_options.get("stride", 1)
    return replace(real, entries=[_latest(entry, length) for entry in real.entries])


def _latest(entry: Entry, length: int) -> Entry:
    """Keep `length` steps of the target, counting back from the last that covariates cover."""
    end = min(one.end_time() for one in entry if one is not None)
    uncovered = int((entry.series.time_index > end).sum())
    return entry._replace(series=entry.series[-(length + uncovered) :])


def _single(series: SeriesLike | None) -> TimeSeries | None:
    if series is None or isinstance(series, TimeSeries):
        return series
    return series[0] if len(series) == 1 else None


def _unpack_weights(model: TorchForecastingModel, weights: bytes) -> None:
    state = tensors.unpack(weights)
    with torch.random.fork_rng(devices=[]):  # Building a network draws its first weights.
        network = model._create_model(model.train_sample)
    dtype = next((one.dtype for one in state.values() if one.is_floating_point()), None)
    network.to(dtype or torch.float32).load_state_dict(state)
    model.model = network


add_safe_globals([AugmentedForecaster])
