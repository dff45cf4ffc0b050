"""A checked request for new series: how many, on which dates, and under which conditions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from darts import TimeSeries

from darts_timevae.data.checks import SeriesLike, as_panel, require_integer
from darts_timevae.data.panel import Panel
from darts_timevae.data.patterns import patterned
from darts_timevae.data.schema import Schema
from darts_timevae.data.statics import StaticRequest, as_request

MAX_OUTPUT = 500_000_000


@dataclass
class Order:
    """Series `i` takes `length` steps, beginning `offsets[i]` steps after `start`."""

    schema: Schema
    start: Any
    offsets: np.ndarray
    length: int
    leeway: int  # The largest offset that a model may move a series to. 0 if dates were given.
    future: np.ndarray | None  # (plan, time, covariate), with one plan in all or one per series
    request: dict[str, Any]
    allowed: np.ndarray  # The static labels that fit `request`

    def __len__(self) -> int:
        return len(self.offsets)

    def part(self, series: slice) -> "Order":
        future = self.future
        if future is not None and len(future) > 1:
            future = future[series]
        return replace(self, offsets=self.offsets[series], future=future)

    def conditions(self) -> Panel:
        """The stamps and future covariates of the series, as a panel without values."""
        rows = self.offsets[:, None] + np.arange(self.length)
        future = self.future
        if future is not None:
            future = np.broadcast_to(future, (*rows.shape, future.shape[2])).reshape(rows.size, -1)
        bounds = np.arange(len(rows) + 1) * self.length
        stamps = self.schema.calendar.stamps(self.start, rows.ravel())
        return Panel(np.empty((rows.size, 0)), stamps, bounds, future)

    def redate(self, series: slice, offsets: np.ndarray) -> None:
        self.offsets[series] = offsets.clip(0, self.leeway)

    def draw_labels(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Labels as frequent as in training, for models that do not learn which one fits."""
        if self.request:
            raise ValueError("This model cannot generate for `static_covariates`. Use TimeVAE().")
        counts = self.schema.statics.counts
        return rng.choice(len(counts), count, p=counts / counts.sum())

    def deliver(self, values: np.ndarray, labels: np.ndarray) -> list[TimeSeries]:
        """Dress (series, time, component) values as series marked synthetic."""
        offsets, which = np.unique(self.offsets, return_inverse=True)
        indexes = self.schema.calendar.indexes(self.start, offsets, self.length)
        patterns = {
            label: TimeSeries(
                indexes[0],
                values[0],
                components=self.schema.components,
                static_covariates=self.schema.statics.table(label, self.request),
                hierarchy=self.schema.hierarchy,
                metadata={"synthetic": True},
                copy=False,
            )
            for label in np.unique(labels).tolist()
        }
        return [
            patterned(patterns[label], indexes[k], one)
            for one, k, label in zip(
                values[..., None], which.tolist(), labels.tolist(), strict=True
            )
        ]

    def deliver_past(self, values: np.ndarray, targets: list[TimeSeries]) -> list[TimeSeries]:
        """Dress (series, time, covariate) values as the past covariates of `targets`."""
        first = TimeSeries(
            targets[0].time_index,
            values[0],
            components=self.schema.past,
            metadata={"synthetic": True},
        )
        pairs = zip(targets, values[..., None], strict=True)
        return [patterned(first, target.time_index, one) for target, one in pairs]


def require_output(count: int) -> None:
    if count > MAX_OUTPUT:
        raise ValueError(
            f"That is {count:,} values at once, above the limit of {MAX_OUTPUT:,}. "
            "Ask for fewer, or stream new series with `generate_batches`."
        )


def place_order(
    schema: Schema,
    count: int,
    window: int,
    length: int | None,
    start: Any,
    future_covariates: SeriesLike | None,
    static_covariates: StaticRequest | None,
    rng: np.random.Generator,
) -> Order:
    calendar, plans = schema.calendar, None
    if future_covariates is not None:
        plans = as_panel(future_covariates, "future_covariates")
        for i, plan in enumerate(plans):
            schema.require_frequency(plan, f"`future_covariates[{i}]`")
        start = max(plan.start_time() for plan in plans) if start is None else start
        if length is None:
            first = calendar.index(start, 1)[0]
            length = max(min(int((plan.time_index >= first).sum()) for plan in plans), 1)
    length = require_integer("length", window if length is None else length, 1)
    require_output(count * length * len(schema.names))
    leeway = max(calendar.span - length, 0) if start is None else 0
    index = calendar.index(calendar.first if start is None else start, length)
    offsets = rng.integers(leeway + 1, size=count)
    future = schema.encode_future(plans, [index] * (count if plans and len(plans) > 1 else 1))
    if future is not None:
        future = future.reshape(-1, length, future.shape[1])
    request = as_request(static_covariates)
    allowed = schema.statics.matching(request)
    return Order(schema, index[0], offsets, length, leeway, future, request, allowed)
