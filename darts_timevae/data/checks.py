"""Checks of user input, made once where it enters."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from darts import TimeSeries

SeriesLike: TypeAlias = TimeSeries | Sequence[TimeSeries]
Seed = int | np.random.RandomState | None

MAX_VARIATION = 10


def as_panel(series: SeriesLike, name: str = "series") -> list[TimeSeries]:
    """Return `series` as a list of deterministic, non-empty series without infinite values."""
    if isinstance(series, TimeSeries):
        series = [series]
    if not isinstance(series, Sequence) or isinstance(series, str):
        raise TypeError(
            f"`{name}` must be a TimeSeries or a sequence of them, not {type(series).__name__}. "
            "Build one with `TimeSeries.from_dataframe` or `TimeSeries.from_values`."
        )
    if len(series) == 0:
        raise ValueError(f"`{name}` is an empty sequence. Pass at least one TimeSeries.")
    panel = list(series)
    for i, one in enumerate(panel):
        label = f"`{name}[{i}]`"
        if not isinstance(one, TimeSeries):
            raise TypeError(f"{label} is a {type(one).__name__}. Pass only TimeSeries.")
        values = one.all_values(copy=False)
        if values.size == 0:
            raise ValueError(f"{label} is empty. Leave it out.")
        if values.shape[2] > 1:
            raise ValueError(
                f"{label} is stochastic, with {values.shape[2]} samples. Pass one path, "
                "such as `series.quantile(0.5)`."
            )
        if np.isinf(values).any():
            step, column, _ = np.argwhere(np.isinf(values))[0]
            raise ValueError(
                f"{label} is infinite in component '{one.components[column]}' at "
                f"{one.time_index[step]}. Replace it with a number, or with NaN if it is unknown."
            )
    return panel


def values_by_name(series: TimeSeries, components: Sequence[str], label: str) -> np.ndarray:
    """Return the (time, component) values of `series`, with columns ordered as `components`.

    A single component matches whatever its name, since it cannot be taken for another.
    """
    values, names = series.values(copy=False), series.components.tolist()
    if names == list(components) or len(names) == len(components) == 1:
        return values
    if sorted(names) != sorted(components):
        raise ValueError(
            f"{label} has components {names}, but {list(components)} are expected. Components "
            "are matched by name: rename them with `with_columns_renamed`, or select them."
        )
    return values[:, [names.index(name) for name in components]]


def require_integer(name: str, value: Any, minimum: int, maximum: int | None = None) -> int:
    """Return the option `name` as an int, or say what is wrong with it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"`{name}` must be an integer of at least {minimum}, not {value!r}.")
    if maximum is not None and int(value) > maximum:
        raise ValueError(f"`{name}` is {value:,}, above the limit of {maximum:,}. Lower it.")
    return int(value)


def require_number(name: str, value: Any, minimum: float = 0.0) -> float:
    """Return the option `name` as a finite float, or say what is wrong with it."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not minimum <= float(value) < np.inf
    ):
        raise ValueError(f"`{name}` must be a finite number of at least {minimum}, not {value!r}.")
    return float(value)


def require_variation(variation: Any) -> float:
    if (number := require_number("variation", variation)) > MAX_VARIATION:
        raise ValueError(f"`variation` is {variation}, above the limit of {MAX_VARIATION}. Try 1.")
    return number


def as_rng(random_state: Seed) -> np.random.Generator:
    """Return a private generator. A `RandomState` advances by one draw, as it does in Darts."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    if random_state is None:
        return np.random.default_rng()
    return np.random.default_rng(require_integer("random_state", random_state, 0))
