"""The parts of given series: the one inference routine behind twins, decomposing and imputing."""

from dataclasses import dataclass

import numpy as np
import torch

from darts_timevae.data.panel import Panel, group_mean
from darts_timevae.data.seasons import period, season_profiles
from darts_timevae.models.core import Core
from darts_timevae.models.fitting import chunks
from darts_timevae.models.sampling import taper


@dataclass
class Parts:
    """(row, component) arrays in the original units. All but `effects` are of the plain values."""

    plain: np.ndarray  # The values without calendar and covariate effects; NaN where unknown
    trend: np.ndarray  # With the level
    seasons: list[np.ndarray]
    residual: np.ndarray
    spread: np.ndarray  # The local size of all movement
    scale: np.ndarray  # The local size of the noise
    effects: list[np.ndarray]

    @property
    def seasonality(self) -> np.ndarray:
        return sum(self.seasons, np.zeros_like(self.trend))

    @property
    def signal(self) -> np.ndarray:
        return self.trend + self.seasonality + self.residual

    def of(self, rows: slice) -> "Parts":
        fields = vars(self).values()
        return Parts(*([x[rows] for x in f] if isinstance(f, list) else f[rows] for f in fields))  # type: ignore[arg-type]


def infer(core: Core, panel: Panel) -> Parts:
    """Decode overlapping windows of each series, and fade their parts into each other."""
    effects = core.own_effects(panel)
    plain = core.effects.remove(panel.values, effects)
    index = core.season_index(panel.stamps)
    filled = _fill(core, panel, plain, index)
    trend, *seasons, residual, spread, scale = _decode_windows(core, panel, filled)
    parts = Parts(plain, trend, seasons, residual, spread, scale, effects)
    if not core.published:
        _refine(core, panel, parts, index)
    flat = panel.flat[panel.owner]
    for part in (*parts.seasons, parts.residual, parts.scale, *parts.effects):
        part[flat] = 0.0
    parts.trend = np.where(flat, panel.center[panel.owner], parts.trend)
    parts.plain = np.where(flat, parts.trend, parts.plain)
    return parts


def _fill(core: Core, panel: Panel, plain: np.ndarray, index: np.ndarray) -> np.ndarray:
    """A first guess at gaps. Without it, a window's level and spread would depend on its gaps."""
    if not np.isnan(plain).any():
        return plain
    center = panel.center[panel.owner]
    left, seasonal = plain - center, np.zeros_like(plain)
    for _ in range(3 if core.fast else 0):
        base = panel.smooth(panel.interpolate(left - seasonal), core.cycle)
        seasonal = np.zeros_like(plain)
        for k, (count, _) in enumerate(core.fast):
            profile = season_profiles(panel, left - base - seasonal, index[:, k], count)
            seasonal += profile[panel.owner, index[:, k]]
    return center + seasonal + panel.interpolate(left - seasonal)


@torch.no_grad()
def _decode_windows(core: Core, panel: Panel, values: np.ndarray) -> list[np.ndarray]:
    window, width, device = core.window, values.shape[1], core.vae.basis.device
    windows = core.windows(panel, values).to(device)
    rows = np.arange(len(values))
    since = rows - panel.bounds[panel.owner] - (window - 1)
    last = rows == panel.bounds[panel.owner + 1] - 1
    ends = rows[last | ((since >= 0) & (since % max(window // 8, 1) == 0))]
    weights = torch.from_numpy(taper(window)).float().to(device)[:, None]
    totals = torch.zeros(len(values), len(core.fast) + 4, width)
    norm = torch.zeros(len(values), 1, 1)
    for chunk in chunks(len(ends), window * max(width, 8)):
        batch = windows(torch.from_numpy(ends[chunk]).to(device))
        seasons = core.vae.season_maps(batch.season)
        z = core.vae.encode(batch.values, batch.observed, seasons).mean
        decoded = core.vae.decode(z, seasons)
        one = torch.ones_like(batch.values)
        shapes = [decoded.trend, *decoded.seasons, decoded.residual, one, decoded.log_scale.exp()]
        stacked = torch.stack([shape * one for shape in shapes], dim=2) * batch.spread[:, None]
        stacked[:, :, 0] += batch.level
        weight, where = (weights * batch.inside)[..., None], batch.rows.flatten().cpu()
        totals.index_add_(0, where, (stacked * weight).flatten(0, 1).cpu())
        norm.index_add_(0, where, weight.flatten(0, 1).cpu())
    center, scale = core.scaling(panel)
    parts = [part * scale[panel.owner] for part in (totals / norm).numpy().swapaxes(0, 1)]
    parts[0] += center[panel.owner]
    return parts


def _refine(core: Core, panel: Panel, parts: Parts, index: np.ndarray) -> None:
    """Return to each branch what the remainder clearly still holds of it.

    One latent cannot carry the exact profile of many components, or of a series unlike those in
    training.
    """
    if core.trend_degree is not None:
        left = parts.plain - parts.signal
        parts.trend += np.nan_to_num(panel.smooth(panel.smooth(left, core.window), core.window))
    for k, season in enumerate(core.fast):
        left = (parts.plain - parts.signal) / parts.spread
        left -= panel.smooth(left, period(season))
        profile = season_profiles(panel, left, index[:, k], season[0])
        parts.seasons[k] += profile[panel.owner, index[:, k]] * parts.spread
    power = group_mean(((parts.plain - parts.signal) / parts.scale) ** 2, panel.owner, len(panel))
    parts.scale = parts.scale * np.sqrt(power[0])[panel.owner].clip(1e-3)
