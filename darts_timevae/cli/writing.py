"""Generated series to a CSV or Parquet file, in the layout of the table they were learned from."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae.cli.dates import HOUR_NAMES, calendar_parts
from darts_timevae.cli.files import import_pyarrow, is_parquet
from darts_timevae.cli.grid import on_day
from darts_timevae.cli.options import Layout
from darts_timevae.cli.reading import SERIES_ID
from darts_timevae.cli.sheet import FORMULA_START, fold
from darts_timevae.data.schema import Schema
from darts_timevae.storage import atomic_path

TWIN_OF = "twin_of"


class Sample(NamedTuple):
    """A series, its number, and for a twin the ids of its source."""

    series: TimeSeries
    number: int
    source: tuple[str, ...] | None = None
    future_covariates: TimeSeries | None = None


def layout_of(schema: Schema) -> Layout:
    """Return a wide layout, for a model that was not fitted on a file."""
    values, future = schema.components, schema.future
    time = [_unused(str(schema.calendar.name or "time"), values + future)]
    # A static covariate that differs between components has no place in a row.
    statics = [
        name
        for name in schema.statics.columns
        if name not in time + values + future
        and all(len(set(label.get(name, []))) == 1 for label in schema.statics.labels)
    ]
    return Layout(time + statics + values + future, values, time, [], statics, future)


def separator_for(path: Path) -> str:
    return "\t" if path.suffix.lower() == ".tsv" else ","


def write_samples(path: Path, batches: Iterable[list[Sample]], layout: Layout) -> int:
    """Write one batch at a time, so that memory does not grow, and return the number of rows."""
    return write_frames(path, (_to_frame(batch, layout) for batch in batches))


def write_frames(path: Path, frames: Iterable[pd.DataFrame]) -> int:
    """Write frames with the same columns as one table, in the format of the path's suffix."""
    n_rows = 0
    with atomic_path(path) as draft:
        if is_parquet(path):
            arrow = import_pyarrow()
            tables = (arrow.Table.from_pandas(frame, preserve_index=False) for frame in frames)
            first = next(tables)
            with (
                draft.open("wb") as sink,
                arrow.parquet.ParquetWriter(sink, first.schema) as writer,
            ):
                for table in chain([first], tables):
                    writer.write_table(table.cast(first.schema))
                    n_rows += len(table)
            return n_rows
        with draft.open("w", encoding="utf-8", newline="") as file:
            for frame in frames:
                _as_csv_text(frame).to_csv(
                    file,
                    sep=separator_for(path),
                    header=n_rows == 0,
                    index=False,
                    lineterminator="\n",
                    # 15 digits drop binary dust, and write 3.0 as 3.
                    float_format="%.7g" if (frame.dtypes == "float32").any() else "%.15g",
                )
                n_rows += len(frame)
    return n_rows


def _to_frame(batch: list[Sample], layout: Layout) -> pd.DataFrame:
    lengths = [len(sample.series) for sample in batch]
    columns: dict[str, object] = {}

    def add_values(names: list[str], panel: list[TimeSeries]) -> None:
        values = np.concatenate([series.values(copy=False) for series in panel])
        columns.update({name: values[:, panel[0].components.get_loc(name)] for name in names})

    def add_labels(name: str, labels: list[object]) -> None:
        columns[name] = pd.Series(labels).array.repeat(lengths)

    add_values(layout.values, [sample.series for sample in batch])
    if layout.future:
        add_values(layout.future, [_covering(sample) for sample in batch])
    for name in layout.statics:
        add_labels(name, [sample.series.static_covariates[name].iloc[0] for sample in batch])
    columns.update(_time_columns(batch, layout))
    ids = layout.ids or [_unused(SERIES_ID, layout.order)]
    for name, labels in zip(
        ids, zip(*(_ids(s, len(ids)) for s in batch), strict=True), strict=True
    ):
        add_labels(name, list(labels))
    order = layout.order if layout.ids else ids + layout.order
    if batch[0].source:
        order = [*order, _unused(TWIN_OF, order)]
        add_labels(order[-1], [sample.source[-1] for sample in batch if sample.source])
    frame = pd.DataFrame(columns)[order]
    for name in layout.whole:
        frame[name] = frame[name].round().astype("Int64")
    return frame


def _covering(sample: Sample) -> TimeSeries:
    assert sample.future_covariates is not None
    covariates, series = sample.future_covariates, sample.series
    return covariates if len(covariates) == len(series) else covariates.slice_intersect(series)


def _ids(sample: Sample, n_columns: int) -> list[str]:
    """Name a series so that it can stand in one table with the real ones."""
    if not sample.source:
        return [f"{'synthetic' if sample.source is None else 'twin'}_{sample.number}"] * n_columns
    return [*sample.source[:-1], f"{sample.source[-1]}_twin_{sample.number}"]


def _time_columns(batch: list[Sample], layout: Layout) -> dict[str, object]:
    if not layout.time:
        return {}
    times = np.concatenate([sample.series.time_index.to_numpy() for sample in batch])
    if times.dtype.kind != "M":
        return {layout.time[0]: times / 10**layout.time_decimals if layout.time_decimals else times}
    stamps = pd.DatetimeIndex(
        on_day(times, layout.day_of_month) if layout.day_of_month > 1 else times
    )
    if calendar_parts(layout.time):
        return {name: getattr(stamps, fold(name)) for name in layout.time}
    if len(layout.time) == 2:
        if fold(layout.time[1]) in HOUR_NAMES and not (stamps.minute.any() or layout.utc):
            return {layout.time[0]: stamps.normalize(), layout.time[1]: stamps.hour}
        clock = stamps.strftime("%H:%M:%S.%f").str.removesuffix(".000000")
        return {layout.time[0]: stamps.normalize(), layout.time[1]: clock + "+00:00" * layout.utc}
    return {layout.time[0]: stamps.tz_localize("UTC") if layout.utc else stamps}


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _as_csv_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""

    def defuse(text: pd.Series) -> pd.Series:
        risky = text.str.match(FORMULA_START) & ~text.str.fullmatch(r"-[0-9]+(?:\.[0-9]+)?")
        return text.mask(risky, "'" + text) if risky.any() else text

    frame = frame.copy(deep=False)
    for name, column in frame.items():
        if pd.api.types.is_string_dtype(column):
            frame[name] = defuse(column)
    return frame.set_axis(defuse(pd.Series(frame.columns, dtype=str)), axis=1)
