"""Summaries of a panel in which no single series can be made out.

Each function takes one row for each series. One or two series have no crowd to hide in.
"""

import numpy as np

FEWEST = 3
_MOST_GROUPS = 24
_RANGE_STEPS = 20  # Ends of a range are rounded to between a 20th and a 200th of it.


def tamed(table: np.ndarray) -> np.ndarray:
    """Pull in a row that stands out from all others, to a place that the others decide."""
    if len(table) <= FEWEST + 1:
        return table
    ranked, middle = np.sort(table, axis=0), np.median(table, axis=0)
    return table.clip(2 * ranked[1] - middle, 2 * ranked[-2] - middle)


def groups(table: np.ndarray, fewest: int = FEWEST, most: int = _MOST_GROUPS) -> np.ndarray:
    """Number groups of `fewest` or more similar rows, by cutting where the spread falls most."""
    group = np.zeros(len(table), np.int64)
    cuts = [_best_cut(table, np.arange(len(table)), fewest)]
    while len(cuts) < most:
        old = max(range(len(cuts)), key=lambda k: cuts[k][0])
        gain, below, above = cuts[old]
        if not gain:
            break
        group[above] = len(cuts)
        cuts[old] = _best_cut(table, below, fewest)
        cuts.append(_best_cut(table, above, fewest))
    return group


def slices(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The number, mean and reach of `values` in each group: they lie evenly within that reach."""
    counts = np.bincount(group)
    first = values[np.unique(group, return_index=True)[1]]
    means = first + np.bincount(group, values - first[group]) / counts  # Exact where all agree
    offsets, below, above = values - means[group], *np.zeros((2, len(counts)))
    np.maximum.at(below, group, -offsets)
    np.maximum.at(above, group, offsets)
    even = np.sqrt(3 * np.bincount(group, offsets**2) / counts)
    # A soft minimum stays inside a lopsided group, and ends on no value of it.
    limits = np.stack([even, below, above]) + 1e-300
    reaches = limits.min(0) * np.sum((limits.min(0) / limits) ** 8, axis=0) ** (-1 / 8)
    return np.stack([counts, means, reaches * (even > 0)])


def shared_range(values: np.ndarray, owner: np.ndarray) -> tuple[float, float]:
    """Round outward the least and the largest value that two series reach.

    Here `values` has any number of rows for each series, in the order of their `owner`.
    """
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    if len(starts) < FEWEST:
        return float(values.min()), float(values.max())
    low = np.sort(np.minimum.reduceat(values, starts))[1]
    high = np.sort(np.maximum.reduceat(values, starts))[-2]
    unit = 10 ** np.floor(np.log10((high - low or abs(high) or 1) / _RANGE_STEPS))
    return float(np.floor(low / unit) * unit), float(np.ceil(high / unit) * unit)


def in_proportion(shares: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` positions in `shares`, each as often as its share allows, in random order."""
    ends = np.cumsum(shares, dtype=float)
    points = (np.arange(count) + rng.random()) * ends[-1] / count
    return rng.permutation(ends.searchsorted(points, "right"))


def _best_cut(
    table: np.ndarray, rows: np.ndarray, fewest: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """The fall in squared deviations, and the `rows` on either side."""
    best, count = (0.0, rows, rows), len(rows)
    sizes = np.arange(fewest, count - fewest + 1)
    for column in table[rows].T if len(sizes) else []:
        order = np.argsort(column, kind="stable")
        sums = np.cumsum(column[order] - column.mean())[sizes - 1]
        gains = sums**2 * count / (sizes * (count - sizes)) * (np.ptp(column) > 0)
        if gains.max() > best[0]:
            below, above = np.split(rows[order], [sizes[gains.argmax()]])
            best = float(gains.max()), below, above
    return best
