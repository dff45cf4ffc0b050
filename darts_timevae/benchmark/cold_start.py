"""The cold-start part of the demand benchmark: what do old series teach about new ones?"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae import TimeVAEForecaster
from darts_timevae.augmentation.alignment import interpolated
from darts_timevae.benchmark.panels import checksum, panel_rng
from darts_timevae.benchmark.quantiles import MEDIAN
from darts_timevae.benchmark.references import chronos2_quantiles, load_chronos2
from darts_timevae.benchmark.weights import held_out_weights


class Lengths(NamedTuple):
    """In steps: a new series' history, its forecast, the rival's cycle, and a year."""

    history: int
    horizon: int
    cycle: int
    year: int


LENGTHS = {"jewelry_weekly": Lengths(8, 13, 52, 52), "nn5_daily": Lengths(5, 14, 7, 365)}
PANELS = tuple(LENGTHS)
METHODS = ("timevae", "timevae_alone", "mean", "profile", "chronos2")

_ORIGINS = 4
_MOST_NEW, _MOST_OLD = 30, 100


class Launch(NamedTuple):
    """All that is known at one origin. Every series ends there."""

    old: list[TimeSeries]
    new: list[TimeSeries]


@dataclass(frozen=True)
class Task:
    launches: list[Launch]
    actuals: np.ndarray
    """(series, step): what follows the new series of each launch in turn. NaN is a gap."""
    levels: np.ndarray
    """(series, 1): the mean of each over the whole panel's span, which only the score sees."""

    @property
    def checksum(self) -> int:
        known = [one.values() for old, new in self.launches for one in old + new]
        return checksum(self.actuals, self.levels, *known)


Method = Callable[[Task, int], np.ndarray]
"""Given a task and a seed, forecasts its (series, step) actuals."""


def draw(name: str, panel: list[TimeSeries], seed: int) -> Task:
    """Split `panel` anew into old and new series at origins evenly spaced over its second year."""
    history, horizon, _, year = LENGTHS[name]
    rng = panel_rng(name, seed)
    times = pd.date_range(
        min(one.start_time() for one in panel), periods=2 * year + horizon, freq=panel[0].freq
    )
    spanning = [
        one for one in panel if one.start_time() == times[0] and one.end_time() >= times[-1]
    ]
    # From the first origin on, the old series have seen the new ones' steps a year earlier.
    spacing = (year - history) // _ORIGINS
    origins = year + history + rng.integers(spacing + 1) + spacing * np.arange(_ORIGINS)
    launches, actuals, levels = [], [], []
    for origin in origins.tolist():
        shuffled = [spanning[i] for i in rng.permutation(len(spanning))]
        usable = [
            i
            for i, one in enumerate(shuffled)
            if (one.values(copy=False)[origin - history : origin] > 0).mean() > 0.5
        ]
        if not (picked := usable[: min(_MOST_NEW, len(spanning) // 3)]):
            raise ValueError(
                f"'{name}' has too few series with sales that span its first {len(times)} steps. "
                "Check that its file is whole."
            )
        old = [one for i, one in enumerate(shuffled) if i not in picked][:_MOST_OLD]
        new = [shuffled[i] for i in picked]
        known = [one[origin - history : origin] for one in new]
        filled = [one.with_values(interpolated(one.values()).astype(one.dtype)) for one in known]
        launches.append(Launch([one[:origin] for one in old], filled))
        actuals += [one.values()[origin : origin + horizon, 0] for one in new]
        levels += [np.nanmean(one.values(), axis=0) for one in new]
    return Task(launches, np.array(actuals), np.array(levels))


def load_method(name: str, panel: str, num_samples: int) -> Method:
    """Prepare one of `METHODS` for all draws from a panel. Medians need no samples."""
    lengths = LENGTHS[panel]
    forecast: Callable[[Launch, int], np.ndarray]
    if name == "chronos2":
        forecast = partial(_chronos2, load_chronos2(lengths.history, lengths.horizon), lengths)
    elif name in ("mean", "profile"):
        forecast = partial(_mean if name == "mean" else _profile, lengths)
    else:
        forecast = partial(_timevae, held_out_weights(panel), name == "timevae", lengths)
    return lambda task, seed: np.concatenate([forecast(one, seed) for one in task.launches])


def score(task: Task, forecasts: np.ndarray) -> dict[str, float]:
    """Return the mean absolute error on observed steps, each as a share of its series' level."""
    errors = np.abs(forecasts - task.actuals) / task.levels
    return {"error": float(errors[~np.isnan(task.actuals)].mean())}


def _timevae(weights: str, on_old: bool, lengths: Lengths, launch: Launch, seed: int) -> np.ndarray:
    model = TimeVAEForecaster(seed, weights=weights).fit(launch.old if on_old else launch.new)
    return _stacked(model.predict(lengths.horizon, launch.new))


def _chronos2(model: Any, lengths: Lengths, launch: Launch, seed: int) -> np.ndarray:
    return chronos2_quantiles(model, lengths.horizon, launch.new)[..., MEDIAN]


def _mean(lengths: Lengths, launch: Launch, seed: int) -> np.ndarray:
    return _stacked(launch.new).mean(axis=1, keepdims=True).repeat(lengths.horizon, axis=1)


def _profile(lengths: Lengths, launch: Launch, seed: int) -> np.ndarray:
    """The old series' mean relative profile, scaled to the mean of each new series' own steps."""
    old = pd.DataFrame(_stacked(launch.old).T)
    shares = (old / old.mean()).mean(axis=1)
    cycle = shares.groupby(shares.index % lengths.cycle).mean().to_numpy()
    profile = cycle[(len(old) + np.arange(-lengths.history, lengths.horizon)) % lengths.cycle]
    known, ahead = np.split(profile, [lengths.history])
    return _mean(lengths, launch, seed) * ahead / known.mean()


def _stacked(series: Iterable[TimeSeries]) -> np.ndarray:
    return np.array([one.univariate_values() for one in series])
