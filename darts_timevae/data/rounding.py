"""The grid that a component's values lie on: whole numbers, decimals, or a sensor's steps."""

from typing import NamedTuple

import numpy as np

from darts_timevae.data.panel import evenly


class Grid(NamedTuple):
    step: float = 0.0  # 0 means any value.
    origin: float = 0.0
    digits: int = -1  # The decimals that values were rounded to, or -1
    single: bool = False  # Whether values were float32 once, whatever their dtype is now


def find_grid(column: np.ndarray, precision: float) -> Grid:
    """Return the coarsest grid that holds every value of `column`, which has no NaN."""
    distinct = np.unique(column[evenly(len(column), 20_000)])
    size = np.abs(distinct).max()
    if size < 2.0**53 and np.all(column == column.round()):
        multiple = np.gcd.reduce(column.astype(np.int64)) if len(distinct) >= 8 else 1
        return Grid(float(max(multiple, 1)), digits=0)
    single = size < 1e30 and np.allclose(distinct.astype(np.float32), distinct, 1e-12, 0)
    precision = max(precision, float(np.finfo(np.float32).eps * single))
    decimal = Grid(single=single)
    for digits in range(1, 7):
        unit = 10.0**digits
        if size * unit * precision > 0.05:
            break  # The dtype cannot tell this grid from rounding error.
        if all(_whole(values * unit, precision) for values in (distinct, column)):
            multiple = np.gcd.reduce((column * unit).round().astype(np.int64))
            decimal = Grid((multiple if len(distinct) >= 8 else 1) / unit, 0.0, digits, single)
            break
    step, origin = _lattice(distinct, column)
    return decimal._replace(step=step, origin=origin) if step > 1.5 * decimal.step else decimal


def _whole(values: np.ndarray, precision: float) -> bool:
    return bool(np.all(np.abs(values - values.round()) <= 2 * precision * np.abs(values)))


def _lattice(distinct: np.ndarray, column: np.ndarray) -> tuple[float, float]:
    """A step that is no round number, as after scaling counts or calibrating a sensor."""
    gaps = np.diff(distinct)
    gaps = gaps[gaps > 1e-6 * np.ptp(distinct)]
    if len(gaps) < 8 or len(distinct) > len(column) / 2:
        return 0.0, 0.0
    step = np.mean(gaps[np.abs(gaps / np.quantile(gaps, 0.25, method="lower") - 1) < 0.3])
    for _ in range(3):
        counts = np.append(0, (np.diff(distinct) / step).round().cumsum())
        step, origin = np.polyfit(counts, distinct - distinct[0], 1)
    position = (column - distinct[0] - origin) / step
    if np.mean(np.abs(position - position.round()) < 0.05) < 0.98:
        return 0.0, 0.0
    through_zero = (distinct[0] + origin) / step
    if abs(through_zero - round(through_zero)) < 0.05:
        counts += round(through_zero)
        return float(counts @ distinct / (counts @ counts)), 0.0
    return float(step), float(distinct[0] + origin)
