"""Checks of the options that select parts of a benchmark."""

from collections.abc import Sequence
from typing import Any


def distinct(option: str, values: Sequence[Any]) -> list[Any]:
    """Return one value or several as a list without repeats, which must not be empty."""
    values = [values] if isinstance(values, str | int) else list(dict.fromkeys(values))
    if not values:
        raise ValueError(f"`{option}` is empty. Name at least one, or leave the option out.")
    return values


def require_known(option: str, names: Sequence[str], allowed: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in allowed]:
        raise ValueError(f"There are no {option} {unknown}. Choose from {list(allowed)}.")
