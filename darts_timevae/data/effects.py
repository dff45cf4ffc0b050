"""What the calendar and future covariates do to a series, beyond the reach of one window.

Seasons longer than the window cannot be read from a window, and neither can the effect of a
promotion that it does not contain. Both are estimated over whole series and taken out before
the network sees the data.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.codes import one_hot
from darts_timevae.data.events import Events
from darts_timevae.data.panel import Panel, evenly, group_mean
from darts_timevae.data.regression import adaptive_ridge, wiggle
from darts_timevae.data.seasons import period, season_profiles, shrink_profile

_LAGS = (1, 2, 3)
# The prior size of an effect, on the same step and on later ones, in standard deviations of the
# series. It holds in check a covariate that the data cannot tell from a season.
_NOW, _LATER = 6.0, 0.5


@dataclass
class Effects:
    """Pooled effects: shares of the value for `relative` components, and amounts for others."""

    relative: np.ndarray  # (component,)
    seasons: list[Season]
    profiles: list[np.ndarray]  # (season, component) each
    given: int  # The first so many profiles were stated by the user, and are never adjusted
    center: np.ndarray  # (future covariate,)
    scale: np.ndarray
    feature_mean: np.ndarray  # (feature,)
    weights: np.ndarray  # (feature, component)
    codes: list[list[float]] = field(default_factory=list)  # Of each covariate that has codes
    events: Events = field(default_factory=Events)
    compound: bool = False  # Whether covariates multiply the seasons. In format 1, shares add up.

    @classmethod
    def fit(
        cls,
        panel: Panel,
        calendar: Calendar,
        given: dict[Season, np.ndarray],
        slow: list[Season],
        fast: list[Season],
        window: int,
        codes: list[list[float]],
        events: Events,
    ) -> "Effects":
        width = panel.values.shape[1]
        future = np.zeros((1, 0)) if panel.future is None else panel.future
        scale = future.std(0)
        features = future.shape[1] * (2 + len(_LAGS)) + sum(map(len, codes)) + len(events)
        typical = int(panel.lengths.mean()) * max(width, features)
        panel = panel.select(evenly(len(panel), max(2_000_000 // typical, 8)))

        def fitted(relative: np.ndarray) -> tuple["Effects", np.ndarray]:
            effects = cls(
                relative,
                [*given, *slow],
                [*given.values(), *(np.zeros((count, width)) for count, _ in slow)],
                len(given),
                future.mean(0),
                np.where(np.ptp(future, axis=0) > 0, scale, 1.0),
                np.zeros(features),
                np.zeros((features, width)),
                codes,
                events,
                compound=True,
            )
            if not slow and not features:
                return effects, np.zeros(width)
            if features:
                effects.feature_mean = effects._features(panel).mean(0)
            return effects, effects._pool(panel, calendar, fast, window)

        additive, additive_error = fitted(np.zeros(width, bool))
        positive = np.nanmin(panel.values, axis=0) >= 0
        if given or not (additive_error.any() and positive.any()):
            return additive
        relative, relative_error = fitted(positive)
        wins = positive & (relative_error <= 1.01 * additive_error)
        relative.relative = wins
        relative.weights = np.where(wins, relative.weights, additive.weights)
        relative.profiles = [
            np.where(wins, *pair) for pair in zip(relative.profiles, additive.profiles, strict=True)
        ]
        return relative

    def __bool__(self) -> bool:
        return bool(self.seasons or self.weights.size)

    def pooled(self, panel: Panel, calendar: Calendar) -> list[np.ndarray]:
        """The (row, component) effect of each slow season, and last of covariates and events."""
        terms = [
            profile[calendar.season_index(panel.stamps, season)]
            for season, profile in zip(self.seasons, self.profiles, strict=True)
        ]
        return [*terms, self._features(panel) @ self.weights] if self.weights.size else terms

    def own(
        self, panel: Panel, calendar: Calendar, fast: list[Season], window: int
    ) -> list[np.ndarray]:
        """As `pooled`, but moved toward what each series shows as far as its data can tell."""
        terms = self.pooled(panel, calendar)
        for k, season in list(enumerate(self.seasons))[self.given :]:
            left, reach = self._misfit(panel, calendar, terms, fast, period(season))
            index = calendar.season_index(panel.stamps, season)
            power = group_mean(reach**2, panel.owner, len(panel))[0][panel.owner]
            ratio = _per_run(panel, left * reach / np.maximum(power, 1e-300), index)
            terms[k] = (
                terms[k] + season_profiles(panel, ratio, index, season[0])[panel.owner, index]
            )
        if self.weights.size:
            features = self._features(panel)
            wiggles, prior = wiggle(panel, calendar, features, fast, window), self._prior(features)
            left, reach = self._misfit(panel, calendar, terms, fast, window)
            for rows in map(panel.rows, range(len(panel))):
                terms[-1][rows] += features[rows] @ adaptive_ridge(
                    wiggles[rows], reach[rows], left[rows], prior
                )
        return terms

    def without_events(self, terms: list[np.ndarray]) -> list[np.ndarray]:
        """Return `pooled` terms as on ordinary days. Those with covariates stay as they are."""
        if not len(self.events) or len(self.center):
            return terms
        return [*terms[:-1], np.broadcast_to(-self.feature_mean @ self.weights, terms[-1].shape)]

    def compounded(self, terms: list[np.ndarray]) -> list[np.ndarray]:
        """Return terms that add up: a promotion lifts a seasonal peak by its share of that peak."""
        if not (self.compound and self.weights.size and len(terms) > 1):
            return terms
        *seasons, covariates = terms
        return [*seasons, covariates * (1 + sum(seasons) * self.relative).clip(0)]

    def gain_and_shift(self, terms: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return (gain, shift) such that `value = adjusted value * gain + shift`."""
        terms = self.compounded(terms)
        total = sum(terms[1:], terms[0]) if terms else np.zeros(len(self.relative))
        gain = total * self.relative
        shift = total - gain
        gain += 1
        return gain.clip(0, out=gain), shift

    def restore_to(self, adjusted: np.ndarray, terms: list[np.ndarray]) -> np.ndarray:
        """Put effects back into adjusted values."""
        if not terms:
            return adjusted
        gain, shift = self.gain_and_shift(terms)
        result = adjusted * gain
        result += shift
        return result

    def remove(self, values: np.ndarray, terms: list[np.ndarray]) -> np.ndarray:
        """Return adjusted values: unknown where a gain near 0 hides them, as on a closed day."""
        if not terms:
            return values
        gain, shift = self.gain_and_shift(terms)
        return (values - shift) / np.where(gain > 0.1, gain, np.nan)

    def _features(self, panel: Panel) -> np.ndarray:
        future = np.zeros((len(panel.stamps), 0)) if panel.future is None else panel.future
        now = (future - self.center) / self.scale
        lags = [np.nan_to_num(panel.lagged(now, lag)) for lag in _LAGS]
        flags = [one_hot(future, self.codes), self.events.table(panel.stamps)]
        # The square of a 0/1 flag is the flag again, which the regression's penalty settles.
        return np.hstack([now, np.square(now.clip(-3, 3)) / 3, *lags, *flags]) - self.feature_mean

    def _prior(self, features: np.ndarray) -> np.ndarray:
        """The largest standard deviation that each feature's weight may have before the data."""
        sizes, count = np.full(features.shape[1], _NOW), len(self.center)
        sizes[2 * count : (2 + len(_LAGS)) * count] = _LATER
        return sizes / np.maximum(np.ptp(features, axis=0), 1)

    def _misfit(
        self,
        panel: Panel,
        calendar: Calendar,
        terms: list[np.ndarray],
        fast: list[Season],
        width: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """What `terms` leave unexplained, and how far a unit of effect moves the value.

        Both are in standard deviations of the series, so that large series do not dominate.
        """
        center, scale = panel.center[panel.owner], panel.scale[panel.owner]
        adjusted = (self.remove(panel.values, terms) - center) / scale
        left = wiggle(panel, calendar, adjusted, fast, width)
        base = np.nan_to_num(adjusted - left) + center / scale
        gain, shift = self.gain_and_shift(terms)
        left = np.where(
            panel.flat[panel.owner], np.nan, (panel.values - shift) / scale - base * gain
        )
        reach = np.where(self.relative, base.clip(0), 1 / scale)
        return left, np.where(np.isnan(left), np.nan, reach)

    def _pool(
        self, panel: Panel, calendar: Calendar, fast: list[Season], window: int
    ) -> np.ndarray:
        """Fit the pooled effects by backfitting, and return the squared error that is left."""

        def misfit(width: int) -> tuple[np.ndarray, np.ndarray]:
            return self._misfit(panel, calendar, self.pooled(panel, calendar), fast, width)

        if self.weights.size:
            features = self._features(panel)
            wiggles, prior = wiggle(panel, calendar, features, fast, window), self._prior(features)
            for _ in range(4):
                left, reach = misfit(window)
                left = left + reach * (wiggles @ self.weights)
                self.weights = adaptive_ridge(wiggles, reach, left, prior)
        whole = Panel(panel.values, panel.stamps, panel.bounds[[0, -1]])
        for k, season in list(enumerate(self.seasons))[self.given :]:
            index = calendar.season_index(panel.stamps, season)
            left, reach = misfit(period(season))
            power = group_mean(reach**2, whole.owner, 1)[0]
            ratio = _per_run(panel, left * reach / np.maximum(power, 1e-300), index)
            means, seen = whole.season_means(ratio, index, season[0])
            variance = group_mean((ratio - means[0, index]) ** 2, whole.owner, 1)[0]
            variance = 1.5 * variance / np.maximum(seen[0].mean(0) - 1, 0.1)
            self.profiles[k] = shrink_profile(means[0], variance)
        return np.nansum(misfit(max([window, *map(period, self.seasons)]))[0] ** 2, axis=0)

    def state(self) -> dict[str, Any]:
        return vars(self) | {"events": vars(self.events)}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        fields: dict[str, Any] = state | {"events": Events(**state.get("events", {}))}
        effects = cls(**fields)
        effects.seasons = [(count, duration) for count, duration in effects.seasons]
        return effects


def _per_run(panel: Panel, values: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Keep the mean of each run of a season in its first row, and NaN in the others."""
    begins, means, _ = panel.run_means(values, index)
    result = np.full(values.shape, np.nan)
    result[begins] = means
    return result
