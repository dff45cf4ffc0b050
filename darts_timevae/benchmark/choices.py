"""Checks of the options that select parts of a benchmark."""

from collections.abc import Iterable, Sequence
from typing import Any

from darts_timevae.data.checks import require_integer


def distinct(option: str, values: Sequence[Any]) -> list[Any]:
    """Return one value or several as a list without repeats, which must not be empty."""
    values = [values] if isinstance(values, str | int) else list(dict.fromkeys(values))
    if not values:
        raise ValueError(f"`{option}` is empty. Name at least one, or leave the option out.")
    return values


def require_known(option: str, names: Sequence[str], allowed: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in allowed]:
        raise ValueError(f"There are no {option} {unknown}. Choose from {list(allowed)}.")


def chosen(option: str, names: Sequence[str], allowed: Sequence[str]) -> list[str]:
    """Return the named ones of `allowed` without repeats, or every one for ``"all"``."""
    if (names := distinct(option, names)) == ["all"]:
        return list(allowed)
    if not set(names) <= set(allowed):
        raise ValueError(f"`{option}` is {names}. Choose from {list(allowed)}, or 'all'.")
    return names


def chosen_draws(draws: Iterable[int]) -> list[int]:
    return distinct("draws", [require_integer("draws", draw, 0) for draw in draws])
