"""The parts of a series as users read and edit them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.checks import Seed, as_rng, require_integer, require_number
from darts_timevae.data.panel import group_mean
from darts_timevae.models.option_checks import as_profile, as_seasons

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Amount = float | Sequence[float]

_BEND_STEPS = 10  # A planted bend takes so long to move as far as a planted jump.


@dataclass(frozen=True, repr=False)
class Decomposition:
    """Parts in the original units, which add up to the series.

    ``level + trend + seasonality + residual + noise``, plus `covariates` if the model has future
    covariates, equals `series`. Where that is NaN, so is `noise`, and the others hold estimates.

    Edits return a new decomposition, whose `series` is the scenario. They take effect from
    `start`, a time stamp of the series, or throughout. An amount is one number, or one for each
    component.

    Attributes
    ----------
    level
        The mean of the series without its seasons, as a constant series.
    trend
        The slow movement around the level.
    seasons
        Each seasonality by its (m, d) pair. `seasonality` is their sum.
    residual
        Movement that is neither trend, season nor noise. Without `covariates`, holidays too.
    covariates
        The effect of the future covariates and of holidays, against their mean in training.
    """

    series: TimeSeries
    level: TimeSeries
    trend: TimeSeries
    seasons: dict[Season, TimeSeries]
    residual: TimeSeries
    covariates: TimeSeries | None
    noise: TimeSeries
    _calendar: Calendar = field(compare=False)
    _degree: int

    def __repr__(self) -> str:
        size = f"{len(self.series)} steps, components={list(self.series.components)}"
        return f"Decomposition({size}, seasons={list(self.seasons)})"

    @property
    def seasonality(self) -> TimeSeries:
        parts = (part.values() for part in self.seasons.values())
        return self.level.with_values(sum(parts, np.zeros_like(self.level.values())))

    @property
    def trend_coefficients(self) -> pd.DataFrame:
        """The polynomial that best follows level plus trend, in steps from the series' middle."""
        length = len(self.series)
        time, degree = np.arange(length) - (length - 1) / 2, min(self._degree, length - 1)
        path = self.level.values().astype(float) + self.trend.values()
        rows = np.polynomial.polynomial.polyfit(time, path, degree)
        return pd.DataFrame(rows, pd.RangeIndex(degree + 1, name="power"), self.series.components)

    @property
    def season_coefficients(self) -> dict[Season, pd.DataFrame]:
        """By (m, d) pair, the mean offset of each season: Monday, Tuesday and so on."""
        tables = {}
        for season, part in self.seasons.items():
            means, seen = group_mean(part.values(), self._season_index(season), season[0])
            labels = pd.Index(self._calendar.season_labels(season), name="season")
            tables[season] = pd.DataFrame(
                np.where(seen > 0, means, np.nan), labels, part.components
            )
        return tables

    def shift_level(self, amount: Amount, start: Any = None) -> Self:
        """Add `amount` to the level."""
        return self._add("level", self._amount("amount", amount) * (self._since(start) >= 0))

    def change_trend(self, slope: Amount, start: Any = None) -> Self:
        """Add `slope` per step to the trend."""
        return self._add("trend", self._amount("slope", slope) * self._since(start).clip(0))

    def scale_noise(self, factor: Amount, start: Any = None) -> Self:
        """Multiply the noise by `factor`."""
        return self._add("noise", self._scaled(self.noise, factor, start))

    def scale_season(self, factor: Amount, season: Season | None = None, start: Any = None) -> Self:
        """Multiply one seasonality, or by default all of them, by `factor`."""
        chosen = list(self.seasons) if season is None else [tuple(season)]
        if not chosen or not set(chosen) <= set(self.seasons):
            raise ValueError(
                f"There is no season {season or 'to scale'}: the model has {list(self.seasons)}. "
                "Add one with `with_season`."
            )
        edited = self
        for key in (key for key in self.seasons if key in chosen):
            edited = edited._add(key, self._scaled(self.seasons[key], factor, start))
        return edited

    def with_season(self, season: Season, profile: Any) -> Self:
        """Replace or add a seasonality, given m offsets or an (m, component) table of them."""
        (season,) = as_seasons([season])
        offsets = as_profile(season, profile, self.series.width)[self._season_index(season)]
        present = self.seasons[season].values() if season in self.seasons else 0.0
        return self._add(season, offsets - present)

    def inject_outliers(
        self, count: int = 5, size: float = 6.0, random_state: Seed = None
    ) -> tuple[TimeSeries, TimeSeries]:
        """Return the series with `count` spikes, and 0/1 labels that mark them.

        Each spike moves one component up or down by `size` standard deviations of its noise.
        """
        rng, values = as_rng(random_state), self.series.values()
        steps = self._pick(np.flatnonzero(~np.isnan(values).all(1)), count, rng)
        columns = np.argmax(rng.random(values[steps].shape) * ~np.isnan(values[steps]), axis=1)
        spikes = np.zeros(values.shape)
        spikes[steps, columns] = rng.choice([-1, 1], count) * self._unit(size)[columns]
        return self._add("noise", spikes).series, self._labels(steps)

    def inject_changepoints(
        self,
        count: int = 1,
        kind: Literal["level", "trend", "noise"] = "level",
        size: float = 4.0,
        random_state: Seed = None,
    ) -> tuple[TimeSeries, TimeSeries]:
        """Return the series with `count` lasting changes, and 0/1 labels that mark their starts.

        A level jumps by `size` standard deviations of the noise. A trend bends so as to move that
        far in 10 steps. Noise is multiplied by `size`, and at the next change divided by it.
        """
        if kind not in ("level", "trend", "noise"):
            raise ValueError(f"`kind` must be 'level', 'trend' or 'noise', not {kind!r}.")
        rng, length = as_rng(random_state), len(self.series)
        # Changes keep apart and away from the ends, where no detector could be blamed for a miss.
        gap = max(length // (2 * require_integer("count", count, 1) + 2), 1)
        steps = np.sort(self._pick(np.arange(gap, length - gap * count + count - 1), count, rng))
        steps += np.arange(count) * (gap - 1)
        edited, unit = self, self._unit(size)
        for k, start in enumerate(self.series.time_index[steps]):
            if kind == "noise":
                edited = edited.scale_noise(size ** (-1) ** k, start)
            elif kind == "level":
                edited = edited.shift_level(rng.choice([-1, 1]) * unit, start)
            else:
                edited = edited.change_trend(rng.choice([-1, 1]) * unit / _BEND_STEPS, start)
        return edited.series, self._labels(steps)

    def plot(self, component: str | None = None) -> "Figure":
        """Draw the parts of one component, by default the first, one below the other."""
        from matplotlib import pyplot

        names = list(self.series.components)
        if component is not None and component not in names:
            raise ValueError(f"There is no component '{component}'. Choose from {names}.")
        column = 0 if component is None else names.index(component)
        rows = {
            "series": self.series,
            "level + trend": self.level + self.trend,
            **{f"season {season}": part for season, part in self.seasons.items()},
            **({} if self.covariates is None else {"covariates": self.covariates}),
            "residual": self.residual,
            "noise": self.noise,
        }
        figure, axes = pyplot.subplots(
            len(rows), sharex=True, figsize=(9, 1.4 * len(rows)), layout="constrained"
        )
        axes[-2].sharey(axes[-1])  # On an axis of its own, a tiny residual would look large.
        for axis, (label, part) in zip(axes, rows.items(), strict=True):
            axis.plot(part.time_index, part.values()[:, column], linewidth=1)
            axis.set_ylabel(label)
        axes[0].set_title(names[column], parse_math=False)
        figure.align_ylabels()
        return figure

    def _add(self, part: str | Season, change: np.ndarray) -> Self:
        def moved(series: TimeSeries) -> TimeSeries:
            return series.with_values(series.values() + np.nan_to_num(change))

        series = moved(self.series).with_metadata(
            {**(self.series.metadata or {}), "synthetic": True}
        )
        if isinstance(part, str):
            return replace(self, series=series, **{part: moved(getattr(self, part))})
        seasons = self.seasons | {part: moved(self.seasons.get(part, self.level * 0))}
        return replace(self, series=series, seasons=seasons)

    def _scaled(self, part: TimeSeries, factor: Amount, start: Any) -> np.ndarray:
        return (self._amount("factor", factor) - 1) * part.values() * (self._since(start) >= 0)

    def _amount(self, name: str, amount: Amount) -> np.ndarray:
        values = np.asarray(amount, float)
        if values.shape not in ((), (self.series.width,)) or not np.isfinite(values).all():
            raise ValueError(
                f"`{name}` must be a finite number, or {self.series.width} of them, not {amount!r}."
            )
        return values

    def _since(self, start: Any) -> np.ndarray:
        """A (time, 1) column of the steps since `start`."""
        index = self.series.time_index
        start = index[0] if start is None else start
        start = pd.Timestamp(start) if self._calendar.dated else start
        if not index[0] <= start <= index[-1]:
            raise ValueError(f"`start` is {start}. Choose a time from {index[0]} to {index[-1]}.")
        return np.arange(len(index))[:, None] - index.searchsorted(start)

    def _season_index(self, season: Season) -> np.ndarray:
        return self._calendar.season_index(self.series.time_index.to_numpy(), season)

    def _unit(self, size: float) -> np.ndarray:
        noise = np.nanstd(self.noise.values(), axis=0)
        stand_in = np.maximum(np.abs(self.level.values()[0]), 1) / 10  # For a constant component.
        return require_number("size", size, 1e-12) * np.where(noise > 0, noise, stand_in)

    def _pick(self, steps: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(steps, require_integer("count", count, 1, len(steps)), replace=False)

    def _labels(self, steps: np.ndarray) -> TimeSeries:
        marks = np.isin(np.arange(len(self.series)), steps).astype(self.series.dtype)
        return TimeSeries(self.series.time_index, marks, components=["label"])
