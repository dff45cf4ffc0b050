"""Whether the window network has learned the data or memorised it."""

import numpy as np

from darts_timevae.data.panel import Panel
from darts_timevae.models.windows.codes import decode, encode, overlapping_ends
from darts_timevae.models.windows.model import WindowModel

_ONE_IN, _FEWEST, _MOST = 25, 4, 60
_MOST_WINDOWS = 2000  # Memorising ends far below this, and gaps would only blur what is learned.
# The chance that a held-out point is missed by more than a training point. It is 0.5 for a
# network that has learned, and this much where its errors on the former are four times as large.
_MEMORISED = 0.85


def could_memorise(panel: Panel, window: int) -> bool:
    return panel.count_windows(window) < _MOST_WINDOWS


def pick_rows(panel: Panel, rng: np.random.Generator) -> np.ndarray:
    """A few observed rows to keep from training. The first of each component stays."""
    observed = ~np.isnan(panel.values)
    seen = observed.cumsum(0)
    first = observed & (seen - (seen - observed)[panel.bounds[panel.owner]] == 1)
    rows = np.flatnonzero(observed.any(axis=1) & ~first.any(axis=1))
    count = min(np.clip(len(rows) // _ONE_IN, _FEWEST, _MOST), len(rows) // 3)
    return np.sort(rng.choice(rows, count, replace=False))


def has_memorised(
    model: WindowModel, panel: Panel, adjusted: np.ndarray, held_out: np.ndarray
) -> bool:
    """Whether the network gives back the rows that it trained on much better than the others."""
    return not len(held_out) or _miss_rate(model, panel, adjusted, held_out) > _MEMORISED


def _miss_rate(
    model: WindowModel, panel: Panel, adjusted: np.ndarray, held_out: np.ndarray
) -> float:
    ends = overlapping_ends(panel, model.window)
    covering = np.arange(model.window // max(model.window // 8, 1))
    ends = np.unique(
        ends[(ends.searchsorted(held_out)[:, None] + covering).clip(max=len(ends) - 1)]
    )

    def errors(shown: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # Rows outside those windows come back as NaN.
            *parts, spread, _ = decode(model, panel, encode(model, panel, shown, ends))
            return np.where(panel.flat[panel.owner], np.nan, np.abs(adjusted - sum(parts)) / spread)

    as_trained = adjusted.copy()
    as_trained[held_out] = np.nan
    trained = errors(as_trained)
    # A network that has learned gives back a new row if it is shown it, or else can guess it.
    others = np.minimum(trained, errors(adjusted))[held_out]
    trained[held_out] = np.nan
    rates = [
        np.sort(known[~np.isnan(known)]).searchsorted(new[~np.isnan(new)])
        / np.isfinite(known).sum()
        for known, new in zip(trained.T, others.T, strict=True)
        if np.isfinite(known).any()
    ]
    shares = np.concatenate([[], *rates])
    return float(shares.mean()) if len(shares) else 0.0
