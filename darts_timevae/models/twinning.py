"""Twins as users get them: from checked series to dressed ones."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from darts import TimeSeries

from darts_timevae.data.checks import SeriesLike
from darts_timevae.data.output import index_ahead
from darts_timevae.data.panel import Panel
from darts_timevae.data.request import require_output
from darts_timevae.models.series.model import SeriesModel
from darts_timevae.models.series.training_twins import Piece
from darts_timevae.models.series.twins import Twins

Twinned: TypeAlias = tuple[list[TimeSeries], list[TimeSeries] | None]
"""Twins, and the past covariates of each if their sources have some."""


def twins_of(
    model: SeriesModel,
    sources: list[TimeSeries],
    counts: list[int],
    pasts: list[TimeSeries] | None,
    plans: SeriesLike | None,
    ahead: int | list[int],
    noise: bool,
    variation: float,
    draw: Callable[[Twins, Panel, int], Iterable[Piece]],
) -> dict[int, Twinned]:
    """Return `counts` twins by the position of their source. They may run `ahead` of it."""
    schema = model.schema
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
