"""Which columns hold the time, and which tell the series apart."""

import re

import numpy as np
import pandas as pd

from darts_timevae.cli.dates import DAY_DIGITS, HOUR_NAMES, calendar_parts, looks_like_clock
from darts_timevae.cli.files import column_kind
from darts_timevae.cli.sheet import UNNAMED, Sheet, fold, listed

_TIME_NAME = re.compile(
    r"t|ts|ds|date|datetime|time(stamp|step|idx|index)?|step|period|year|quarter|month|week|day|hour"
)
_ID_NAME = re.compile(r"(?i:(unique|series|item)?id|series|sku|.*[ _.-]id)|.*[a-z]I[dD]")
_SAMPLE = 60
_COUNTER_NAMES = {"id", "index", "row", "no", "no.", "nr", "#", fold(UNNAMED)}


def find_kinds(sheet: Sheet, markers: list[str]) -> dict[str, str]:
    """Return the kind of each column, judged from cells spread over its whole length."""
    kinds = {}
    for name, text in sheet.cells.items():
        filled = text[~text.isin(["", *markers])]
        kinds[name] = column_kind(_sample(filled))
        if kinds[name] == "empty":  # A sample can miss the few values among many "NA".
            kinds[name] = column_kind(filled.unique()[:_SAMPLE])
    return kinds


def is_row_counter(sheet: Sheet, name: str) -> bool:
    """Say whether a column only numbers the rows, as a saved DataFrame index does."""
    if fold(name) not in _COUNTER_NAMES or not _is_whole(sheet.cells[name]):
        return False
    return name == UNNAMED or (np.diff(np.sort(_integers(sheet.cells[name]))) == 1).all()


def find_time(sheet: Sheet, kinds: dict[str, str]) -> list[str]:
    """Prefer dates, then numbers with the name of a time, then a first column that counts up."""
    samples = {name: _sample(sheet.cells[name]) for name in kinds}
    dates = [
        name
        for name, kind in kinds.items()
        if kind == "date" or samples[name].str.fullmatch(DAY_DIGITS).mean() > 0.9
    ]
    named = [name for name in kinds if _TIME_NAME.fullmatch(fold(name)) and kinds[name] != "empty"]
    # T is as often a temperature.
    named = [name for name in named if fold(name) != "t" or _runs_one_way(sheet.cells[name])]
    clocks = [name for name in kinds if samples[name].map(looks_like_clock).mean() > 0.9]
    if len(dates) > 1:
        clocks = [name for name in clocks if name in named]  # 18.00.00 can pass for a date.
        dates = [name for name in dates if name not in clocks]
    if not dates and (parts := calendar_parts(named)):
        return parts
    if len(dates) == 1 and not clocks and not sheet.cells[dates[0]].is_unique:
        hours = [name for name in kinds if fold(name) in HOUR_NAMES]  # HR is also a heart rate.
        clocks = [name for name in hours if samples[name].str.fullmatch("[01]?[0-9]|2[0-4]").all()]
    if any(samples[name].str.contains(":").any() for name in dates):
        clocks = []  # The dates have their own time of day.
    found = dates or named
    if len(found) > 1:
        raise sheet.error(
            f"{listed(found)} could each be the time. Pass --time-column with one, or --no-time."
        )
    if dates and len(clocks := [name for name in clocks if name not in dates]) == 1:
        return dates + clocks
    if found:
        return found
    numbers = [name for name, kind in kinds.items() if kind == "number" and not _named_id(name)]
    return numbers[:1] if len(numbers) > 1 and _counts_steps(sheet.cells[numbers[0]]) else []


def find_ids(sheet: Sheet, kinds: dict[str, str], times: np.ndarray | None) -> list[str]:
    """Return the id columns of a long table, or none for a wide one."""
    named = [name for name in kinds if _named_id(name) and not sheet.cells[name].is_unique]
    labels = [name for name, kind in kinds.items() if kind == "text" and name not in named]
    if times is None or pd.Series(times).duplicated(keep=False).mean() < 0.5:
        # Few rows share a time, so only a name, or a column that comes in blocks, marks an id.
        if not labels and len(kinds) > 1 and _is_whole(sheet.cells[first := next(iter(kinds))]):
            labels = [first]
        blocks = [n for n in labels if times is None and _comes_in_blocks(sheet.cells[n])]
        return _finest(sheet, named or blocks)

    def repeats(names: list[str]) -> int:
        return pd.DataFrame({"id": group_codes(sheet, names), "time": times}).duplicated().sum()

    most = 2 * pd.Series(times).value_counts().max()
    codes = [name for name in kinds if kinds[name] == "number" and name not in named]
    codes = [name for name in codes if not _TIME_NAME.fullmatch(fold(name))]
    codes = [name for name in codes if sheet.cells[name].nunique() <= most]
    codes = [
        name for name in codes if not sheet.cells[name].str.fullmatch("-?[0-9]*[.,][0-9]+").any()
    ]
    labels = [name for name in labels if not sheet.cells[name].is_unique]
    # A few repeated times do not disqualify an id: they get their own error later.
    allowed = len(times) // 20
    for group in (named, named + labels, named + labels + codes):
        if not group or (least := repeats(group)) > allowed:
            continue
        if alone := [name for name in group if repeats([name]) == least]:
            if set(alone) & set(codes) and len(alone) > 1:
                raise _unclear(sheet, alone)
            return _finest(sheet, alone, strict=True)
        needed = list(group)
        for name in reversed(group):
            if (rest := [n for n in needed if n != name]) and repeats(rest) <= allowed:
                needed = rest
        # Counts can tell repeated rows apart by chance, but into many more series than times share.
        if not set(needed) & set(codes) or group_codes(sheet, needed).max() < most:
            return [name for name in kinds if name in needed]
    return _finest(sheet, named)


def group_codes(sheet: Sheet, ids: list[str]) -> np.ndarray:
    """Number the series in the order in which they first appear."""
    if not ids:
        return np.zeros(len(sheet.cells), dtype=np.int64)
    return sheet.cells.groupby(ids, sort=False).ngroup().to_numpy()


def _finest(sheet: Sheet, names: list[str], strict: bool = False) -> list[str]:
    """Return the column that determines all the others; with `strict`, only if all agree."""
    if len(names) < 2:
        return names
    sizes = {name: sheet.cells[name].nunique() for name in names}
    best = max(names, key=sizes.__getitem__)
    if group_codes(sheet, names).max() + 1 > (min(sizes.values()) if strict else sizes[best]):
        raise _unclear(sheet, names)
    return [best]


def _unclear(sheet: Sheet, names: list[str]) -> ValueError:
    return sheet.error(f"{listed(names)} could each name the series. Pass --id-column.")


def _sample(text: pd.Series) -> pd.Series:
    return text.iloc[:: max(1, len(text) // _SAMPLE)]


def _named_id(name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None


def _comes_in_blocks(text: pd.Series) -> bool:
    codes = pd.factorize(text)[0]
    return bool((np.diff(codes) >= 0).all() and 0 < codes[-1] < len(codes) / 4)


def _counts_steps(text: pd.Series) -> bool:
    """Say whether a column runs evenly up or down, perhaps once for each series."""
    if len(text) < 5 or not _is_whole(text):
        return False
    sizes, counts = np.unique(np.diff(_integers(text)), return_counts=True)
    return bool(sizes[counts.argmax()] != 0 and counts.max() > 0.8 * len(text))


def _runs_one_way(text: pd.Series) -> bool:
    """Say whether a column mostly moves one way, as a time does."""
    moves = np.sign(pd.to_numeric(text.str.replace(",", "."), errors="coerce").diff().dropna())
    return bool(len(moves) > 2 and abs(moves.mean()) > 0.5)


def _is_whole(text: pd.Series) -> bool:
    return bool(text.str.fullmatch(r"-?[0-9]{1,18}").all())


def _integers(text: pd.Series) -> np.ndarray:
    return text.astype("int64").to_numpy()
