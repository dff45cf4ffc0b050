"""Text cells to times. One spelling must fit a whole column, and only one."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from darts_timevae.cli.options import ReadOptions
from darts_timevae.cli.sheet import Sheet, fold, listed

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)
}
_FILLER = re.compile(r"st|nd|rd|th|of|m|(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?")
# A shape lists the parts of a date: Y four digits, n one or two, b a month's name, q a quarter,
# w an ISO week. Each has the orders in which it can be read.
_ORDERS = {
    "Ynn": ["ymd"],
    "nnY": ["dmy", "mdy"],
    "nnn": ["dmy", "mdy", "ymd"],
    "Ybn": ["ymd"],
    "nbY": ["dmy"],
    "nbn": ["dmy"],
    "bnY": ["mdy"],
    "bnn": ["mdy"],
    "Yn": ["ym"],
    "Yb": ["ym"],
    "nY": ["my"],
    "bY": ["my"],
    "bn": ["my"],
    "Yq": ["yq"],
    "qY": ["qy"],
    "Yw": ["yw"],
}
_CLOCK_START = r"(?:[0-9]{1,2}:[0-9]{2}|[0-9]{1,2} ?[ap]m)"
_CLOCK_TAIL = rf"(?:,? at |[ ,t_]+){_CLOCK_START}.*$"
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?)? ?"
    r"(?:(?P<half>[ap])\.?m\.?)? ?"
    r"(?P<zone>(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)",
    re.ASCII,
)
_MONTH_DIGITS = r"(?:18|19|20)[0-9]{2}(?:0[1-9]|1[0-2])"
DAY_DIGITS = _MONTH_DIGITS + r"(?:0[1-9]|[12][0-9]|3[01])"
_DIGIT_FORMATS = {
    _MONTH_DIGITS: "%Y%m",
    DAY_DIGITS: "%Y%m%d",
    DAY_DIGITS + "[0-9]{2}": "%Y%m%d%H",
    DAY_DIGITS + "[0-9]{4}": "%Y%m%d%H%M",
    DAY_DIGITS + "[0-9]{6}": "%Y%m%d%H%M%S",
}
_PART_MARKS = {"year": "", "month": "-", "day": "-", "hour": " ", "minute": ":"}
HOUR_NAMES = ("hour", "hr")
_EPOCHS = {"excel": ("1899-12-30", 86_400), "unix": ("1970", 1), "unix-ms": ("1970", 0.001)}
_WHOLE = r"[-+]?[0-9]{1,18}(?:[.,]0*)?"
_ADVICE = "Correct it, delete the row if it holds units, totals or a remark, or pass --date-format."


class Times(NamedTuple):
    values: np.ndarray  # datetime64[us], or int64 for numbered steps.
    utc: bool = False
    decimals: int = 0  # Steps such as 0.25 are counted in hundredths, since Darts needs integers.


class _BadTime(Exception):
    """Carries the text at fault and the problem, until the caller finds the row."""


def looks_like_date(text: str) -> bool:
    shape, parts = _split(re.sub(_CLOCK_TAIL, "", text[:80].lower()))
    days = [_to_date(parts, order) for order in _ORDERS.get(shape, [])]
    return any(day and ("Y" not in shape or 1600 <= day.year <= 2300) for day in days)


def looks_like_clock(text: str) -> bool:
    return re.fullmatch(rf"{_CLOCK_START}.*|\d\d\.\d\d\.\d\d", text.lower()) is not None


def read_times(sheet: Sheet, columns: list[str], options: ReadOptions) -> Times:
    """Read one column of times, or several that each hold a part."""
    codes, distinct = pd.factorize(_joined(sheet, columns))
    try:
        times = _parse(pd.Series(distinct), options)
    except _BadTime as error:
        position, problem = error.args
        row = int((codes == position).argmax())
        if columns[1:]:
            problem = f"with {listed(sheet.cells[columns[1:]].iloc[row].tolist())} {problem}"
        raise sheet.cell_error(columns[0], row, problem) from None
    return times._replace(values=times.values[codes])


def calendar_parts(columns: list[str]) -> list[str]:
    """Return the columns from year downwards if they spell a time together, or else none."""
    names = {fold(name): name for name in columns}
    for parts in (["year", "quarter"], list(_PART_MARKS)[: len(columns)]):
        if len(columns) == len(parts) > 1 and names.keys() == set(parts):
            return [names[part] for part in parts]
    return []


def _joined(sheet: Sheet, columns: list[str]) -> pd.Series:
    cells = sheet.cells
    if parts := calendar_parts(columns):
        cells = cells[parts].apply(lambda part: part.str.removesuffix(".0"))  # Saved as floats.
        text = cells[parts[0]]
        for name in parts[1:]:
            if fold(name) == "quarter":
                text = text + "q" + cells[name].str.lstrip("Qq")
            else:
                text = text + _PART_MARKS[fold(name)] + cells[name].str.zfill(2)
        return text + ":00" if fold(parts[-1]) == "hour" else text
    if len(columns) == 1:
        return cells[columns[0]]
    if len(columns) > 2 or not looks_like_date(cells[columns[0]].iloc[len(cells) // 2]):
        raise sheet.error(
            "--time-column takes one column, a date and a time of day, or columns named year, "
            "quarter or month, day, hour and minute."
        )
    clock = cells[columns[1]].str.replace(r"^(\d\d)\.(\d\d)\.", r"\1:\2:", regex=True)
    if fold(columns[1]) in HOUR_NAMES:
        clock = clock.str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
    return cells[columns[0]] + " " + clock


def _require(good: "np.ndarray | pd.Series", problem: str) -> None:
    if not good.all():
        raise _BadTime(int(np.argmin(good)), problem)


def _parse(text: pd.Series, options: ReadOptions) -> Times:
    _require(text != "", "is no time. Fill it in, or delete the row if it holds units or totals.")
    if options.date_format:
        return _parse_format(text, options.date_format)
    for pattern, spelling in _DIGIT_FORMATS.items():
        if text.str.fullmatch(pattern).mean() > 0.9:
            _require(text.str.fullmatch(pattern), f"is not a date like the others. {_ADVICE}")
            return _parse_format(text, spelling)
    if text.str.fullmatch(r"[-+]?[0-9]*[.,]?[0-9]+").mean() > 0.5:
        return _parse_steps(text)
    text = text.str.lower().str.replace("[ \u00a0\u202f]+", " ", regex=True)
    day_text = text.str.replace(_CLOCK_TAIL, "", regex=True)
    clock_text = text.str.replace(rf"^.*?[ ,t_]({_CLOCK_START})", r"\1", regex=True)
    days = _parse_days(day_text, options.date_order)
    clocks, offsets = _parse_clocks(clock_text.mask(day_text == text, "0"))
    local = days.astype("datetime64[us]") + clocks.astype("timedelta64[us]")
    zoned = ~np.isnan(offsets)
    _require(zoned == (zoned.mean() > 0.5), "mixes times with and without a UTC offset. Use one.")
    # Daily data keeps its calendar days: in UTC, a clock change would take it off its grid.
    if not zoned.any() or (np.ptp(clocks) == 0 and len(np.unique(days)) > 1):
        return Times(local)
    return Times(local - offsets.astype("int64").astype("timedelta64[m]"), utc=True)


def _parse_steps(text: pd.Series) -> Times:
    whole = text.str.fullmatch(_WHOLE)
    if whole.all():
        return Times(text.str.replace(r"^\+|[.,]0*$", "", regex=True).astype("int64").to_numpy())
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype("float64")
    # Only even fractions are steps: 2020.01 to 2021.12 are months, and 44201.0417 is a serial date.
    if numbers.abs().lt(1e9).all():
        for decimals in range(1, 7):
            scaled = numbers.to_numpy() * 10**decimals
            steps = scaled.round().astype("int64")
            if np.allclose(steps, scaled, 1e-14, 1e-7) and len(set(np.diff(np.unique(steps)))) == 1:
                return Times(steps, decimals=decimals)
    raise _BadTime(
        int(np.argmin(whole)),
        "is neither a date nor one of evenly spaced numbers. Correct it, pass --date-format "
        "(excel for serial dates), or pass --no-time and --ignore this column.",
    )


def _parse_format(text: pd.Series, spelling: str) -> Times:
    problem = f"does not fit the date format {spelling}. {_ADVICE}"
    if spelling in _EPOCHS:
        origin, unit = _EPOCHS[spelling]
        count = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype("float64")
        _require((count * unit).abs() < 1e11, problem)
        # Excel stores a time as a rounded fraction of a day.
        millis = (count * unit).round(0 if spelling == "excel" else 3) * 1000
        since = millis.round().to_numpy().astype("int64").astype("timedelta64[ms]")
        return Times(np.datetime64(origin, "us") + since)
    if "%" not in spelling:
        raise ValueError(
            f"--date-format takes a pattern such as %d.%m.%Y, or {', '.join(_EPOCHS)}; "
            f"not {spelling!r}."
        )
    parsed = pd.to_datetime(text, format=spelling, errors="coerce", utc=True)
    _require(parsed.notna() & text.str.contains("[0-9]"), problem)  # pandas accepts "now".
    return Times(parsed.dt.tz_localize(None).to_numpy("datetime64[us]"), "%z" in spelling.lower())


def _parse_days(text: pd.Series, wanted: str | None) -> np.ndarray:
    codes, distinct = pd.factorize(text)
    split = [_split(one) for one in distinct]
    orders = {order for shape, _ in split for order in _ORDERS.get(shape, [])}
    readings = {}
    for order in sorted(orders) or ["ymd"]:
        dates = [
            _to_date(parts, order) if order in _orders(shape, wanted) else None
            for shape, parts in _with_centuries(split, order)
        ]
        readings[order] = np.array(dates, "datetime64[D]")[codes]
    best = min(readings, key=lambda order: np.isnat(readings[order]).sum())
    days = readings[best]
    _require(~np.isnat(days), f"is not a date spelt like the others. {_ADVICE}")
    for order, other in readings.items():
        if not np.isnat(other).any() and (other != days).any():
            at = int((other != days).argmax())
            raise _BadTime(
                at,
                f"has two readings. Pass --date-order {best} for {days[at]}, "
                f"or --date-order {order} for {other[at]}.",
            )
    return days


def _orders(shape: str, wanted: str | None) -> list[str]:
    """Apply --date-order where there is a choice, so that it never swaps an ISO date."""
    orders = _ORDERS.get(shape, [])
    return [wanted] if wanted in orders else orders


def _split(text: str) -> tuple[str, list[int]]:
    shape = ""
    parts: list[int] = []
    for token in re.findall(
        r"q[1-4]|w[0-9]{1,2}|[0-9]+|[^0-9 ,./\-]+?(?=q[1-4]|[0-9 ,./\-]|$)", text
    ):
        if token in _MONTH_NUMBERS:
            shape, parts = shape + "b", [*parts, _MONTH_NUMBERS[token]]
        elif match := re.fullmatch(r"([qw]?)([0-9]{1,2}|[0-9]{4})", token):
            shape += match[1] or ("Y" if len(token) == 4 else "n")
            parts.append(int(match[2]))
        elif not _FILLER.fullmatch(token):
            return "", []
    return shape, parts


def _with_centuries(split: list[tuple[str, list[int]]], order: str) -> list[tuple[str, list[int]]]:
    """Complete two-digit years so that they run on without a break and end in 1950 to 2049."""
    at = order.index("y")
    short = {parts[at] for shape, parts in split if shape[at : at + 1] == "n"}
    if not short:
        return split
    years = np.array(sorted(short))
    last = int(years[np.diff(years, append=years[0] + 100).argmax()])
    end = last + (2000 if last < 50 else 1900)
    return [
        (shape, [*parts[:at], end - (last - parts[at]) % 100, *parts[at + 1 :]])
        if shape[at : at + 1] == "n"
        else (shape, parts)
        for shape, parts in split
    ]


def _to_date(parts: list[int], order: str) -> date | None:
    named = dict(zip(order, parts, strict=True))
    try:
        if "w" in named:
            return date.fromisocalendar(named["y"], named["w"], 1)
        month = named["m"] if "m" in named else 3 * named["q"] - 2
        return date(named["y"], month, named.get("d", 1))
    except ValueError:
        return None


def _parse_clocks(text: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return microseconds since midnight, and UTC offsets in minutes (NaN where there is none)."""
    codes, distinct = pd.factorize(text)
    micros, offsets = np.full(len(distinct), -1), np.full(len(distinct), np.nan)
    for i, match in enumerate(map(_CLOCK.fullmatch, distinct)):
        if not match or int(match["hour"]) > (12 if match["half"] else 24):
            continue
        hour = int(match["hour"])
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"] == "p")
        second = float((match["second"] or "0").replace(",", "."))
        micros[i] = round(1e6 * (3600 * hour + 60 * int(match["minute"] or 0) + second))
        if match["zone"]:
            minutes = 60 * int(match["hours"] or 0) + int(match["minutes"] or 0)
            offsets[i] = -minutes if match["sign"] == "-" else minutes
    _require(
        micros[codes] >= 0,
        "has an unreadable time of day. Write it like 14:30, 2:30 PM or 14:30:00+01:00, "
        "or pass --date-format.",
    )
    return micros[codes], offsets[codes]
