"""Twins to train on, most of which go on past the end of their source.

A forecaster never sees a training row at the very point from which it must forecast. These twins
give it such rows, with the series-level model's own forecast as what comes next, and rows from the
steps after that point, for when it is used later without another fit.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from darts_timevae.data.marginals import few
from darts_timevae.data.panel import Panel
from darts_timevae.models.series.occurrence import is_sparse
from darts_timevae.models.series.surprises import in_own_units, redraw
from darts_timevae.models.series.twins import Twins
from darts_timevae.models.variation import draw_variation

# Whole twins show what is typical of a series at any time. These are their rows per short twin,
# and their share of the twins for an unknown forecaster.
_WHOLE_ROWS, _WHOLE_TWINS = 0.25, 0.25
_MOST_PER_WHOLE = 6  # Each series costs Darts time, however short it is.
_AT_THE_END = 0.65  # The share of short twins whose forecast starts where their source ends
_LATER = 1.5  # The others start up to so many horizons after that.
# How much of the real residual and noise is drawn anew, and of `variation` is applied.
_AT_THE_END_NEW, _ELSEWHERE_NEW = 0.2, 0.6
_UNKNOWN_SPREAD = 0.85  # Of the forecast, where it is not known what the forecaster needs
_PROBABILISTIC_SPREAD = 1.2  # A forecaster's own errors add to those that it is shown.
_GROSS = 20  # Standard units. A value further out is mistyped, and must not recur in every twin.
_WINDOWS_AHEAD = 4  # For an unknown forecaster. Further on, the model's forecast says little.


class Rows(NamedTuple):
    """The training rows of a forecaster."""

    span: int  # The steps of the target that one row takes
    horizon: int  # How many of them are forecast
    lookback: int  # The steps before those that any input reads
    probabilistic: bool


class Piece(NamedTuple):
    """Twins on the same dates. Steps count from the start of their source."""

    values: np.ndarray  # (twin, step, component)
    start: int
    target_start: int  # Past covariates may be needed from further back than the target.


def steps_ahead(length: int, window: int, rows: Rows | None) -> int:
    """How far twins would go on, if future covariates allow it."""
    if rows is None:
        return min(length // 2, _WINDOWS_AHEAD * window)
    return rows.horizon + int(np.ceil(_LATER * rows.horizon))


def training_twins(
    twins: Twins, longer: Panel, count: int, rows: Rows | None, rng: np.random.Generator
) -> Iterator[Piece]:
    """Yield as many points as `count` whole twins have.

    `longer` is the source with the unobserved steps after it. Without `rows`, each twin is as
    long as its source, so that any forecaster that can train on that can train on it.
    """
    n, parts, targets = len(twins.source.values), twins.parts, twins.model.targets
    # Where a series keeps returning to one level, that level is what a forecaster must learn.
    moving, chance = parts.trend.var(0), np.square(parts.chance.size).mean(0)
    twins.variation *= np.sqrt(np.max((moving / np.maximum(moving + chance, 1e-300))[:targets]))
    # Of a target with a few states, the model's forecast is a poorer guide than its past.
    states = any(
        j < targets and known[0] < known[-1] and few(known) and not is_sparse(known)
        for j, known in twins.marginals.items()
    )
    whole, ends = _share_out(count, n, 0 if states else len(longer.values) - n, rows)
    if whole:
        yield Piece(twins.draw(whole, rng), 0, 0)
    if not len(ends):
        return
    span = n if rows is None else rows.span
    start = 0 if rows is None else max(n - rows.lookback, 0)
    made = _continued(twins, longer, ends, rows, rng)
    for end in np.unique(ends).tolist():
        yield Piece(made[ends == end, start : n + end], start, n + end - span)


def _share_out(count: int, n: int, ahead: int, rows: Rows | None) -> tuple[int, np.ndarray]:
    """The number of whole twins, and how far past the source each of the others ends."""
    if rows is None and ahead:
        whole = int(np.ceil(_WHOLE_TWINS * count))
        return whole, np.full(count - whole, ahead)
    if rows is None or ahead < rows.horizon or n < rows.span:
        return count, np.zeros(0, int)
    each = n / rows.span  # Short twins with the points of a whole one
    by_rows, by_cost = _WHOLE_ROWS * each / (n - rows.span + 1), 1 - _MOST_PER_WHOLE / each
    whole = int(np.clip(round(count * max(by_rows, by_cost)), 1, count))
    short = round((count - whole) * each)
    later = np.linspace(rows.horizon + 1, ahead, int((1 - _AT_THE_END) * short)).round()
    return whole, np.append(
        np.full(short - len(later), rows.horizon), later.clip(max=ahead)
    ).astype(int)


def _continued(
    twins: Twins, longer: Panel, ends: np.ndarray, rows: Rows | None, rng: np.random.Generator
) -> np.ndarray:
    """Return (twin, step, component) values over all of `longer`, of which `ends` count."""
    model, parts, count = twins.model, twins.parts, len(ends)
    ahead = len(longer.values) - len(parts.adjusted)
    spread, new = np.full((count, ahead, 1), _UNKNOWN_SPREAD), np.full(count, _ELSEWHERE_NEW)
    if rows is not None:
        # A point forecaster learns the median better from the median itself than from draws.
        forecast = np.arange(ahead)[:, None] >= (ends - rows.horizon)[:, None, None]
        spread = np.where(forecast, _PROBABILISTIC_SPREAD * rows.probabilistic, 1.0)
        new[ends == rows.horizon] = _AT_THE_END_NEW
    own = np.vstack([parts.adjusted, longer.values[-ahead:]])
    # The median of sparse demand is 0, which would teach a forecaster to expect no sales.
    sparse = np.array([is_sparse(column[~np.isnan(column)]) for column in parts.adjusted.T])
    future = model.continued(longer.with_values(own), parts, np.where(sparse, 1.0, spread), rng)

    steady, share = parts.trend + parts.seasonality, new[:, None, None]
    fresh = in_own_units(share * redraw(parts.chance, count, model.cycle, rng), parts.chance)
    known, odd = parts.filled, np.abs(parts.chance.outliers) > _GROSS
    past = steady + np.sqrt(1 - share**2) * (np.where(odd, parts.signal, known) - steady) + fresh
    gains = draw_variation(twins.variation, count, rng)
    gains = gains._replace(size=gains.size**new, shift=gains.shift * new)
    adjusted = twins.resized(np.concatenate([past, future], axis=1), gains, rng)
    adjusted = np.where(sparse, np.hstack([np.broadcast_to(known, past.shape), future]), adjusted)
    return twins.finished(adjusted, model.known(longer), None, rng)
