"""Series to rows, in the layout of the table that they came from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae.data.checks import SeriesLike
from darts_timevae.storage import PathLike
from darts_timevae.tables.absent import is_absent
from darts_timevae.tables.dates import calendar_parts, part_of
from darts_timevae.tables.grid import on_day
from darts_timevae.tables.saving import save_frames
from darts_timevae.tables.table import SERIES_ID, TWIN_OF, Layout, Table

LEVELS = (80, 95)


def write_table(
    series: SeriesLike,
    path: PathLike | None = None,
    *,
    like: Table | None = None,
    past_covariates: SeriesLike | None = None,
    future_covariates: SeriesLike | None = None,
    levels: Sequence[float] = LEVELS,
) -> pd.DataFrame:
    """Return series as one table, and save it if there is a `path`.

    Real series and their forecasts keep their ids. A new series is named ``synthetic_1``, and a
    twin of ``007`` is ``007_twin_1``, with its source in the column ``twin_of``.

    Parameters
    ----------
    series
        One series or a sequence of them.
    path
        A ``.csv``, ``.tsv``, ``.csv.gz``, ``.xlsx`` or ``.parquet`` file to write or replace.
    like
        The result of `read_table`, whose columns and opening hours the table gets.
    past_covariates, future_covariates
        To write beside the values: one for each series, or one for all.
    levels
        Series with samples are written as their median, and the bounds of these intervals in
        percent, in columns such as ``sold_low_80`` and ``sold_high_80``.

    Examples
    --------
    >>> write_table(model.generate(n_series=5), "synthetic.csv")
    """
    panel, pasts, futures = (
        [given] if isinstance(given, TimeSeries) else list(given or [])
        for given in (series, past_covariates, future_covariates)
    )
    if not panel or not all(isinstance(one, TimeSeries) for one in panel + pasts + futures):
        raise TypeError("`series` and its covariates must each be a TimeSeries or a list of them.")
    if {len(pasts), len(futures)} - {0, 1, len(panel)}:
        raise ValueError(f"Pass one covariate series for all {len(panel)} series, or one for each.")
    if not all(0 < level < 100 for level in levels):
        raise ValueError(f"`levels` are percentages between 0 and 100, not {levels}.")
    if path and like and Path(path).resolve() == like.path:
        raise ValueError(f"{path} is the file that `like` was read from. Name another.")
    names = [list(some[0].components) if some else [] for some in (panel, pasts, futures)]
    statics = () if (table := panel[0].static_covariates) is None else table.columns
    layout = like.layout if like else wide_layout(panel[0].time_index.name, list(statics), *names)
    # The caller's own numbers are never rounded: a forecast of a count need not be whole.
    fractions = {
        name
        for one in panel + pasts + futures
        for name in one.components[(one.all_values(copy=False) % 1 > 0).any(axis=(0, 2))]
    }
    layout = replace(layout, whole=[name for name in layout.whole if name not in fractions])
    frame = Rows(layout, levels).of(panel, pasts, futures)
    if path:
        save_frames(Path(path), [frame])
    return frame


def wide_layout(
    time_name: Any, statics: list[str], values: list[str], past: list[str], future: list[str]
) -> Layout:
    """Return a layout for series that did not come from a table."""
    time = [_unused(str(time_name or "time"), values + past + future)]
    statics = [name for name in statics if name not in time + values + past + future]
    return Layout(time + statics + values + past + future, values, time, [], statics, future, past)


class Rows:
    """Turns series into rows, and numbers the synthetic ones on from one batch to the next."""

    def __init__(self, layout: Layout, levels: Sequence[float] = LEVELS) -> None:
        self.layout, self.levels, self.counts = layout, levels, Counter[Any]()
        self._series_id, self._twin_of = (_unused(n, layout.order) for n in (SERIES_ID, TWIN_OF))

    def of(self, panel: list[TimeSeries], pasts: Any = None, futures: Any = None) -> pd.DataFrame:
        layout, lengths = self.layout, [len(one) for one in panel]
        times = np.concatenate([one.time_index.to_numpy() for one in panel])
        columns = self._values(panel, layout.values, panel) | self._times(times)
        empty = np.isnan([columns[name] for name in layout.values]).all(axis=0)
        for names, given in ((layout.past, pasts), (layout.future, futures)):
            columns |= (
                self._values(given * (len(panel) // len(given)), names, panel) if given else {}
            )
        mixed = any((one.metadata or {}).get("synthetic") for one in panel)
        mixed |= len(panel) > 1 and not layout.ids
        labels = pd.DataFrame([self._labels(one, mixed) for one in panel])
        columns |= {name: cells.array.repeat(lengths) for name, cells in labels.items()}
        frame = pd.DataFrame(columns)
        whole = [n for name in layout.whole for n in (name, *self.bounds(name))]
        for name in set(whole) & set(frame.select_dtypes("float")):
            frame[name] = frame[name].round().astype("Int64")
        for name in set(layout.categories) & set(frame):
            codes = frame[name].round().clip(0, len(layout.categories[name]) - 1)
            frame[name] = codes.map(dict(enumerate(layout.categories[name]))).astype("string")
        closed = np.concatenate([closed_steps(one, one.time_index, layout) for one in panel])
        if layout.past and pasts:
            empty &= frame[layout.past].isna().all(axis=1).to_numpy()
        order = [self._series_id, *layout.order, self._twin_of]
        order = [n for name in order for n in (name, *self.bounds(name)) if n in frame]
        return frame.loc[~(closed | (empty & bool(layout.time))), order].reset_index(drop=True)

    def bounds(self, name: str) -> list[str]:
        return [f"{name}_{side}_{level:g}" for level in self.levels for side in ("low", "high")]

    def _values(self, some: list[TimeSeries], names: list[str], panel: list[TimeSeries]) -> dict:
        """Return the columns `names` of `some`, at the times of `panel`."""
        shares = [0.5, *(0.5 + side * level / 200 for level in self.levels for side in (-1, 1))]
        sampled, blocks = any(one.n_samples > 1 for one in some), []
        for one, target in zip(some, panel, strict=True):
            have, values = one.components.tolist(), one.all_values(copy=False)
            if not set(names) <= set(have):
                raise ValueError(f"A series has the components {have}, and the table {names}.")
            values = values if have == names else values[:, [have.index(name) for name in names]]
            if one is not target:
                rows = one.time_index.get_indexer(target.time_index)
                values = np.where(rows[:, None, None] < 0, np.nan, values[rows])
            if sampled:
                values = np.moveaxis(np.quantile(values, shares, 2, method="nearest"), 0, 2)
            blocks.append(values)
        stacked = np.concatenate(blocks)
        return {
            column: stacked[:, j, k]
            for j, name in enumerate(names)
            for k, column in enumerate([name, *self.bounds(name)][: stacked.shape[2]])
        }

    def _labels(self, series: TimeSeries, mixed: bool) -> dict[str, Any]:
        """Name a series so that it can stand in one table with the real ones."""
        layout, metadata, table = self.layout, series.metadata or {}, series.static_covariates
        cells = {} if table is None else dict(zip(table, table.to_numpy(object).T, strict=True))
        # A static covariate that differs between components has no place in a row.
        cells = {name: each[0] for name, each in cells.items() if len(set(each)) == 1}
        labels = {name: cells.get(name) for name in layout.statics}
        ids = metadata.get("key", ())
        key = dict(zip(layout.ids, map(str, ids) if mixed else ids, strict=False))
        own = [name for name in layout.ids if name not in layout.statics] or [self._series_id]
        source = str(key.get(own[-1], "/".join(map(str, key.values()))))
        if metadata.get("synthetic") and "source" in metadata:
            source = source or ("" if "key" in metadata else f"series_{metadata['source'] + 1}")
            stem, labels[self._twin_of] = f"{source}_twin" if source else "twin", source or "real"
        elif metadata.get("synthetic") or (not key and (layout.ids or "key" not in metadata)):
            if not mixed and not layout.ids:
                return labels
            stem, key = "synthetic" if metadata.get("synthetic") else "series", {}
        else:
            return labels | key | ({own[-1]: source or "real"} if mixed else {})
        self.counts[*key.values(), stem] += 1
        name = f"{stem}_{self.counts[*key.values(), stem]}"
        return dict.fromkeys(own, name) | labels | key | {own[-1]: name}

    def _times(self, times: np.ndarray) -> dict[str, Any]:
        names, decimals, utc = self.layout.time, self.layout.time_decimals, self.layout.utc
        if not names or times.dtype.kind != "M":
            return dict.fromkeys(names[:1], times / 10**decimals if decimals else times)
        day = self.layout.day_of_month
        stamps = pd.DatetimeIndex(on_day(times, day) if day > 1 else times)
        if len(parts := calendar_parts(names)) == len(names):
            if "week" in parts:  # A week belongs to the year that holds its middle.
                middle = stamps + pd.Timedelta(days=3)
                return {parts["year"]: middle.year, parts["week"]: (middle.dayofyear + 6) // 7}
            fields = {"day": "day" if "month" in parts else "dayofyear"}
            return {name: getattr(stamps, fields.get(part, part)) for part, name in parts.items()}
        if len(names) == 1:
            return {names[0]: stamps.tz_localize("UTC") if utc else stamps}
        if part_of(names[1]) == "hour" and not (stamps.minute.any() or utc):
            return {names[0]: stamps.normalize(), names[1]: stamps.hour}
        clock = stamps.strftime("%H:%M:%S.%f").str.removesuffix(".000000") + "+00:00" * utc
        return {names[0]: stamps.normalize(), names[1]: clock}


def closed_steps(series: TimeSeries, times: pd.Index, layout: Layout) -> np.ndarray:
    """Return which of `times` never occur in the table, or in the rows that `series` came from."""
    own = (series.metadata or {}).get("absent", {})
    if not own and not layout.absent:
        return np.zeros(len(times), bool)
    return is_absent(times.to_numpy(), layout.absent) | is_absent(times.to_numpy(), own)


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
