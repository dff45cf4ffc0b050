"""Components that no sum of smooth parts gives: constant, sparse, few or on a floor."""

import numpy as np


def odd_marginals(values: np.ndarray) -> dict[int, np.ndarray]:
    """The sorted known values of each such column."""
    found = {}
    for j, column in enumerate(values.T):
        known = np.sort(column := column[~np.isnan(column)])
        at_an_end = max(np.mean(known == known[0]), np.mean(known == known[-1]))
        if few(known) or at_an_end >= max(0.1, 3 / len(known)) or _rests_on_a_floor(column):
            found[j] = known
    return found


def give_marginals(
    paths: np.ndarray, marginals: dict[int, np.ndarray], size: np.ndarray, rng: np.random.Generator
) -> None:
    """Give those components of (path, time, component) `paths` such values, in their own order.

    Clipping and rounding would get the share of zeros and the size of spikes wrong. Amounts that
    are not few are multiplied by each path's `size`.
    """
    for j, known in marginals.items():
        order = np.argsort(paths[..., j], axis=1)
        # Each rank gets a quantile of its own slice, so paths differ yet keep the shares.
        quantiles = (np.arange(paths.shape[1]) + rng.random(order.shape)) / paths.shape[1]
        drawn = known[(quantiles * len(known)).astype(int).clip(max=len(known) - 1)]
        if not few(known) and known[0] >= 0:
            drawn = known[0] + (drawn - known[0]) * size[:, None]
        np.put_along_axis(paths[..., j], order, drawn, axis=1)


def _rests_on_a_floor(column: np.ndarray) -> bool:
    """Whether values keep coming back to just above their least, as to a meter's base load."""
    low, high = column.min(), np.quantile(column, 0.95)
    near = np.array_split(column < low + 0.03 * (high - low), 2)
    often = np.concatenate(near).mean() > 0.25
    return bool(len(column) >= 50 and often and min(map(np.mean, near)) > 0.1)


def few(known: np.ndarray) -> bool:
    """Whether sorted values take only a handful of levels."""
    return np.count_nonzero(np.diff(known)) + 1 <= np.clip(len(known) / 6, 1, 5)
