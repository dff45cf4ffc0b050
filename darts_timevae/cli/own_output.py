"""Telling the files that the commands write from any other, by their content alone.

A record kept elsewhere would not follow a file that is moved, nor notice real rows pasted into it.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from darts_timevae.cli.files import import_pyarrow, is_parquet
from darts_timevae.cli.reading import SERIES_ID
from darts_timevae.cli.writing import TWIN_OF, separator_for

PLOT_TITLE = "darts-timevae compare"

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
_CHUNK_ROWS = 50_000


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
    except (ValueError, OSError):  # Every table that the commands write can be read.
        return False


def _chunks(path: Path) -> Iterator[pd.DataFrame]:
    if is_parquet(path):
        with import_pyarrow().parquet.ParquetFile(path) as file:
            yield from (batch.to_pandas() for batch in file.iter_batches(_CHUNK_ROWS))
    else:
        with pd.read_csv(path, sep=separator_for(path), dtype=str, chunksize=_CHUNK_ROWS) as reader:
            yield from reader


def _is_own_table(chunks: Iterator[pd.DataFrame]) -> bool:
    generated = False
    for chunk in chunks:
        if any(list(chunk.columns[: len(header)]) == header for header in _RESULT_HEADERS):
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
