"""The time axis of a model: its frequency, and the season that a time stamp falls in."""

import operator
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.holiday import MO

Season = tuple[int, int]
"""The paper's (m, d): m seasons that last d steps each."""

Frequency: TypeAlias = pd.DateOffset | int

_MONDAY = np.datetime64("1970-01-05")
_DAY = np.timedelta64(1, "D")
_MONTHS_PER_UNIT = {"Month": 1, "Quarter": 3, "HalfYear": 6, "Year": 12}
_PLAIN_BUSINESS_DAYS = (offsets.BusinessDay, offsets.CustomBusinessDay)
_FIXED_UNITS = {"weeks", "days", "hours", "minutes", "seconds", "milliseconds", "microseconds"}
_MOST_SLOTS = 288  # Finer than five minutes, a daily profile is mostly noise.


def _duration(freq: Frequency) -> np.timedelta64 | None:
    if isinstance(freq, int):
        return None
    if isinstance(freq, offsets.Day | offsets.Week):
        return freq.n * _DAY * (7 if isinstance(freq, offsets.Week) else 1)
    if type(freq) is pd.DateOffset and freq.kwds.keys() <= _FIXED_UNITS:
        return freq.n * pd.Timedelta(**freq.kwds or {"days": 1}).to_timedelta64()
    return pd.Timedelta(freq).to_timedelta64() if isinstance(freq, offsets.Tick) else None


def _months(freq: Frequency) -> int | None:
    if isinstance(freq, int):
        return None
    if freq.kwds and freq.kwds.keys() <= {"months", "years"}:
        return freq.n * (freq.kwds.get("months", 0) + 12 * freq.kwds.get("years", 0))
    name = type(freq).__name__
    if name.endswith(("Begin", "End")) and not name.startswith("Semi"):
        return next(freq.n * size for unit, size in _MONTHS_PER_UNIT.items() if unit in name)
    return None


def _weekmask(freq: Frequency) -> np.ndarray:
    """The days from Monday on that a frequency of business days is open."""
    return (getattr(freq, "calendar", None) or np.busdaycalendar()).weekmask


def _pace(freq: pd.DateOffset) -> tuple[Any, ...]:
    """What is left of a frequency without its anchor and holidays. All None if nothing is."""
    week = (freq.n, *_weekmask(freq)) if type(freq) in _PLAIN_BUSINESS_DAYS else None
    return _duration(freq), _months(freq), week


@dataclass(frozen=True)
class Calendar:
    """A frequency, and the span of the training data on it."""

    freq: Frequency
    first: Any
    last: Any
    name: Hashable = None

    @property
    def dated(self) -> bool:
        return not isinstance(self.freq, int)

    def accepts(self, freq: Frequency) -> bool:
        """Whether `freq` takes the same steps. Other anchors and other holidays do."""
        if not self.dated or isinstance(freq, int):
            return bool(freq == self.freq)
        pace = _pace(freq)
        if all(part is None for part in pace):
            return bool(freq == self.freq)
        return pace == _pace(self.freq)

    def index(self, start: Any, length: int) -> pd.Index:
        """Return `length` steps from `start`, which must lie on the frequency."""
        if isinstance(self.freq, int):
            if isinstance(start, bool) or not isinstance(start, int | np.integer):
                raise ValueError(
                    f"`start` is {start!r}, but the model was fitted on an integer index. "
                    "Pass an integer."
                )
            stop = int(start) + length * self.freq
            if max(abs(int(start)), abs(stop)) >= 2**63:
                raise ValueError(f"`start` is {start}, which leaves 64-bit integers. Lower it.")
            return pd.RangeIndex(int(start), stop, self.freq, name=self.name)
        start, unit = _as_timestamp(start), self.first.unit
        try:
            start = start.as_unit(unit, round_ok=False)
            index = pd.date_range(start, periods=length, freq=self.freq, name=self.name, unit=unit)
        except (NotImplementedError, OverflowError, ValueError) as error:
            raise ValueError(
                f"{length:,} steps of {self.freq.freqstr} from {start} do not fit in dates of "
                f"unit '{unit}'. Choose another `start` or a shorter `length`."
            ) from error
        if index[0] != start:
            raise ValueError(
                f"`start` is {start}, which is not on the model's frequency "
                f"{self.freq.freqstr}. The next date that is: {index[0]}."
            )
        return index

    # Recordings made months apart at 100 Hz span billions of steps. So where steps have a fixed
    # size, the next three methods calculate, and never list the steps in between.

    def position(self, stamps: np.ndarray) -> np.ndarray:
        """The number of steps from the first training stamp to each of the training `stamps`."""
        if self._step is None:
            return self._training_stamps.searchsorted(stamps)
        return ((stamps - pd.Index([self.first]).to_numpy()) // self._step).clip(0)

    def stamps(self, start: Any, positions: np.ndarray) -> np.ndarray:
        """The stamps that lie `positions` steps after `start`."""
        if self._step is None:
            # pandas cannot list a single step of a fiscal year.
            return self._listed(start, int(positions.max(initial=1)) + 1).to_numpy()[positions]
        first = self.index(start, 1).to_numpy()
        return (first + positions * self._step).astype(first.dtype)

    def indexes(self, start: Any, positions: np.ndarray, length: int) -> list[pd.Index]:
        """An index of `length` steps from each of `positions` steps after `start`."""
        reach = int(positions.max()) + length
        if self._step is not None and reach > 1000 * len(positions) + length:
            return [self.index(stamp, length) for stamp in self.stamps(start, positions)]
        whole = self._listed(start, reach)  # Slicing an index is faster than building one.
        return [whole[at : at + length] for at in positions.tolist()]

    @cached_property
    def span(self) -> int:
        """The number of steps from the first training stamp to the last."""
        if self._step is None:
            return len(self._training_stamps)
        return int(self.position(pd.Index([self.last]).to_numpy())[0]) + 1

    @cached_property
    def _step(self) -> Any:
        """The size of every step, or None where steps differ, as months do."""
        return self.freq if isinstance(self.freq, int) else _duration(self.freq)

    @cached_property
    def _training_stamps(self) -> pd.Index:
        return pd.date_range(
            self.first, self.last, freq=self.freq, name=self.name, unit=self.first.unit
        )

    def _listed(self, start: Any, length: int) -> pd.Index:
        # pandas lists business hours and custom days one by one, so a list at hand is reused.
        if "_training_stamps" in vars(self) and start == self.first and length <= self.span:
            return self._training_stamps[:length]
        return self.index(start, length)

    def clock(self, stamps: np.ndarray) -> np.ndarray:
        """Number the stamps by step, with 0 at a midnight, Monday or January where one exists."""
        freq = self.freq
        if isinstance(freq, int):
            return stamps // freq
        if (duration := _duration(freq)) is not None:
            return (stamps - _MONDAY) // duration
        if months := _months(freq):
            return stamps.astype("M8[M]").astype(np.int64) // months
        if type(freq) in _PLAIN_BUSINESS_DAYS:
            # Holidays are counted, so that they do not shift the weekdays after them.
            return np.busday_count(_MONDAY, stamps.astype("M8[D]"), _weekmask(self.freq)) // freq.n
        origin = self.first.to_datetime64()
        grid = pd.date_range(min(stamps.min(), origin), max(stamps.max(), origin), freq=freq)
        return np.searchsorted(grid.to_numpy(), stamps) - np.searchsorted(grid.to_numpy(), origin)

    def elapsed(self, stamps: np.ndarray) -> np.ndarray:
        """As `clock`, but with 0 at the first training stamp."""
        return self.clock(stamps) - self.clock(pd.Index([self.first]).to_numpy())

    def season_index(self, stamps: np.ndarray, season: Season) -> np.ndarray:
        """Return the season, from 0 to m - 1, of each stamp."""
        count, duration = season
        if not self._is_yearly(season):
            return self.clock(stamps) // duration % count
        # A year is no whole number of weeks, so counting steps would drift off the calendar.
        if count == 12:
            return stamps.astype("M8[M]").astype(np.int64) % 12
        year = stamps.astype("M8[Y]")
        start, end = year.astype("M8[D]"), (year + np.timedelta64(1, "Y")).astype("M8[D]")
        return (((stamps - start) / (end - start) + 1e-9) * count).astype(np.int64) % count

    def period(self, season: Season) -> float:
        """The steps in one cycle, which for a year of days or weeks are no whole number."""
        return self._per_year if self._is_yearly(season) else float(season[0] * season[1])

    def natural_seasons(self) -> list[Season]:
        """The daily, weekly and yearly cycles that this frequency can show, shortest first."""
        if months := _months(self.freq):
            return [(12 // months, 1)] if 12 % months == 0 and months < 12 else []
        if type(self.freq) in _PLAIN_BUSINESS_DAYS:
            return [(week := self._business_week, 1), (52, week)] if self._per_year else []
        duration = _duration(self.freq)
        if duration is None:
            return []
        if duration == 7 * _DAY:
            return [(52, 1)]
        if _DAY % duration:
            return []
        day = int(_DAY // duration)
        if day == 1:
            return [(7, 1), (52, 7)]
        slots = next(count for count in range(_MOST_SLOTS, 0, -1) if day % count == 0)
        hour_of_week = [(168, day // 24)] if day % 24 == 0 else []
        return [(slots, day // slots), (7, day), *hour_of_week, (52, 7 * day)]

    def season_labels(self, season: Season) -> list[Any]:
        """Name the m seasons: weekdays, months, quarters or times of day where they are those."""
        count, steps = season
        duration, months = _duration(self.freq), _months(self.freq)
        days = list(pd.date_range(_MONDAY, periods=7).day_name())
        if count == 12 and (self._is_yearly(season) or (months, steps) == (1, 1)):
            return list(pd.date_range("2001", periods=12, freq="MS").month_name())
        if count == 4 and months is not None and months * steps == 3:
            return ["Q1", "Q2", "Q3", "Q4"]
        if type(self.freq) in _PLAIN_BUSINESS_DAYS and season == (self._business_week, 1):
            return [day for day, open_ in zip(days, _weekmask(self.freq), strict=True) if open_]
        if duration is not None and duration * steps == _DAY and count == 7:
            return days
        if duration is not None and duration * steps * count in (_DAY, 7 * _DAY):
            stamps = pd.DatetimeIndex(_MONDAY + np.arange(count) * steps * duration)
            clock = "%H:%M:%S" if stamps.second.any() else "%H:%M"
            return list(stamps.strftime(clock if stamps[-1].dayofweek == 0 else f"%A {clock}"))
        return list(range(count))

    @property
    def days_per_step(self) -> float:
        """1 for business days too. It is 0 for months and for integers."""
        if type(self.freq) in _PLAIN_BUSINESS_DAYS:
            return float(self.freq.n)  # type: ignore[union-attr]
        duration = _duration(self.freq)
        return 0.0 if duration is None else float(duration / _DAY)

    @property
    def _business_week(self) -> int:
        return int(_weekmask(self.freq).sum())

    @property
    def _per_year(self) -> float:
        """Steps in a year, for frequencies that do not divide it. Otherwise 0."""
        if isinstance(self.freq, _PLAIN_BUSINESS_DAYS) and self.freq.n == 1:
            return 365.25 / 7 * self._business_week
        duration = _duration(self.freq)
        return 0.0 if duration is None else float(_DAY / duration) * 365.25

    def _is_yearly(self, season: Season) -> bool:
        return abs(season[0] * season[1] - self._per_year) <= 0.035 * self._per_year

    def state(self) -> dict[str, Any]:
        if isinstance(self.freq, int):
            ends = {"first": self.first, "last": self.last}
            return {"freq": self.freq, "name": self.name, **ends}
        ends = {"first": self.first.isoformat(), "last": self.last.isoformat()}
        freq = _describe_offset(self.freq)
        return {"freq": freq, "name": self.name, "unit": self.first.unit, **ends}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        freq, ends = state["freq"], (state["first"], state["last"])
        if isinstance(freq, int):
            first, last = map(operator.index, ends)
        else:
            freq = _build_offset(freq)
            first, last = (_as_timestamp(end).as_unit(state["unit"]) for end in ends)
        if getattr(freq, "n", freq) < 1 or first > last:
            raise ValueError("its time axis does not run forward.")
        name = state["name"]
        return cls(freq, first, last, tuple(name) if isinstance(name, list) else name)


def _as_timestamp(start: Any) -> pd.Timestamp:
    """Drop a time zone as Darts does, keeping the time on the clock."""
    with suppress(TypeError, ValueError):
        if not isinstance(start, Number) and pd.notna(stamp := pd.Timestamp(start)):
            return stamp.tz_localize(None)
    raise ValueError(f"`start` is {start!r}, but the model was fitted on dates. Pass a timestamp.")


def _describe_offset(freq: pd.DateOffset) -> dict[str, Any]:
    """Spell out a frequency, since its alias loses holidays and opening hours."""
    options = dict(freq.kwds)
    if (calendar := options.pop("calendar", None)) is not None:
        # Offsets compare by the spelling of their week, but a calendar overrules it.
        spelt = options["weekmask"]
        if not isinstance(spelt, str) or any(
            np.busdaycalendar(spelt).weekmask != calendar.weekmask
        ):
            options["weekmask"] = "".join(str(int(day)) for day in calendar.weekmask)
        options["holidays"] = [str(day) for day in calendar.holidays]
    for key in options.keys() & {"start", "end"}:
        options[key] = [time.strftime("%H:%M") for time in options[key]]
    if "offset" in options:
        options["offset"] = pd.Timedelta(options["offset"]).isoformat()
    if isinstance(day := options.get("weekday"), type(MO)):
        options["weekday"] = [day.weekday, day.n]
    if freq.normalize:
        options["normalize"] = True
    return {"type": type(freq).__name__, "n": freq.n, "options": options}


def _build_offset(state: dict[str, Any]) -> pd.DateOffset:
    kind, options = getattr(offsets, state["type"]), dict(state["options"])
    if not (isinstance(kind, type) and issubclass(kind, offsets.BaseOffset)):
        raise ValueError(f"{state['type']!r} is not a frequency.")
    if "offset" in options:
        options["offset"] = pd.Timedelta(options["offset"]).to_pytimedelta()
    if isinstance(options.get("weekday"), list):
        options["weekday"] = type(MO)(*options["weekday"])
    return kind(n=state["n"], **options)
