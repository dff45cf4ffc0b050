"""What a model remembers about the form of its data: series to a panel, and arrays to series."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae.data.calendar import Calendar
from darts_timevae.data.checks import SeriesLike, as_panel, values_by_name
from darts_timevae.data.codes import find_codes
from darts_timevae.data.output import dressed
from darts_timevae.data.panel import Panel
from darts_timevae.data.spans import Spans
from darts_timevae.data.statics import Statics, kind_of

MIN_OBSERVED = 8
MAX_COMPONENTS = 2_000
# Squares must stay finite and above 0 in float64, and samples finite in their own dtype.
MAX_MAGNITUDE = {"float32": 1e30, "float64": 1e100}
MIN_MAGNITUDE = 1e-100


@dataclass
class Schema:
    components: list[str]
    past: list[str]
    future: list[str]
    dtype: str
    calendar: Calendar
    hierarchy: dict[str, list[str]] | None
    statics: Statics
    past_codes: list[list[float]] = field(default_factory=list)  # Of each covariate that has codes
    future_codes: list[list[float]] = field(default_factory=list)
    kind_columns: list[str] = field(default_factory=list)  # Static covariates that series share
    kinds: list[list[Any]] = field(default_factory=list)  # The values that they take together
    spans: Spans = field(default_factory=lambda: Spans.whole(1, 1))

    @classmethod
    def fit(
        cls,
        series: SeriesLike | np.ndarray,
        past_covariates: SeriesLike | None,
        future_covariates: SeriesLike | None,
        fewest: int = MIN_OBSERVED,
        categorical: Sequence[str] = (),
        keep_identifiers: bool = False,
    ) -> tuple[Self, Panel, np.ndarray]:
        """Return the schema, the checked panel, and the static label of each series."""
        if isinstance(series, np.ndarray):
            if past_covariates is not None or future_covariates is not None:
                raise ValueError("Covariates need a time index. Pass `series` as TimeSeries.")
            schema, panel = cls._fit_array(series)
            labels = np.zeros(len(panel), np.int64)
        else:
            targets = as_panel(series)
            first = targets[0]
            past: list[str]
            future: list[str]
            past, future = (
                [] if covariates is None else as_panel(covariates, name)[0].components.tolist()
                for covariates, name in (
                    (past_covariates, "past_covariates"),
                    (future_covariates, "future_covariates"),
                )
            )
            names = first.components.tolist()
            _require_width(len(names) + len(past) + len(future))
            dtype = np.result_type(np.float32, *{one.dtype for one in targets}).name
            index = first.time_index
            calendar = Calendar(first.freq, index[0], index[-1], index.name)
            schema = cls(
                names, past, future, dtype, calendar, first.hierarchy, Statics([], np.ones(0))
            )
            panel = schema.encode(targets, past_covariates, future_covariates)
            schema._require_visible_conditions(panel)
            schema.statics, labels = Statics.fit(targets, names)
            if not keep_identifiers:
                schema.statics, labels = schema.statics.anonymised(labels)
            panel = schema._find_categories(targets, panel, list(categorical))
            start, end = pd.Index([panel.stamps.min(), panel.stamps.max()]).tolist()
            # Series may differ in their anchor, such as the day of the week.
            if not isinstance(calendar.freq, int):
                start = calendar.freq.rollforward(start)
            schema.calendar = replace(calendar, first=start, last=max(start, end))
        observed = int((~np.isnan(panel.values[:, : len(schema.components)])).any(axis=1).sum())
        if observed < fewest:
            raise ValueError(
                f"Too little data: `series` has {observed} observed points, and at least "
                f"{fewest} are needed. Pass longer or more series."
            )
        schema.spans = Spans.fit(panel, schema.calendar)[0]
        return schema, panel, labels

    def _find_categories(
        self, targets: list[TimeSeries], panel: Panel, declared: list[str]
    ) -> Panel:
        """Note the codes of the covariates and the kinds of series, and give `panel` its kinds."""
        if unknown := sorted(set(declared) - {*self.past, *self.future}):
            raise ValueError(
                f"`categorical_covariates` names {unknown}, but the covariates are "
                f"{self.past + self.future}. Name only those."
            )
        self.past_codes = find_codes(panel.values[:, len(self.components) :], self.past, declared)
        if panel.future is not None:
            self.future_codes = find_codes(panel.future, self.future, declared)
        self.kind_columns = self.statics.shared_columns()
        kinds = Counter(
            tuple(kind_of(one, self.kind_columns)) for one in targets if self.kind_columns
        )
        self.kinds = [list(kind) for kind, count in kinds.items() if count > 1]
        return replace(panel, kinds=self._kinds(targets))

    def _kinds(self, targets: list[TimeSeries]) -> np.ndarray | None:
        if not self.kinds:
            return None
        found = (kind_of(one, self.kind_columns) for one in targets)
        return np.array([self.kinds.index(kind) + 1 if kind in self.kinds else 0 for kind in found])

    @classmethod
    def _fit_array(cls, array: np.ndarray) -> tuple[Self, Panel]:
        if array.ndim != 3 or array.size == 0 or array.dtype.kind not in "fiub":
            raise ValueError(
                "An array must hold numbers in the shape (series, time, component), but this one "
                f"has shape {array.shape} and dtype {array.dtype}. Reshape it, or pass TimeSeries."
            )
        count, length, width = array.shape
        _require_width(width)
        dtype = "float32" if array.dtype in (np.float16, np.float32) else "float64"
        statics = Statics([{}], np.array([count]))
        names = [str(j) for j in range(width)]
        schema = cls(names, [], [], dtype, Calendar(1, 0, length - 1), None, statics)
        values = np.ma.filled(array.reshape(-1, width).astype(np.float64), np.nan)
        panel = Panel(values, np.tile(np.arange(length), count), np.arange(count + 1) * length)
        schema._require_values(panel)
        return schema, panel

    @property
    def names(self) -> list[str]:
        """The columns of a panel: targets, then past covariates."""
        return self.components + self.past

    @property
    def precision(self) -> float:
        return float(np.finfo(self.dtype).eps)

    def sums(self) -> dict[int, list[int]]:
        """The hierarchy, as the bottom-level columns under each total."""
        parents = self.hierarchy or {}
        totals = {parent for above in parents.values() for parent in above}
        sums: dict[int, list[int]] = {}
        for leaf in (name for name in parents if name not in totals):
            above, pending = set[str](), list(parents[leaf])
            while pending:
                if (name := pending.pop()) not in above:
                    above.add(name)
                    pending += parents.get(name, [])
                    sums.setdefault(self.components.index(name), []).append(
                        self.components.index(leaf)
                    )
        return sums

    def encode(
        self,
        targets: list[TimeSeries],
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
    ) -> Panel:
        """Check series against the schema and lay them end to end."""
        indexes = []
        for i, one in enumerate(targets):
            self.require_frequency(one, f"`series[{i}]`")
            indexes.append(one.time_index)
        values = np.concatenate(
            [self.target_values(one, f"`series[{i}]`") for i, one in enumerate(targets)],
            dtype=np.float64,
        )
        past = self._covariates("past_covariates", self.past, past_covariates, indexes)
        panel = Panel(
            values if past is None else np.hstack([values, past]),
            np.concatenate([index.to_numpy() for index in indexes]),
            np.append(0, np.cumsum([len(index) for index in indexes])),
            self.encode_future(future_covariates, indexes),
            self._kinds(targets),
        )
        self._require_values(panel)
        return panel

    def encode_ahead(
        self,
        targets: list[TimeSeries],
        n: int | Sequence[int],
        past_covariates: SeriesLike | None,
        future_covariates: SeriesLike | None,
    ) -> tuple[Panel, list[pd.Index]]:
        """As `encode`, with `n` unobserved steps after each series. Also return their indexes."""
        past = self.encode(targets, past_covariates, future_covariates)
        counts = np.broadcast_to(n, len(targets))
        added, previous = list[pd.Index](), None
        for one, count in zip(targets, counts.tolist(), strict=True):
            axis = Calendar(one.freq, one.end_time(), one.end_time(), one.time_index.name)
            if (axis, count) == previous:  # Listing dates takes longer than forecasting them.
                added.append(added[-1])
            else:
                added.append(axis.index(axis.last, count + 1)[1:] if count else one.time_index[:0])
            previous = axis, count
        at = np.repeat(past.bounds[1:], counts)
        future = self.encode_future(future_covariates, added)
        panel = Panel(
            np.insert(past.values, at, np.nan, axis=0),
            np.insert(past.stamps, at, np.concatenate([index.to_numpy() for index in added])),
            past.bounds + np.append(0, counts.cumsum()),
            None
            if future is None or past.future is None
            else np.insert(past.future, at, future, 0),
            past.kinds,
        )
        return panel, added

    def target_values(self, series: TimeSeries, label: str) -> np.ndarray:
        return values_by_name(series, self.components, label)

    def encode_future(
        self, future_covariates: SeriesLike | None, indexes: Sequence[pd.Index]
    ) -> np.ndarray | None:
        future = self._covariates("future_covariates", self.future, future_covariates, indexes)
        if future is None:
            return None
        for row, column in np.argwhere(~(np.abs(future) < MAX_MAGNITUDE["float64"]))[:1]:
            ends = np.cumsum([len(index) for index in indexes])
            i = int(np.searchsorted(ends, row, "right"))
            raise ValueError(
                f"`future_covariates` of series {i} is {future[row, column]} in component "
                f"'{self.future[column]}' at {indexes[i][row - ends[i]]}. Conditions must be "
                "known: fill in the true value."
            )
        return future

    def _covariates(
        self, name: str, names: list[str], given: SeriesLike | None, indexes: Sequence[pd.Index]
    ) -> np.ndarray | None:
        """Cut covariates to the given spans, so that nothing beyond them is ever read."""
        if given is None and not names:
            return None
        if given is None:
            raise ValueError(f"The model was fitted with `{name}` {names}. Pass them here too.")
        if not names:
            raise ValueError(f"The model was fitted without `{name}`. Leave them out, or refit.")
        covariates = as_panel(given, name)
        if len(covariates) not in (1, len(indexes)):
            raise ValueError(
                f"`{name}` holds {len(covariates)} series for {len(indexes)} targets. "
                "Pass one for each, or one for all."
            )
        blocks = []
        for i, index in enumerate(indexes):
            one, label = covariates[i % len(covariates)], f"`{name}[{i % len(covariates)}]`"
            self.require_frequency(one, label)
            own = one.time_index
            start = int(own.searchsorted(index[0])) if len(index) else 0
            if not np.array_equal(own.to_numpy()[start : start + len(index)], index.to_numpy()):
                raise ValueError(
                    f"{label} ({names}) runs from {own[0]} to {own[-1]}, which does not cover "
                    f"every step of series {i}, from {index[0]} to {index[-1]}. Extend it, or "
                    "cut the series."
                )
            blocks.append(values_by_name(one, names, label)[start : start + len(index)])
        return np.concatenate(blocks, dtype=np.float64)

    def require_frequency(self, series: TimeSeries, label: str) -> None:
        if not self.calendar.accepts(series.freq):
            expected = getattr(self.calendar.freq, "freqstr", self.calendar.freq)
            raise ValueError(
                f"{label} has frequency {series.freq_str}, but the first training series has "
                f"{expected}. Resample it, or fit one model per frequency."
            )

    def _require_values(self, panel: Panel) -> None:
        size = np.fmax.reduceat(np.abs(panel.values), panel.bounds[:-1])
        most = MAX_MAGNITUDE[self.dtype]
        for i, j in np.argwhere(~(size < most) | ((size > 0) & (size < MIN_MAGNITUDE)))[:1]:
            name = "series" if j < len(self.components) else "past_covariates"
            if np.isnan(size[i, j]):
                fault, remedy = "all NaN", "Leave the series or the component out"
            elif size[i, j] < MIN_MAGNITUDE:
                fault, remedy = f"smaller than {MIN_MAGNITUDE:g} throughout", "Rescale it"
            else:
                fault = f"infinite or beyond {most:g}"
                remedy = "Rescale it, or replace such values with NaN if they are unknown"
            raise ValueError(f"`{name}[{i}]` is {fault} in component '{self.names[j]}'. {remedy}.")

    def _require_visible_conditions(self, panel: Panel) -> None:
        if panel.future is None:
            return
        for name, size in zip(self.future, np.abs(panel.future).max(0), strict=True):
            if 0 < size < MIN_MAGNITUDE:
                raise ValueError(
                    f"`future_covariates` is smaller than {MIN_MAGNITUDE:g} throughout in "
                    f"component '{name}'. Rescale it."
                )

    def like(
        self,
        template: TimeSeries,
        values: np.ndarray,
        metadata: dict[str, Any] | None = None,
        index: pd.Index | None = None,
    ) -> TimeSeries:
        """Dress (time, panel column[, sample]) `values` as the target series `template`."""
        return dressed(template, self.components, np.atleast_3d(values)[None], metadata, index)[0]

    def twins_like(
        self, template: TimeSeries, twins: np.ndarray, source: int, index: pd.Index
    ) -> list[TimeSeries]:
        """As `like` for (twin, time, panel column) values, which are marked as twins."""
        marks = {"synthetic": True, "source": source}
        return dressed(template, self.components, twins[..., None], marks, index)

    def pasts_like(
        self, template: TimeSeries, twins: np.ndarray, index: pd.Index
    ) -> list[TimeSeries]:
        """As `twins_like`, for the past covariates among the panel's columns."""
        values = twins[:, :, len(self.components) :, None]
        return dressed(template, self.past, values, {"synthetic": True}, index)

    def state(self) -> dict[str, Any]:
        parts = {"statics": self.statics.state(), "spans": vars(self.spans)}
        return vars(self) | {"calendar": self.calendar.state(), **parts}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        if state["dtype"] not in MAX_MAGNITUDE:
            raise ValueError(f"{state['dtype']!r} is not the dtype of a series.")
        calendar, statics = Calendar.restore(state["calendar"]), Statics(**state["statics"])
        fields: dict[str, Any] = state | {"calendar": calendar, "statics": statics}
        if "spans" in state:
            fields["spans"] = Spans(**state["spans"])
        else:  # Before format version 3, files tell only the span of all series together.
            fields["spans"] = Spans.whole(int(statics.counts.sum()), calendar.span)
        return cls(**fields)


def _require_width(count: int) -> None:
    if count > MAX_COMPONENTS:
        raise ValueError(
            f"The data has {count:,} components, above the limit of {MAX_COMPONENTS:,}. If they "
            "are separate series, pass them as a list."
        )
