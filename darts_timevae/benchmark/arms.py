"""What the augmentation benchmark compares: training sets, forecasters and references."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from darts.models import ExponentialSmoothing, LinearRegressionModel, NBEATSModel, SKLearnModel
from darts.models.forecasting.forecasting_model import GlobalForecastingModel
from sklearn.ensemble import ExtraTreesRegressor

from darts_timevae.augmentation import BlockBootstrap, RandomScaling, augment
from darts_timevae.augmentation.cloning import clone
from darts_timevae.augmentation.references import seasonal_naive
from darts_timevae.augmentation.synthesis import Generator, Ratio
from darts_timevae.augmentation.training_set import TrainingSet
from darts_timevae.benchmark.settings import Task
from darts_timevae.benchmark.weights import UNTRAINED, held_out_weights
from darts_timevae.models import TimeVAE
from darts_timevae.training.quiet import quiet_lightning

ARMS = ("none", "scaling", "bootstrap", "paper", "default")
REFERENCES = ("seasonal_naive", "holt_winters")
FORECASTERS = ("linear", "trees", "nbeats")
RIVAL_RATIO = 30


@dataclass(frozen=True)
class Options:
    """The choices that change results, apart from the data."""

    generator: Generator | None
    ratio: Ratio
    variation: float
    paper_steps: int
    neural_steps: int
    model_checksum: int

    def that_affect(self, arm: str, forecaster: str) -> dict[str, Any]:
        """Return those options on which this result depends."""
        default = f"{self.generator or 'TimeVAE()'}, {self.ratio}, {self.variation}"
        return {
            "options": default if arm == "default" else "",
            "model": self.model_checksum if arm == "default" else 0,
            "paper_steps": self.paper_steps if arm == "paper" else 0,
            "neural_steps": self.neural_steps if forecaster == "nbeats" else 0,
        }


def training_arguments(arm: str, task: Task, options: Options, seed: int) -> dict[str, Any]:
    """Return the `fit` arguments of one arm."""
    if arm == "paper":
        return _with_prior_samples(task, options.paper_steps, seed)
    recipes: dict[str, dict[str, Any]] = {
        "none": {"ratio": 0},
        "scaling": {"generator": RandomScaling(), "ratio": RIVAL_RATIO},
        "bootstrap": {
            "generator": BlockBootstrap(task.protocol.season_length),
            "ratio": RIVAL_RATIO,
        },
        "default": {
            "generator": held_out_generator(options.generator, task.panel),
            "ratio": options.ratio,
            "variation": options.variation,
        },
    }
    return augment(task.train, **recipes[arm], random_state=seed, verbose=False)


def held_out_generator(generator: Generator | None, panel: str) -> Generator:
    """Return `generator`, ``TimeVAE()`` by default, with weights that never saw `panel`."""
    generator = TimeVAE() if generator is None else generator
    if isinstance(generator, TimeVAE) and generator.model_params.get("weights") != UNTRAINED:
        return generator.untrained_model(weights=held_out_weights(panel))
    return generator


def forecast(
    forecaster: str, arguments: dict[str, Any], task: Task, neural_steps: int, seed: int
) -> np.ndarray:
    """Fit a forecaster, and return its (forecast, step, component) predictions."""
    model = clone(_build(forecaster, task, neural_steps), seed)
    with quiet_lightning():
        model.fit(**arguments)
        predictions = model.predict(task.protocol.horizon, task.histories)
    return np.array([one.values() for one in predictions])


def reference_forecast(name: str, task: Task) -> np.ndarray:
    """Forecast each series from its own history alone."""
    horizon, season = task.protocol.horizon, task.protocol.season_length
    if name == "seasonal_naive":
        return np.array([seasonal_naive(one.values(), horizon, season) for one in task.histories])
    model = ExponentialSmoothing(damped=True, seasonal_periods=season)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its optimiser often stops short on so few cycles.
        columns = [
            [
                model.fit(one[name].astype(float)).predict(horizon).values()
                for name in one.components
            ]
            for one in task.histories
        ]
    return np.array([np.hstack(parts) for parts in columns])


def _with_prior_samples(task: Task, max_steps: int, seed: int) -> dict[str, Any]:
    span = task.protocol.lags + task.protocol.horizon
    generator = TimeVAE.paper(
        span, weights=held_out_weights(task.panel), max_steps=max_steps, random_state=seed
    )
    generator.fit(task.train, verbose=False)
    n_series = round(RIVAL_RATIO * sum(map(len, task.train)) / span)
    windows = generator.generate(n_series=n_series, random_state=seed)
    real = TrainingSet.checked(task.train).in_pieces(span, span)
    return {"series": real.series + windows}


def _build(forecaster: str, task: Task, neural_steps: int) -> GlobalForecastingModel:
    lags, horizon = task.protocol.lags, task.protocol.horizon
    if forecaster == "linear":
        return LinearRegressionModel(lags=lags, output_chunk_length=horizon)
    if forecaster == "trees":
        trees = ExtraTreesRegressor(30, max_features=0.5, min_samples_leaf=2)
        return SKLearnModel(lags=lags, output_chunk_length=horizon, model=trees)
    return NBEATSModel(
        input_chunk_length=lags,
        output_chunk_length=horizon,
        num_stacks=2,
        num_layers=2,
        layer_widths=128,
        expansion_coefficient_dim=16,
        use_reversible_instance_norm=True,
        batch_size=64,
        n_epochs=neural_steps,  # Never reached before `max_steps`, which is the same in each arm.
        pl_trainer_kwargs={
            "max_steps": neural_steps,
            "accelerator": "cpu",
            "enable_progress_bar": False,
            "enable_model_summary": False,
        },
    )
