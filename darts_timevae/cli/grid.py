"""Times to places on the regular grid that Darts needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from darts_timevae.cli.sheet import Sheet, counted

MAX_ADDED_ROWS = 20_000_000
MAX_GROWTH = 10  # Shop hours or trading hours on an hourly grid grow about 5 times.
_DAY = 86_400_000_000  # Times are in microseconds.
_LONGEST_STEP = 36_525 * _DAY
_MONTH_NAMES = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12}


@dataclass
class Grid:
    """Each row's place in its series, and each series' first time and length."""

    places: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    freq: Any  # A pandas offset, or the step of an integer index.
    day_of_month: int = 1

    def index(self, start: Any, length: int, name: str | None) -> pd.Index:
        if isinstance(self.freq, int):
            return pd.RangeIndex(int(start), int(start) + length * self.freq, self.freq, name=name)
        return pd.date_range(start, periods=length, freq=self.freq, name=name)


@dataclass
class _Scale:
    """Times as whole `ticks`, of which `step` make one row, and the times that they stand for."""

    ticks: np.ndarray
    step: int
    freq: Any
    times: np.ndarray
    day_of_month: int = 1


def on_day(times: np.ndarray, day: int) -> np.ndarray:
    """Move times to a day of their month, or to its last day if it is shorter."""
    months = times.astype("datetime64[M]")
    last = (months + np.timedelta64(1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")
    days = np.minimum(months.astype("datetime64[D]") + (day - 1) * np.timedelta64(1, "D"), last)
    return days + (times - times.astype("datetime64[D]"))


def find_grid(
    sheet: Sheet, column: str, times: np.ndarray, groups: np.ndarray, freq: str | None
) -> Grid:
    """Find the frequency, or apply the given one, and report the rows that it adds."""
    rows = _Neighbours(sheet, column, times, groups)
    if times.dtype.kind == "i":
        if freq and not (freq.isdecimal() and 0 < int(freq) < 2**62):
            raise sheet.error(f"{column!r} counts steps, so --freq must be a whole number.")
        step = int(freq) if freq else rows.step(times)
        scale = _Scale(times, step, step, times)
    else:
        scale = _given_scale(times, freq) if freq else _found_scale(times, rows)
    first, last = rows.order[rows.firsts], rows.order[rows.lasts]
    places = (scale.ticks - scale.ticks[first][groups]) // scale.step
    grid = Grid(places, scale.times[first], places[last] + 1, scale.freq, scale.day_of_month)
    rows.check_gaps(grid, given=bool(freq))
    return grid


class _Neighbours:
    """Pairs of rows that follow each other in a series, which show its frequency."""

    def __init__(self, sheet: Sheet, column: str, times: np.ndarray, groups: np.ndarray) -> None:
        self.sheet, self.column, self.groups = sheet, column, groups
        self.order = np.lexsort((times, groups))
        same = np.diff(groups[self.order]) == 0
        self.firsts, self.lasts = np.append(True, ~same), np.append(~same, True)
        self.before, self.after = self.order[:-1][same], self.order[1:][same]
        if (self.after < self.before).any():
            sheet.note("sorted the rows by time.")

    def gaps(self, ticks: np.ndarray) -> np.ndarray:
        return ticks[self.after] - ticks[self.before]

    def step(self, ticks: np.ndarray) -> int:
        """Return the usual gap. One odd time must not halve it and leave every other row empty."""
        gaps = self.gaps(ticks)
        sizes, counts = np.unique(gaps[gaps > 0], return_counts=True)
        if not len(sizes):
            raise self.sheet.error(
                f"no series has two different times in {self.column!r}. Check --time-column and "
                "--id-column, or pass --no-time."
            )
        step, usual = np.gcd.reduce(sizes), sizes[counts.argmax()]
        if 5 * counts[sizes == step].sum() < counts.max():
            odd = self.after[gaps % usual != 0][0]
            raise self.sheet.cell_error(
                self.column,
                odd,
                "is out of step with the other times. Correct it, pass --freq to put all times on "
                "a grid, or pass --date-format excel or unix if these are date numbers.",
            )
        return int(step)

    def check_gaps(self, grid: Grid, given: bool) -> None:
        gaps = self.gaps(grid.places)
        added = np.maximum(gaps - 1, 0).sum(dtype=np.float64)
        if not added:
            return
        widest = int(gaps.argmax())
        before, after = self.before[widest], self.after[widest]
        n_rows, freq = len(self.groups), getattr(grid.freq, "freqstr", grid.freq)
        if added > MAX_ADDED_ROWS or (added > MAX_GROWTH * n_rows and not given):
            places = grid.places[self.groups == self.groups[after]]
            raise self.sheet.cell_error(
                self.column,
                before if np.mean(places >= grid.places[after]) > 0.5 else after,
                f"is {gaps[widest]:,} steps from the next nearest time, and filling the gaps at "
                f"frequency {freq} would add {added:,.0f} rows to {n_rows:,}. Correct or delete a "
                "stray time, or pass --freq.",
            )
        if not given:
            spread = pd.Series(gaps).groupby(self.groups[self.after]).agg(["min", "max", "size"])
            slower = spread.query("size >= 7 and min > 1 and max <= 1.2 * min")
            if len(slower):
                raise self.sheet.cell_error(
                    self.column,
                    self.groups == slower.index[0],
                    f"is in a series with one row per {slower['min'].iloc[0]} steps of the others' "
                    f"frequency, {freq}. Put each frequency in a file of its own, or pass --freq.",
                )
        self.sheet.note(
            f"added {counted(int(added), 'row')} for absent times at frequency {freq}; the longest "
            f"gap is {counted(gaps[widest] - 1, 'step')}, before "
            f"{self.sheet.cells[self.column].iloc[after]} in row {self.sheet.cells.index[after]}."
        )


def _found_scale(times: np.ndarray, rows: _Neighbours) -> _Scale:
    micros = times.astype("int64")
    gaps = rows.gaps(micros)
    gaps = gaps[gaps > 0]
    if not len(gaps) or np.median(gaps) < 0.9 * _DAY:
        return _fixed_scale(times, rows.step(micros))
    if gaps.min() > _LONGEST_STEP:
        problem = "is over a century from the time before it. Correct or delete the stray one."
        raise rows.sheet.cell_error(rows.column, rows.after[rows.gaps(micros).argmax()], problem)
    stamps = pd.DatetimeIndex(times)
    if np.median(gaps) >= 28 * _DAY and ((gaps % gaps.min()).any() or np.ptp(stamps.day) <= 3):
        return _monthly_scale(times, rows)
    if (gaps % _DAY).any():
        times = _at_one_time_of_day(times, rows)
    step = rows.step(times.astype("int64"))
    if step == _DAY and np.is_busday(times.astype("datetime64[D]")).all() and gaps.max() > 2 * _DAY:
        return _business_scale(times)
    return _fixed_scale(times, step)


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


def _fixed_scale(times: np.ndarray, step: int) -> _Scale:
    micros = times.astype("int64")
    if step % (7 * _DAY) == 0 and np.ptp(micros // _DAY % 7) == 0:
        freq = offsets.Week(step // (7 * _DAY), weekday=pd.Timestamp(times[0]).weekday())
    elif step % _DAY == 0:
        freq = offsets.Day(step // _DAY)
    else:
        freq = to_offset(pd.Timedelta(microseconds=step))
    return _Scale(micros, step, freq, times)


def _business_scale(times: np.ndarray) -> _Scale:
    ticks = np.busday_count("1970-01-01", times.astype("datetime64[D]"))
    return _Scale(ticks, 1, offsets.BDay(), times)


def _monthly_scale(times: np.ndarray, rows: _Neighbours) -> _Scale:
    months = times.astype("datetime64[M]").astype("int64")
    step = rows.step(months)
    usual = int(np.bincount(pd.DatetimeIndex(times).day).argmax())
    days = times.astype("datetime64[D]")
    for day, kind in ((1, "S"), (31, "E")):
        edge = on_day(days, day).astype(days.dtype)
        workday = np.busday_offset(edge, 0, roll="forward" if day == 1 else "backward")
        for prefix, expected in (("", edge), ("B", workday)):
            if (days == expected).all():
                return _Scale(months, step, _month_offset(months, step, prefix, kind), times)
    if moved := (on_day(times, usual) != times).sum():
        rows.sheet.note(f"moved {counted(moved, 'date')} to day {usual} of the month, as most are.")
    return _Scale(months, step, _month_offset(months, step, "", "S"), on_day(times, 1), usual)


def _month_offset(months: np.ndarray, step: int, prefix: str, kind: str) -> Any:
    if step in (3, 12) and np.ptp(months % step) == 0:
        month = months[0] % step + (12 - step if kind == "E" else 0)
        anchor = _MONTH_NAMES.split()[month]
        return to_offset(f"{prefix}{'Q' if step == 3 else 'Y'}{kind}-{anchor}")
    return to_offset(f"{step}{prefix}M{kind}")


def _given_scale(times: np.ndarray, name: str) -> _Scale:
    """Put each time into the period of the frequency that holds it."""
    spelling = {"M": "MS", "Q": "QS", "Y": "YS", "H": "h", "d": "D"}.get(name, name)
    try:
        freq = to_offset(spelling)
    except (ValueError, OverflowError):
        freq = None
    days = times.astype("datetime64[D]")
    if freq is not None and freq.n > 0:
        if isinstance(freq, offsets.Tick | offsets.Day) and freq.nanos % 1000 == 0:
            ticks = times.astype("int64") // (freq.nanos // 1000)
            return _Scale(ticks, 1, freq, (ticks * (freq.nanos // 1000)).astype(times.dtype))
        if freq.freqstr == "B":
            return _business_scale(np.busday_offset(days, 0, "backward").astype(times.dtype))
        if isinstance(freq, offsets.Week) and freq.weekday is not None:
            # As in pandas, a week is named after its last day. Day 0 was a Thursday.
            ends = days + (freq.weekday - 3 - days.astype("int64")) % 7
            return _Scale(ends.astype("int64"), 7 * freq.n, freq, ends.astype(times.dtype))
        if freq.name[0] in _MONTHS_IN:
            size, is_end = _MONTHS_IN[freq.name[0]], freq.name[1] == "E"
            anchor = getattr(freq, "startingMonth", getattr(freq, "month", 1)) - 1
            months = times.astype("datetime64[M]")
            away = months.astype("int64") - anchor
            months = months + -away % size if is_end else months - away % size
            edges = on_day(months.astype(times.dtype), 31 if is_end else 1)
            return _Scale(months.astype("int64"), size * freq.n, freq, edges)
    raise ValueError(f"--freq takes a frequency such as 15min, h, D, B, W, MS or QS; not {name!r}.")
