"""What a user can say about a table, and the words in which errors ask for it."""

import codecs
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

_CHOICES = {
    "separator": (",", ";", "|", "\t"),
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy", "ymd"),
    "duplicates": ("first", "last", "mean", "sum"),
}


@dataclass
class ReadOptions:
    """The keywords of `read_table`. Whatever is left unset is found from the table."""

    time_column: Sequence[str] = ()
    no_time: bool = False
    id_column: Sequence[str] = ()
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    past_covariates: Sequence[str] = ()
    future_covariates: Sequence[str] = ()
    categorical_covariates: Sequence[str] = ()
    keep_ids: bool = False
    missing: Sequence[str] = ()
    freq: str | None = None
    duplicates: str | None = None
    fill: float | None = None
    date_order: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    separator: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        for field in fields(self):
            value, choices = getattr(self, field.name), _CHOICES.get(field.name)
            if field.default == () and value is not None:
                value = [value] if isinstance(value, str | int | float) else value
                setattr(self, field.name, [str(one) for one in value])
            elif value is None:
                setattr(self, field.name, field.default)
            elif choices and value not in choices:
                raise ValueError(f"`{field.name}` must be one of {choices}, not {value!r}.")
        if codecs.lookup(self.encoding).name == "utf-8":
            self.encoding = "utf-8-sig"
        if not math.isfinite(self.fill or 0) or (self.header_row or 0) < 0:
            raise ValueError("`fill` must be a finite number, and `header_row` at least 0.")


class Wording:
    """Names options as Python keywords: ``say.freq``, or with a value ``say(freq="D")``."""

    def spell(self, name: str, value: Any) -> str:
        return f"`{name}`" if value is None else f"`{name}={value!r}`"

    def __getattr__(self, name: str) -> str:
        return self.spell(name, None)

    def __call__(self, **option: Any) -> str:
        return self.spell(*option.popitem())
