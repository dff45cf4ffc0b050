"""A checked request for new series: how many, on which dates, and under which conditions."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from darts import TimeSeries

from darts_timevae.data.checks import SeriesLike, as_panel, require_integer
from darts_timevae.data.output import series_like
from darts_timevae.data.panel import Panel
from darts_timevae.data.schema import Schema
from darts_timevae.data.statics import StaticRequest, as_request

MAX_OUTPUT = 500_000_000


@dataclass
class Request:
    """Series `i` takes `length` steps, beginning `offsets[i]` steps after `start`."""

    schema: Schema
    start: Any
    offsets: np.ndarray
    length: int
    dated: bool  # If not, a model may move each series to a date of the training span that suits it
    future: np.ndarray | None  # (plan, time, covariate), with one plan in all or one per series
    statics: dict[str, Any]
    allowed: np.ndarray  # The static labels that fit `statics`
    lives: np.ndarray | None = None  # For a whole panel, from `Spans.draw`. Series are cut to them.

    @classmethod
    def for_series(
        cls,
        schema: Schema,
        count: int,
        window: int,
        length: int | None,
        start: Any,
        future_covariates: SeriesLike | None,
        static_covariates: StaticRequest | None,
        rng: np.random.Generator,
    ) -> Self:
        """Series of one length, which is that of the plans or else one `window` by default."""
        calendar, plans = schema.calendar, _plans(schema, future_covariates)
        if plans:
            start = max(plan.start_time() for plan in plans) if start is None else start
            if length is None:
                first = calendar.index(start, 1)[0]
                length = max(min(int((plan.time_index >= first).sum()) for plan in plans), 1)
        length = require_integer("length", window if length is None else length, 1)
        require_output(count * length * len(schema.names))
        dated = start is not None
        index = calendar.index(start if dated else calendar.first, length)
        offsets = rng.integers(1 if dated else max(calendar.span - length, 0) + 1, size=count)
        future = schema.encode_future(plans, [index] * (count if plans and len(plans) > 1 else 1))
        if future is not None:
            future = future.reshape(-1, length, future.shape[1])
        statics = as_request(static_covariates)
        allowed = schema.statics.matching(statics)
        return cls(schema, index[0], offsets, length, dated, future, statics, allowed)

    @classmethod
    def for_panel(
        cls,
        schema: Schema,
        count: int,
        future_covariates: SeriesLike | None,
        static_covariates: StaticRequest | None,
        rng: np.random.Generator,
    ) -> Self:
        """Series that begin and end as the training series do, each within its plan."""
        calendar, plans = schema.calendar, _plans(schema, future_covariates)
        require_output(count * int(schema.spans.means[:, 1].max()) * len(schema.names))
        lives = schema.spans.draw(count, rng)
        if plans and len(plans) in (1, count):
            ends = np.array([plan.time_index[[0, -1]].to_numpy() for plan in plans]).T
            first, last = np.broadcast_to(
                calendar.position(ends).clip(max=calendar.span - 1), (2, count)
            )
            lives[:, np.lexsort((first, last - first))] = lives[:, np.lexsort(lives[1:])]
            if len(plans) > 1:
                lives[2] = np.minimum(lives[2], last - first + 1)
                lives[1] = lives[1].clip(first, last + 1 - lives[2])
        _, offsets, lengths = lives
        length, statics = int(lengths.max()), as_request(static_covariates)
        allowed = schema.statics.matching(statics)
        request = cls(schema, calendar.first, offsets, length, True, None, statics, allowed, lives)
        future = schema.encode_future(plans, request._indexes() if plans else [])
        if future is not None:
            steps = np.minimum(np.arange(length), lengths[:, None] - 1)
            request.future = future[(lengths.cumsum() - lengths)[:, None] + steps]
        return request

    def __len__(self) -> int:
        return len(self.offsets)

    def part(self, series: slice) -> "Request":
        future = self.future
        if future is not None and len(future) > 1:
            future = future[series]
        lives = None if self.lives is None else self.lives[:, series]
        return replace(self, offsets=self.offsets[series], future=future, lives=lives)

    def conditions(self) -> Panel:
        """The stamps and future covariates of the series, as a panel without values."""
        rows = self.offsets[:, None] + np.arange(self.length)
        future = self.future
        if future is not None:
            future = np.broadcast_to(future, (*rows.shape, future.shape[2])).reshape(rows.size, -1)
        bounds = np.arange(len(rows) + 1) * self.length
        stamps = self.schema.calendar.stamps(self.start, rows.ravel())
        return Panel(np.empty((rows.size, 0)), stamps, bounds, future)

    def first_stamps(self) -> np.ndarray:
        return self.schema.calendar.stamps(self.start, self.offsets)

    def redate(self, series: slice, offsets: np.ndarray) -> None:
        if not self.dated:
            self.offsets[series] = offsets.clip(0, max(self.schema.spans.end - self.length, 0))

    def draw_lives(self, rng: np.random.Generator) -> np.ndarray:
        """As `Spans.draw`. Series without dates are moved into their lives."""
        if self.lives is not None:
            return self.lives
        lives = self.schema.spans.draw(len(self), rng)
        self.redate(slice(None), lives[1] + rng.integers((lives[2] - self.length).clip(0) + 1))
        return lives

    def draw_labels(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Labels as frequent as in training, for models that do not learn which one fits."""
        if self.statics:
            raise ValueError("This model cannot generate for `static_covariates`. Use TimeVAE().")
        counts = self.schema.statics.counts
        return rng.choice(len(counts), count, p=counts / counts.sum())

    def deliver(
        self, values: np.ndarray, labels: np.ndarray, rng: np.random.Generator
    ) -> list[TimeSeries]:
        """Dress (series, time, component) values as series marked synthetic."""
        indexes, statics = self._indexes(), self.schema.statics
        patterns = {
            label: TimeSeries(
                indexes[0],
                values[0, : len(indexes[0])],
                components=self.schema.components,
                static_covariates=statics.table(label, self.statics),
                hierarchy=self.schema.hierarchy,
                metadata={"synthetic": True},
                copy=False,
            )
            for label in np.unique(labels).tolist()
        }
        series = [
            series_like(patterns[label], index, one[: len(index)])
            for one, index, label in zip(values[..., None], indexes, labels.tolist(), strict=True)
        ]
        statics.measure(series, labels, self.statics, rng)
        statics.number(series, 0)
        return series

    def deliver_past(self, values: np.ndarray, targets: list[TimeSeries]) -> list[TimeSeries]:
        """Dress (series, time, covariate) values as the past covariates of `targets`."""
        first = TimeSeries(
            targets[0].time_index,
            values[0, : len(targets[0])],
            components=self.schema.past,
            metadata={"synthetic": True},
        )
        pairs = zip(targets, values[..., None], strict=True)
        return [series_like(first, target.time_index, one[: len(target)]) for target, one in pairs]

    def _indexes(self) -> list[Any]:
        offsets, which = np.unique(self.offsets, return_inverse=True)
        shared = self.schema.calendar.indexes(self.start, offsets, self.length)
        indexes = [shared[k] for k in which.tolist()]
        if self.lives is None:
            return indexes
        return [index[:n] for index, n in zip(indexes, self.lives[2].tolist(), strict=True)]


def require_output(count: int) -> None:
    if count > MAX_OUTPUT:
        raise ValueError(
            f"That is {count:,} values at once, above the limit of {MAX_OUTPUT:,}. "
            "Ask for fewer, or stream new series with `generate_batches`."
        )


def _plans(schema: Schema, future_covariates: SeriesLike | None) -> list[TimeSeries] | None:
    if future_covariates is None:
        return None
    plans = as_panel(future_covariates, "future_covariates")
    for i, plan in enumerate(plans):
        schema.require_frequency(plan, f"`future_covariates[{i}]`")
    return plans
