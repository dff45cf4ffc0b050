"""Windows of a panel, gathered by index from one tensor."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Window(NamedTuple):
    """A batch of windows. `values * spread + level` gives them back in the panel's units."""

    values: Tensor  # 0 where unobserved
    observed: Tensor  # 1.0 or 0.0. In a panel without gaps, one column stands for all.
    season: Tensor  # (batch, time, seasonality)
    level: Tensor  # (batch, 1, component)
    spread: Tensor
    rows: Tensor  # (batch, time) rows of the panel
    inside: Tensor  # (batch, time, 1), false for the padding before a short series


class Windows(nn.Module):
    """Holds a panel as buffers, so that it follows the network to its device.

    A window is named by its last row. Without `floor`, the smallest spread of each component,
    windows keep their level and spread.
    """

    values: Tensor
    season: Tensor
    bounds: Tensor
    offsets: Tensor
    floor: Tensor | None

    def __init__(
        self, values: Tensor, season: Tensor, bounds: Tensor, length: int, floor: Tensor | None
    ) -> None:
        super().__init__()
        offsets, self.gaps = torch.arange(1 - length, 1), bool(values.isnan().any())
        buffers = {"values": values, "season": season, "bounds": bounds, "offsets": offsets}
        for name, tensor in (buffers | {"floor": floor}).items():
            self.register_buffer(name, tensor, persistent=False)

    def owner(self, ends: Tensor) -> Tensor:
        return torch.searchsorted(self.bounds, ends, right=True) - 1

    def forward(self, ends: Tensor) -> Window:
        rows = ends[:, None] + self.offsets
        start = self.bounds[self.owner(ends), None]
        inside, rows = (rows >= start)[..., None], torch.maximum(rows, start)
        values, observed = take(self.values, rows), inside.float()
        if self.gaps:
            observed = values.clone().eq_(values).mul_(observed)  # Faster than `isnan`
            values.nan_to_num_()
        if self.floor is None:
            level = torch.zeros_like(values[:, :1])
            values, spread = values.mul_(observed), level + 1
        else:
            count = observed.sum(1, keepdim=True).clamp_min(1)
            level = values.mul_(observed).sum(1, keepdim=True) / count
            values.addcmul_(level, observed, value=-1)
            spread = ((values * values).sum(1, keepdim=True) / count).sqrt().maximum(self.floor)
            values /= spread
        return Window(values, observed, take(self.season, rows), level, spread, rows, inside)


def take(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, by the faster `index_select`."""
    return table.index_select(0, rows.flatten()).view(*rows.shape, *table.shape[1:])
