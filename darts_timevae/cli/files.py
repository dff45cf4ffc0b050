"""CSV and Parquet files to sheets of text: separator, header and blank rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from types import ModuleType

import pandas as pd

from darts_timevae.cli.dates import looks_like_date
from darts_timevae.cli.numbers import MISSING, looks_like_number
from darts_timevae.cli.options import ReadOptions
from darts_timevae.cli.sheet import FORMULA_START, UNNAMED, Sheet, counted, listed

_SEPARATORS = ";\t|,"  # Ties go to the first, since commas also occur inside numbers.
_HEAD_LINES = 200
_CHUNK_CELLS = 300_000


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in {".parquet", ".pq"}


def import_pyarrow() -> ModuleType:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ImportError("Parquet needs pyarrow: pip install 'darts-timevae[parquet]'.") from None
    return pyarrow


def cell_kind(text: str) -> str:
    """Return "empty", "number", "date" or "text"."""
    if text.lower() in MISSING:
        return "empty"
    return "number" if looks_like_number(text) else "date" if looks_like_date(text) else "text"


def column_kind(cells: Iterable[str]) -> str:
    """Return the commonest kind of the filled cells, so that one bad cell changes nothing."""
    kinds = Counter(map(cell_kind, cells))
    del kinds["empty"]
    return max(kinds, key=lambda kind: (kinds[kind], kind != "text"), default="empty")


def read_sheet(path: Path, options: ReadOptions) -> Sheet:
    sheet = Sheet(str(path), pd.DataFrame())
    if path.suffix.lower() in {".xls", ".xlsx", ".ods", ".gz", ".zip", ".json", ".npz", ".tvae"}:
        raise sheet.error(f"{path.suffix} files are not read as tables. Pass CSV or Parquet.")
    names = _read_parquet(sheet, path) if is_parquet(path) else _read_csv(sheet, path, options)
    _name_columns(sheet, names)
    _drop_blank_rows(sheet)
    return sheet


def _read_parquet(sheet: Sheet, path: Path) -> list[str]:
    """Spell every value as text, so that both formats go through the same checks."""
    arrow = import_pyarrow()
    try:
        path.stat()  # For the usual message when the file is absent.
        frame = pd.read_parquet(path)
    except arrow.ArrowException as error:
        raise sheet.error(f"not a readable Parquet file ({error}). Save it again.") from error
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index()
    columns = {}
    for i, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        try:
            text = arrow.chunked_array(arrow.array(column)).cast(arrow.large_string()).to_pandas()
        except arrow.ArrowException:
            text = column.map(str)
        columns[i] = text.astype("string").fillna("").set_axis(range(1, len(frame) + 1))
    sheet.cells = pd.DataFrame(columns)
    return [str(name) for name in frame.columns]


def _read_csv(sheet: Sheet, path: Path, options: ReadOptions) -> list[str]:
    try:
        with path.open(encoding=options.encoding, newline="") as file:
            head = list(islice(file, _HEAD_LINES + (options.header_row or 0)))
            sheet.separator = options.separator or _find_separator(head)
            rows = _rows(sheet, chain(head, file))
            top = list(islice(rows, len(head)))
            header = options.header_row
            if header is None:
                header = _find_header(sheet, top, options.missing)
            if header > len(top) or not any(map(_width, top[header:])):
                raise sheet.error("there are no rows of data below the header.")
            if header:
                names = top[header - 1][: _width(top[header - 1])]
            else:
                names = [f"column_{i + 1}" for i in range(max(map(_width, top)))]
            if above := sum(_width(row) > 0 for row in top[: max(header - 1, 0)]):
                sheet.note(f"skipped {counted(above, 'row')} above the header in row {header}.")
            _read_body(sheet, chain(top[header:], rows), len(names), header + 1)
    except UnicodeError:
        raise sheet.error(
            f"this is not {options.encoding.removesuffix('-sig')} text. Name its encoding with "
            "--encoding, such as cp1252 or utf-16."
        ) from None
    return names


def _rows(sheet: Sheet, lines: Iterable[str]) -> Iterator[list[str]]:
    assert sheet.separator
    number = 0
    try:
        for row in csv.reader(lines, delimiter=sheet.separator, skipinitialspace=True):
            number += 1
            yield row
    except csv.Error as error:
        raise sheet.error(f"row {number + 1} is not CSV ({error}). Check its quotes.") from None


def _width(row: list[str]) -> int:
    """Count cells up to the last filled one."""
    return max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)


def _find_separator(lines: list[str]) -> str:
    """Choose the separator that splits most rows alike, into cells that look like data."""
    scores = {}
    for separator in _SEPARATORS:
        try:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            rows = [row for row in reader if _width(row)]
        except csv.Error:
            continue
        if sum(len(row) > 1 for row in rows) > len(rows) / 2:
            cells = [cell.strip() for row in rows[-20:] for cell in row[:50] if cell.strip()]
            scores[separator] = sum(cell_kind(c) != "text" for c in cells) / max(len(cells), 1)
    return max(scores, key=scores.__getitem__, default=",")


def _find_header(sheet: Sheet, top: list[list[str]], markers: list[str]) -> int:
    """Return the number of the one row above the data that is as wide as the data."""
    filled = {number: row for number, row in enumerate(top, 1) if _width(row)}
    if not filled:
        raise sheet.error("there is no data at the top of the file.")
    names = top[0][1:] if top[0][:1] == [""] else top[0]
    if len(top[0]) > 2 and names == list(map(str, range(len(names)))):
        sheet.note(
            "read row 1 as the column numbers of pandas. If it is data, pass --header-row 0."
        )
        return 1
    lower = list(filled.values())[len(filled) // 2 :][-30:]
    width = Counter(map(_width, lower)).most_common(1)[0][0]
    kinds = [column_kind(row[i].strip() for row in lower if i < len(row)) for i in range(width)]
    if not {"number", "date"} & set(kinds):
        return min(filled)  # The fault is in the cells, and is named once they have columns.
    candidates: dict[int, bool] = {}
    for number, row in filled.items():
        found = ["empty" if cell in markers else cell_kind(cell) for cell in map(str.strip, row)]
        fits = [
            seen == kind
            for seen, kind in zip(found, kinds, strict=False)
            if kind in {"number", "date"} and seen != "empty"
        ]
        if fits and all(fits) and (candidates or _width(row) >= width):
            break
        if _width(row) >= width and (fits or not candidates):
            candidates[number] = not {"number", "date"} & set(found)
    if not candidates:
        raise sheet.error(
            f"found no header above the data in row {number}. Pass --header-row with the row that "
            "holds the column names (0 if none does), or --separator if the rows split wrongly."
        )
    rows = [number for number, only_names in candidates.items() if only_names] or list(candidates)
    if rows[-1] - 1 in rows:
        raise sheet.error(
            f"rows {rows[-1] - 1} and {rows[-1]} both look like a header; the second has "
            f"{listed([cell for cell in filled[rows[-1]] if cell], 3)}. Delete a row of units or "
            "a second header, or pass --header-row to skip the rows above the names."
        )
    return rows[-1]


def _read_body(sheet: Sheet, rows: Iterator[list[str]], width: int, first: int) -> None:
    """Read in chunks. pandas' reader cannot tell a short row from one with empty cells."""
    frames, short = [], []
    while chunk := list(islice(rows, _CHUNK_CELLS // max(width, 1) + 1)):
        for number, row in enumerate(chunk, first):
            if len(row) == width:
                continue
            if _width(row) > width:
                raise sheet.error(
                    f"row {number} has {counted(_width(row), 'cell')}, but the header names "
                    f"{width}. Quote cells that contain {sheet.separator!r}, name the column, or "
                    "pass --separator or --header-row."
                )
            if _width(row) and len(row) < width:
                short.append(number)
            row[:] = (row + [""] * width)[:width]
        frames.append(pd.DataFrame(chunk, range(first, first + len(chunk)), dtype="string"))
        first += len(chunk)
    sheet.cells = pd.concat(frames)
    if short:
        sheet.note(
            f"found {counted(len(short), 'row')} shorter than the header, first row {short[0]}, "
            "and read the last cells as empty."
        )


def _name_columns(sheet: Sheet, names: list[str]) -> None:
    escaped = f"^'({FORMULA_START})"  # The apostrophe with which the writer defuses a formula.
    columns: dict[str, pd.Series] = {}
    for i, name in enumerate(names):
        name = re.sub(escaped, r"\1", " ".join(name.split()))
        text = sheet.cells[i].str.strip()
        if text.str.startswith("'").any():
            text = text.str.replace(escaped, r"\1", regex=True)
        if not name and (text == "").all():
            continue
        if name in columns or (not name and columns):
            problem = f"repeats the name {name!r}" if name else "has no name"
            raise sheet.error(f"column {i + 1} {problem}. Give each column a name of its own.")
        columns[name or UNNAMED] = text
    if sum(cell_kind(name) == "date" for name in columns) > max(2, len(columns) / 2):
        raise sheet.error("the dates run across the header. Transpose it, so that time runs down.")
    sheet.cells = pd.DataFrame(columns)
    # An unclosed quote swallows the rows after it into one cell.
    for name, text in columns.items() if sheet.separator else ():
        if (swallowed := text.str.contains(f"[\r\n].*[{sheet.separator}].*[\r\n]")).any():
            raise sheet.cell_error(name, swallowed.to_numpy(), "spans rows. Close its quote.")


def _drop_blank_rows(sheet: Sheet) -> None:
    filled = (sheet.cells != "").any(axis=1)
    if not filled.any():
        raise sheet.error("there are no rows of data below the header.")
    inside = slice(filled.idxmax(), filled[::-1].idxmax())
    sheet.cells, blank = sheet.cells.loc[inside], ~filled.loc[inside]
    if not blank.any():
        return
    rows = f"{counted(blank.sum(), 'blank row')}, first row {blank.idxmax()}"
    # With one column, or in Parquet, this is how a row of missing values is written.
    if sheet.cells.shape[1] == 1 or sheet.separator is None:
        sheet.note(f"read {rows}, as missing values.")
    else:
        sheet.cells = sheet.cells[~blank]
        sheet.note(f"skipped {rows}.")
