"""Checks of the options that describe seasons, covariates and bounds."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from darts_timevae.data.calendar import Season
from darts_timevae.data.checks import require_integer
from darts_timevae.data.rules import Bounds

_MOST_SEASONS = 20_000


def as_seasons(seasons: Any) -> list[Season]:
    if not isinstance(seasons, list | tuple) or not all(np.shape(pair) == (2,) for pair in seasons):
        raise ValueError(
            f"`seasons` must be 'auto', None or a list of (m, d) pairs, not {seasons!r}. "
            "Months in monthly data are [(12, 1)]."
        )
    pairs = [
        (
            require_integer("seasons: m", m, 2, _MOST_SEASONS),
            require_integer("seasons: d", d, 1, 10**9),
        )
        for m, d in seasons
    ]
    return list(dict.fromkeys(pairs))


def as_profile(season: Season, profile: Any, width: int | None = None) -> np.ndarray:
    """Return centred (season, component) offsets. One column stands for all `width` of them."""
    offsets = np.asarray(profile, float)
    offsets = offsets[:, None] if offsets.ndim == 1 else offsets
    fits = offsets.ndim == 2 and (width is None or offsets.shape[1] in (1, width))
    if not fits or len(offsets) != season[0] or not np.isfinite(offsets).all():
        raise ValueError(
            f"The profile of season {season} has shape {offsets.shape}. Pass {season[0]} finite "
            "offsets, or a table with that many rows and one column for each component."
        )
    offsets = offsets - offsets.mean(0)
    return offsets if width is None else np.broadcast_to(offsets, (season[0], width))


def as_profiles(profiles: Any) -> list[tuple[Season, list[list[float]]]]:
    """Return a dict of profiles as pairs of plain values, the form in which it is saved."""
    pairs = list(profiles.items() if isinstance(profiles, Mapping) else profiles)
    seasons = as_seasons([season for season, _ in pairs])
    return [(s, as_profile(s, pair[1]).tolist()) for s, pair in zip(seasons, pairs, strict=True)]


def as_names(names: Any) -> list[str] | None:
    listed = [names] if isinstance(names, str) else names
    if listed is not None and not (
        isinstance(listed, list | tuple) and all(isinstance(x, str) for x in listed)
    ):
        raise ValueError(f"`categorical_covariates` must be a list of names, not {names!r}.")
    return None if listed is None else list(listed)


def as_bounds(bounds: Any) -> Bounds:
    def pair(limits: Any) -> tuple[float | None, float | None]:
        if np.shape(limits) != (2,):
            raise ValueError(
                f"`bounds` must be (low, high) or a dict of such pairs, not {limits!r}."
            )
        low, high = (None if limit is None else float(limit) for limit in limits)
        if not (-np.inf if low is None else low) <= (np.inf if high is None else high):
            raise ValueError(f"`bounds` of {limits!r} are not in the order (low, high).")
        return low, high

    if isinstance(bounds, Mapping):
        return {name: pair(limits) for name, limits in bounds.items()}
    return pair(bounds)
