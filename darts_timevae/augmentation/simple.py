"""Augmenters that learn nothing: the yardsticks that a generator has to beat."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from darts import TimeSeries
from darts.utils.serialization import add_safe_globals
from statsmodels.tsa.seasonal import STL

from darts_timevae.augmentation.alignment import interpolated
from darts_timevae.data.checks import (
    Seed,
    SeriesLike,
    as_panel,
    as_rng,
    require_integer,
    require_variation,
)
from darts_timevae.data.rules import Rules
from darts_timevae.data.support import Support

_LOG_SCALE_SPREAD = 0.2  # The same as that of a TimeVAE twin's size, for a fair comparison


class RandomScaling:
    """Twins that are the series times a random factor, lognormal with a spread of 0.2.

    It can stand wherever a `generator` is expected. Gaps are interpolated, whole numbers stay
    whole, amounts and shares keep their limits, and past covariates are left as they are.
    `variation` multiplies the spread.
    """

    supports_twins = True
    is_fitted = True
    random_state = None
    window_length = None

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__}({options})"

    def untrained_model(self, **overrides: Any) -> Self:
        """Return this augmenter, which holds no state."""
        return self

    def twins(
        self,
        series: SeriesLike,
        n_series: int | Sequence[int],
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        *,
        variation: float = 1.0,
        random_state: Seed = None,
    ) -> tuple[list[TimeSeries], list[TimeSeries] | None]:
        """Return `n_series` twins of each series, and the past covariates of each twin."""
        panel, rng = as_panel(series), as_rng(random_state)
        variation = require_variation(variation)
        counts = np.broadcast_to(n_series, len(panel))
        made = []
        for source, (one, count) in enumerate(zip(panel, counts, strict=True)):
            if count == 0:
                continue
            real = one.values().astype(float)
            filled = interpolated(real)
            factors = rng.lognormal(0.0, _LOG_SCALE_SPREAD * variation, (count, 1, 1))
            support = Support.of(real)
            rules = replace(Rules.none(one.width), step=1.0 * (np.nan_to_num(real) % 1 == 0).all(0))
            rules.lower[(filled >= 0).all(axis=0)] = 0
            copies = support.confine(self._redraw(filled, count, rng) * factors)
            copies = support.narrowed(rules).impose(copies)
            marked = one.with_metadata(
                {**(one.metadata or {}), "synthetic": True, "source": source}
            )
            made += [marked.with_values(values) for values in copies]
        if past_covariates is None:
            return made, None
        past = as_panel(past_covariates, "past_covariates")
        return made, [past[source] for source in np.repeat(range(len(panel)), counts)]

    def _redraw(self, values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Map (time, component) to what gets scaled: the same, or (count, time, component)."""
        return values


class BlockBootstrap(RandomScaling):
    """Twins that keep the STL trend and season, reshuffle the rest in blocks, and are scaled.

    Parameters
    ----------
    season_length
        The number of steps in a seasonal cycle. A block is two cycles, or half the series if
        that is shorter.
    """

    def __init__(self, season_length: int) -> None:
        self.season_length = require_integer("season_length", season_length, 2)

    def _redraw(self, values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        length = len(values)
        if length <= 2 * self.season_length:  # Too short to tell season from remainder.
            return values
        remainder = np.column_stack(
            [STL(column, period=self.season_length).fit().resid for column in values.T]
        )
        block = min(2 * self.season_length, length // 2)
        starts = rng.integers(length - block + 1, size=(count, length // block + 2, 1))
        steps = (starts + np.arange(block)).reshape(count, -1)
        # Starting anywhere within the first block keeps the joints from lining up across twins.
        kept = rng.integers(block, size=(count, 1)) + np.arange(length)
        return values - remainder + remainder[np.take_along_axis(steps, kept, axis=1)]


add_safe_globals([RandomScaling, BlockBootstrap])
