"""Which columns hold the time, and which tell the series apart."""

import re

import numpy as np
import pandas as pd

from darts_timevae.tables.dates import CLOCK_START, DAY_DIGITS, calendar_parts, part_of
from darts_timevae.tables.files import UNNAMED
from darts_timevae.tables.header import column_kind
from darts_timevae.tables.sheet import Sheet, fold, listed

_TIME_NAME = re.compile(r"t|ts|ds|date(time)?|time(stamp|step|idx|index)?|step|period|yearweek")
_END_NAME = re.compile(r"(?i)(^|[ _])(end|to|until|stop)|[a-z]end$")
_ID_NAME = re.compile(r"(?i:(unique|series|item)?id|series|sku|.*[ _.-]id)|.*[a-z]I[dD]")
# These as often head a column of amounts, so the rows have to bear them out.
_KEY_NAME = re.compile(
    "(store|shop|branch|dept|item|product|station|site|sensor|meter|device|machine|unit|customer"
    "|client|account|location|region|zone|building|patient|subject)(n[or]|nbr|num|number)?|.*code"
)
_COUNTER_NAMES = {"index", "row", "no", "no.", "nr", "#", "instant", "rownames", fold(UNNAMED)}
_SAMPLE = 60


def kind_of(sheet: Sheet, name: str) -> str:
    """Return "empty", "number", "date" or "text", judged from cells all over the column."""
    column = sheet.cells[name]
    if not sheet.is_text(name):
        return "empty" if column.isna().all() else "date" if column.dtype.kind == "M" else "number"
    cells = [cell for cell in sheet.text(name, _SAMPLE) if cell not in sheet.options.missing]
    if len(cells) <= 3 and sum(re.fullmatch("[a-wA-W]", cell) is not None for cell in cells):
        return "text"  # A flag such as 0 or a
    return column_kind(cells)


def is_row_counter(sheet: Sheet, name: str) -> bool:
    """Say whether a column only numbers the rows, as a saved DataFrame index does."""
    if fold(name) not in _COUNTER_NAMES or not _is_whole(sheet, name):
        return False
    return name == UNNAMED or bool((np.diff(np.sort(_numbers(sheet, name))) == 1).all())


def find_time(sheet: Sheet, kinds: dict[str, str]) -> list[str]:
    """Prefer dates, then numbers with the name of a time, then a first column that counts up."""

    def mostly(name: str, pattern: str) -> bool:
        return sheet.text(name, _SAMPLE).str.lower().str.fullmatch(pattern).mean() > 0.9

    named = [n for n in kinds if _TIME_NAME.fullmatch(fold(n)) or part_of(n)]
    clocks = [n for n in kinds if kinds[n] == "text" and mostly(n, f"{CLOCK_START}.*")]
    clocks += [n for n in named if "time" in fold(n) and mostly(n, r"\d\d\.\d\d\.\d\d")]
    clocks += [n for n in named if part_of(n) == "hour" and mostly(n, "[01]?[0-9]|2[0-4]")]
    dates = [n for n in kinds if n not in clocks and (kinds[n] == "date" or mostly(n, DAY_DIGITS))]
    keys = [n for n in kinds if (kinds[n] == "text" or is_key_name(n)) and n not in clocks]
    keys, candidates = [name for name in keys if _repeats(sheet, name)], []
    for date in dates:
        after = list(kinds)[list(kinds).index(date) :]
        # Where each series has one row a day, hours are hours worked, or the time of sunrise.
        daily = any(sheet.count(date, *key) == len(sheet.cells) for key in [(), *zip(keys)])
        own = [name for name in clocks if not daily or "time" in fold(name)]
        timed = sheet.text(date, _SAMPLE).str.contains("[1-9][0-9]?:|:[1-5]").any()
        candidates.append([date, *sorted(own, key=lambda n: n not in after)[: not timed]])
    if parts := calendar_parts([name for name in named if name not in dates]):
        candidates.append(list(parts.values()))
    # T is as often a temperature, and HR a heart rate.
    named = [n for n in named if fold(n) != "hr" and (fold(n) != "t" or _runs_one_way(sheet, n))]
    if candidates := candidates or [[name] for name in named if part_of(name) != "weekday"]:
        return _finest_time(sheet, candidates, keys)
    numbers = [name for name, kind in kinds.items() if kind == "number"]
    numbers = [n for n in numbers if not is_key_name(n) and not _comes_in_blocks(sheet, n)]
    return numbers[:1] if len(numbers) > 1 and _counts_steps(sheet, numbers[0]) else []


def _finest_time(sheet: Sheet, candidates: list[list[str]], keys: list[str]) -> list[str]:
    """Choose the time from which the others follow, as an end follows from its start."""
    for key in keys if len(candidates) > 1 else []:  # A shop's opening date is a label.
        moving = [time for time in candidates if sheet.count(key, *time) > sheet.count(key)]
        candidates = moving or candidates
    best = max(candidates, key=lambda time: (sheet.count(*time), not _END_NAME.search(time[0])))
    rivals = [t for t in candidates if sheet.count(*best, *t) > 1.02 * sheet.count(*best) + 1]
    if rivals:
        names = listed(" ".join(time) for time in candidates if time == best or time in rivals)
        with sheet.attempt():
            raise sheet.error(f"{names} could each be the time. Pass {sheet.say.time_column}.")
    return best


def repeats_time(sheet: Sheet, name: str, times: np.ndarray) -> bool:
    """Say whether a column of numbers, such as Month, only spells out a part of the time."""
    if (part := part_of(name)) is None or times.dtype.kind != "M":
        return False
    stamps = pd.DatetimeIndex(times)
    clock = stamps.dayofyear // 7 if part == "week" else getattr(stamps, part)
    # Weeks are numbered in several ways, each within one or two of another.
    if np.median(np.abs(_numbers(sheet, name) - clock)) <= 2 * (part == "week"):
        return True
    pairs = sheet.groups([name], np.asarray(clock, np.int64)).max() + 1
    return pairs == clock.nunique() <= len(times) / 2 or part == "weekday"


def find_ids(sheet: Sheet, kinds: dict[str, str], times: np.ndarray | None) -> list[str]:
    """Return the id columns of a long table, or none for a wide one."""
    names = [name for name in kinds if _repeats(sheet, name) and not part_of(name)]
    named = [name for name in names if _ID_NAME.fullmatch(name)]
    labels = [name for name in names if kinds[name] == "text" and name not in named]
    codes = [name for name in names if name not in named + labels]
    codes = [n for n in codes if not _has_fractions(sheet, n)]
    labels, codes = (sorted(some, key=lambda n: not is_key_name(n)) for some in (labels, codes))
    ticks = None if times is None else pd.factorize(times)[0]
    if ticks is None or (np.bincount(ticks)[ticks] > 1).mean() < 0.5:
        return _ids_by_shape(sheet, [*named, *labels, *codes], list(kinds), times)

    def repeats(names: list[str]) -> int:
        return len(ticks) - 1 - int(sheet.groups(names, ticks).max())

    # A few repeated times do not disqualify an id: they get their own error later.
    most, allowed = 2 * np.bincount(ticks).max(), len(ticks) // 20
    codes = [name for name in codes if is_key_name(name) or sheet.count(name) <= most]
    for pool in (named, named + labels, named + labels + codes):
        if not pool or (least := repeats(pool)) > allowed:
            continue
        if alone := [name for name in pool if repeats([name]) == least]:
            return [min(alone, key=sheet.count)]
        for name in reversed(pool):
            if (rest := [n for n in pool if n != name]) and repeats(rest) <= allowed:
                pool = rest
        # Counts can tell repeated rows apart by chance, but into many more series than times share.
        if all(is_key_name(n) or n not in codes for n in pool) or sheet.count(*pool) <= most:
            return [name for name in kinds if name in pool]
    return named[:1] if len(named) == 1 else []


def _ids_by_shape(
    sheet: Sheet, names: list[str], order: list[str], times: np.ndarray | None
) -> list[str]:
    """Where few rows share a time, only its name or the run of its rows marks an id."""
    gaps = np.zeros(0) if times is None else np.diff(times.astype("int64"))
    one_series = len(gaps) > 0 and gaps.min() == gaps.max() != 0
    found = []
    for name in names:
        codes, count, text = sheet.codes(name), sheet.count(name), kind_of(sheet, name) == "text"
        blocks, first = _comes_in_blocks(sheet, name), name in order[:-1][:1]
        orderly = blocks or (codes[count:] == codes[:-count]).all()  # Or its rows take turns
        if _ID_NAME.fullmatch(name):
            names_series = orderly or not one_series
        elif is_key_name(name):
            names_series = count > 1 and (orderly or (text and not one_series))
        elif times is None:
            names_series = blocks and (first or text)
        else:  # The time starts again where the column changes.
            names_series = (
                blocks and (gaps[np.diff(codes) > 0] * np.median(np.sign(gaps)) <= 0).any()
            )
        if names_series:
            found.append(name)
        elif blocks and first and not text:
            sheet.note(f"read {name!r} as values. If it names series, pass {sheet.say.id_column}.")
    best = sorted(found, key=sheet.count, reverse=True)[:1]
    return found if found and sheet.count(*found) > sheet.count(*best) else best


def merge_spellings(sheet: Sheet, name: str, key: list[str]) -> None:
    """Read north as North, unless both have rows of the same `key`, as two series would."""
    text, codes = sheet.text(name), sheet.codes(name)
    folded = text.str.normalize("NFKC").str.casefold().str.replace(r"\s|\.$", "", regex=True)
    if folded.is_unique:
        return
    usual = pd.Series(np.bincount(codes)).groupby(folded).transform("idxmax").to_numpy()
    changed = usual[codes] != codes
    slots = pd.Series(sheet.groups([n for n in key if n != name]) * len(text) + usual[codes])
    if name not in key or slots.duplicated(keep=False)[changed].sum() <= max(changed.sum() / 2, 2):
        first = codes[changed.argmax()]
        sheet.note(f"read {text[first]!r} in {name!r} as {text[usual[first]]!r}, and the like.")
        sheet.cells[name] = text.array.take(usual[codes])
        del sheet.factors[name]


def is_id(sheet: Sheet, name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None and not _has_fractions(sheet, name)


def is_key_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name) or _KEY_NAME.fullmatch(fold(name)))


def _has_fractions(sheet: Sheet, name: str) -> bool:
    return sheet.text(name, 2000).str.fullmatch(r".*[.,][0-9]*[1-9][0-9]*\W*").any()


def _repeats(sheet: Sheet, name: str) -> bool:
    return sheet.count(name) < len(sheet.cells)


def _comes_in_blocks(sheet: Sheet, name: str) -> bool:
    codes = sheet.codes(name)
    sizes = np.bincount(codes)
    return bool(
        (np.diff(codes) >= 0).all() and len(sizes) > 1 and np.sort(sizes)[len(sizes) // 10] >= 3
    )


def _counts_steps(sheet: Sheet, name: str) -> bool:
    """Say whether a column runs evenly up or down, perhaps once for each series."""
    if len(sheet.cells) < 5 or not _is_whole(sheet, name):
        return False
    sizes, counts = np.unique(np.diff(_numbers(sheet, name)), return_counts=True)
    return bool(sizes[counts.argmax()] != 0 and counts.max() > 0.8 * len(sheet.cells))


def _runs_one_way(sheet: Sheet, name: str) -> bool:
    moves = np.sign(np.nan_to_num(np.diff(_numbers(sheet, name))))
    return bool(len(moves) > 2 and abs(moves.mean()) > 0.5)


def _is_whole(sheet: Sheet, name: str) -> bool:
    return bool(sheet.text(name, 2000).str.fullmatch(r"-?[0-9]+").all())


def _numbers(sheet: Sheet, name: str) -> np.ndarray:
    numbers = pd.to_numeric(sheet.text(name).str.replace(",", "."), errors="coerce")
    return numbers.to_numpy("float64", na_value=np.nan)[sheet.codes(name)]
