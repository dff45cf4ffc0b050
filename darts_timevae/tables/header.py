"""The separator and the header row of a file, found from the kinds of its cells."""

import csv
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from darts_timevae.tables.dates import looks_like_date
from darts_timevae.tables.numbers import MISSING, looks_like_number
from darts_timevae.tables.sheet import Sheet, listed

_SEPARATORS = ";\t|,"  # Ties go to the first, since commas also occur inside numbers.
_DATA = {"number", "date"}


def cell_kind(text: str) -> str:
    """Return "empty", "number", "date" or "text"."""
    if text.lower() in MISSING:
        return "empty"
    if looks_like_number(text) and not text[-1].isalpha():
        return "number"
    return "date" if looks_like_date(text) else "number" if looks_like_number(text) else "text"


def column_kind(cells: Iterable[str]) -> str:
    """Return the commonest kind of the filled cells, so that one bad cell changes nothing."""
    kinds = Counter(map(cell_kind, cells))
    del kinds["empty"]
    return max(kinds, key=lambda kind: (kinds[kind], kind != "text"), default="empty")


def width_of(row: list[str]) -> int:
    """Count cells up to the last filled one."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1].strip()), 0)


def find_separator(lines: list[str]) -> str:
    """Choose the separator that splits most rows alike, into cells that look like data."""
    scores = {}
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            rows = [row for row in reader if width_of(row)]
            rows = rows[len(rows) // 3 :]
            if sum(len(row) > 1 for row in rows) > len(rows) / 2:
                cells = [cell.strip() for row in rows[-20:] for cell in row[:50] if cell.strip()]
                scores[separator] = sum(cell_kind(c) != "text" for c in cells) / max(len(cells), 1)
    return max(scores, key=scores.__getitem__, default=",")


def find_header(sheet: Sheet, top: list[list[str]]) -> int:
    """Return the number of the one row above the data that is as wide as the data."""
    filled, say = {number: row for number, row in enumerate(top, 1) if width_of(row)}, sheet.say
    if not filled:
        raise sheet.error("there is no data at the top of the file.")
    names = top[0][1:] if top[0][:1] == [""] else top[0]
    if len(top[0]) > 2 and names == list(map(str, range(len(names)))):
        sheet.note(
            f"read row 1 as pandas' column numbers. If it is data, pass {say(header_row=0)}."
        )
        return 1
    lower = list(filled.values())[len(filled) // 2 :][-30:]
    width = Counter(map(width_of, lower)).most_common(1)[0][0]
    kinds = [column_kind(r[i].strip() for r in lower if i < len(r)) for i in range(min(width, 99))]
    if not _DATA & set(kinds):
        return min(filled)  # The fault is in the cells, and is named once they have columns.
    candidates: dict[int, bool] = {}
    for number, row in filled.items():
        cells = [cell.strip() for cell in row[: len(kinds)]]
        found = ["empty" if cell in sheet.options.missing else cell_kind(cell) for cell in cells]
        fits = [a == b for a, b in zip(found, kinds, strict=False) if b in _DATA and a != "empty"]
        # Below a header, one bad cell does not make another one.
        if fits and (all(fits) or (candidates and 2 * sum(fits) >= len(fits))):
            if candidates or width_of(row) >= width:
                break
        elif width_of(row) >= width and (fits or not candidates):
            candidates[number] = not _DATA & set(found)
    if not candidates:
        raise sheet.error(
            f"found no header above the data in row {number}. Pass {say.header_row} with the row "
            f"that holds the names (0 if none does), or {say.separator} if the rows split wrongly."
        )
    rows = [number for number, only_names in candidates.items() if only_names] or list(candidates)
    if rows[-1] - 1 in rows:
        raise sheet.error(
            f"rows {rows[-1] - 1} and {rows[-1]} both look like a header; the second has "
            f"{listed(filter(None, filled[rows[-1]]), 3)}. Delete a row of units or a second "
            f"header, or pass {say(header_row=rows[-1])} to skip the rows above it."
        )
    return rows[-1]
