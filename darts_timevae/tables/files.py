"""Files and DataFrames to the cells of a sheet."""

import csv
import gzip
import re
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from darts_timevae.tables.header import cell_kind, find_header, find_separator, width_of
from darts_timevae.tables.sheet import Sheet, TableError, counted, listed

MAX_EXPANSION, ANY_EXPANSION_BYTES = 100, 20_000_000
MAX_PADDING = 20_000_000
EXCEL_ROWS = 1_048_576
UNNAMED = "Unnamed: 0"  # What pandas calls the index column that it writes without a name
FORMULA_START = r"[=+\-@\t\r]"
_HEAD_LINES = 500
_CHUNK_CELLS = 300_000


def format_of(path: Path) -> str:
    """Return "parquet", "excel" or "csv". The first two need their optional library."""
    kinds = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "excel", ".xlsm": "excel"}
    kind = kinds.get(path.suffix.lower(), "csv")
    try:
        import_module({"parquet": "pyarrow", "excel": "openpyxl", "csv": "csv"}[kind])
    except ImportError:
        raise ImportError(f"{path} needs pip install 'darts-timevae[{kind}]'.") from None
    return kind


def read_cells(sheet: Sheet, source: Path | pd.DataFrame) -> None:
    if isinstance(source, pd.DataFrame):
        names = _from_frame(sheet, source, 0)
    elif source.suffix.lower() in {".xls", ".ods", ".zip", ".json", ".npz", ".tvae"}:
        raise sheet.error(f"{source.suffix} files are not read. Save it as CSV, .xlsx or Parquet.")
    elif (kind := format_of(source)) == "parquet":
        source.stat()  # For the usual message when the file is absent
        try:
            frame = pd.read_parquet(source)
        except (OSError, import_module("pyarrow").ArrowException) as error:
            raise sheet.error(f"not a readable Parquet file ({error}). Save it again.") from error
        names = _from_frame(sheet, frame, 1)
    else:
        with closing((excel_rows if kind == "excel" else _csv_rows)(sheet, source)) as rows:
            names = _from_rows(sheet, rows)
    _name_columns(sheet, names)
    _drop_blank_rows(sheet, typed=isinstance(source, pd.DataFrame) or kind == "parquet")


def _from_frame(sheet: Sheet, frame: pd.DataFrame, first_row: int) -> list[str]:
    """Keep numbers and times as they are typed. Whatever else is read as text."""
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
    columns = {}
    for i, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        elif column.dtype.kind not in "biufM":
            column = column.astype("string").fillna("")
        columns[i] = column.set_axis(pd.RangeIndex(first_row, first_row + len(frame)))
    sheet.cells = pd.DataFrame(columns)
    return [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]


def _limit_expansion(sheet: Sheet, path: Path, size_up_to: Callable[[int], int]) -> None:
    limit = max(MAX_EXPANSION * path.stat().st_size, ANY_EXPANSION_BYTES)
    if size_up_to(limit + 1) > limit:
        problem = f"it expands to over {MAX_EXPANSION} times its size."
        raise sheet.error(f"{problem} If you trust it, save it as plain CSV.")


def _csv_rows(sheet: Sheet, path: Path) -> Generator[list[str], None, None]:
    options, packed = sheet.options, path.suffix.lower() == ".gz"
    opener: Any = gzip.open if packed else open
    try:
        if packed:
            with gzip.open(path) as file:
                _limit_expansion(sheet, path, file.seek)
        with opener(path, "rt", encoding=options.encoding, newline="") as file:
            head = list(islice(file, _HEAD_LINES + (options.header_row or 0)))
            sheet.separator = options.separator or find_separator(head)
            rows = csv.reader(chain(head, file), delimiter=sheet.separator, skipinitialspace=True)
            yield from rows
    except UnicodeError:
        problem = f"this is not {options.encoding.removesuffix('-sig')} text. Name its encoding"
        raise sheet.error(f"{problem}, as in {sheet.say(encoding='cp1252')}, or utf-16.") from None
    except csv.Error as error:
        raise sheet.error(f"line {rows.line_num} is not CSV ({error}). Check its quotes.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise sheet.error(f"not a whole gzip file ({error}). Copy it again.") from None


def excel_rows(sheet: Sheet, path: Path) -> Generator[list[str], None, None]:
    """Go row by row: `pandas.read_excel` would fill the rectangle up to one stray cell."""
    path.stat()
    try:
        with zipfile.ZipFile(path) as archive:
            _limit_expansion(sheet, path, lambda _: sum(p.file_size for p in archive.infolist()))
        with closing(import_module("openpyxl").load_workbook(path, True, data_only=True)) as book:
            pages = {page.title: page for page in book.worksheets if page.sheet_state == "visible"}
            # A cover sheet has few rows with a number.
            filled = [
                t for t, page in pages.items() if sum(map(_has_number, islice(page.values, 99))) > 2
            ]
            wanted = sheet.options.sheet or (filled or list(pages))[0]
            title = next((t for t in pages if t.casefold() == wanted.casefold()), None)
            if title is None:
                raise sheet.error(f"no sheet is named {wanted!r}, among {listed(pages)}.")
            if len(pages) > 1 and not sheet.options.sheet:
                sheet.note(
                    f"read {title!r} of {listed(pages)}. For another, pass {sheet.say.sheet}."
                )
            pages[title].reset_dimensions()  # Some programs state them wrongly.
            for row in islice(pages[title].values, EXCEL_ROWS):
                yield ["" if cell is None else str(cell) for cell in row]
    except TableError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        LookupError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        raise sheet.error(f"not a readable workbook ({error}). Save it again.") from error


def _has_number(row: tuple) -> bool:
    return any(cell_kind(str(cell)) == "number" for cell in row[:99] if cell is not None)


def _from_rows(sheet: Sheet, rows: Iterator[list[str]]) -> list[str]:
    """Read in chunks. pandas' reader cannot tell a short row from one with empty cells."""
    header, say = sheet.options.header_row, sheet.say
    top = list(islice(rows, _HEAD_LINES + (header or 0)))
    header = find_header(sheet, top) if header is None else header
    if header > len(top) or not any(map(width_of, top[header:])):
        raise sheet.error("there are no rows of data below the header.")
    names = top[header - 1] if header else [f"column_{i + 1}" for i in range(max(map(len, top)))]
    if above := sum(width_of(row) > 0 for row in top[: max(header - 1, 0)]):
        sheet.note(f"skipped {counted(above, 'row')} above the header in row {header}.")
    rows, width, first = chain(top[header:], rows), width_of(names), header + 1
    frames, short, padding = [], [], 0
    # A workbook's rows can be far longer than its header.
    size = max(_CHUNK_CELLS // max(width, 1) * bool(sheet.separator), 1000)
    while chunk := list(islice(rows, size)):
        for number, row in ((n, row) for n, row in enumerate(chunk, first) if len(row) != width):
            if (padding := padding + abs(len(row) - width)) > MAX_PADDING + 50 * number:
                raise sheet.error(f"its rows differ in length by over {MAX_PADDING:,} cells.")
            if "".join(row[width:]).strip():
                raise sheet.error(
                    f"row {number} has {counted(width_of(row), 'cell')}, but the header names "
                    f"{width}. Name the column, quote cells that contain the separator, or pass "
                    f"{say.separator} or {say.header_row}."
                )
            short += [number] * (len(row) < width and bool(sheet.separator) and width_of(row) > 0)
            row[:] = (row + [""] * width)[:width]
        frames.append(pd.DataFrame(chunk, range(first, first + len(chunk)), dtype="string"))
        first += len(chunk)
    sheet.cells = pd.concat(frames)
    if short:
        rows_are = f"{counted(len(short), 'row')} shorter than the header, first row {short[0]}"
        sheet.note(f"found {rows_are}, and read the last cells as empty.")
    return names[:width]


def _name_columns(sheet: Sheet, names: list[str]) -> None:
    escaped = f"^'({FORMULA_START})"  # The apostrophe with which the writer defuses a formula
    columns: dict[str, pd.Series] = {}
    for i, name in enumerate(names):
        name, column = re.sub(escaped, r"\1", " ".join(name.split())), sheet.cells[i]
        if column.dtype == "string":
            column = column.str.strip()
            if sheet.separator and column.str.startswith("'").any():
                column = column.str.replace(escaped, r"\1", regex=True)
            if not name and (column == "").all():
                continue
        if name in columns or (not name and columns):
            problem = f"repeats the name {name!r}" if name else "has no name"
            raise sheet.error(f"column {i + 1} {problem}. Give each column a name of its own.")
        columns[name or UNNAMED] = column
    across = [cell_kind(n) == "date" or bool(re.match(r"(19|20)\d\d\b", n)) for n in columns]
    if sum(across) > max(2, len(columns) / 2) and not sheet.options.time_column:
        raise sheet.error("the dates run across the header. Transpose it, so that time runs down.")
    sheet.cells = pd.DataFrame(columns)
    # An unclosed quote swallows the rows after it into one cell.
    for name, text in columns.items() if sheet.separator else ():
        if (swallowed := text.str.contains(f"[\r\n].*[{sheet.separator}].*[\r\n]")).any():
            raise sheet.cell_error(name, swallowed.to_numpy(), "spans rows. Close its quote.")


def _drop_blank_rows(sheet: Sheet, typed: bool) -> None:
    cells = sheet.cells
    if cells.empty or not (typed or (filled := (cells != "").sum(axis=1)).any()):
        raise sheet.error("there are no rows of data below the header.")
    if typed:
        return
    last = filled[filled > 1].index.max()
    remarks = cells.loc[last + 1 :].iloc[:, 0] if last > 0 else cells.iloc[:0, 0]
    if (remarks != "").any() and all(cell_kind(cell) == "text" or not cell for cell in remarks):
        sheet.note(f"skipped the remarks from row {last + 1} on.")
        filled = filled.mask((filled.index > last) & (cells.iloc[:, 0] != ""), 0)
    inside = slice((filled > 0).idxmax(), (filled > 0)[::-1].idxmax())
    sheet.cells, blank = cells.loc[inside], filled.loc[inside] == 0
    rows = f"{counted(blank.sum(), 'blank row')}, first row {blank.idxmax()}"
    if blank.any() and cells.shape[1] == 1:  # That is how one column writes a missing value.
        sheet.note(f"read {rows}, as missing values.")
    elif blank.any():
        sheet.cells = sheet.cells[~blank]
        sheet.note(f"skipped {rows}.")
