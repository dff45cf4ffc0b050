"""Times at which a table never has a value, such as a shop's nights, which output leaves out."""

from collections.abc import Iterator

import numpy as np

_BY_CHANCE = 0.005


def _clocks(times: np.ndarray) -> Iterator[tuple[str, np.ndarray, int]]:
    """Yield the name of each clock, its ticks at `times`, and the ticks in one of its turns."""
    minutes = times.astype("datetime64[m]").astype("int64")
    yield "minute of day", minutes, 1440
    yield "minute of week", minutes, 7 * 1440
    yield "month", times.astype("datetime64[M]").astype("int64"), 12


def find_absent(times: np.ndarray, seen: np.ndarray) -> dict[str, list[int]]:
    """Return, by clock, the readings that are never `seen`, where that cannot be chance."""
    absent: dict[str, list[int]] = {}
    if times.dtype.kind != "M" or seen.all():
        return absent
    left, monthly = np.ones(len(times), bool), np.median(np.diff(times)) > np.timedelta64(1, "D")
    for name, ticks, turn in list(_clocks(times))[2 * monthly :]:
        readings = ticks % turn
        never = np.bincount(readings[seen], minlength=turn) == 0
        occasions = np.bincount(np.unique(ticks[left & never[readings]]) % turn, minlength=turn)
        others = seen[left & ~never[readings]]
        chance = (((~others).sum() + 1) / (len(others) + 2)) ** occasions * (~never).sum()
        if (closed := (occasions > 1) & (chance < _BY_CHANCE)).any():
            absent[name] = np.flatnonzero(closed).tolist()
            left &= ~closed[readings]
    return absent


def is_absent(times: np.ndarray, absent: dict[str, list[int]]) -> np.ndarray:
    found = np.zeros(len(times), bool)
    for name, ticks, turn in _clocks(times) if absent else ():
        found |= np.isin(ticks % turn, absent.get(name, []))
    return found
