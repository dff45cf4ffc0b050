"""Batches of real and simulated series, each with some points held out."""

from typing import NamedTuple

import numpy as np

from darts_timevae.models.series.stretches import WHOLE
from darts_timevae.pretraining.corpus import Corpus
from darts_timevae.pretraining.simulator import Simulator


class _Kind(NamedTuple):
    share: float
    periods: tuple[float, ...]
    shortest: int
    longest: int
    horizon: int


_KINDS = {
    "yearly": _Kind(0.12, (), 8, 44, 5),
    "quarterly": _Kind(0.18, (4,), 10, 64, 8),
    "monthly": _Kind(0.26, (12,), 20, 110, 12),
    "weekly": _Kind(0.12, (365.25 / 7,), 30, 160, 10),
    "daily": _Kind(0.14, (7,), 16, 120, 14),
    "hourly": _Kind(0.11, (24, 168), 60, 400, 24),
    "other": _Kind(0.07, (), 3, WHOLE, 12),
}
_POINTS, _MOST_SERIES = 3000, 48
# With more, the network learns the panels' habits, and forecasts other panels worse.
_REAL_SHARE = 0.2
_GAPPED_SHARE, _SHIFTED_SHARE, _LONG_SHARE = 0.2, 0.08, 0.02


class Batch(NamedTuple):
    values: np.ndarray  # (series, step)
    signal: np.ndarray  # The same without noise, of the simulated series, which come first
    observed: np.ndarray  # Steps
    wanted: np.ndarray  # Steps in gaps, and after the last observed one
    periods: list[float]


def draw_batch(corpus: Corpus, rng: np.random.Generator) -> Batch:
    name = str(rng.choice(list(_KINDS), p=[kind.share for kind in _KINDS.values()]))
    _, periods, shortest, longest, horizon = _KINDS[name]
    n = int(rng.integers(shortest, (WHOLE if rng.random() < _LONG_SHARE else longest) + 1))
    if name == "other":
        n = round(shortest * (longest / shortest) ** rng.random())
        periods = (round(2 * 50 ** rng.random()),) if rng.random() < 0.6 else ()
    count = int(np.clip(_POINTS // n, 4, _MOST_SERIES))
    real = corpus.crops(name, rng.binomial(count - 1, _REAL_SHARE), n + horizon, rng)
    simulated, signal = Simulator(count - len(real), n + horizon, periods, rng).draw()
    values = np.concatenate([simulated, real])
    # Users standardise their series, which hides where zero lies.
    shift = values[:, :n].mean(1, keepdims=True) * (rng.random((count, 1)) < _SHIFTED_SHARE)
    values, signal = values - shift, signal - shift[: len(signal)]

    hidden = np.zeros(n, bool)
    if n >= 10 and rng.random() < _GAPPED_SHARE:
        hidden = rng.random(n) < 0.4 * rng.random() ** 2
        hidden[rng.integers(n) :][: rng.integers(min(2 * horizon, n // 3) + 1)] = True
        hidden[[0, n // 2, -1]] = False
    observed = np.flatnonzero(~hidden)
    gaps = np.sort(rng.permutation(np.flatnonzero(hidden))[: 2 * horizon])
    varies = np.ptp(values[:, observed], axis=1) > 0
    wanted = np.append(gaps, n + np.arange(horizon))
    return Batch(values[varies], signal[varies[: len(signal)]], observed, wanted, list(periods))
