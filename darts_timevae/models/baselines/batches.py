"""Random batches of whole windows, for networks that know no gaps."""

import numpy as np
import torch
from torch import Tensor, nn

from darts_timevae.data.panel import Panel
from darts_timevae.models.windows.model import tensor
from darts_timevae.models.windows.training import window_ends
from darts_timevae.nn.windows import Windows, take


class Batches(nn.Module):
    """Gaps are interpolated, and a series shorter than the window repeats its first value."""

    ends: Tensor

    def __init__(self, panel: Panel, window: int, size: int) -> None:
        super().__init__()
        values, no_seasons = panel.interpolate(panel.values), torch.zeros(len(panel.values), 0)
        self.windows = Windows(
            tensor(values), no_seasons, torch.from_numpy(panel.bounds), window, None
        )
        ends = np.ascontiguousarray(window_ends(panel, panel.values, window))
        self.register_buffer("ends", torch.from_numpy(ends), persistent=False)
        self.shape = (size, window, values.shape[1])

    @property
    def per_epoch(self) -> int:
        return -(-len(self.ends) // self.shape[0])

    def forward(self, generator: torch.Generator) -> Tensor:
        """Draw (batch, time, component) values, with replacement."""
        picks = torch.randint(
            len(self.ends), self.shape[:1], generator=generator, device=self.ends.device
        )
        return take(self.windows.values, self.windows(self.ends[picks]).rows)

    def first_steps(self) -> Tensor:
        """The (window, component) values that the windows start with."""
        starts = self.windows.bounds[self.windows.owner(self.ends)]
        return self.windows.values[torch.maximum(self.ends + self.windows.offsets[0], starts)]
