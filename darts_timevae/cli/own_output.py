"""Telling the files that the commands write from any other, by their content alone.

A record kept elsewhere would not follow a file that is moved, nor notice real rows pasted into it.
"""

import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import islice
from pathlib import Path

import pandas as pd

from darts_timevae.storage import atomic_path
from darts_timevae.tables.files import excel_rows, format_of
from darts_timevae.tables.options import ReadOptions, Wording
from darts_timevae.tables.saving import separator_for
from darts_timevae.tables.sheet import Sheet
from darts_timevae.tables.table import SERIES_ID, TWIN_OF

PLOT_TITLE = "darts-timevae"

_MARKS = (
    rb'\A.{8}\{"__metadata__":\{"darts_timevae"',
    rb"\A<!DOCTYPE html>.*<title>Synthetic data report: ",
    # The title in the metadata of a PNG, SVG or PDF file.
    rb"(Title\x00|<dc:title>|/Title \()" + PLOT_TITLE.encode(),
)
_MARKED_BYTES = 1 << 16
_RESULT_HEADERS = (
    ["method", "error", "change", "low", "high", "verdict"],
    ["name", "score", "reference", "limit", "verdict"],
    ["setting", "panel", "draw", "arm", "forecaster"],
    ["method", "panel", "draw"],
    ["damage", "panel", "draw"],
    ["part", "panel", "draw", "method"],
    ["dataset", "source", "windows", "fit_seconds"],
    ["dataset", "percent", "method", "source", "seed"],
    ["section", "task", "seconds"],
)
# Each value with its bounds, and no column of the user's after them
_FORECAST_HEADER = r"\n(.+)(\n\1_low_[0-9.]+\n\1_high_[0-9.]+)+\Z"
_CHUNK_ROWS = 50_000


class _Rehearsed(Exception):
    """Leaves `atomic_path` without replacing its target."""


def check_outputs(
    outputs: Sequence[Path], inputs: Sequence[Path | None], force: bool, suffixes: Collection = ()
) -> None:
    """Refuse an output before the work that would be lost."""
    for output in outputs:
        if output.exists() and any(p and p.exists() and output.samefile(p) for p in inputs):
            raise ValueError(f"{output} is an input of this command. Choose another --output.")
        with suppress(_Rehearsed), atomic_path(output):
            raise _Rehearsed
        if suffixes and output.suffix.lower() not in suffixes:
            raise ValueError(f"Cannot write {output}: end its name in {', '.join(suffixes)}.")
        format_of(output)
        if not force and output.exists() and output.stat().st_size and not is_own_output(output):
            problem = f"{output} may hold data of yours."
            raise ValueError(f"{problem} Choose another --output, or pass --force to replace it.")


def is_own_output(path: Path) -> bool:
    """Whether `path` is a model, a report, a plot, a table of results or of generated series."""
    with path.open("rb") as file:
        ends = file.read(_MARKED_BYTES)
        file.seek(max(path.stat().st_size - _MARKED_BYTES, 0))
        ends += file.read()
    if any(re.search(mark, ends, re.DOTALL) for mark in _MARKS):
        return True
    try:
        return _is_own_table(_chunks(path))
    except (ValueError, OSError, EOFError, zlib.error):  # The commands write no such file.
        return False


def _chunks(path: Path) -> Iterator[pd.DataFrame]:
    if (kind := format_of(path)) == "parquet":
        with import_module("pyarrow.parquet").ParquetFile(path) as file:
            yield from (batch.to_pandas() for batch in file.iter_batches(_CHUNK_ROWS))
    elif kind == "excel":
        rows = excel_rows(sheet := Sheet(str(path), ReadOptions(), Wording()), path)
        header: list[str] = next(rows, [])
        while not sheet.notes and (
            chunk := list(islice(rows, 1000))
        ):  # A note: there are more sheets.
            yield pd.DataFrame(chunk, columns=header)
    else:
        with pd.read_csv(path, sep=separator_for(path), dtype=str, chunksize=_CHUNK_ROWS) as reader:
            yield from reader


def _is_own_table(chunks: Iterator[pd.DataFrame]) -> bool:
    generated = False
    for chunk in chunks:
        if any(list(chunk.columns[: len(header)]) == header for header in _RESULT_HEADERS):
            return True
        if re.search(_FORECAST_HEADER, "\n" + "\n".join(map(str, chunk.columns))):
            return True
        if not (generated := any(_holds_generated_ids(chunk, name) for name in chunk)):
            break
    return generated


def _holds_generated_ids(chunk: pd.DataFrame, name: str) -> bool:
    """Whether every row has a name that `writing` gives. One real row makes it the user's table."""
    pattern = "synthetic"
    if str(name).startswith(SERIES_ID):
        pattern += "|twin"
    if any(str(column).startswith(TWIN_OF) for column in chunk):
        pattern += "|.*_twin"
    ids = chunk[name].astype(str).unique()
    return len(ids) > 0 and all(re.fullmatch(rf"(?s)({pattern})_\d+", str(one)) for one in ids)
