"""The time axis of a model: its frequency, and the season that a time stamp falls in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

Season = tuple[int, int]
"""The paper's (m, d): m seasons that last d steps each."""

Frequency = pd.DateOffset | int

_MONDAY = np.datetime64("1970-01-05")
_DAY = np.timedelta64(1, "D")
_MONTHS_PER_UNIT = {"Month": 1, "Quarter": 3, "HalfYear": 6, "Year": 12}
_PLAIN_BUSINESS_DAYS = (offsets.BusinessDay, offsets.CustomBusinessDay)


def _duration(freq: Frequency) -> np.timedelta64 | None:
    if isinstance(freq, offsets.Day | offsets.Week):
        return freq.n * _DAY * (7 if isinstance(freq, offsets.Week) else 1)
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


@dataclass(frozen=True)
class Calendar:
    """A frequency, and the span of the training data on it."""

    freq: Frequency
    first: Any
    last: Any
    name: str | None = None

    @property
    def dated(self) -> bool:
        return not isinstance(self.freq, int)

    def accepts(self, freq: Frequency) -> bool:
        """Whether `freq` takes the same steps. Weeks that start on different days do."""
        if freq == self.freq or not self.dated:
            return bool(freq == self.freq)
        steps = [(_duration(each), _months(each)) for each in (freq, self.freq)]
        return steps[0] == steps[1] and steps[0] != (None, None)

    def index(self, start: Any, length: int) -> pd.Index:
        """Return `length` steps from `start`, which must lie on the frequency."""
        if isinstance(self.freq, int):
            if isinstance(start, bool) or not isinstance(start, int | np.integer):
                raise ValueError(
                    f"`start` is {start!r}, but the model was fitted on an integer index. "
                    "Pass an integer."
                )
            return pd.RangeIndex(start, start + length * self.freq, self.freq, name=self.name)
        if isinstance(start, int | float | np.number):
            raise ValueError(
                f"`start` is {start!r}, but the model was fitted on dates. Pass a timestamp."
            )
        start = pd.Timestamp(start).tz_localize(None)
        try:
            index = pd.date_range(start, periods=length, freq=self.freq, name=self.name)
            index = index.as_unit(self.first.unit, round_ok=False)
        except (OverflowError, ValueError) as error:
            raise ValueError(
                f"{length:,} steps of {self.freq.freqstr} from {start} do not fit in dates of "
                f"unit '{self.first.unit}'. Choose another `start` or a shorter `length`."
            ) from error
        if index[0] != start:
            raise ValueError(
                f"`start` is {start}, which is not on the model's frequency "
                f"{self.freq.freqstr}. The next date that is: {index[0]}."
            )
        return index

    @cached_property
    def span(self) -> int:
        """The number of steps from the first training stamp to the last."""
        ends = self.clock(pd.Index([self.first, self.last]).to_numpy())
        return int(ends[1] - ends[0]) + 1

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
            return np.busday_count(_MONDAY, stamps.astype("M8[D]"), self._weekmask) // freq.n
        origin = self.first.to_datetime64()
        grid = pd.date_range(min(stamps.min(), origin), max(stamps.max(), origin), freq=freq)
        return np.searchsorted(grid.to_numpy(), stamps) - np.searchsorted(grid.to_numpy(), origin)

    def season_index(self, stamps: np.ndarray, season: Season) -> np.ndarray:
        """Return the season, from 0 to m - 1, of each stamp."""
        count, duration = season
        if not self._is_yearly(season):
            return self.clock(stamps) // duration % count
        # A year is no whole number of weeks, so counting steps would drift off the calendar.
        if count == 12:
            return stamps.astype("M8[M]").astype(np.int64) % 12
        year = stamps.astype("M8[Y]")
        start, end = year.astype("M8[D]"), (year + 1).astype("M8[D]")
        return (((stamps - start) / (end - start) + 1e-9) * count).astype(np.int64) % count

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
        slot = day // 288 if day % 288 == 0 else 1  # Finer than five minutes is mostly noise.
        hour_of_week = [(168, day // 24)] if day % 24 == 0 else []
        return [(day // slot, slot), (7, day), *hour_of_week, (52, 7 * day)]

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
            return [day for day, open_ in zip(days, self._weekmask, strict=True) if open_]
        if duration is not None and duration * steps == _DAY and count == 7:
            return days
        if duration is not None and duration * steps * count in (_DAY, 7 * _DAY):
            stamps = pd.DatetimeIndex(_MONDAY + np.arange(count) * steps * duration)
            clock = "%H:%M:%S" if stamps.second.any() else "%H:%M"
            return list(stamps.strftime(clock if stamps[-1].dayofweek == 0 else f"%A {clock}"))
        return list(range(count))

    @property
    def _weekmask(self) -> np.ndarray:
        return np.busdaycalendar(getattr(self.freq, "weekmask", None) or "1111100").weekmask

    @property
    def _business_week(self) -> int:
        return int(self._weekmask.sum())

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
        # An alias loses custom holidays and opening hours, so those are kept beside it.
        extras = {
            key: [str(item)[:5] if key != "holidays" else str(item) for item in value]
            if isinstance(value, tuple)
            else value
            for key, value in self.freq.kwds.items()
            if key not in ("calendar", "offset")
        }
        freq = {"type": type(self.freq).__name__, "n": self.freq.n, "options": extras}
        return {"freq": freq, "name": self.name, "unit": self.first.unit, **ends}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        freq = state["freq"]
        if isinstance(freq, int):
            return cls(freq, state["first"], state["last"], state["name"])
        kind = getattr(offsets, freq["type"])
        if not (isinstance(kind, type) and issubclass(kind, offsets.BaseOffset)):
            raise ValueError(f"{freq['type']!r} is not a frequency.")
        first, last = (pd.Timestamp(state[end]).as_unit(state["unit"]) for end in ("first", "last"))
        return cls(to_offset(kind(n=freq["n"], **freq["options"])), first, last, state["name"])
