"""Whether the window network has learned the data or memorised it."""

import numpy as np
from scipy.stats import rankdata

from darts_timevae.data.panel import Panel
from darts_timevae.models.windows.codes import decode, encode, overlapping_ends
from darts_timevae.models.windows.core import Core

_ONE_IN, _FEWEST, _MOST = 25, 4, 60
# The chance that a held-out point is missed by more than a training point. It is 0.5 for a
# network that has learned, and this much where its errors on the former are three times as large.
_MEMORISED = 0.8


def pick_rows(panel: Panel, rng: np.random.Generator) -> np.ndarray:
    """A few observed rows to keep from training. The first of each component stays."""
    observed = ~np.isnan(panel.values)
    seen = observed.cumsum(0)
    first = observed & (seen - (seen - observed)[panel.bounds[panel.owner]] == 1)
    rows = np.flatnonzero(observed.any(axis=1) & ~first.any(axis=1))
    count = min(np.clip(len(rows) // _ONE_IN, _FEWEST, _MOST), len(rows) // 3)
    return np.sort(rng.choice(rows, count, replace=False))


def has_memorised(core: Core, panel: Panel, plain: np.ndarray, held_out: np.ndarray) -> bool:
    """Show the network all of the data, and compare how well it gives back each kind of row."""
    ends = overlapping_ends(panel, core.window)
    after = ends.searchsorted(held_out)[:, None] + np.arange(
        core.window // max(core.window // 8, 1)
    )
    ends = np.unique(ends[after.clip(max=len(ends) - 1)])
    if not len(ends):
        return True
    with np.errstate(invalid="ignore"):  # Rows outside those windows come back as NaN.
        *parts, spread, _ = decode(core, panel, encode(core, panel, plain, ends))
        errors = np.abs(plain - np.sum(parts, axis=0)) / spread
    errors[panel.flat[panel.owner]] = np.nan
    ranks = rankdata(errors, axis=0, nan_policy="omit")
    shares = ((ranks - 0.5) / np.maximum(np.isfinite(ranks).sum(0), 1))[held_out]
    if np.isnan(shares).all():
        return False
    # The held-out rows also rank among themselves, which draws their mean toward a half.
    own = len(held_out) / np.isfinite(ranks).any(axis=1).sum()
    return bool(np.nanmean(shares) - own / 2 > _MEMORISED * (1 - own))
