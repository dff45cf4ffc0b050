"""What is known at one origin of a backtest, and how a forecaster gets to see it."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.dataprocessing import Pipeline

from darts_timevae.augmentation.alignment import interpolated, on_steps_of
from darts_timevae.augmentation.training_set import Entry, TrainingSet, weight_series

# A probabilistic forecast is scored by its median, which one sample would not give.
NUM_SAMPLES = 200


@dataclass(frozen=True)
class Fold:
    """A panel before one origin, in its own units and with its gaps.

    Attributes
    ----------
    train
        Every series that is long enough to train on. Those that are scored come first.
    positions, seasons
        For each scored series, its position in the user's panel and its season length.
    n_steps
        The number of steps from the origin to the end of the forecast.
    """

    train: TrainingSet
    positions: list[int]
    seasons: list[int]
    n_steps: int

    @classmethod
    def cut(
        cls,
        real: TrainingSet,
        steps: np.ndarray,
        scored: np.ndarray,
        seasons: list[int],
        needed: int,
        n_steps: int,
    ) -> Self:
        """Keep the first `steps` of each series of `real`."""
        positions = np.flatnonzero(scored).tolist()
        order = positions + np.flatnonzero(~scored & (steps >= needed)).tolist()
        entries = [
            real.entries[i]._replace(series=real.entries[i].series[: int(steps[i])]) for i in order
        ]
        return cls(
            replace(real, entries=entries), positions, [seasons[i] for i in positions], n_steps
        )

    @property
    def scored(self) -> TrainingSet:
        """The entries to forecast."""
        return replace(self.train, entries=self.train.entries[: len(self.positions)])

    def transformed(self, transformers: Mapping[str, Any]) -> tuple[Self, Pipeline | None]:
        """Fit and apply `transformers`. Return the new fold, and the pipeline of the targets."""
        arguments, pipelines = self.train.arguments(), {}
        for name in transformers.keys() & arguments.keys():
            pipeline = copy.deepcopy(transformers[name])
            pipelines[name] = pipeline if isinstance(pipeline, Pipeline) else Pipeline([pipeline])
            known = zip(arguments[name], self.train.series, strict=True)
            pipelines[name].fit(
                [one.slice(one.start_time(), _end(target)) for one, target in known]
            )
            arguments[name] = pipelines[name].transform(arguments[name])
        return replace(self, train=TrainingSet.checked(**arguments)), pipelines.get("series")

    def without_gaps(self, weigh: bool) -> Self:
        """Fill the targets, since forecasters refuse NaN. With `weigh`, fillings get weight 0."""
        if not any(np.isnan(one.values(copy=False)).any() for one in self.train.series):
            return self
        train = self.train.with_weight_series()
        return replace(self, train=TrainingSet([_filled(one, weigh) for one in train.entries]))


def observed_span(series: TimeSeries, position: int) -> TimeSeries:
    """Cut `series` to the steps from where each component has begun to its last observed value."""
    observed = ~np.isnan(series.values(copy=False))
    if not observed.any(axis=0).all():
        name = series.components[observed.any(axis=0).argmin()]
        raise ValueError(f"`series[{position}]` is all NaN in component '{name}'. Leave it out.")
    return series[
        int(observed.argmax(axis=0).max()) : int(observed.any(axis=1).nonzero()[0][-1]) + 1
    ]


def _filled(entry: Entry, weigh: bool) -> Entry:
    values = entry.series.values(copy=False)
    filled = entry._replace(series=entry.series.with_values(interpolated(values)))
    if not weigh:
        return filled
    given = 1 if entry.sample_weight is None else on_steps_of(entry.series, entry.sample_weight)
    weights = np.nan_to_num(given * ~np.isnan(values))
    return filled._replace(sample_weight=weight_series(entry.series, weights))


def _end(series: TimeSeries) -> pd.Timestamp | int:
    """`TimeSeries.slice` includes a last date but excludes a last integer."""
    return series.end_time() + series.freq if series.has_range_index else series.end_time()
