"""The result of reading a table, and what is remembered of its columns."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path

from darts import TimeSeries

SERIES_ID, TWIN_OF = "series_id", "twin_of"


@dataclass(frozen=True)
class Layout:
    """The columns of a table and their roles. It holds JSON values, so a model file keeps it."""

    order: list[str]
    values: list[str]
    time: list[str] = field(default_factory=list)  # Several names each hold a part of the time.
    ids: list[str] = field(default_factory=list)
    statics: list[str] = field(default_factory=list)  # With the id columns that series share
    future: list[str] = field(default_factory=list)
    past: list[str] = field(default_factory=list)
    whole: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)  # The text of codes 0, 1, ...
    absent: dict[str, list[int]] = field(default_factory=dict)  # See `absent.py`.
    utc: bool = False
    time_decimals: int = 0
    day_of_month: int = 1  # Darts has no mid-month dates, so series carry the first of the month.


@dataclass(repr=False)
class Table:
    """The series of a table, from `read_table`. Print it to see how it was read.

    Attributes
    ----------
    series : list of TimeSeries
        One for each id. ``metadata["key"]`` holds its ids, which forecasts and twins inherit.
    past_covariates, future_covariates : list of TimeSeries, or None
        One for each series, if any columns were named as such.
    notes : list of str
        All that reading added, dropped or assumed. The last one sums up the table.
    layout
        The columns in each role, and in ``layout.categories`` the text of each covariate's codes.
    """

    series: list[TimeSeries]
    past_covariates: list[TimeSeries] | None
    future_covariates: list[TimeSeries] | None
    notes: list[str]
    layout: Layout
    path: Path | None = None

    @property
    def ids(self) -> list[tuple]:
        """The cells of the id columns, for each series."""
        return [one.metadata["key"] for one in self.series]

    @property
    def categorical_covariates(self) -> list[str]:
        """The covariates that hold codes, for the model option of this name."""
        return list(self.layout.categories)

    def __repr__(self) -> str:
        return "\n".join(self.notes)


def checksum(code: str) -> str:
    """Stand in for a code in a model file, which has to know it again but never to write it."""
    return f"#{zlib.crc32(code.casefold().encode()):08x}"
