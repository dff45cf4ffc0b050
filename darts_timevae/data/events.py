"""Days that differ each year: dates found in the data, and the public holidays of a country."""

from dataclasses import dataclass, field
from typing import Any, Self

import holidays
import numpy as np

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.panel import Panel, group_mean
from darts_timevae.data.regression import wiggle

_MOST_DATES = 20
# In robust standard deviations: how far a date stands out in all years together, and in each.
_TOGETHER, _EACH_YEAR = 5.0, 2.0


def require_country(country: Any) -> str | None:
    """Accept a code such as ``"DE"``, or with a region ``"DE-BY"``."""
    if country is not None:
        try:
            _holidays(country, [])
        except (AttributeError, NotImplementedError) as error:
            raise ValueError(
                f"`country` is {country!r}, which the holidays package does not know. Pass an "
                "ISO code such as 'US', or with a region 'DE-BY'."
            ) from error
    return country


def day_of_year(stamps: np.ndarray) -> np.ndarray:
    """Number each date by its month and day, the same in leap years as in others."""
    month = stamps.astype("M8[M]")
    return 31 * (month.astype(np.int64) % 12) + (stamps.astype("M8[D]") - month).astype(np.int64)


@dataclass
class Events:
    dates: list[int] = field(default_factory=list)  # See `day_of_year`.
    country: str | None = None
    names: list[str] = field(default_factory=list)  # Of its holidays within the training span
    days: int = 1  # In one step, or 1 if steps are shorter

    @classmethod
    def fit(
        cls,
        panel: Panel,
        calendar: Calendar,
        seasons: list[Season],
        window: int,
        country: str | None,
    ) -> Self:
        days = calendar.days_per_step
        if country is not None and not 0 < days <= 7:
            raise ValueError(
                "`country` needs series on dates, with steps of a week or less. Leave it out."
            )
        names = []
        if country is not None:
            known = _holidays(country, range(calendar.first.year, calendar.last.year + 1))
            names = sorted({name for day in known for name in known.get_list(day)})
        repeats = 0 < days <= 1 and (calendar.last - calendar.first).days > 366
        dates = _odd_dates(panel, calendar, seasons, window) if repeats else []
        return cls(dates, country, names, max(round(days), 1))

    def __len__(self) -> int:
        return len(self.dates) + 2 * len(self.names)

    def table(self, stamps: np.ndarray) -> np.ndarray:
        """(row, event) flags. A holiday has two: for its own step, and the one before."""
        flags = np.zeros((len(stamps), len(self)))
        if not len(self):
            return flags
        flags[:, : len(self.dates)] = day_of_year(stamps)[:, None] == self.dates
        if self.country is not None:
            day, years = stamps.astype("M8[D]"), stamps.astype("M8[Y]").astype(int) + 1970
            known = _holidays(self.country, range(years.min() - 1, years.max() + 2))
            for k, name in enumerate(self.names):
                dates = np.sort(np.array(known.get_named(name, "exact"), "M8[D]"))
                passed = [dates.searchsorted(day + j * self.days, "right") for j in (-1, 0, 1)]
                flags[:, len(self.dates) + 2 * k :][:, :2] = np.diff(passed, axis=0).T > 0
        return flags


def _holidays(country: str, years: Any) -> holidays.HolidayBase:
    code, _, region = country.partition("-")
    # Names must not depend on the locale of the machine that opens a saved model.
    return holidays.country_holidays(code, region or None, years, language="en_US")


def _odd_dates(panel: Panel, calendar: Calendar, seasons: list[Season], window: int) -> list[int]:
    """The dates that stand out the same way in every year, and in at least two."""
    left = wiggle(panel, calendar, panel.standardised(), seasons, window)
    days, day = np.unique(panel.stamps.astype("M8[D]"), return_inverse=True)
    means, seen = group_mean(left, day, len(days))
    spread = np.ma.median(np.ma.array(np.abs(means), mask=seen == 0), axis=0).filled(0) / 0.6745
    scores = np.where(seen > 0, means / np.where(spread > 1e-6, spread, np.inf), np.nan)
    date = day_of_year(days)
    mean, years = group_mean(scores, date, 12 * 31)
    weak = group_mean(1.0 * (scores * np.sign(mean[date]) < _EACH_YEAR), date, 12 * 31)[0]
    strength = (np.abs(mean) * np.sqrt(years) * (years > 1) * (weak == 0)).max(axis=1)
    strongest = np.argsort(-strength, kind="stable")[:_MOST_DATES]
    return sorted(strongest[strength[strongest] > _TOGETHER].tolist())
