"""The methods of `TimeVAE` that make twins of given series."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
from darts import TimeSeries

from darts_timevae.data.checks import Seed, SeriesLike, as_panel, require_integer, require_variation
from darts_timevae.data.panel import Panel
from darts_timevae.data.patterns import index_ahead
from darts_timevae.data.request import require_output
from darts_timevae.models.base import GenerativeModel
from darts_timevae.models.series.model import SeriesModel
from darts_timevae.models.series.onward import Piece, Rows, steps_ahead, training_twins
from darts_timevae.models.series.twins import Twins
from darts_timevae.training.modes import plain_torch

_Made: TypeAlias = tuple[list[TimeSeries], list[TimeSeries] | None]


class Twinning(GenerativeModel):
    supports_twins = True
    _series: SeriesModel

    @plain_torch()
    def twins(
        self,
        series: SeriesLike,
        n_series: int | Sequence[int] = 1,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        *,
        noise: bool = True,
        variation: float = 0.0,
        random_state: Seed = None,
    ) -> _Made:
        """As `generate(series)`, but also return the past covariates that go with each twin.

        `n_series` may hold one count for each series.
        """
        rng = self._stream(random_state)
        return self._twins(
            as_panel(series), n_series, past_covariates, future_covariates, 0, noise, variation,
            lambda maker, _, count: [Piece(maker.draw(count, rng), 0, 0)],
        )  # fmt: skip

    @plain_torch()
    def training_twins(
        self,
        series: SeriesLike,
        n_series: int | Sequence[int],
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        *,
        reach: Sequence[int],
        rows: Rows | None = None,
        variation: float = 1.0,
        random_state: Seed = None,
    ) -> _Made:
        """What `augment` adds: as many points as `twins`, in twins that may outlast their source.

        They suit a forecaster's `rows`, and go on by at most the `reach` of each series.
        """
        sources, rng, window = as_panel(series), self._stream(random_state), self._series.window
        ahead = np.minimum([steps_ahead(len(one), window, rows) for one in sources], reach).tolist()
        return self._twins(
            sources, n_series, past_covariates, future_covariates, ahead, True, variation,
            lambda maker, longer, count: training_twins(maker, longer, count, rows, rng),
        )  # fmt: skip

    def _twins(
        self,
        sources: list[TimeSeries],
        n_series: int | Sequence[int],
        past_covariates: SeriesLike | None,
        future_covariates: SeriesLike | None,
        ahead: int | list[int],
        noise: bool,
        variation: float,
        draw: Callable[[Twins, Panel, int], Iterable[Piece]],
    ) -> _Made:
        schema, model = self.schema, self._series
        counts = np.atleast_1d(np.asarray(n_series, object)).tolist()
        counts = [require_integer("n_series", count, 0) for count in counts]
        counts = counts if np.ndim(n_series) else counts * len(sources)
        if len(counts) != len(sources):
            raise ValueError(f"`n_series` holds {len(counts)} counts for {len(sources)} series.")
        require_output(sum(map(int.__mul__, counts, map(len, sources))) * len(schema.names))
        pasts = None if past_covariates is None else as_panel(past_covariates, "past_covariates")
        longer, added = schema.encode_ahead(sources, ahead, pasts, future_covariates)
        wanted, targets, covariates = np.flatnonzero(counts), [], []
        explained = model.explain(longer.shortened([len(index) for index in added]), wanted)
        makers = Twins.of_each(model, explained, noise, require_variation(variation))
        for i, maker in zip(wanted.tolist(), makers, strict=True):
            index = index_ahead(sources[i], len(added[i]))
            for made, start, first in draw(maker, longer.select(np.array([i])), counts[i]):
                stop = start + made.shape[1]
                own = made[:, first - start :]
                targets += schema.twins_like(sources[i], own, i, index[first:stop])
                if pasts:
                    covariates += schema.pasts_like(pasts[i % len(pasts)], made, index[start:stop])
        return targets, covariates if pasts else None
