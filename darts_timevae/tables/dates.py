"""Cells to times. One spelling must fit a whole column, and only one."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from darts_timevae.tables.sheet import Sheet, fold

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = rf"\b({_MONTHS.replace(' ', '|')})(?:r?uary|ch|il|[ey]|ust|t|(?:t?em|o)?ber)?\b"
_FILLER = r"\b(st|nd|rd|th|of|m|(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?)\b"
# The spellings of each order, once `_words` has tidied a date. A column may mix those of one order.
_FORMATS = {
    "ymd": ["%Y %m %d", "%Y %b %d", "%y %m %d"],
    "dmy": ["%d %m %Y", "%d %b %Y", "%d %m %y", "%d %b %y"],
    "mdy": ["%m %d %Y", "%b %d %Y", "%m %d %y", "%b %d %y"],
    "ym": ["%Y %m", "%Y %b"],
    "my": ["%m %Y", "%b %Y", "%b %y"],
}
_YEAR, _SMALL, _NAME = "(?:1[6-9]|2[0-2])[0-9]{2}", "[0-3]?[0-9]", _MONTHS.replace(" ", "|")
_DATE = re.compile(
    rf"{_YEAR} (w ..?|({_NAME}|{_SMALL})( {_SMALL})?)|({_NAME}|{_SMALL}) {_YEAR}|({_NAME}) \d\d"
    rf"|({_NAME}|\d\d?) ({_NAME}|{_SMALL}) ({_YEAR}|\d\d)"
)
CLOCK_START = r"(?:[0-9]{1,2}:[0-9]{2}|[0-9]{1,2} ?[ap]m)"
_CLOCK_TAIL = rf"(?:,? at |[ ,t_]+){CLOCK_START}.*$"
_ZONE = r" ?(?:z|utc|gmt|(?:utc|gmt)?([-+][0-9]{1,2}):?([0-9]{2})?)$"
_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T](?:[01][0-9]|2[0-3]):[0-9]{2}(?::[0-9.]{2,9})?)?"
_MONTH_DIGITS = r"(?:18|19|20)[0-9]{2}(?:0[1-9]|1[0-2])"
DAY_DIGITS = _MONTH_DIGITS + r"(?:0[1-9]|[12][0-9]|3[01])"
_DIGIT_FORMATS = {_MONTH_DIGITS: "%Y%m"} | {
    DAY_DIGITS + "[0-9]{2}" * n: "%Y%m%d%H%M%S"[: 6 + 2 * n] for n in range(4)
}
_EPOCHS = {"excel": ("1899-12-30", 86_400), "unix": ("1970", 1), "unix-ms": ("1970", 0.001)}
_PARTS = {
    "year": "(iso|mmwr|epi|calendar)?year|yr|yyyy",
    "quarter": "quarter|qtr",
    "month": "month(num(ber)?|no|name)?|mo|mnth",
    "week": "(iso|mmwr|epi|calendar)?week(num(ber)?|no|ofyear)?|wk",
    "day": "day(ofmonth|ofyear)?|dy|doy",
    "weekday": "weekday|dayofweek|dow",
    "hour": "hour(ofday|ending)?|hr",
    "minute": "minute",
}
_CHAINS = [
    *(["year", "month", "day", "hour", "minute"][:n] for n in (5, 4, 3)),
    ["year", "day", "hour"],
    *(["year", part] for part in ("week", "month", "quarter", "day")),
]
_HIGHEST = {"year": 2261, "quarter": 4, "month": 12, "week": 53, "day": 366, "hour": 24}
_ADVICE = "Correct it, or delete the row if it holds units, totals or a remark."


class Times(NamedTuple):
    values: np.ndarray  # datetime64[us], or int64 for numbered steps
    utc: bool = False
    decimals: int = 0  # Steps such as 0.25 are counted in hundredths, since Darts needs integers.


def looks_like_date(text: str) -> bool:
    return _DATE.fullmatch(_words(re.sub(_CLOCK_TAIL, "", text[:80].lower()))) is not None


def part_of(name: str) -> str | None:
    """Return the part of a date that a column is named after, such as "week" for WeekNo."""
    return next((part for part, names in _PARTS.items() if re.fullmatch(names, fold(name))), None)


def calendar_parts(columns: list[str]) -> dict[str, str]:
    """Return those columns, by their part from the year down, that spell a time together."""
    names = {part_of(name): name for name in reversed(columns)}
    return next(({p: names[p] for p in chain} for chain in _CHAINS if {*chain} <= {*names}), {})


def read_times(sheet: Sheet, columns: list[str]) -> Times:
    """Read one column of times, a date and a time of day, or the parts of a date."""
    name, codes, say = columns[0], sheet.codes(columns[0]), sheet.say
    if len(parts := calendar_parts(columns)) == len(columns):
        return Times(_from_parts(sheet, parts))
    if sheet.cells[name].dtype.kind == "M":
        stamps = pd.DatetimeIndex(sheet.distinct(name))
        sheet.require(name, stamps.notna(), f"is no time. {_ADVICE}")
        local = stamps.tz_localize(None)
        offsets = (local - stamps.tz_convert(None)).to_numpy() if stamps.tz else None
        times = Times(local.to_numpy("datetime64[us]"))
    else:
        times, offsets = _parse(sheet, name)
    values, offsets = times.values[codes], None if offsets is None else offsets[codes]
    if len(columns) > 2 or (len(columns) == 2 and values.dtype.kind != "M"):
        raise sheet.error(
            f"{say.time_column} takes one column, a date and a time of day, or columns named year "
            "and quarter, week, or month, day, hour and minute."
        )
    for name in columns[1:]:
        clocks, zones = _parse_clocks(sheet, name, sheet.text(name).str.lower())
        values = values + clocks[sheet.codes(name)]
        offsets = offsets if zones is None else zones[sheet.codes(name)]
    if offsets is None:
        return times._replace(values=values)
    # Days and opening hours keep to the local clock, which a clock change would smear in UTC.
    utc = (values - offsets).astype("datetime64[us]")
    n_local, n_utc = (len(pd.unique(t - t.astype("datetime64[D]"))) for t in (values, utc))
    if np.ptp(values) >= np.timedelta64(1, "D") and (n_local == 1 or n_local < min(n_utc, 1440)):
        return Times(values)
    sheet.note("converted the times to UTC.")
    return Times(utc, utc=True)


def _parse(sheet: Sheet, name: str) -> tuple[Times, np.ndarray | None]:
    """Return the time of each distinct cell, and its UTC offset if there are any."""
    text = sheet.text(name)
    sheet.require(name, text != "", f"is no time. {_ADVICE}")
    sample = sheet.text(name, 200)
    if spelling := sheet.options.date_format:
        return _parse_format(sheet, name, spelling), None
    weeks = rf"(?i)^({_YEAR})[ /-]*w{'?' * ('week' in fold(name))} ?([0-9]{{1,2}})$"
    if sample.str.match(weeks).mean() > 0.9:
        years, numbers = text.str.extract(weeks).astype(float).to_numpy().T
        sheet.require(name, numbers <= 53, f"is not a week like the others. {_ADVICE}")
        return Times(_from_weeks(sheet, years, numbers)), None
    for pattern, spelling in _DIGIT_FORMATS.items():
        if sample.str.fullmatch(pattern).mean() > 0.9:
            sheet.require(name, text.str.fullmatch(pattern), f"is unlike the others. {_ADVICE}")
            return _parse_format(sheet, name, spelling), None
    if sample.str.fullmatch(r"[-+]?[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]+)?").mean() > 0.5:
        return _parse_steps(sheet, name), None
    if text.str.fullmatch(_ISO).all():
        return _parse_format(sheet, name, "ISO8601"), None
    text = text.str.lower().str.replace("[ \u00a0\u202f]+", " ", regex=True)
    days = text.str.replace(_CLOCK_TAIL, "", regex=True)
    clocks = text.str.replace(rf"^.*?[ ,t_]({CLOCK_START})", r"\1", regex=True)
    since_midnight, offsets = _parse_clocks(sheet, name, clocks.mask(days == text, "0"))
    return Times(_parse_days(sheet, name, days) + since_midnight), offsets


def _parse_steps(sheet: Sheet, name: str) -> Times:
    numbers = pd.to_numeric(sheet.text(name).str.replace(",", "."), errors="coerce")
    if numbers.dtype.kind == "i":
        return Times(numbers.to_numpy("int64"))
    floats = numbers.to_numpy("float64", na_value=np.nan)
    # Only even fractions are steps: 2020.01 to 2021.12 are months, and 44201.0417 is a serial date.
    for decimals in range(7 * bool((np.abs(floats) < 1e12).all())):
        steps = (scaled := floats * 10**decimals).round().astype("int64")
        even = not decimals or len(set(np.diff(np.unique(steps)))) == 1
        if even and np.allclose(steps, scaled, 1e-14, 1e-7):
            return Times(steps, decimals=decimals)
    raise sheet.cell_error(
        name,
        (np.isnan(floats) if np.isnan(floats).any() else floats % 1 != 0)[sheet.codes(name)],
        f"is neither a date nor one of evenly spaced numbers. {_ADVICE} Or pass "
        f"{sheet.say.date_format} (excel for serial dates), or {sheet.say(no_time=True)}.",
    )


def _parse_format(sheet: Sheet, name: str, spelling: str) -> Times:
    text, problem = sheet.text(name), f"does not fit the date format {spelling}. {_ADVICE}"
    if spelling in _EPOCHS:
        origin, unit = _EPOCHS[spelling]
        seconds = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float) * unit
        sheet.require(name, seconds.abs() < 1e11, problem)
        # Excel stores a time as a rounded fraction of a day.
        millis = (seconds.round(0 if spelling == "excel" else 3) * 1000).round()
        return Times(np.datetime64(origin, "us") + millis.to_numpy("int64").view("m8[ms]"))
    if "%" not in spelling and spelling != "ISO8601":
        wanted = f"a pattern such as %d.%m.%Y, or {', '.join(_EPOCHS)}"
        raise sheet.error(f"{sheet.say.date_format} takes {wanted}; not {spelling!r}.")
    parsed = pd.to_datetime(text, format=spelling, errors="coerce", utc=True, cache=False)
    sheet.require(name, parsed.notna() & text.str.contains("[0-9]"), problem)  # pandas takes "now".
    return Times(parsed.dt.tz_localize(None).to_numpy("datetime64[us]"), "%z" in spelling.lower())


def _words(text: str) -> str:
    """Tidy "tuesday, 5th of march 2024" to "5 mar 2024", and a quarter to its first month."""
    text = re.sub("q([1-4])", lambda quarter: f" {_MONTHS.split()[3 * int(quarter[1]) - 3]} ", text)
    text = re.sub(r"[,./\\\-_]|(?<=[0-9])(?=[a-z])|(?<=[a-z])(?=[0-9])", " ", text)
    return " ".join(re.sub(_MONTH, r"\1", re.sub(_FILLER, "", text)).split())


def _parse_days(sheet: Sheet, name: str, text: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(text)
    words, say = pd.Series(distinct).map(_words), sheet.say
    readings = {order: _in_order(words, formats) for order, formats in _FORMATS.items()}
    # The wanted order applies where there is a choice, so that it never swaps an ISO date.
    if (wanted := sheet.options.date_order) and not np.isnat(readings[wanted]).all():
        readings = {wanted: readings[wanted]}
    first = min(readings, key=lambda order: np.isnat(readings[order]).sum())
    problem = f"is not a date spelt like the others. {_ADVICE} Or pass {say.date_format}."
    sheet.require(name, ~np.isnat(readings[first])[codes], problem)
    complete = {order: days for order, days in readings.items() if not np.isnat(days).any()}
    best, *others = sorted(complete, key=lambda order: _unevenness(complete[order]))
    days = complete[best]
    for order in (order for order in others if (complete[order] != days).any()):
        at = int((differs := complete[order] != days).argmax())
        choice = f"{say(date_order=order)} for {complete[order][at]}"
        # Years of months, read the wrong way round, are twelve days of each January.
        if not _unevenness(days) <= 7 < 20 < _unevenness(complete[order]):
            problem = f"has two readings. Pass {say(date_order=best)} for {days[at]}, or {choice}."
            sheet.require(name, ~differs[codes], problem)
        sheet.note(f"read {distinct[at]} as {days[at]}, which spaces dates evenly. Pass {choice}.")
    return days.astype("datetime64[us]")[codes]


def _in_order(words: pd.Series, formats: list[str]) -> np.ndarray:
    days = np.full(len(words), "NaT", "datetime64[D]")
    for spelling in formats:
        left = np.isnat(days) & words.str.contains("[0-9]").to_numpy(bool)
        stamps = pd.to_datetime(words[left], format=spelling, errors="coerce")
        if "%y" in spelling and stamps.notna().any():
            # Two-digit years run on without a break, and end in 1950 to 2049.
            years = np.unique(stamps.dropna().dt.year % 100)
            last = int(years[np.diff(years, append=years[0] + 100).argmax()])
            end = last + (2000 if last < 50 else 1900)
            stamps = stamps.mask(stamps.dt.year > end, stamps - pd.DateOffset(years=100))
        days[left] = stamps.to_numpy("datetime64[D]")
    return days


def _unevenness(days: np.ndarray) -> float:
    gaps = np.abs(np.diff(pd.unique(days.astype("int64"))))
    return gaps.max() / np.median(gaps) if len(gaps) > 5 else 1.0


def _parse_clocks(sheet: Sheet, name: str, text: pd.Series) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the time since midnight, and the UTC offsets if there are any."""
    codes, distinct = pd.factorize(text)
    text = pd.Series(distinct, dtype=object).str.replace(",", ".")
    clock = text.str.replace(_ZONE, "", regex=True)
    zoned = (clock != text).to_numpy()[codes]
    clock = clock.replace({r"^(\d\d?)$": r"\1:00", r"^(\d\d)\.(\d\d)\.": r"\1:\2:"}, regex=True)
    late, known = clock.str.match("24:"), clock.str.fullmatch(r"\d[\d:.]* ?([ap]\.?m\.?)?")
    clock = "1970-01-01 " + clock.str.replace("^24:", "0:", regex=True)
    stamps = pd.to_datetime(clock.where(known), format="mixed", errors="coerce")
    problem = "has no time of day like 14:30, 2:30 PM or 14:30:00+01:00. Correct it, or pass "
    sheet.require(name, stamps.notna().to_numpy()[codes], f"{problem}{sheet.say.date_format}.")
    sheet.require(name, zoned == (zoned.mean() > 0.5), "mixes times with and without a UTC offset.")
    since = stamps.to_numpy("M8[us]").view("m8[us]") + late.to_numpy(int).astype("m8[D]")
    hours, minutes = text.str.extract(_ZONE).astype(float).fillna(0).to_numpy().T
    offsets = (60 * hours + np.copysign(minutes, hours)).astype("int64").view("m8[m]")
    return since[codes], offsets[codes] if zoned.any() else None


def _from_parts(sheet: Sheet, parts: dict[str, str]) -> np.ndarray:
    numbers = {}
    for part, name in parts.items():
        text = sheet.text(name).str.lower().str.replace(r"^[qwm] ?([0-9])", r"\1", regex=True)
        months = text.map(_words).map({m: i for i, m in enumerate(_MONTHS.split(), 1)})
        number = pd.to_numeric(text.astype(object), errors="coerce").fillna(months)
        low = 1678 if part == "year" else int(part not in ("week", "hour", "minute"))
        good = number.between(low, _HIGHEST.get(part, 59)) & (number % 1 == 0)
        sheet.require(name, good, f"is no {part}{' of four digits' * (part == 'year')}. {_ADVICE}")
        numbers[part] = number.to_numpy("int64")[sheet.codes(name)]
    if "week" in numbers:
        return _from_weeks(sheet, numbers["year"], numbers["week"])
    month = numbers.get("month", 3 * numbers.get("quarter", 1) - 2)
    starts = (12 * (numbers["year"] - 1970) + month - 1).view("datetime64[M]")
    days = starts.astype("datetime64[D]") + np.asarray(numbers.get("day", 1) - 1, "m8[D]")
    period = "datetime64[M]" if "month" in numbers else "datetime64[Y]"
    if (beyond := days.astype(period) != starts.astype(period)).any():
        raise sheet.cell_error(parts["day"], beyond, f"makes a date that does not exist. {_ADVICE}")
    minutes = np.asarray(60 * numbers.get("hour", 0) + numbers.get("minute", 0), "m8[m]")
    return days.astype("datetime64[us]") + minutes


def _from_weeks(sheet: Sheet, years: np.ndarray, weeks: np.ndarray) -> np.ndarray:
    """Return the first days of ISO weeks, or of US epidemic weeks if week 53 falls as theirs."""
    fourths = (years.astype("int64") - 1970).view("M8[Y]") + np.timedelta64(3, "D")
    iso, epidemic = (
        np.busday_offset(fourths, weeks.astype("int64") - 1, "backward", day).astype("M8[us]")
        for day in ("Mon", "Sun")
    )
    fits = [(len(t), -np.ptp(t)) for t in (np.unique(iso), np.unique(epidemic))]
    if fits[1] > fits[0]:
        sheet.note("read the weeks as US epidemic weeks, which start on Sunday.")
    return epidemic if fits[1] > fits[0] else iso
