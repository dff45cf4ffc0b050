"""What is left of a series beside its growth, seasons and shared shocks: measured, and drawn anew.

It is told by its power in a few bands of frequency, by how far one cycle repeats the one before,
and by the weight of its two tails.
"""

import numpy as np
from scipy import fft
from scipy.signal import fftconvolve
from scipy.special import ndtri

from darts_timevae.models.series.surprises import correlation_root

_EDGES = (0.0012, 0.004, 0.012, 0.04, 0.12, 0.3)  # In cycles per step
_FEWEST_WAVES = 3  # In the slowest band of a typical series
_RESPONSE_LENGTHS = (16, 1024)
_FURTHEST = 3.5  # In normal scores, before the tails are stretched
_SCORES = ndtri((np.arange(1000) + 0.5) / 1000)[500:]
_STRETCHES = np.linspace(0.01, 2, 100)
_HALVES = np.sinh(np.outer(_STRETCHES, _SCORES)) / _STRETCHES[:, None]
_MEANS, _SQUARES = _HALVES.mean(1), np.square(_HALVES).mean(1)


def edges_for(length: int) -> list[float]:
    return [edge for edge in _EDGES if 2 * edge * length >= _FEWEST_WAVES]


def powers(values: np.ndarray, edges: list[float]) -> np.ndarray:
    """The log of the power in each band, and NaN for one that `values` are too few to show."""
    band = _bands(len(values), edges)[1:]
    squares = np.bincount(band, fft.dct(values, norm="ortho")[1:] ** 2, len(edges) + 1)
    counts = np.bincount(band, minlength=len(edges) + 1)
    return np.where(counts > 0, np.log(squares / counts.clip(1) + 1e-12), np.nan)


def persistence(values: np.ndarray, cycle: int) -> float:
    """The correlation between steps that are one `cycle` apart."""
    steps = np.nan_to_num(np.diff(values))
    if not 1 < cycle < len(steps) / 2:
        return 0.0
    return float(steps[cycle:] @ steps[:-cycle] / (steps @ steps + 1e-300))


def tails(values: np.ndarray) -> np.ndarray:
    """How far surprises reach below and above their median, as the stretch of a sinh."""
    surprises = values[1:] - values[:-1] * (values[1:] @ values[:-1] / (values @ values + 1e-300))
    surprises -= np.median(surprises)
    halves = [half[half > 0] for half in (-surprises, surprises)]
    ratios = [np.mean(x**2) / x.mean() ** 2 if len(x) > 1 else np.nan for x in halves]
    return np.interp(ratios, _SQUARES / _MEANS**2, _STRETCHES)


def ties(series: list[np.ndarray], edges: list[float]) -> list[np.ndarray]:
    """For each band, a root of the correlation between the components of `series`."""
    bands = np.concatenate([_bands(len(one), edges) for one in series])
    units = (np.nan_to_num(one) / (np.nan_to_num(one).std(0) + 1e-300) for one in series)
    waves = np.concatenate([fft.dct(one, norm="ortho", axis=0) for one in units])
    return [correlation_root(waves[bands == band]) for band in range(len(edges) + 1)]


def responses(
    powers: np.ndarray, persistence: np.ndarray, edges: list[float], cycle: int, length: int
) -> np.ndarray:
    """What is left of a surprise, as (series, lag, component), for (series, band, component)."""
    size = int(np.clip(length, *_RESPONSE_LENGTHS))
    band, frequency = _bands(size + 1, edges), np.arange(size + 1) / (2 * size)
    place = np.log(frequency + 1 / size)
    average = np.eye(len(edges) + 1)[band].T / np.bincount(band)[:, None]
    between = np.array([np.interp(place, average @ place, one) for one in np.eye(len(average))]).T
    share = persistence.clip(-0.5, 0.9)
    comb = -np.log1p(share**2 - 2 * share * np.cos(2 * np.pi * cycle * frequency)[:, None])
    knots = powers.copy()
    for _ in range(3):  # A smooth curve through the powers must also average to them.
        knots += powers - np.log(average @ np.exp(between @ knots + comb))
    # Kolmogorov's factorisation: the causal half of the cepstrum gives the causal filter.
    cepstrum = fft.irfft(between @ knots + comb, axis=1)[:, :size]
    cepstrum[:, 0] /= 2
    return fft.irfft(np.exp(fft.rfft(cepstrum, 2 * size, axis=1)), axis=1)[:, :size]


def draw(
    response: np.ndarray,
    tails: np.ndarray,
    ties: list[np.ndarray],
    edges: list[float],
    length: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (series, time, component) paths. `tails` are (series, 2, component)."""
    count, lags, _ = response.shape
    bands = _bands(length + lags - 1, edges)
    waves = [
        rng.standard_normal((count, np.sum(bands == band), len(root))) @ root
        for band, root in enumerate(ties)
    ]
    scores = fft.idct(np.hstack(waves), norm="ortho", axis=1).clip(-_FURTHEST, _FURTHEST)
    tails = tails.clip(_STRETCHES[0], _STRETCHES[-1])
    stretch = np.where(scores < 0, tails[:, :1], tails[:, 1:])
    mean = np.diff(np.interp(tails, _STRETCHES, _MEANS), axis=1) / 2
    variance = np.interp(tails, _STRETCHES, _SQUARES).mean(1, keepdims=True) - mean**2
    surprises = (np.sinh(stretch * scores) / stretch - mean) / np.sqrt(variance)
    return fftconvolve(surprises, response, "valid", axes=1)


def _bands(length: int, edges: list[float]) -> np.ndarray:
    """The band of each wave in the cosine transform of `length` values."""
    return np.searchsorted(edges, np.arange(length) / (2 * length))
