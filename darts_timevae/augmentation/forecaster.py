"""A Darts forecasting model that augments whatever it is fitted on."""

import copy
import functools
import inspect
import logging
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, Self

import numpy as np
from darts import TimeSeries
from darts.models.forecasting.forecasting_model import GlobalForecastingModel
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from darts.utils.serialization import add_safe_globals

from darts_timevae.augmentation import tensors
from darts_timevae.augmentation.cloning import clone
from darts_timevae.augmentation.epochs import mix, require_share, unaugmented_epochs
from darts_timevae.augmentation.internals import (
    Wrapper,
    restore_network,
    set_trainer_options,
    torch_parts,
    training_span,
)
from darts_timevae.augmentation.refusals import (
    require_augmentable,
    require_no_foresight,
    require_training,
    unchecked_members_note,
)
from darts_timevae.augmentation.synthesis import Generator, Ratio, Recipe, synthesize
from darts_timevae.augmentation.training_set import Entry, TrainingSet
from darts_timevae.data.checks import Seed, SeriesLike, as_rng
from darts_timevae.storage import PathLike

logger = logging.getLogger(__name__)


class AugmentedForecaster(Wrapper):
    """A forecaster that trains on its real series together with synthetic ones.

    Every `fit` trains a fresh generator on the series it is given and on nothing else, so
    `historical_forecasts`, `backtest` and `gridsearch` cannot leak the future.

    Parameters
    ----------
    model
        A global Darts forecaster, which is never fitted itself. Each `fit` starts from its options,
        and from any weights that `load_weights` gave it. Weights from its own `fit` are not used.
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
    synthetic_share
        For torch models, the share of each batch that is synthetic. By default every series is
        drawn equally often, so nearly all of it is. 0 gives the inner model's own forecasts.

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

    synthetic_share: float | None = None  # For wrappers that were saved without this option

    def __init__(
        self,
        model: GlobalForecastingModel,
        generator: Generator | None = None,
        ratio: Ratio = "auto",
        random_state: Seed = None,
        variation: float = 1.0,
        synthetic_share: float | None = None,
    ) -> None:
        require_augmentable(model)
        recipe = Recipe.checked(generator, ratio, variation)
        self.synthetic_share = require_share(synthetic_share, model)
        if recipe.ratio != 0 and synthetic_share != 0:
            require_training(model)
        if not isinstance(random_state, np.random.RandomState):
            as_rng(random_state)  # Refuse a bad seed now, not in the middle of a backtest.
        super().__init__()
        self.model = clone(model, own_callbacks=True)
        self.generator = recipe.generator.untrained_model()
        self.ratio, self.variation, self.random_state = recipe.ratio, recipe.variation, random_state
        self.fitted_generator: Generator | None = None
        self.n_synthetic = 0
        # Darts recorded the arguments as they came, with any data that they were fitted on.
        self._record_options(model=self.model)
        if generator is not None:
            self._record_options(generator=self.generator)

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
        seed = int(rng.integers(2**30))
        model = clone(self.model_params["model"], seed, own_callbacks=True, to_fit=True)
        require_no_foresight(model, [series] if isinstance(series, TimeSeries) else series)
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
        if self.ratio != 0 and self.synthetic_share != 0:
            real = TrainingSet.checked(**arguments)
            recipe = Recipe(self._generator_for(model), self.ratio, self.variation, model)
            used = _part_used(real, model, kwargs)
            synthetic, generator = synthesize(used, recipe, rng, verbose)
        if synthetic is None or generator is None:
            model.fit(**arguments, verbose=verbose, **kwargs)
        else:
            with unaugmented_epochs(model, real, kwargs):
                if not generator.supports_twins and isinstance(model, TorchForecastingModel):
                    real = real.in_pieces(len(synthetic.series[0]), training_span(model))
                both = mix(real, synthetic, self.synthetic_share)
                model.fit(**both.arguments(), verbose=verbose, **kwargs)

        self.model, self.fitted_generator = model, generator
        self.n_synthetic = 0 if synthetic is None else len(synthetic.entries)
        self._record_fit(series, past_covariates, future_covariates, self.n_synthetic > 0)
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
        if not self._is_fitted:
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
        signature = inspect.signature(super().historical_forecasts)
        retrain = signature.bind(*args, **kwargs).arguments.get("retrain", True)
        if self._is_fitted and retrain == 0:  # Nothing is fitted, so take the inner fast path.
            return self.model.historical_forecasts(*args, **kwargs)
        if note := unchecked_members_note(self.model):
            logger.warning(note)
        with TemporaryDirectory() as scratch:
            folds = copy.copy(self)  # Each fold gets callbacks of its own, as in Darts.
            folds._record_options(model=clone(self.model_params["model"], scratch=scratch))
            return super(AugmentedForecaster, folds).historical_forecasts(*args, **kwargs)

    def untrained_model(self) -> Self:
        """Return an unfitted wrapper with the same options."""
        # Darts' deep copy would strip an ensemble's fitted members of their torch weights.
        return type(self)(**self.model_params | {"model": clone(self.model_params["model"])})

    @staticmethod
    def load(
        path: PathLike | BinaryIO,
        pl_trainer_kwargs: dict[str, Any] | None = None,
        trusted: bool = False,
    ) -> "AugmentedForecaster":
        """Open a file written by `save`.

        Parameters
        ----------
        path
            A path or an open file.
        pl_trainer_kwargs
            Replace those of the inner torch models, for forecasts and for later fits.
        trusted
            Whether to skip Darts' safe loader, which refuses classes that it does not know.
        """
        model = GlobalForecastingModel.load(path, trusted=trusted)
        if not isinstance(model, AugmentedForecaster):
            kind = type(model).__name__
            raise ValueError(f"{path} holds a {kind}. Open it with `{kind}.load`.")
        if pl_trainer_kwargs is not None:
            for part in model._torch_parts():
                set_trainer_options(part, pl_trainer_kwargs)
        return model

    def _generator_for(self, model: GlobalForecastingModel) -> Generator:
        """Make sure that a generator of loose windows makes them long enough to train on."""
        generator, needed = self.generator, model.min_train_series_length
        if generator.supports_twins:
            return generator
        if generator.window_length is None:
            return generator.untrained_model(window_length=needed)
        if generator.window_length < training_span(model):
            raise ValueError(
                f"The generator makes series of {generator.window_length} steps, too short for "
                f"{type(model).__name__} to train on. Give it `window_length={needed}` or more."
            )
        return generator

    def _clean_own_state(self) -> None:
        self.fitted_generator = None
        if getattr(self.generator, "pl_trainer_kwargs", None):
            self.generator = self.generator.untrained_model(pl_trainer_kwargs=None)
            self._record_options(generator=self.generator)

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
                restore_network(part, weights)

    def _torch_parts(self) -> list[TorchForecastingModel]:
        return torch_parts(self.model) + torch_parts(self.model_params["model"])


def _part_used(
    real: TrainingSet, model: GlobalForecastingModel, fit_options: dict[str, Any]
) -> TrainingSet:
    """Return the part of `real` that `model` trains on, which is all a generator may see."""
    span = training_span(model)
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


add_safe_globals([AugmentedForecaster])
