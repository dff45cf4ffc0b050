"""The search for the real series that lie nearest to each stretch of a synthetic one."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from darts_timevae.evaluation.windows import Windows

# Beyond this many pairs of stretches, or values in them, a full search takes more than seconds.
_MAX_PAIRS, _MAX_VALUES = 2e7, 1e7
_CHUNK = 2**21  # Distances held at once, which bounds memory.
_N_NEIGHBOURS = 30  # Enough to show their spacing, and few enough to be local.
# A tree is quick in so few dimensions, and a near copy stays among its first few neighbours.
_N_AXES, _N_CANDIDATES = 6, 8
_N_SEARCHED = 300  # At least this many queries get a full search, to show the usual spacing.


def affordable(known: Windows, n_others: int) -> bool:
    """Whether all of `known` can be compared with so many others, in seconds."""
    n_values = len(known) * known.length * known.line.shape[1]
    return len(known) * n_others <= _MAX_PAIRS and n_values <= _MAX_VALUES


def squared_distances(
    queries: np.ndarray, library: np.ndarray, groups: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield (query, group) in chunks: to the nearest window of each run of equal `groups`."""
    queries, library = queries.reshape(len(queries), -1), library.reshape(len(library), -1)
    firsts, squares = np.unique(groups, return_index=True)[1], np.square(library).sum(axis=1)
    size = max(1, _CHUNK // len(library))
    for first in range(0, len(queries), size):
        rows = queries[first : first + size]
        table = -2 * rows @ library.T
        table += squares
        if len(firsts) < len(library):
            table = np.minimum.reduceat(table, firsts, axis=1)
        table += np.square(rows).sum(axis=1, keepdims=True)
        yield table


def nearest_groups(
    queries: np.ndarray,
    library: np.ndarray,
    groups: np.ndarray,
    own: np.ndarray | None,
    least: np.ndarray,
    ratio: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return rows of `queries`, their nearest group but their `own`, and sorted distances to a few.

    Of many queries, only those are searched whose nearest distance, taken to be at least `least`,
    may be under `ratio` times the next.
    """
    queries, library = queries.reshape(len(queries), -1), library.reshape(len(library), -1)
    rows, own = np.arange(len(queries)), np.full(len(queries), -1) if own is None else own
    if len(queries) * len(library) > _MAX_PAIRS and len(queries) > _N_SEARCHED:
        ratios = _rough_ratios(queries, library, groups, own, least)
        rows = np.argsort(ratios, kind="stable")[: max(_N_SEARCHED, (ratios < ratio).sum())]
    k = min(_N_NEIGHBOURS, groups[-1] + (own[0] < 0))
    done, nearest, squares = 0, [], []
    for table in squared_distances(queries[rows], library, groups):
        table[own[rows[done : done + len(table)], None] == np.arange(table.shape[1])] = np.inf
        done += len(table)
        nearest.append(table.argmin(axis=1))
        squares.append(np.sort(np.partition(table, k - 1, axis=1)[:, :k], axis=1))
    return rows, np.concatenate(nearest), np.sqrt(np.concatenate(squares).clip(0))


def _rough_ratios(
    queries: np.ndarray, library: np.ndarray, groups: np.ndarray, own: np.ndarray, least: np.ndarray
) -> np.ndarray:
    """The nearest distance over the next, among the neighbours along the main axes."""
    axes = np.linalg.eigh(np.cov(library, rowvar=False))[1][:, -_N_AXES:]
    found = KDTree(library @ axes).query(queries @ axes, min(_N_CANDIDATES, len(library)))[1].T
    distances = np.array([np.linalg.norm(queries - library[rows], axis=1) for rows in found])
    distances = np.where(groups[found] == own, np.inf, np.maximum(distances, least))
    nearest = groups[np.take_along_axis(found, distances.argmin(axis=0)[None], axis=0)]
    runner_up = np.where(groups[found] == nearest, np.inf, distances).min(axis=0)
    return np.nan_to_num(distances.min(axis=0)) / runner_up
