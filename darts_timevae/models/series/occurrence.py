"""Sparse demand, which no Gaussian describes: whether a sale occurs, and how large it is."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr, softmax

_SPARSE = 0.3  # The share of zeros from which a bell curve is the worse description
_MEMORIES = np.array([0.7, 0.8, 0.85, 0.9, 0.94, 0.99])  # Per step. The data weighs them.
_DOUBT = 0.2  # Steps' worth of the series' own mean that every estimate starts from
_SEASON_DOUBT = 4  # The same for each place in a season
_SIZE_MEMORY = 0.8  # Per sale, so that the latest sizes are drawn most often


def is_sparse(known: np.ndarray) -> bool:
    return bool(known.min() == 0 < known.max() and np.mean(known == 0) >= _SPARSE)


def sparse_paths(known: np.ndarray, places: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Return (path, step) values after the `known` ones, one for each standard normal score.

    `places` are the seasons of the known steps and then of those to come.
    """
    occurs, past, ahead = 1.0 * (known > 0), places[: len(known)], places[len(known) :]
    mean, count = occurs.mean(), places.max() + 1
    hits, seen = np.bincount(past, occurs, count), np.bincount(past, minlength=count)
    lift = (hits + _SEASON_DOUBT * mean) / (seen + _SEASON_DOUBT) / mean
    sums = np.array([lfilter([1], [1, -memory], [occurs, lift[past]]) for memory in _MEMORIES])
    rates = (sums[:, 0] + _DOUBT * mean) / (sums[:, 1] + _DOUBT)
    foreseen = (rates[:, :-1] * lift[past[1:]]).clip(1e-3, 1 - 1e-3)
    fit = np.log(np.where(occurs[1:], foreseen, 1 - foreseen)).sum(1)
    chance = (softmax(fit) @ rates[:, -1] * lift[ahead]).clip(1e-6, 1)

    sales = known[known > 0]
    order = np.argsort(sales, kind="stable")
    weights = np.cumsum(_SIZE_MEMORY ** (len(sales) - order))
    level = 1 - ndtr(-white) / chance
    picked = weights.searchsorted(level * weights[-1]).clip(max=len(sales) - 1)
    return np.where(level > 0, sales[order][picked], 0.0)
