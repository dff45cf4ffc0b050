"""The latents of a panel's windows, and the way back from them to whole series."""

from dataclasses import dataclass

import numpy as np
import torch

from darts_timevae.data.panel import Panel
from darts_timevae.models.windows.model import WindowModel, chunks, taper, tensor


@dataclass
class Codes:
    """One row per window. Level and spread are in the original units."""

    ends: np.ndarray  # The last row of each window in its panel
    z: np.ndarray
    level: np.ndarray
    spread: np.ndarray


def overlapping_ends(panel: Panel, window: int) -> np.ndarray:
    """Windows an eighth of their length apart, and one that ends with each series."""
    rows = np.arange(len(panel.values))
    since = rows - panel.bounds[panel.owner] - (window - 1)
    last = rows == panel.bounds[panel.owner + 1] - 1
    return rows[last | ((since >= 0) & (since % max(window // 8, 1) == 0))]


@torch.no_grad()
def encode(
    model: WindowModel,
    panel: Panel,
    values: np.ndarray,
    ends: np.ndarray,
    rng: np.random.Generator | None = None,
) -> Codes:
    """Encode windows of `values`: to the posterior mean, or with `rng` to a draw from it."""
    device = model.device
    windows, found = model.windows(panel, values).to(device), []
    for chunk in chunks(len(ends), model.window * max(values.shape[1], 8), device):
        window = windows(torch.from_numpy(ends[chunk]).to(device))
        posterior = model.vae.encode(
            window.values, window.observed, model.vae.season_maps(window.season)
        )
        z = posterior.mean
        if rng is not None:
            z = posterior.draw(tensor(rng.standard_normal(z.shape)).to(device))
        # A component that a window hardly shows gets the spread of its whole series.
        spread = torch.where(
            window.observed.sum(1) >= min(2, model.window), window.spread[:, 0], 1.0
        )
        found.append([part.cpu().numpy() for part in (z, window.level[:, 0], spread)])
    latents, levels, spreads = (np.concatenate(column) for column in zip(*found, strict=True))
    center, scale = (size[panel.owner[ends]] for size in model.scaling(panel))
    return Codes(ends, latents, center + scale * levels, scale * spreads)


@torch.no_grad()
def decode(model: WindowModel, panel: Panel, codes: Codes) -> list[np.ndarray]:
    """Fade decoded windows into each other.

    Returns (row, component) arrays: the trend with the level, each fast season, the residual,
    the spread, and the scale of the noise.
    """
    device, width = model.device, panel.values.shape[1]
    center, scale = model.scaling(panel)
    owner, season = panel.owner[codes.ends], model.season_index(panel.stamps)
    levels = tensor((codes.level - center[owner]) / scale[owner])[:, None]
    spreads = tensor(codes.spread / scale[owner])[:, None, None]
    totals = torch.zeros(len(panel.values), len(model.fast) + 4, width)
    norm = torch.zeros(len(panel.values), 1, 1)
    for chunk in chunks(len(owner), model.window * max(width, 8), device):
        rows = codes.ends[chunk, None] + np.arange(1 - model.window, 1)
        start = panel.bounds[owner[chunk], None]
        weight = tensor(taper(model.window) * (rows >= start))[..., None, None]
        rows = np.maximum(rows, start)
        seasons = model.vae.season_maps(torch.from_numpy(season[rows]).to(device))
        decoded = model.vae.decode(tensor(codes.z[chunk]).to(device), seasons)
        one = torch.ones(*rows.shape, width, device=device)
        shapes = [decoded.trend, *decoded.seasons, decoded.residual, one, decoded.log_scale.exp()]
        stacked = torch.stack([shape * one for shape in shapes], dim=2).cpu() * spreads[chunk]
        stacked[:, :, 0] += levels[chunk]
        where = torch.from_numpy(rows.ravel())
        totals.index_add_(0, where, (stacked * weight).flatten(0, 1))
        norm.index_add_(0, where, weight.flatten(0, 1))
    parts = [part * scale[panel.owner] for part in (totals / norm).numpy().swapaxes(0, 1)]
    parts[0] += center[panel.owner]
    return parts
