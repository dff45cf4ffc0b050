"""What a user can say about a table, and what is remembered of one."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    """One field per command-line option. Whatever is left unset is found from the file."""

    encoding: str = "utf-8-sig"
    separator: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    date_format: str | None = None
    missing: list[str] = field(default_factory=list)
    time_column: list[str] = field(default_factory=list)
    no_time: bool = False
    id_column: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    future_covariates: list[str] = field(default_factory=list)
    freq: str | None = None
    duplicates: str | None = None
    fill: float | None = None


@dataclass(frozen=True)
class Layout:
    """The columns of a table and their roles. It holds JSON values, so a model file keeps it."""

    order: list[str]
    values: list[str]
    time: list[str] = field(default_factory=list)  # Several names each hold a part of the time.
    ids: list[str] = field(default_factory=list)
    statics: list[str] = field(default_factory=list)
    future: list[str] = field(default_factory=list)
    whole: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    utc: bool = False
    time_decimals: int = 0
    day_of_month: int = 1  # Darts has no mid-month dates, so series carry the first of the month.
