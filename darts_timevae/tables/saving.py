"""Frames to a CSV, Excel or Parquet file in which text stays text."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from darts_timevae.storage import atomic_path
from darts_timevae.tables.files import EXCEL_ROWS, FORMULA_START, format_of

SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet", ".pq")
NOT_TABLES = (".tvae", ".xls", ".xlsm", ".ods", ".json", ".zip", ".npz")


def separator_for(path: Path) -> str:
    return "\t" if ".tsv" in path.name.lower()[-7:] else ","


def save_frames(path: Path, frames: Iterable[pd.DataFrame]) -> int:
    """Write frames with the same columns one at a time, and return the number of rows."""
    if path.suffix.lower() in NOT_TABLES:
        raise ValueError(f"Cannot write {path}: end its name in {', '.join(SUFFIXES)}.")
    kind, sizes = format_of(path), []

    def counted() -> Iterator[pd.DataFrame]:
        for frame in frames:
            sizes.append(len(frame))
            if kind == "excel" and sum(sizes) >= EXCEL_ROWS:
                raise ValueError(f"A workbook holds {EXCEL_ROWS:,} rows. Write CSV or Parquet.")
            yield frame

    with atomic_path(path) as draft:
        if kind == "csv":
            opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
            with opener(draft, "wt", encoding="utf-8", newline="") as file:
                write_csv(file, counted(), separator_for(path))
        else:
            (_write_parquet if kind == "parquet" else _write_excel)(draft, counted())
    return sum(sizes)


def write_csv(file: Any, frames: Iterable[pd.DataFrame], separator: str = ",") -> None:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""

    def defuse(text: pd.Series) -> pd.Series:
        risky = text.str.match(FORMULA_START) & ~text.str.fullmatch(r"-[0-9]+(?:\.[0-9]+)?")
        return text.mask(risky.fillna(False), "'" + text) if risky.any() else text

    for i, frame in enumerate(frames):
        columns = {}
        for name, column in frame.items():
            codes, cells = pd.factorize(
                column
            )  # Spelling takes the time, and cells tend to repeat.
            if cells.dtype.kind == "f":  # 15 digits drop binary dust, and write 3.0 as 3.
                cells = cells.map(("%.7g" if column.dtype == "float32" else "%.15g").__mod__)
            text = pd.Series(cells.astype(str), dtype="string")
            text = defuse(text) if column.dtype.kind == "O" else text
            columns[name] = pd.Index([*text.tolist(), ""], object).to_numpy()[codes]
        names = defuse(pd.Series(frame.columns, dtype="string")).tolist()
        options = {"sep": separator, "header": names if i == 0 else False, "lineterminator": "\n"}
        pd.DataFrame(columns, dtype=object).to_csv(file, index=False, **options)


def _write_parquet(path: Path, frames: Iterator[pd.DataFrame]) -> None:
    arrow, parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
    tables = (arrow.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    with path.open("wb") as sink, parquet.ParquetWriter(sink, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _write_excel(path: Path, frames: Iterator[pd.DataFrame]) -> None:
    """Go cell by cell: `DataFrame.to_excel` makes a formula of text that starts with =."""
    book, cells = import_module("openpyxl").Workbook(True), import_module("openpyxl.cell.cell")

    def as_cell(value: Any) -> Any:
        if isinstance(value, pd.Timestamp) and (value.tz or value.year < 1900):
            value = str(value)  # Excel has no such dates.
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        cell = cells.WriteOnlyCell(page, cells.ILLEGAL_CHARACTERS_RE.sub(" ", value))
        cell.data_type = "s"
        return cell

    with closing(book.create_sheet()) as page:
        for i, frame in enumerate(frames):
            for j in range(
                frame.shape[1] * (i == 0)
            ):  # Excel shows ### for a date that is too wide.
                page.column_dimensions[cells.get_column_letter(j + 1)].width = 19
            for row in chain([frame.columns] * (i == 0), frame.itertuples(index=False)):
                page.append([as_cell(value) for value in row])
    book.save(path)
