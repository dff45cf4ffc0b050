"""The series, covariates and weights that a forecaster is fitted on."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from darts import TimeSeries

from darts_timevae.data.checks import SeriesLike, as_panel

# Darts' built-in weights, as functions of the position in the longest series, from 0 to 1.
_BUILT_IN_WEIGHTS = {"linear": lambda at: at, "exponential": lambda at: np.exp(10 * (at - 1))}


class Entry(NamedTuple):
    """One target with what belongs to it. The fields are named as the arguments of `fit`."""

    series: TimeSeries
    past_covariates: TimeSeries | None = None
    future_covariates: TimeSeries | None = None
    sample_weight: TimeSeries | None = None


@dataclass(frozen=True)
class TrainingSet:
    """Entries that all have the same fields, and the name of built-in weights if they use any."""

    entries: list[Entry]
    weighting: str | None = None

    @classmethod
    def checked(
        cls,
        series: SeriesLike,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        sample_weight: SeriesLike | str | None = None,
    ) -> Self:
        """Build a training set from a user's arguments."""
        panel, weighting = as_panel(series), None
        if isinstance(sample_weight, str):
            weighting, sample_weight = sample_weight, None
            if weighting not in _BUILT_IN_WEIGHTS:
                raise ValueError(
                    f"`sample_weight` is {weighting!r}. Pass one of {list(_BUILT_IN_WEIGHTS)}, "
                    "or a TimeSeries of weights for each series."
                )
        columns = [
            _one_per_series("past_covariates", past_covariates, panel),
            _one_per_series("future_covariates", future_covariates, panel),
            _one_per_series("sample_weight", sample_weight, panel),
        ]
        return cls([Entry(*fields) for fields in zip(panel, *columns, strict=True)], weighting)

    @property
    def series(self) -> list[TimeSeries]:
        return [entry.series for entry in self.entries]

    def arguments(self) -> dict[str, Any]:
        """Return keyword arguments for `fit`. Unused ones are left out: some models lack them."""
        columns = zip(Entry._fields, zip(*self.entries, strict=True), strict=True)
        arguments: dict[str, Any] = {
            name: list(column) for name, column in columns if column[0] is not None
        }
        if self.weighting is not None:
            arguments["sample_weight"] = self.weighting
        return arguments

    def extended(self, other: "TrainingSet") -> "TrainingSet":
        """Return these entries followed by those of `other`, whose weights are series."""
        return TrainingSet(self.with_weight_series().entries + other.entries)

    def with_weight_series(self) -> "TrainingSet":
        """Spell out built-in weights, which would otherwise rate every short piece as recent."""
        if self.weighting is None:
            return self
        weights = _BUILT_IN_WEIGHTS[self.weighting](np.linspace(0, 1, max(map(len, self.series))))
        return TrainingSet(
            [
                entry._replace(sample_weight=weight_series(one, weights[-len(one) :]))
                for entry, one in zip(self.entries, self.series, strict=True)
            ]
        )

    def in_pieces(self, length: int, span: int) -> "TrainingSet":
        """Cut the targets into pieces of at most `length` that hold each window of `span` once.

        Torch models draw equally often from every series, so beside short synthetic series a
        long real one gets less than its share. Its pieces get their share back.
        """
        pieces = [
            entry._replace(series=entry.series[max(end - length, 0) : end])
            for entry in self.with_weight_series().entries
            for end in range(len(entry.series), span - 1, -(length - span + 1))
        ]
        return TrainingSet(pieces)


def weight_series(target: TimeSeries, weights: np.ndarray) -> TimeSeries:
    """Put `weights` on the time index of `target`, in its dtype."""
    return TimeSeries(target.time_index, weights.astype(target.dtype))


def _one_per_series(
    name: str, given: SeriesLike | None, panel: list[TimeSeries]
) -> list[TimeSeries | None]:
    # Values are not checked here, since those beyond the target must have no effect at all.
    if given is None:
        return [None] * len(panel)
    column = [given] if isinstance(given, TimeSeries) else list(given)
    if not all(isinstance(one, TimeSeries) for one in column):
        raise TypeError(f"`{name}` must be a TimeSeries or a sequence of them, without None.")
    if len(column) != len(panel):
        raise ValueError(
            f"`{name}` holds {len(column)} series and `series` holds {len(panel)}. Pass one for "
            f"each target; to share one, repeat it: `[{name}] * {len(panel)}`."
        )
    for i, (one, target) in enumerate(zip(column, panel, strict=True)):
        if one.has_range_index != target.has_range_index or one.freq != target.freq:
            raise ValueError(
                f"`{name}[{i}]` has frequency {one.freq_str} and `series[{i}]` has "
                f"{target.freq_str}. Give both the same kind of index and the same frequency."
            )
        if not one.time_index.isin(target.time_index).any():
            raise ValueError(
                f"`{name}[{i}]` shares no time step with `series[{i}]`, which runs from "
                f"{target.start_time()} to {target.end_time()}. Check its dates and its position."
            )
    return column
