"""The speed baseline: the published recipe as a plain PyTorch loop over copied windows."""

import time
from itertools import cycle, islice, pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

EPOCHS = 200
_LATENT = 8


class PlainLoop(nn.Module):
    """Level plus residual, widths 50/100/200, Adam and a `DataLoader`, as ports of it do."""

    def __init__(self, windows: np.ndarray, device: str) -> None:
        super().__init__()
        low, span = windows.min(axis=(0, 1)), np.ptp(windows, axis=(0, 1))
        self.windows = torch.tensor((windows - low) / np.where(span > 0, span, 1)).float()
        _, length, width = windows.shape
        sizes, coarse = [width, 50, 100, 200], -(-length // 8)
        down = [(nn.Conv1d(a, b, 3, 2, 1), nn.ReLU()) for a, b in pairwise(sizes)]
        up = [(nn.ConvTranspose1d(a, b, 3, 2, 1, 1), nn.ReLU()) for a, b in pairwise(sizes[::-1])]
        self.encoder = nn.Sequential(
            *sum(down, ()), nn.Flatten(), nn.Linear(200 * coarse, 2 * _LATENT)
        )
        self.level = nn.Sequential(nn.Linear(_LATENT, width), nn.ReLU(), nn.Linear(width, width))
        self.residual = nn.Sequential(
            nn.Linear(_LATENT, 200 * coarse),
            nn.ReLU(),
            nn.Unflatten(1, (200, coarse)),
            *sum(up, ()),
            nn.Flatten(),
            nn.Linear(8 * coarse * width, length * width),
            nn.Unflatten(1, (length, width)),
        )
        self.device = device
        self.to(device)

    def decode(self, z: Tensor) -> Tensor:
        return self.level(z)[:, None] + self.residual(z)

    def seconds_per_window(self, batch_size: int, steps: int) -> float:
        """Time `steps` training steps, after a few that warm up."""
        optimizer = torch.optim.Adam(self.parameters())
        loader = DataLoader(TensorDataset(self.windows), batch_size, shuffle=True)
        batches = (batch for epoch in cycle([loader]) for (batch,) in epoch)
        for count in (5, steps):
            began, seen = time.perf_counter(), 0
            for batch in islice(batches, count):
                x = batch.to(self.device)
                mean, log_variance = self.encoder(x.mT).chunk(2, dim=1)
                error = x - self.decode(mean + torch.randn_like(mean) * (log_variance / 2).exp())
                kl = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / 2
                loss = (3 * (error.square().sum() + error.mean(2).square().sum()) + kl) / len(x)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                loss.item()  # The loop reports its loss, which also waits for a GPU.
                seen += len(x)
        return (time.perf_counter() - began) / seen

    def projected_fit(self, steps: int) -> float:
        """The seconds that 200 epochs at batch 16 would take."""
        return self.seconds_per_window(16, steps) * len(self.windows) * EPOCHS

    @torch.no_grad()
    def sample(self, count: int) -> np.ndarray:
        return self.decode(torch.randn(count, _LATENT, device=self.device)).cpu().numpy()
