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
from darts_timevae.models.series.training_twins import Piece, Rows, steps_ahead, training_twins
from darts_timevae.models.series.twins import Twins
from darts_timevae.training.modes import plain_torch

Twinned: TypeAlias = tuple[list[TimeSeries], list[TimeSeries] | None]
"""Twins, and the past covariates of each if their sources have some."""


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
    ) -> Twinned:
        """As `generate(series)`, but also return the past covariates that go with each twin.

        `n_series` may hold one count for each series.
        """
        sources, rng = as_panel(series), self._stream(random_state)
        counts = np.atleast_1d(np.asarray(n_series, object)).tolist()
        counts = [require_integer("n_series", count, 0) for count in counts]
        counts = counts if np.ndim(n_series) else counts * len(sources)
        if len(counts) != len(sources):
            raise ValueError(f"`n_series` holds {len(counts)} counts for {len(sources)} series.")
        pasts = None if past_covariates is None else as_panel(past_covariates, "past_covariates")
        made = self._twins(
            sources, counts, pasts, future_covariates, 0, noise, require_variation(variation),
            lambda maker, _, count: [Piece(maker.draw(count, rng), 0, 0)],
        ).values()  # fmt: skip
        covariates = [one for _, own in made for one in own or []]
        return [one for own, _ in made for one in own], covariates if pasts else None

    @plain_torch()
    def training_twins(
        self,
        sources: list[TimeSeries],
        counts: list[int],
        pasts: list[TimeSeries] | None,
        plans: list[TimeSeries] | None,
        *,
        reach: Sequence[int] | None,
        rows: Rows | None,
        variation: float,
        random_state: Seed,
    ) -> dict[int, Twinned]:
        """What `augment` adds, by the position of the source. It has checked the arguments.

        The twins have as many points as `counts` whole ones. They suit a forecaster's `rows`, and
        may outlast their source by the `reach` of its future covariates.
        """
        rng = self._stream(random_state)
        ahead = [steps_ahead(len(one), self._series.window, rows) for one in sources]
        ahead = ahead if reach is None else np.minimum(ahead, reach).tolist()
        return self._twins(
            sources, counts, pasts, plans, ahead, True, variation,
            lambda maker, longer, count: training_twins(maker, longer, count, rows, rng),
        )  # fmt: skip

    def _twins(
        self,
        sources: list[TimeSeries],
        counts: list[int],
        pasts: list[TimeSeries] | None,
        plans: SeriesLike | None,
        ahead: int | list[int],
        noise: bool,
        variation: float,
        draw: Callable[[Twins, Panel, int], Iterable[Piece]],
    ) -> dict[int, Twinned]:
        schema, model = self.schema, self._series
        require_output(sum(map(int.__mul__, counts, map(len, sources))) * len(schema.names))
        longer, added = schema.encode_ahead(sources, ahead, pasts, plans)
        wanted, twinned = np.flatnonzero(counts), dict[int, Twinned]()
        explained = model.explain(longer.shortened([len(index) for index in added]), wanted)
        makers = Twins.of_each(model, explained, noise, variation)
        for i, maker in zip(wanted.tolist(), makers, strict=True):
            index, targets, covariates = index_ahead(sources[i], len(added[i])), [], []
            for made, start, first in draw(maker, longer.select(np.array([i])), counts[i]):
                stop = start + made.shape[1]
                own = made[:, first - start :]
                targets += schema.twins_like(sources[i], own, i, index[first:stop])
                if pasts:
                    covariates += schema.pasts_like(pasts[i % len(pasts)], made, index[start:stop])
            twinned[i] = targets, covariates or None
        return twinned
