"""Static covariates that tell series apart: kept out of a model, and made anew for new series.

A cell is a series' value in one column, with an entry for each row of its table.
"""

import re
from collections import Counter
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from darts_timevae.data import crowd

Cell: TypeAlias = tuple[Any, ...]

_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|no|nr|number|code|key|sku|zip|postcode|phone|account|customer|client|user"
    r"|store|shop|item|product|meter)$|[a-z](Id|ID)$"
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DENSE = 3  # Whole numbers that fill a third of their range are a numbering.
_EXACT = 10**7  # Darts may hold numbers in float32, which counts one by one a little further.
_BAND, _MOST_BANDS = 5, 8  # The fewest series in a band of measurements


def anonymised(
    name: str, cells: list[Cell], counts: np.ndarray
) -> tuple[list[Cell], dict[str, Any]]:
    """Replace the `cells`, of `counts` series each, that belong to one series alone.

    Also return what it takes to make such cells anew, which is nothing for labels.
    """
    held = Counter[Cell]()
    for cell, count in zip(cells, counts.tolist(), strict=True):
        held[cell] += count * any(entry is not None for entry in cell)
    held = +held
    alone = {cell for cell, count in held.items() if count == 1}
    if not alone or all(entry in (0, 1, None) for cell in held for entry in cell):
        return cells, {}
    numbers, dates = _as_numbers(list(held))
    numbering = (
        numbers is not None and not dates and _is_numbering(name, numbers, len(alone) == len(held))
    )
    if numbers is not None and not numbering and len(alone) > len(held) / 3:
        return _in_bands(cells, held, numbers, dates)
    if len(alone) > held.total() / 2:
        first: int | str = "synthetic_"
        if numbers is not None and not dates:
            first = 10 ** len(str(int(np.abs(numbers).max())))
            first = first if first <= _EXACT else -_EXACT
        return [(None,) * len(cell) for cell in cells], {"fresh": first}
    usual = held.most_common(1)[0][0]
    return [usual if cell in alone else cell for cell in cells], {}


def measurement(
    form: dict[str, Any], band: list[float], wanted: Any, rng: np.random.Generator
) -> list[Any]:
    """The `wanted` value, or else one drawn within `band`, for each row of a table."""
    reach = np.array(form["reaches"][form["bands"].index(band)])
    values = np.round(band + reach * rng.uniform(-1, 1), form["digits"]).tolist()
    values = values if wanted is None else [as_number(wanted)] * len(band)
    if not form["dates"]:
        return values
    days = [np.datetime64(int(day), "D") for day in values]
    return list(map(str if form["dates"] == "text" else pd.Timestamp, days))


def as_number(value: Any) -> float | None:
    """A number as it is, and a date as its days since 1970."""
    if isinstance(value, str) and _ISO_DATE.match(value):
        try:
            return float(np.datetime64(value[:10], "D").astype(np.int64))
        except ValueError:
            return None
    return float(value) if isinstance(value, int | float) and np.isfinite(float(value)) else None


def _as_numbers(cells: list[Cell]) -> tuple[np.ndarray | None, bool]:
    """The (cell, row) numbers if all are numbers or all are dates, and whether they are dates."""
    numbers = [[as_number(entry) for entry in cell] for cell in cells]
    kinds = {isinstance(entry, str) for cell in cells for entry in cell}
    if len(kinds) > 1 or len(set(map(len, cells))) > 1 or any(None in row for row in numbers):
        return None, False
    return np.array(numbers), kinds.pop()


def _is_numbering(name: str, numbers: np.ndarray, distinct: bool) -> bool:
    dense = distinct and np.ptp(numbers) < _DENSE * numbers.size
    # Amounts differ in their number of digits, and account numbers do not.
    long = numbers.min() >= _EXACT and np.ptp(np.log10(numbers) // 1) == 0
    return bool(not (numbers % 1).any() and (_ID_NAME.search(name) or dense or long))


def _in_bands(
    cells: list[Cell], held: Counter[Cell], numbers: np.ndarray, dates: bool
) -> tuple[list[Cell], dict[str, Any]]:
    """Name each measurement by the mean of a band of similar ones."""
    counts = np.array(list(held.values()))
    table = crowd.tamed(numbers.repeat(counts, axis=0))
    group = crowd.groups(table, _BAND, _MOST_BANDS)
    _, means, reaches = np.stack([crowd.slices(column, group) for column in table.T], axis=2)
    band = dict(zip(held, map(tuple, means[group[counts.cumsum() - 1]].tolist()), strict=True))
    digits = next((k for k in range(6) if np.allclose(numbers.round(k), numbers, 2e-7, 0)), 15)
    form = {"bands": means.tolist(), "reaches": reaches.tolist(), "digits": digits, "dates": dates}
    return [band.get(cell, cell) for cell in cells], form
