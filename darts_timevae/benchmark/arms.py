"""The arms of the augmentation benchmark: the ways in which a forecaster is trained."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from darts import TimeSeries

from darts_timevae.augmentation import AugmentedForecaster, BlockBootstrap, RandomScaling, augment
from darts_timevae.augmentation.ratio import auto_ratio
from darts_timevae.augmentation.synthesis import Ratio
from darts_timevae.augmentation.training_set import TrainingSet
from darts_timevae.benchmark.forecasters import (
    LSTM,
    NEURAL,
    WITH_COVARIATES,
    build,
    fit_and_score,
    score_lstm,
)
from darts_timevae.benchmark.settings import Task
from darts_timevae.benchmark.weights import held_out_weights, weights_for
from darts_timevae.models import TimeVAE

ARMS = ("none", "scaling", "bootstrap", "paper", "untrained", "no_model", "default")
RIVAL_RATIO = 30

_WRAPPED = ("untrained", "default")
_WITH_OPTIONS = (*_WRAPPED, "no_model")
# The LSTM cannot be wrapped, so its default arm has no model already. The paper's short windows
# would shorten its lookback.
_NOT_FOR_LSTM = ("paper", "no_model")


@dataclass(frozen=True)
class Options:
    """The choices that change results, apart from the data."""

    ratio: Ratio
    variation: float
    paper_steps: int
    neural_steps: int
    model_checksum: int

    def that_affect(self, arm: str, forecaster: str) -> dict[str, Any]:
        """Return those options on which this result depends."""
        recipe = f"TimeVAE(), {self.ratio}, {self.variation}"
        return {
            "options": recipe if arm in _WITH_OPTIONS else "",
            "model": self.model_checksum if arm in (*_WITH_OPTIONS, "paper") else 0,
            "paper_steps": self.paper_steps if arm == "paper" else 0,
            "neural_steps": self.neural_steps if forecaster in NEURAL else 0,
        }


def applies(arm: str, forecaster: str, task: Task) -> bool:
    """Whether `forecaster` can be trained in this arm, and in a way that no other arm repeats."""
    if task.plans is not None:  # The paper's samples come without covariates.
        return forecaster in WITH_COVARIATES and arm != "paper"
    return forecaster != LSTM or arm not in _NOT_FOR_LSTM


def score_arm(
    arm: str, forecasters: Sequence[str], task: Task, options: Options, seed: int
) -> Iterator[dict[str, float]]:
    """Train each forecaster as `arm` says, and yield its scores and the ratio that it got."""
    shared = cache(partial(training_set, arm, task, options, seed))
    for name in forecasters:
        if name == LSTM:
            series, _ = shared()
            yield score_lstm(series, task) | {"ratio": _ratio_in(series, task)}
            continue
        model = build(name, task, options.neural_steps, seed)
        if arm not in _WRAPPED:
            series, plans = shared()
            yield fit_and_score(model, series, task, plans) | {"ratio": _ratio_in(series, task)}
            continue
        wrapper = AugmentedForecaster(model, **_recipe(arm, task, options), random_state=seed)
        scores = fit_and_score(wrapper, task.train, task, task.plans)
        # The wrapper keeps no twins to count.
        ratio = auto_ratio(task.train) if options.ratio == "auto" else options.ratio
        yield scores | {"ratio": ratio if wrapper.n_synthetic else 0.0}


def training_set(
    arm: str, task: Task, options: Options, seed: int
) -> tuple[list[TimeSeries], list[TimeSeries] | None]:
    """Return the series of one arm and their plans, made without knowing the forecaster."""
    if arm == "none":
        return task.train, task.plans
    if arm == "paper":
        return _with_prior_samples(task, options.paper_steps, seed), None
    recipe = _recipe(arm, task, options)
    made = augment(
        task.train, future_covariates=task.plans, **recipe, random_state=seed, verbose=False
    )
    return made["series"], made.get("future_covariates")


def _recipe(arm: str, task: Task, options: Options) -> dict[str, Any]:
    if arm == "scaling":
        return {"generator": RandomScaling(), "ratio": RIVAL_RATIO}
    if arm == "bootstrap":
        cycle = max(task.protocol.season_length, 2)  # The shortest that STL takes.
        return {"generator": BlockBootstrap(cycle), "ratio": RIVAL_RATIO}
    generator = TimeVAE(weights=weights_for(arm, task.panel))
    return {"generator": generator, "ratio": options.ratio, "variation": options.variation}


def _ratio_in(series: list[TimeSeries], task: Task) -> float:
    synthetic = [one for one in series if (one.metadata or {}).get("synthetic")]
    return sum(map(len, synthetic)) / sum(map(len, task.train))


def _with_prior_samples(task: Task, max_steps: int, seed: int) -> list[TimeSeries]:
    span = task.protocol.lags + task.protocol.horizon
    generator = TimeVAE.paper(
        span, weights=held_out_weights(task.panel), max_steps=max_steps, random_state=seed
    )
    generator.fit(task.train, verbose=False)
    n_series = round(RIVAL_RATIO * sum(map(len, task.train)) / span)
    windows = generator.generate(n_series=n_series, random_state=seed)
    return TrainingSet.checked(task.train).in_pieces(span, span).series + windows
