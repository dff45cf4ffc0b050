"""Paired backtests of a forecaster with and without augmentation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from darts.models.forecasting.forecasting_model import GlobalForecastingModel
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from darts_timevae.augmentation.arms import Arms, Outcome
from darts_timevae.augmentation.cloning import clone
from darts_timevae.augmentation.comparison import RANDOM_SCALING, UNAUGMENTED, Comparison
from darts_timevae.augmentation.folds import Fold, observed_span
from darts_timevae.augmentation.forecaster import AugmentedForecaster
from darts_timevae.augmentation.origins import Origins, Start, pick_origins, start_time
from darts_timevae.augmentation.references import (
    NAIVE_REFERENCES,
    REFERENCES,
    SEASONAL_NAIVE,
    Reference,
    calendar_season,
)
from darts_timevae.augmentation.refusals import (
    require_augmentable,
    require_training,
    unchecked_members_note,
)
from darts_timevae.augmentation.scoring import Scorer
from darts_timevae.augmentation.simple import RandomScaling
from darts_timevae.augmentation.synthesis import Generator, Ratio, Recipe
from darts_timevae.augmentation.training_set import TrainingSet
from darts_timevae.data.checks import Seed, SeriesLike, as_rng, require_integer
from darts_timevae.training.modes import restoring_numpy_seed
from darts_timevae.training.quiet import quiet_lightning
from darts_timevae.training.signals import usual_exits

_ORIGINS = 10  # Enough for a useful interval, at a cost that grows with each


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
    metric_kwargs: Mapping[str, Any] | None = None,
    season_length: int | None = None,
    data_transformers: Mapping[str, Any] | None = None,
    fit_kwargs: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: bool = True,
) -> Comparison:
    """Backtest `model` with and without augmentation, and say which forecast to use.

    At each origin and for each seed, the model is fitted on all series up to that origin: alone,
    with random scaling, and with each generator. Torch models take the same number of steps in
    every arm, so that more data does not buy more training. Naive forecasts and exponential
    smoothing are scored beside them. If the run is interrupted, what it has so far is printed.

    Parameters
    ----------
    model
        A global Darts forecaster. It is never fitted or changed.
    series, past_covariates, future_covariates, sample_weight
        As for the model's `fit`. Gaps in `series` are filled for training, and never scored.
    generator
        ``TimeVAE()`` by default. A list, or a dict by name, compares several. Only their options
        are used: each is fitted afresh at each origin.
    ratio, variation
        As for `augment`.
    forecast_horizon
        The number of steps to forecast. The default is the model's `output_chunk_length`.
    start
        The first origin: a timestamp, or a position or fraction of the longest series. All series
        share the origins. By default they are the latest at which most series can be scored, and
        leave half of each to train on.
    stride
        The number of steps between origins. The default is `forecast_horizon`.
    n_origins
        The most origins to use. The default is 10, or all from `start` on if that is given.
    n_seeds
        How often to repeat each origin. Each repeat replaces the seeds of model and generators.
    metric
        A Darts metric that returns one number, where lower is better. The default is MASE.
    metric_kwargs
        Further arguments for `metric`, such as ``{"q": 0.9}``.
    season_length
        The cycle of the references and of scaled metrics such as MASE. The default follows the
        frequency.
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
        The table, the change with its interval, the verdict, the recommendation and the plot.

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
    require_augmentable(model)
    require_training(model)
    recipes = {name: Recipe.checked(one, ratio, variation) for name, one in _named(generator)}
    if taken := set(recipes) & {UNAUGMENTED, RANDOM_SCALING, *REFERENCES}:
        raise ValueError(f"The table already has rows named {sorted(taken)}. Pick other names.")
    _check_options(metric, metric_kwargs or {}, data_transformers or {}, fit_kwargs or {})
    seeds = as_rng(random_state).integers(2**30, size=require_integer("n_seeds", n_seeds, 1))
    horizon = _integer("forecast_horizon", forecast_horizon, model.output_chunk_length or 1)
    stride = _integer("stride", stride, horizon)
    if n_origins is not None or start is None:
        n_origins = _integer("n_origins", n_origins, _ORIGINS)

    real = TrainingSet.checked(series, past_covariates, future_covariates, sample_weight)
    if len({one.has_range_index for one in real.series}) > 1:
        raise ValueError(
            "`series` mixes dates and integer indexes, so they can share no origins. Give all the "
            "same kind of index."
        )
    first = None if start is None else start_time(real.series, start)
    spans = [
        one._replace(series=observed_span(one.series, i)) for i, one in enumerate(real.entries)
    ]
    real = replace(real, entries=spans)
    seasons = [_integer("season_length", season_length, calendar_season(s)) for s in real.series]
    needed, shift = model.min_train_series_length, model.output_chunk_shift
    origins = pick_origins(
        real.series,
        seasons,
        needed=needed,
        horizon=horizon,
        shift=shift,
        start=first,
        stride=stride,
        most=n_origins,
    )
    last_origins = (origins.steps * origins.scored).max(axis=0).tolist()
    scorers = [
        Scorer(*one, metric, metric_kwargs or {})
        for one in zip(real.series, last_origins, seasons, strict=True)
    ]
    references = dict(REFERENCES)
    if not any(1 < one.season_length <= one.last_origin for one in scorers):
        del references[SEASONAL_NAIVE]
    arms = Arms(
        clone(model),
        {**recipes, RANDOM_SCALING: Recipe.checked(RandomScaling(), ratio, 1.0)},
        horizon,
        data_transformers or {},
        fit_kwargs or {},
    )
    backtest = _Backtest(arms, references, real, origins, scorers)
    return _run(
        backtest,
        seeds.tolist(),
        n_jobs,
        verbose,
        partial(
            Comparison,
            generators=list(recipes),
            references=list(references),
            naive=[name for name in references if name in NAIVE_REFERENCES],
            metric="MASE" if metric is None else getattr(metric, "__name__", "error"),
            overlap=max(horizon / stride, 1.0),
            notes=_notes(arms, real, origins),
        ),
    )


@dataclass(frozen=True)
class _Backtest:
    """Everything that the folds share."""

    arms: Arms
    references: dict[str, Reference]
    real: TrainingSet
    origins: Origins
    scorers: list[Scorer]

    def run(self, origin: int, seed: int, with_references: bool) -> list[dict[str, Any]]:
        """Score each method's forecasts from one origin."""
        model, horizon = self.arms.model, self.arms.horizon
        fold = Fold.cut(
            self.real,
            self.origins.steps[origin],
            self.origins.scored[origin],
            [scorer.season_length for scorer in self.scorers],
            needed=model.min_train_series_length,
            n_steps=horizon + model.output_chunk_shift,
        )
        with usual_exits(), quiet_lightning(), restoring_numpy_seed():
            outcomes = self.arms.run(fold, seed)
            for name, reference in self.references.items() if with_references else ():
                outcomes[name] = Outcome([one[-horizon:] for one in reference(fold, seed)])
        n_samples, rows = outcomes[UNAUGMENTED].forecasts[0].n_samples, []
        labels = {"origin": origin, "time": self.origins.times[origin]}
        for name, (forecasts, synthetic, steps) in outcomes.items():
            for i, forecast in zip(fold.positions, forecasts, strict=True):
                scores = self.scorers[i](forecast, n_samples)
                if np.ndim(error := scores["error"]) != 0 or not 0 <= error < np.inf:
                    raise ValueError(
                        f"The error of '{name}' on `series[{i}]` from {forecast.start_time()} is "
                        f"{error}, where one finite number of at least 0 is needed. Check that "
                        "the model trains, or pass another `metric`."
                    )
                scores |= {"error": float(error), "synthetic": synthetic, "steps": steps}
                rows.append({"method": name, **labels, "series": i, **scores})
        return rows


def _run(
    backtest: _Backtest,
    seeds: list[int],
    n_jobs: int | None,
    verbose: bool,
    compare: Callable[[pd.DataFrame], Comparison],
) -> Comparison:
    """Run every origin with one seed before the next, so that a part of the run is of most use."""
    cells = [(i, j) for i in range(len(seeds)) for j in range(len(backtest.origins.times))]
    jobs = [delayed(backtest.run)(j, seeds[i], with_references=i == 0) for i, j in cells]
    done: list[pd.DataFrame] = []
    try:
        folds = Parallel(n_jobs=n_jobs, return_as="generator")(jobs)
        with tqdm(folds, "Backtests", len(jobs), unit="fold", disable=not verbose) as bar:
            for rows, (i, j) in zip(bar, cells, strict=True):
                frame = pd.DataFrame(rows)
                if i:  # The references are worked out once for each origin.
                    frame = pd.concat([frame, done[j][done[j]["method"].isin(backtest.references)]])
                done.append(frame.assign(seed=i))
    except (KeyboardInterrupt, SystemExit):
        if done:
            print(f"Interrupted after {len(done)} of {len(jobs)} folds. So far:")
            print(compare(pd.concat(done, ignore_index=True)), flush=True)
        raise
    return compare(pd.concat(done, ignore_index=True))


def _notes(arms: Arms, real: TrainingSet, origins: Origins) -> list[str]:
    model, notes = arms.model, []
    if n_missing := sum(np.isnan(one.values(copy=False)).sum() for one in real.series):
        values = "value" if n_missing == 1 else "values"
        notes.append(
            f"Filled {n_missing:,} missing {values} to train, and scored observed ones only."
        )
    if n_unscored := (~origins.scored.any(axis=0)).sum():
        notes.append(
            f"Left out {n_unscored:,} series from the scores: too little of each lies before or "
            "after the origins."
        )
    beyond = arms.horizon - (model.output_chunk_length or arms.horizon)
    if real.entries[0].past_covariates is not None and beyond + (model.extreme_lags[3] or -1) >= 0:
        notes.append(
            "To forecast beyond its `output_chunk_length`, the model read past covariates from "
            "after the origin. Unless they are known in advance, raise that to the horizon."
        )
    return notes + list(filter(None, [unchecked_members_note(model)]))


def _check_options(
    metric: Callable[..., float] | None,
    metric_kwargs: Mapping[str, Any],
    transformers: Mapping[str, Any],
    fit_kwargs: Mapping[str, Any],
) -> None:
    if metric_kwargs and metric is None:
        raise ValueError("`metric_kwargs` needs a `metric`, such as `darts.metrics.mase`.")
    if unknown := set(transformers) - {"series", "past_covariates", "future_covariates"}:
        raise ValueError(
            f"`data_transformers` has the keys {sorted(unknown)}. Use 'series', "
            "'past_covariates' or 'future_covariates'."
        )
    if "trainer" in fit_kwargs:
        raise ValueError("A `trainer` trains only once. Give the model `pl_trainer_kwargs`.")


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
