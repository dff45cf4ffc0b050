"""Times to places on the regular grid that Darts needs."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from darts_timevae.tables.dates import part_of
from darts_timevae.tables.sheet import Sheet, TableError, counted

MAX_ADDED_ROWS = 20_000_000
MAX_GROWTH = 10  # Shop hours or trading hours on an hourly grid grow about 5 times.
_DAY = 86_400_000_000  # Times are in microseconds.
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12}


class Grid(NamedTuple):
    """Each row's place in its series, and each series' first time and length."""

    places: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    freq: Any  # A pandas offset, or the step of an integer index
    day_of_month: int = 1

    def times(self, start: Any, length: int, name: str | None) -> pd.Index:
        if isinstance(self.freq, int):
            return pd.RangeIndex(int(start), int(start) + length * self.freq, self.freq, name=name)
        return pd.date_range(start, periods=length, freq=self.freq, name=name)


def on_day(times: np.ndarray, day: int) -> np.ndarray:
    """Move times to a day of their month, or to its last day if it is shorter."""
    stamps = pd.DatetimeIndex(times)
    return times + (np.minimum(stamps.days_in_month, day) - stamps.day).to_numpy().astype("m8[D]")


def find_grid(sheet: Sheet, column: str, times: np.ndarray, groups: np.ndarray) -> Grid:
    """Find the frequency, or apply the given one, and report the rows that it adds."""
    rows, given, day = _Neighbours(sheet, column, times, groups), str(sheet.options.freq or ""), 1
    freq: Any
    if times.dtype.kind == "i":
        if given and not (given.isdecimal() and 0 < int(given) < 2**62):
            raise sheet.error(f"{column!r} counts steps, so {sheet.say.freq} must be a number.")
        ticks, step = times, (freq := int(given) if given else rows.step(times))
    else:
        times, freq, day = _into_periods(sheet, times, given) if given else _find_freq(times, rows)
        if freq.name == "B":
            ticks, step = np.busday_count("1970-01-01", times.astype("datetime64[D]")), freq.n
        elif months := _MONTHS_IN.get(freq.name.removeprefix("B")[0]):
            ticks, step = times.astype("datetime64[M]").astype("int64"), months * freq.n
        else:
            ticks = times.astype("int64")
            step = 7 * _DAY * freq.n if isinstance(freq, offsets.Week) else freq.nanos // 1000
    places = (ticks - ticks[rows.firsts][groups]) // step
    grid = Grid(places, times[rows.firsts], places[rows.lasts] + 1, freq, day)
    rows.check_gaps(grid, bool(given))
    return grid


class _Neighbours:
    """Pairs of rows that follow each other in a series, which show its frequency."""

    def __init__(self, sheet: Sheet, column: str, times: np.ndarray, groups: np.ndarray) -> None:
        self.sheet, self.column, self.groups, say = sheet, column, groups, sheet.say
        order = np.lexsort((times, groups))
        same = np.diff(groups[order]) == 0
        self.firsts, self.lasts = order[np.append(True, ~same)], order[np.append(~same, True)]
        self.before, self.after = order[:-1][same], order[1:][same]
        self.regrid = f"{say(freq='D')} {say(duplicates='sum')} {say(fill=0)} gives daily totals."
        if times.dtype.kind == "i" and part_of(column) not in (None, "year"):
            moves = pd.Series(times).groupby(groups).diff()
            up, down = (moves > 0).to_numpy(), (moves < 0).to_numpy()
            if 0 < 3 * (against := min(up, down, key=np.sum)).sum() < (up | down).sum():
                ways = f"a column named year, or pass {say(no_time=True)} {say(ignore=[column])}"
                raise self.blame(against, f"starts the count again. Add {ways}.")
        if (self.after < self.before).any():
            sheet.note("sorted the rows by time.")

    def blame(self, row: Any, problem: str) -> TableError:
        return self.sheet.cell_error(self.column, row, problem)

    def gaps(self, ticks: np.ndarray) -> np.ndarray:
        return ticks[self.after].astype("int64") - ticks[self.before].astype("int64")

    def step(self, ticks: np.ndarray) -> int:
        """Return the usual gap. One odd time must not halve it and leave every other row empty."""
        gaps, say = self.gaps(ticks), self.sheet.say
        sizes, counts = np.unique(gaps[gaps > 0], return_counts=True)
        if not len(sizes):
            ways = f"Check {say.time_column} and {say.id_column}, or pass {say(no_time=True)}."
            raise self.sheet.error(f"no series has two different times in {self.column!r}. {ways}")
        step, usual = np.gcd.reduce(sizes), sizes[counts.argmax()]
        if 5 * counts[sizes == step].sum() < counts.max():
            ways = (
                f"Correct it, or choose a grid: {self.regrid} Excel dates need {say.date_format}."
            )
            raise self.blame(self.after[gaps % usual != 0][0], f"is out of step. {ways}")
        return int(step)

    def check_gaps(self, grid: Grid, given: bool) -> None:
        gaps, sheet = self.gaps(grid.places), self.sheet
        if not (added := np.maximum(gaps - 1, 0).sum(dtype=np.float64)):
            return
        before, after = self.before[gaps.argmax()], self.after[gaps.argmax()]
        n_rows, freq = len(self.groups), getattr(grid.freq, "freqstr", grid.freq)
        if added > MAX_ADDED_ROWS or (added > MAX_GROWTH * n_rows and not given):
            later = grid.places[self.groups == self.groups[after]] >= grid.places[after]
            raise self.blame(
                before if later.mean() > 0.5 else after,
                f"is {gaps.max():,} steps from the next nearest time, and filling the gaps at "
                f"frequency {freq} would add {added:,.0f} rows to {n_rows:,}. Correct or delete a "
                f"stray time, or choose a grid: {self.regrid}",
            )
        spread = pd.Series(gaps).groupby(self.groups[self.after]).agg(["min", "max", "size"])
        if not given and len(slower := spread.query("size >= 7 and min > 1 and max <= 1.2 * min")):
            raise self.blame(
                self.groups == slower.index[0],
                f"is in a series with one row per {slower['min'].iloc[0]} steps of the others' "
                f"frequency, {freq}. Give each a file of its own, or pass {sheet.say.freq}.",
            )
        sheet.note(
            f"added {counted(int(added), 'row')} for absent times at frequency {freq}; the longest "
            f"gap is {counted(gaps.max() - 1, 'step')}, before row {sheet.cells.index[after]}."
        )


def _find_freq(times: np.ndarray, rows: _Neighbours) -> tuple[np.ndarray, Any, int]:
    """Return the times on their grid, its frequency, and the day that monthly dates stand for."""
    gaps, stamps = rows.gaps(times)[rows.gaps(times) > 0], pd.DatetimeIndex(times)
    usual = np.median(gaps) if len(gaps) else 0
    if usual and gaps.min() > 36_525 * _DAY:
        problem = "is over a century from the time before it. Correct or delete the stray one."
        raise rows.blame(rows.after[rows.gaps(times).argmax()], problem)
    if usual >= 28 * _DAY and ((gaps % gaps.min()).any() or np.ptp(stamps.day) <= 3):
        return _monthly(times, rows)
    if usual >= 0.9 * _DAY and (gaps % _DAY).any():
        times = _at_one_time_of_day(times, rows)
    step, days = rows.step(times), times.astype("datetime64[D]")
    if step == _DAY and np.is_busday(days).all() and gaps.max() > 2 * _DAY:
        return times, offsets.BDay(), 1
    if step % (7 * _DAY) == 0 and np.ptp(days.astype("int64") % 7) == 0:
        return times, offsets.Week(step // (7 * _DAY), weekday=days[0].item().weekday()), 1
    return times, to_offset(pd.Timedelta(step, "us") if step % _DAY else f"{step // _DAY}D"), 1


def _at_one_time_of_day(times: np.ndarray, rows: _Neighbours) -> np.ndarray:
    """Line up daily rows whose time of day varies, unless two of them would then coincide."""
    micros = times.astype("int64")
    usual = int(pd.Series(micros % _DAY).mode()[0])
    days = (micros - usual + _DAY // 2) // _DAY
    # Local midnight, written in UTC, can cross into another date at a clock change.
    if np.abs(days * _DAY + usual - micros).max() > _DAY // 24:
        days = micros // _DAY
    if ((rows.gaps(days) == 0) & (rows.gaps(micros) > 0)).any():
        return times
    moved = (days * _DAY + usual).astype(times.dtype)
    rows.sheet.note(f"moved {counted((moved != times).sum(), 'row')} to the usual time of day.")
    return moved


def _monthly(times: np.ndarray, rows: _Neighbours) -> tuple[np.ndarray, Any, int]:
    months, days, day = times.astype("datetime64[M]").astype("int64"), pd.DatetimeIndex(times), 1
    edge = next((e for e in ("MS", "ME", "BMS", "BME") if days.equals(days + 0 * to_offset(e))), "")
    if not edge:
        edge, day = "MS", int(np.bincount(days.day).argmax())
        if moved := (on_day(times, day) != times).sum():
            rows.sheet.note(f"moved {counted(moved, 'date')} to day {day} of the month, like most.")
        times = on_day(times, 1)
    if (step := rows.step(months)) not in (3, 12) or np.ptp(months % step):
        return times, step * to_offset(edge), day
    anchor = pd.Timestamp(2000, months[0] % step + (12 - step) * ("E" in edge) + 1, 1).month_name()
    return times, to_offset(f"{edge.replace('M', 'QY'[step > 3])}-{anchor[:3].upper()}"), day


def _into_periods(sheet: Sheet, times: np.ndarray, name: str) -> tuple[np.ndarray, Any, int]:
    """Put each time into the period that holds it. As in pandas, a week is named by its end."""
    stamps = pd.DatetimeIndex(times)
    with suppress(ValueError, OverflowError):
        freq = to_offset({"M": "MS", "Q": "QS", "Y": "YS", "H": "h", "d": "D"}.get(name, name))
        if freq.n > 0 and re.fullmatch(r"us|ms|s|min|h|D|B|W-.*|[MQY][SE](-.*)?", freq.name):
            if isinstance(freq, offsets.Tick | offsets.Day):
                stamps = stamps.floor(freq)
            elif re.match("W|.E", freq.name):
                stamps = stamps.normalize() + 0 * freq
            else:
                stamps = stamps.normalize() + offsets.Day() - freq.base
            return stamps.to_numpy("datetime64[us]"), freq, 1
    raise sheet.error(f"{sheet.say.freq} takes such as 15min, h, D, B, W or MS; not {name!r}.")
