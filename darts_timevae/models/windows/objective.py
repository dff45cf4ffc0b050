"""One training step of a TimeVAE: the ELBO, and the likelihood of the noise model."""

import numpy as np
import torch
from torch import Tensor, nn

from darts_timevae.models.windows.core import Core
from darts_timevae.models.windows.noise_loss import NoiseLoss
from darts_timevae.nn.layers import has_bfloat16
from darts_timevae.nn.vae import published_loss, reconstruction_loss
from darts_timevae.nn.windows import Window, Windows
from darts_timevae.training.descent import Objective


class Elbo(Objective):
    ends: Tensor

    def __init__(
        self,
        core: Core,
        windows: Windows,
        ends: np.ndarray,
        noise: NoiseLoss | None,
        batch_size: int,
        weight: float,
    ) -> None:
        super().__init__()
        self.vae, self.windows, self.noise = core.vae, windows, noise
        self.batch_size, self.weight, self.latent = batch_size, weight, core.latent
        # The noise model learns from a few steps of the first windows, however large the batch.
        self.noisy = 0 if core.texture is None else len(core.rules.free)
        self.rows = int(np.clip(16 * (280 // max(self.noisy, 1)), 32, 384))
        self.heard = min(batch_size, max(self.rows // 4, 32))
        # In small steps, converting costs more than bfloat16 saves.
        self.rough = batch_size * core.window >= 5000 and not core.published and has_bfloat16()
        self.register_buffer("ends", torch.from_numpy(ends), persistent=False)

    def networks(self) -> list[nn.Module]:
        return [self.vae] if self.noise is None else [self.vae, self.noise.texture]

    def draw(self, generator: torch.Generator) -> tuple[Tensor, ...]:
        device, batch = self.ends.device, self.batch_size
        picks = torch.randint(len(self.ends), (batch,), generator=generator, device=device)
        noise = torch.randn(batch, self.latent, generator=generator, device=device)
        if not self.noisy:
            return self.ends[picks], noise
        cells = self.heard * self.vae.length
        steps = torch.randint(cells, (self.rows,), generator=generator, device=device)
        jitter = torch.rand(self.noisy, self.rows, generator=generator, device=device)
        return self.ends[picks], noise, steps, jitter

    def forward(self, ends: Tensor, noise: Tensor, *extra: Tensor) -> Tensor:
        window = self.windows(ends)
        seasons = self.vae.season_maps(window.season)
        rough = self.rough and ends.is_cpu and window.values.dtype == torch.float32
        posterior = self.vae.encode(window.values, window.observed, seasons, rough)
        decoded = self.vae.decode(posterior.draw(noise), seasons, rough)
        mean, kl = decoded.total(), posterior.kl() / self.batch_size
        if self.vae.published:
            error = (window.values - mean) * window.observed
            return self.weight / self.batch_size * published_loss(error) + kl
        misfit = reconstruction_loss(mean, decoded.log_scale, window.values, window.observed)
        loss = (self.weight / self.batch_size * misfit + kl) / mean[0].numel()
        if self.noise is None:
            return loss
        first = slice(self.heard)
        some = Window(*(each[first] for each in window))
        return loss + self.noise(
            some, self.windows.owner(ends[first]), mean.detach()[first], *extra
        )
