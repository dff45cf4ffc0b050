"""A CSV or Parquet file to Darts series."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae.cli.dates import Times, read_times
from darts_timevae.cli.files import read_sheet
from darts_timevae.cli.grid import Grid, find_grid
from darts_timevae.cli.numbers import read_numbers
from darts_timevae.cli.options import Layout, ReadOptions
from darts_timevae.cli.roles import find_ids, find_kinds, find_time, group_codes, is_row_counter
from darts_timevae.cli.sheet import Sheet, counted, listed

MAX_CELLS = 500_000_000
SERIES_ID = "series_id"


@dataclass
class Table:
    """The series of a file, and notes on everything that reading added, dropped or assumed."""

    series: list[TimeSeries]
    future_covariates: list[TimeSeries] | None
    ids: list[tuple[str, ...]]
    layout: Layout
    notes: list[str]

    def select(self, positions: Sequence[int]) -> "Table":
        def pick(items: list) -> list:
            return [items[i] for i in positions]

        future = self.future_covariates and pick(self.future_covariates)
        return Table(pick(self.series), future, pick(self.ids), self.layout, self.notes)

    def name(self, position: int) -> str:
        return f"series {' '.join(self.ids[position])!r}" if self.layout.ids else "the series"


def read_table(path: Path, options: ReadOptions, like: Layout | None = None) -> Table:
    """Read a wide or long table. With `like`, columns have the roles and names they had there."""
    sheet = read_sheet(path, options)
    if like:
        known = {found: name for name in like.order for found in sheet.matches(name)[:1]}
        sheet.cells = sheet.cells.rename(columns=known)
    future = sheet.find(like.future if like else options.future_covariates)
    chosen = sheet.find(like.values if like else options.columns)
    time, ids = sheet.find(options.time_column), sheet.find(options.id_column)
    statics = [n for n in like.statics if n in sheet.cells and n not in ids] if like else []
    ignored = sheet.find(options.ignore)
    if like:
        ignored += [name for name in like.ignored if name in sheet.cells and name not in time + ids]
    named = [*future, *chosen, *statics, *time, *ids, *ignored]
    if twice := [name for name in named if named.count(name) > 1]:
        raise sheet.error(f"{twice[0]!r} is given two roles. Name it in one option only.")
    kinds = find_kinds(sheet, options.missing)
    free = {name: kind for name, kind in kinds.items() if name not in named}
    counters = [name for name in free if is_row_counter(sheet, name)]
    free = {name: kind for name, kind in free.items() if name not in counters and kind != "empty"}

    if not time and not options.no_time:
        time = like.time if like and set(like.time) <= set(sheet.cells) else []
        time = time or find_time(sheet, free)
    times = read_times(sheet, time, options) if time else None
    free = {name: kind for name, kind in free.items() if name not in time}
    if not ids and like:
        ids = [name for name in dict.fromkeys([*like.ids, SERIES_ID]) if name in free]
    ids = ids or find_ids(sheet, free, times.values if times else None)
    for name in ids:
        if (blank := sheet.cells[name] == "").any():
            raise sheet.cell_error(name, blank.to_numpy(), "names no series. Fill in every id.")
    groups = group_codes(sheet, ids)
    firsts = np.unique(groups, return_index=True)[1]

    rest = {name: kind for name, kind in free.items() if name not in ids}
    if like:
        values = chosen
    else:
        values, statics = _values_and_statics(sheet, rest, chosen, firsts[groups])
    used = [name for name in sheet.cells if name in {*time, *ids, *values, *statics, *future}]
    if unused := [name for name in sheet.cells if name not in {*used, *ignored}]:
        why = "not asked for" if chosen else "empty or only row numbers"
        sheet.note(f"left out {listed(unused)}: {why}.")

    grid = _grid(sheet, time, times, groups, options.freq)
    numbers = read_numbers(sheet, values + future, options)
    array = _fill_grid(sheet, time, grid, groups, numbers, options)
    labels = _static_frame(sheet, {name: kinds[name] for name in statics}, firsts, groups, options)
    whole = [n for n, x in zip(numbers, array.T, strict=True) if _is_whole(x)]
    whole += [n for n in labels if labels[n].dtype.kind == "f" and _is_whole(labels[n].to_numpy())]
    utc, decimals = (times.utc, times.decimals) if times else (False, 0)
    layout = Layout(
        used, values, time, ids, statics, future, whole, ignored, utc, decimals, grid.day_of_month
    )
    keys = [tuple(key) for key in sheet.cells[ids].iloc[firsts].to_numpy(object)]
    return _split(sheet, layout, grid, array, labels, keys)


def _is_whole(values: np.ndarray) -> bool:
    seen = values[~np.isnan(values)]
    return bool(((seen == seen.round()) & (np.abs(seen) < 2**53)).all())


def _varies(sheet: Sheet, name: str, first_rows: np.ndarray) -> np.ndarray:
    codes = pd.factorize(sheet.cells[name])[0]
    return codes != codes[first_rows]


def _values_and_statics(
    sheet: Sheet, kinds: dict[str, str], chosen: list[str], first_rows: np.ndarray
) -> tuple[list[str], list[str]]:
    """Tell values from columns that are constant within each id."""
    statics = [name for name in kinds if not _varies(sheet, name, first_rows).any()]
    numbers = [name for name, kind in kinds.items() if kind == "number"]
    if not first_rows.any() or (not chosen and set(numbers) <= set(statics)):
        # One series, or nothing that moves, is no evidence that a number is a label.
        statics = [name for name in statics if name not in numbers]
    if chosen:
        return chosen, statics
    for name in kinds:
        if name not in numbers and name not in statics:
            row = int(_varies(sheet, name, first_rows).argmax())
            raise sheet.cell_error(
                name,
                row,
                f"differs from row {sheet.cells.index[first_rows[row]]}, and a column that is not "
                "numbers must be constant within a series. Correct it, or pass the column to "
                "--ignore, --id-column or --time-column.",
            )
    if not numbers:
        raise sheet.error(
            f"found no column of values among {listed(sheet.cells)}. Pass --columns or --separator."
        )
    return [name for name in numbers if name not in statics], statics


def _grid(
    sheet: Sheet, time: list[str], times: Times | None, groups: np.ndarray, freq: str | None
) -> Grid:
    if times is not None:
        if times.utc:
            sheet.note("converted the times to UTC.")
        if times.values.dtype.kind == "i" and times.values.min() > 10 ** (4 + times.decimals):
            sheet.note(
                f"read {time[0]!r} as numbered steps. If it holds date numbers, pass "
                "--date-format excel, unix or unix-ms."
            )
        return find_grid(sheet, time[0], times.values, groups, freq)
    if freq:
        raise sheet.error("--freq needs a time column. Pass --time-column.")
    lengths = np.bincount(groups)
    places = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    return Grid(places, np.zeros_like(lengths), lengths, 1)


def _fill_grid(
    sheet: Sheet,
    time: list[str],
    grid: Grid,
    groups: np.ndarray,
    numbers: dict[str, np.ndarray],
    options: ReadOptions,
) -> np.ndarray:
    """Return the values of all series, end to end, with a row for every step of the grid."""
    size = int(grid.lengths.sum())
    if size * len(numbers) > MAX_CELLS:
        raise sheet.error(f"its series hold more than {MAX_CELLS:,} values. Split the file.")
    frame = pd.DataFrame(
        numbers, index=(grid.lengths.cumsum() - grid.lengths)[groups] + grid.places
    )
    if not time:
        _refuse_totals(sheet, frame)
        moves = np.sign(frame.iloc[:, 0].diff().iloc[1:])
        if frame.shape[1] > 1 and abs(moves.sum()) == len(moves) > 8 and not options.no_time:
            sheet.note(f"{frame.columns[0]!r} runs one way. If it is the time, pass --time-column.")
    if (again := frame.index.duplicated()).any():
        if not options.duplicates:
            earlier = sheet.cells.index[(frame.index == frame.index[again.argmax()]).argmax()]
            raise sheet.cell_error(
                time[0],
                again,
                f"falls on the same step as row {earlier}. Pass --id-column if they are different "
                "series, --duplicates first, last, mean or sum to merge them, or --no-time.",
            )
        repeats = frame.groupby(level=0)
        frame = repeats.agg(options.duplicates).where(repeats.count() > 0)
        sheet.note(f"merged {counted(again.sum(), 'row')} into others of the same step.")
    array = np.full((size, len(numbers)), np.nan if options.fill is None else options.fill)
    array[frame.index] = frame.to_numpy()
    return array


def _refuse_totals(sheet: Sheet, frame: pd.DataFrame) -> None:
    """Without a time column, only its values give away a row of totals."""
    body, last = frame.iloc[:-1], frame.iloc[-1].dropna()
    body = body[last.index]
    if (last.abs() > 4 * body.abs().max()).any() and np.allclose(body.sum(), last, 1e-4, 0):
        raise sheet.cell_error(
            last.index[0], len(frame) - 1, "is the sum of the rows above. Delete the totals row."
        )


def _static_frame(
    sheet: Sheet,
    kinds: dict[str, str],
    firsts: np.ndarray,
    groups: np.ndarray,
    options: ReadOptions,
) -> pd.DataFrame:
    """Return one row per series. A code that a float would alter, such as 007, stays text."""
    for name in kinds:
        if (varies := _varies(sheet, name, firsts[groups])).any():
            raise sheet.cell_error(name, varies, "differs from the rest of its series. Correct it.")
    heads = Sheet(sheet.name, sheet.cells[list(kinds)].iloc[firsts], sheet.separator, sheet.notes)
    numeric = [
        name
        for name, kind in kinds.items()
        if kind == "number"
        and not heads.cells[name].str.lower().str.match("0[0-9]|[0-9]{16}|[a-z]").any()
    ]
    return heads.cells.astype(object).assign(**read_numbers(heads, numeric, options))


def _split(
    sheet: Sheet,
    layout: Layout,
    grid: Grid,
    array: np.ndarray,
    labels: pd.DataFrame,
    keys: list[tuple[str, ...]],
) -> Table:
    index = cache(grid.index)  # The series of a panel tend to share their times.
    names, future_names = pd.Index(layout.values), pd.Index(layout.future)
    series, futures, kept, empty, n_missing = [], [], [], [], 0
    for i, block in enumerate(np.split(array, grid.lengths.cumsum()[:-1])):
        values, future = block[:, : len(names)], block[:, len(names) :]
        if np.isnan(values).all():
            empty.append(" ".join(keys[i]))
            continue
        n_missing += np.isnan(values).sum()
        times = index(grid.starts[i], len(block), layout.time[0] if layout.time else None)
        statics = labels.iloc[[i]] if layout.statics else None
        series.append(
            TimeSeries(times, values, components=names, static_covariates=statics, copy=False)
        )
        if layout.future:
            futures.append(TimeSeries(times, future, components=future_names, copy=False))
        kept.append(keys[i])
    if not series:
        raise sheet.error(f"every value of {listed(layout.values)} is missing. Check --missing.")
    if empty:
        sheet.note(f"dropped the rows of {listed(empty)}, whose values are all missing.")
    sheet.note(_summary(layout, series, n_missing))
    return Table(series, futures or None, kept, layout, sheet.notes)


def _summary(layout: Layout, series: list[TimeSeries], n_missing: int) -> str:
    parts = [f"{len(series):,} series, {counted(sum(map(len, series)), 'step')} in all"]
    if layout.time:
        first, last = min(s.start_time() for s in series), max(s.end_time() for s in series)
        freq = series[0].freq_str
        if layout.time_decimals:
            first, last, freq = (int(x) / 10**layout.time_decimals for x in (first, last, freq))
        span = f"{first} to {last}".replace(" 00:00:00", "")
        parts.append(f"time {listed(layout.time)} ({span}, frequency {freq})")
    else:
        parts.append("no time column")
    roles = {
        "id": layout.ids,
        "values": layout.values,
        "static": layout.statics,
        "future covariates": layout.future,
    }
    parts += [f"{role} {listed(names)}" for role, names in roles.items() if names]
    if n_missing:
        parts.append(f"{n_missing:,} missing")
    return "; ".join(parts) + "."
