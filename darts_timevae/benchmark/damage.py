"""Real series with known damage: values taken out, or noise put in."""

from dataclasses import dataclass

import numpy as np
from darts import TimeSeries

from darts_timevae.benchmark.panels import PROTOCOLS, panel_rng
from darts_timevae.benchmark.settings import SETTINGS, draw_task

GAP_SHARE = 0.125
SPIKE_SHARE = 0.03
SPIKE_SIZES = (5, 10)
"""In standard deviations of the added noise."""

GAPS = {
    "scattered": f"{GAP_SHARE:.1%} of the steps are missing",
    "block": "one stretch as long as the panel's horizon is missing",
}
NOISES = {
    "gaussian": "Gaussian noise with the MASE scale as its standard deviation",
    "spikes": f"Gaussian noise, and spikes {SPIKE_SIZES[0]} to {SPIKE_SIZES[1]} times its size "
    f"at {SPIKE_SHARE:.0%} of the steps",
}
DAMAGES = GAPS | NOISES


@dataclass(frozen=True)
class Damaged:
    """Damaged univariate series of one length, and what they were before."""

    series: list[TimeSeries]
    originals: np.ndarray
    """(series, step)."""
    scales: np.ndarray
    """(series, 1): the MASE scale of each original."""
    scored: np.ndarray
    """(series, step): whether the step is damaged."""

    @property
    def values(self) -> np.ndarray:
        """(series, step): the damaged values."""
        return np.array([one.univariate_values() for one in self.series], float)

    def error(self, repaired: np.ndarray) -> float:
        """Return the mean absolute error at the damaged steps, scaled as MASE is."""
        return float((np.abs(repaired - self.originals) / self.scales)[self.scored].mean())


def draw_damaged(damage: str, name: str, panel: list[TimeSeries], draw: int) -> Damaged:
    """Draw ten short series from `panel`, and do one of `DAMAGES` to them."""
    protocol = PROTOCOLS[name]
    # A gap in the source has no true value, and filling it would favour interpolation.
    span = protocol.n + protocol.horizon
    whole = [one for one in panel if not np.isnan(one.values(copy=False)[-span:]).any()]
    task = draw_task(SETTINGS["standard"], name, whole, draw)
    originals = np.array([one.univariate_values() for one in task.train], float)
    scales = task.scales[:, 0]
    rng = panel_rng(f"{name} {damage}", draw)
    if damage in GAPS:
        scored = np.array([_gaps(damage, protocol.n, protocol.horizon, rng) for _ in originals])
        values = np.where(scored, np.nan, originals)
    else:
        scored = np.ones(originals.shape, bool)
        values = originals + scales * np.array([_noise(damage, protocol.n, rng) for _ in originals])
    series = [
        one.with_values(row[:, None].astype(one.dtype))
        for one, row in zip(task.train, values, strict=True)
    ]
    return Damaged(series, originals, scales, scored)


def _gaps(damage: str, n: int, horizon: int, rng: np.random.Generator) -> np.ndarray:
    """Both ends stay observed, so that filling a gap is never a forecast."""
    if damage == "block":
        steps = rng.integers(1, n - horizon) + np.arange(horizon)
    else:
        steps = 1 + rng.choice(n - 2, round(GAP_SHARE * n), replace=False)
    return np.isin(np.arange(n), steps)


def _noise(damage: str, n: int, rng: np.random.Generator) -> np.ndarray:
    noise = rng.normal(size=n)
    if damage == "spikes":
        count = max(round(SPIKE_SHARE * n), 1)
        spikes = rng.choice([-1, 1], count) * rng.uniform(*SPIKE_SIZES, count)
        noise[rng.choice(n, count, replace=False)] += spikes
    return noise
