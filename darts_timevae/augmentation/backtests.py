"""Paired backtests of a forecaster with and without augmentation."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.dataprocessing import Pipeline
from darts.models.forecasting.forecasting_model import GlobalForecastingModel
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from darts_timevae.augmentation.cloning import clone
from darts_timevae.augmentation.comparison import PLAIN, SIMPLE, Comparison
from darts_timevae.augmentation.internals import torch_parts
from darts_timevae.augmentation.forecaster import AugmentedForecaster, for_folds
from darts_timevae.augmentation.references import calendar_season, mase_scale, naive_forecasts
from darts_timevae.augmentation.simple import RandomScaling
from darts_timevae.augmentation.synthesis import Generator, Ratio, Recipe
from darts_timevae.augmentation.training_set import TrainingSet
from darts_timevae.data.checks import Seed, SeriesLike, as_rng, require_integer
from darts_timevae.training.quiet import quiet_lightning

Start: TypeAlias = pd.Timestamp | float | int

_COVARIATES = ("past_covariates", "future_covariates")
# A probabilistic model is scored by its median, which one sample would not give.
_NUM_SAMPLES = 200


def compare_augmentation(
    model: GlobalForecastingModel,
    series: SeriesLike,
    past_covariates: SeriesLike | None = None,
    future_covariates: SeriesLike | None = None,
    sample_weight: SeriesLike | str | None = None,
    *,
    generator: Generator | Sequence[Generator] | Mapping[str, Generator] | None = None,
    ratio: Ratio = "auto",
    variation: float = 1.0,
    forecast_horizon: int | None = None,
    start: Start | None = None,
    stride: int | None = None,
    n_origins: int | None = None,
    n_seeds: int = 3,
    metric: Callable[..., float] | None = None,
    season_length: int | None = None,
    data_transformers: Mapping[str, Any] | None = None,
    fit_kwargs: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: bool = True,
) -> Comparison:
    """Backtest `model` with and without augmentation, and say whether it helped.

    At each origin and for each seed, the model is fitted on all series up to that origin: alone,
    with random scaling, and with each generator. Torch models take the same number of steps in
    every arm, so that more data does not buy more training.

    Parameters
    ----------
    model
        A global Darts forecaster. It is never fitted or changed.
    series, past_covariates, future_covariates, sample_weight
        As for the model's `fit`.
    generator
        ``TimeVAE()`` by default. A list, or a dict by name, compares several. Only their options
        are used: each is fitted afresh at each origin.
    ratio, variation
        As for `augment`.
    forecast_horizon
        The number of steps to forecast. The default is the model's `output_chunk_length`.
    start
        The first origin: a timestamp, a position, or a fraction of each series. By default
        origins are counted back from the end of each series, and leave half of it to train on.
        If series end on different dates and move together, pass a timestamp.
    stride
        The number of steps between origins. The default is `forecast_horizon`.
    n_origins
        The most origins to use. The default is 10, or all from `start` on if that is given.
    n_seeds
        How often to repeat each origin. Each repeat replaces the seeds of model and generators.
    metric
        A Darts metric that returns one number, where lower is better. The default is MASE.
    season_length
        The cycle of the seasonal naive forecast and of MASE. The default follows the frequency.
    data_transformers
        As for `historical_forecasts`: fitted at each origin, and undone before scoring.
    fit_kwargs
        Further arguments for the model's `fit`.
    n_jobs
        The number of joblib workers. `joblib.parallel_config` can choose another backend.
    random_state
        Seeds the whole comparison.
    verbose
        Whether to show a progress bar.

    Returns
    -------
    Comparison
        The table, the change with its interval, the verdict and the plot.

    Examples
    --------
    >>> result = compare_augmentation(LinearRegressionModel(24, output_chunk_length=6), series)
    >>> print(result)
    >>> result.plot()
    """
    if isinstance(model, AugmentedForecaster):
        raise ValueError(
            "`model` is already augmented. Pass its inner model, and its options as `generator`, "
            "`ratio` and `variation`."
        )
    recipes = {name: Recipe.checked(one, ratio, variation) for name, one in _named(generator)}
    plain = AugmentedForecaster(model, ratio=0)
    real = TrainingSet.checked(series, past_covariates, future_covariates, sample_weight)
    horizon = _integer("forecast_horizon", forecast_horizon, plain.output_chunk_length or 1)
    stride = _integer("stride", stride, horizon)
    if n_origins is not None or start is None:
        n_origins = _integer("n_origins", n_origins, 10)
    origins = _origins(real.series, plain, horizon, start, stride, n_origins)
    season_length = _integer("season_length", season_length, calendar_season(real.series[0]))
    if unknown := set(data_transformers or {}) - {"series", *_COVARIATES}:
        raise ValueError(
            f"`data_transformers` has the keys {sorted(unknown)}. Use 'series', "
            "'past_covariates' or 'future_covariates'."
        )
    if "trainer" in (fit_kwargs or {}):
        raise ValueError("A `trainer` trains only once. Give the model `pl_trainer_kwargs`.")
    backtest = _Backtest(
        model=plain.model,
        real=real,
        recipes={**recipes, SIMPLE: Recipe.checked(RandomScaling(), ratio, 1.0)},
        horizon=horizon,
        season_length=season_length if season_length < origins.min() else 1,
        first_origins=origins[0],
        metric=metric,
        transformers=data_transformers or {},
        fit_kwargs=fit_kwargs or {},
    )
    references = list(naive_forecasts(np.zeros((1, 1)), 1, backtest.season_length))
    if taken := set(recipes) & {PLAIN, SIMPLE, *references}:
        raise ValueError(f"The table already has rows named {sorted(taken)}. Pick other names.")

    seeds = as_rng(random_state).integers(2**30, size=require_integer("n_seeds", n_seeds, 1))
    jobs = [
        delayed(backtest.run)(ends, seed, labels={"seed": i, "origin": j})
        for i, seed in enumerate(seeds.tolist())
        for j, ends in enumerate(origins)
    ]
    folds = Parallel(n_jobs=n_jobs, return_as="generator")(jobs)
    bar = tqdm(folds, desc="Backtests", total=len(jobs), unit="fold", disable=not verbose)
    return Comparison(
        pd.DataFrame([row for rows in bar for row in rows]),
        generators=list(recipes),
        references=references,
        metric="MASE" if metric is None else getattr(metric, "__name__", "error"),
        overlap=max(horizon / stride, 1.0),
    )


@dataclass(frozen=True)
class _Backtest:
    """Everything that the folds share."""

    model: GlobalForecastingModel
    real: TrainingSet
    recipes: dict[str, Recipe]
    horizon: int
    season_length: int
    first_origins: np.ndarray
    metric: Callable[..., float] | None
    transformers: Mapping[str, Any]
    fit_kwargs: Mapping[str, Any]

    def run(self, ends: np.ndarray, seed: int, labels: dict[str, int]) -> list[dict[str, Any]]:
        """Fit every arm on the first `ends` steps of each series, and score its forecasts."""
        entries = [
            entry._replace(series=entry.series[: int(end)])
            for entry, end in zip(self.real.entries, ends, strict=True)
        ]
        train = replace(self.real, entries=entries)
        arguments, pipelines = self._transformed(train)
        with quiet_lightning():
            arms = self._fit_arms(arguments, seed)
            steps = {
                name: sum(
                    part.trainer.global_step for part in torch_parts(arm.model) if part.trainer
                )
                for name, arm in arms.items()
            }
            forecasts = {
                name: self._forecast(arm, arguments, pipelines.get("series"), seed)
                for name, arm in arms.items()
            }
        for history, like in zip(train.series, forecasts[PLAIN], strict=True):
            n = self.horizon + self.model.output_chunk_shift
            for name, values in naive_forecasts(_filled(history), n, self.season_length).items():
                # Quantile metrics need samples, even where they are all the same.
                samples = values[-self.horizon :, :, None].repeat(like.n_samples, axis=2)
                forecasts.setdefault(name, []).append(like.with_values(samples))
        return [
            {
                "method": name,
                **labels,
                "series": i,
                "error": self._error(name, i, train.series[i], forecast),
                "synthetic": arms[name].n_synthetic if name in arms else 0,
                "steps": steps.get(name, 0),
            }
            for name, panel in forecasts.items()
            for i, forecast in enumerate(panel)
        ]

    def _transformed(self, train: TrainingSet) -> tuple[dict[str, Any], dict[str, Pipeline]]:
        arguments, pipelines = train.arguments(), {}
        for name, transformer in self.transformers.items():
            if name not in arguments:
                continue
            pipeline = copy.deepcopy(transformer)
            pipelines[name] = pipeline if isinstance(pipeline, Pipeline) else Pipeline([pipeline])
            known = zip(arguments[name], train.series, strict=True)
            pipelines[name].fit(
                [one.slice(one.start_time(), _end(target)) for one, target in known]
            )
            arguments[name] = pipelines[name].transform(arguments[name])
        return arguments, pipelines

    def _fit_arms(self, arguments: dict[str, Any], seed: int) -> dict[str, AugmentedForecaster]:
        options = {**arguments, "verbose": False, **self.fit_kwargs}
        plain = AugmentedForecaster(clone(self.model, seed, reseed=True), ratio=0).fit(**options)
        paced = clone(self.model, seed, reseed=True, paced_by=plain.model)
        arms = {PLAIN: plain}
        for name, recipe in self.recipes.items():
            generator = recipe.generator.untrained_model(random_state=seed)
            arm = AugmentedForecaster(paced, generator, recipe.ratio, seed, recipe.variation)
            arms[name] = for_folds(arm).fit(**options)
        return arms

    def _forecast(
        self,
        model: AugmentedForecaster,
        arguments: dict[str, Any],
        pipeline: Pipeline | None,
        seed: int,
    ) -> list[TimeSeries]:
        forecasts = model.predict(
            self.horizon,
            **{name: arguments[name] for name in ("series", *_COVARIATES) if name in arguments},
            num_samples=_NUM_SAMPLES if model.supports_probabilistic_prediction else 1,
            verbose=False,
            show_warnings=False,
            random_state=seed,
        )
        if pipeline is None:
            return list(forecasts)
        return list(
            pipeline.inverse_transform(forecasts, partial=True, insample=arguments["series"])
        )

    def _error(self, method: str, i: int, history: TimeSeries, forecast: TimeSeries) -> float:
        whole = self.real.entries[i].series
        actual = whole.slice_intersect(forecast)
        if self.metric is None:
            # One scale for all origins, so that their errors can be compared.
            scale = mase_scale(_filled(whole[: int(self.first_origins[i])]), self.season_length)
            misses = np.abs(np.median(forecast.all_values(), axis=2) - actual.values())
            known = ~np.isnan(actual.values())
            error: Any = (misses / np.where(scale > 0, scale, 1.0))[known].mean()
        elif "insample" in inspect.signature(self.metric).parameters:
            error = self.metric(actual, forecast, insample=history)
        else:
            error = self.metric(actual, forecast)
        if np.ndim(error) != 0 or not 0 <= error < np.inf:
            raise ValueError(
                f"The error of '{method}' on `series[{i}]` from {forecast.start_time()} is "
                f"{error}, where one finite number of at least 0 is needed. Fill missing values, "
                "check that the model trains, or pass another `metric`."
            )
        return float(error)


def _end(series: TimeSeries) -> pd.Timestamp | int:
    """`TimeSeries.slice` includes a last date but excludes a last integer."""
    return series.end_time() + series.freq if series.has_range_index else series.end_time()


def _filled(series: TimeSeries) -> np.ndarray:
    return pd.DataFrame(series.values(copy=False)).ffill().bfill().to_numpy()


def _integer(name: str, value: int | None, default: int) -> int:
    return default if value is None else require_integer(name, value, 1)


def _named(generator: Any) -> list[tuple[str, Any]]:
    if isinstance(generator, Mapping):
        named = [(str(name), one) for name, one in generator.items()]
    elif isinstance(generator, list | tuple):
        alike = len(set(map(repr, generator))) < len(generator)
        named = [(f"{one!r} #{i}" if alike else repr(one), one) for i, one in enumerate(generator)]
    else:
        named = [("TimeVAE" if generator is None else type(generator).__name__, generator)]
    if not named:
        raise ValueError("`generator` is empty. Pass at least one, or None for `TimeVAE()`.")
    return named


def _origins(
    panel: list[TimeSeries],
    model: GlobalForecastingModel,
    horizon: int,
    start: Start | None,
    stride: int,
    most: int | None,
) -> np.ndarray:
    """Return the number of training steps at each (origin, series)."""
    lengths, needed = np.array([len(one) for one in panel]), model.min_train_series_length
    last = lengths - horizon - model.output_chunk_shift
    if start is None:
        first = np.maximum(needed, np.minimum(lengths // 2, last))
    else:
        first = np.array([_position(one, start) for one in panel])
    for i in np.flatnonzero((first < needed) | (first > last)):
        raise ValueError(
            f"`series[{i}]` has {lengths[i]} steps and its first origin would be at {first[i]}. "
            f"The model needs {needed} before an origin and {lengths[i] - last[i]} after it. "
            "Shorten its lags or `forecast_horizon`, move `start`, or leave the series out."
        )
    count = min(int((last - first).min()) // stride + 1, most or lengths.max())
    if start is None:
        first = last - (count - 1) * stride
    return first + stride * np.arange(count)[:, None]


def _position(series: TimeSeries, start: Start) -> int:
    if isinstance(start, int | np.integer):
        return int(start) + len(series) if start < 0 else int(start)
    return series.get_index_at_point(start)
