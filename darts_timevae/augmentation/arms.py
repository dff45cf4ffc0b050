"""One forecaster fitted on a fold alone and with each augmenter, and what each fit forecasts."""

from collections.abc import Mapping
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from darts import TimeSeries
from darts.dataprocessing import Pipeline
from darts.models.forecasting.forecasting_model import GlobalForecastingModel

from darts_timevae.augmentation.cloning import clone
from darts_timevae.augmentation.comparison import UNAUGMENTED
from darts_timevae.augmentation.folds import NUM_SAMPLES, Fold
from darts_timevae.augmentation.forecaster import AugmentedForecaster
from darts_timevae.augmentation.internals import torch_parts
from darts_timevae.augmentation.synthesis import Recipe


class Outcome(NamedTuple):
    """A method's forecast of each scored series, and what its fit took."""

    forecasts: list[TimeSeries]
    synthetic: int = 0
    steps: int = 0


@dataclass(frozen=True)
class Arms:
    """The user's model, and the ways in which it is trained."""

    model: GlobalForecastingModel
    recipes: dict[str, Recipe]
    horizon: int
    transformers: Mapping[str, Any]
    fit_kwargs: Mapping[str, Any]

    def run(self, fold: Fold, seed: int) -> dict[str, Outcome]:
        """Fit every arm on `fold`, and forecast with it."""
        fold, pipeline = fold.transformed(self.transformers)
        fold = fold.without_gaps(weigh=self.model.supports_sample_weight)
        outcomes = {}
        with TemporaryDirectory() as scratch:
            for name, arm in self._fit(fold, seed, scratch).items():
                trainers = [part.trainer for part in torch_parts(arm.model) if part.trainer]
                steps = sum(trainer.global_step for trainer in trainers)  # `predict` replaces them.
                forecasts = self._forecast(arm, fold, pipeline, seed)
                outcomes[name] = Outcome(forecasts, arm.n_synthetic, steps)
        return outcomes

    def _fit(self, fold: Fold, seed: int, scratch: str) -> dict[str, AugmentedForecaster]:
        options = {**fold.train.arguments(), "verbose": False, **self.fit_kwargs}
        model = clone(self.model, seed, reseed=True, scratch=scratch)
        arms = {UNAUGMENTED: AugmentedForecaster(model, ratio=0).fit(**options)}
        for name, recipe in self.recipes.items():
            generator = recipe.generator.untrained_model(random_state=seed)
            arm = AugmentedForecaster(clone(model), generator, recipe.ratio, seed, recipe.variation)
            arms[name] = arm.fit(**options)
        return arms

    def _forecast(
        self, model: AugmentedForecaster, fold: Fold, pipeline: Pipeline | None, seed: int
    ) -> list[TimeSeries]:
        inputs = fold.scored.arguments()
        inputs.pop("sample_weight", None)
        forecasts = model.predict(
            self.horizon,
            **inputs,
            num_samples=NUM_SAMPLES if model.supports_probabilistic_prediction else 1,
            verbose=False,
            show_warnings=False,
            random_state=seed,
        )
        if pipeline is None:
            return list(forecasts)
        scored = list(range(len(forecasts)))
        return list(
            pipeline.inverse_transform(
                forecasts, partial=True, series_idx=scored, insample=inputs["series"]
            )
        )
