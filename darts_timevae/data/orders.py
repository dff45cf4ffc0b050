"""A checked request for new series: how many, on which dates, and under which conditions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae.data.checks import SeriesLike, as_panel, require_integer
from darts_timevae.data.panel import Panel
from darts_timevae.data.schema import Schema
from darts_timevae.data.statics import StaticRequest, as_request

MAX_OUTPUT = 500_000_000


@dataclass
class Order:
    """Series `i` takes `length` steps of `index`, from position `offsets[i]`."""

    schema: Schema
    index: pd.Index
    offsets: np.ndarray
    length: int
    undated: bool  # Whether no start was asked for, so that a model may move `offsets`
    future: np.ndarray | None  # (plan, time, covariate), with one plan in all or one per series
    request: dict[str, Any]
    allowed: np.ndarray  # The static labels that fit `request`

    def __len__(self) -> int:
        return len(self.offsets)

    def conditions(self, series: slice) -> Panel:
        """The stamps and future covariates of some of the series, as a panel without values."""
        rows = self.offsets[series, None] + np.arange(self.length)
        future = self.future
        if future is not None:
            future = np.broadcast_to(future, (len(self), *future.shape[1:]))[series]
            future = future.reshape(rows.size, -1)
        bounds = np.arange(len(rows) + 1) * self.length
        return Panel(np.empty((rows.size, 0)), self.index.to_numpy()[rows.ravel()], bounds, future)

    def redate(self, series: slice, offsets: np.ndarray) -> None:
        if self.undated:
            self.offsets[series] = offsets.clip(0, len(self.index) - self.length)

    def draw_labels(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Labels as frequent as in training, for models that do not learn which one fits."""
        if self.request:
            raise ValueError("This model cannot generate for `static_covariates`. Use TimeVAE().")
        counts = self.schema.statics.counts
        return rng.choice(len(counts), count, p=counts / counts.sum())

    def deliver(self, values: np.ndarray, labels: np.ndarray) -> list[TimeSeries]:
        """Dress (series, time, component) values as series marked synthetic."""
        components = pd.Index(self.schema.components)
        indexes = {at: self.index[at : at + self.length] for at in np.unique(self.offsets).tolist()}
        tables = {k: self.schema.statics.table(k, self.request) for k in np.unique(labels).tolist()}
        return [
            TimeSeries(
                indexes[offset],
                one,
                components=components,
                static_covariates=None if (table := tables[label]) is None else table.copy(),
                hierarchy=self.schema.hierarchy,
                metadata={"synthetic": True},
                copy=False,
            )
            for one, offset, label in zip(
                values, self.offsets.tolist(), labels.tolist(), strict=True
            )
        ]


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
        start = max(plan.start_time() for plan in plans) if start is None else start
        if length is None:
            first = calendar.index(start, 1)[0]
            length = max(min(int((plan.time_index >= first).sum()) for plan in plans), 1)
    length = require_integer("length", window if length is None else length, 1)
    require_output(count * length * len(schema.names))
    if start is None:
        spare = max(calendar.span - length, 0)
        index = calendar.index(calendar.first, length + spare)
        offsets = rng.integers(spare + 1, size=count)
    else:
        index, offsets = calendar.index(start, length), np.zeros(count, np.int64)
    future = schema.encode_future(plans, [index] * (count if plans and len(plans) > 1 else 1))
    if future is not None:
        future = future.reshape(-1, length, future.shape[1])
    request = as_request(static_covariates)
    return Order(
        schema,
        index,
        offsets,
        length,
        start is None,
        future,
        request,
        schema.statics.matching(request),
    )
