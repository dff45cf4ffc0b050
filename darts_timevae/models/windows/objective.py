"""One training step of a TimeVAE's window network: the ELBO."""

import numpy as np
import torch
from torch import Tensor, nn

from darts_timevae.models.windows.core import Core
from darts_timevae.nn.layers import has_bfloat16
from darts_timevae.nn.vae import published_loss, reconstruction_loss
from darts_timevae.nn.windows import Windows
from darts_timevae.training.descent import Objective


class Elbo(Objective):
    ends: Tensor

    def __init__(
        self, core: Core, windows: Windows, ends: np.ndarray, batch_size: int, weight: float
    ) -> None:
        super().__init__()
        self.vae, self.windows = core.vae, windows
        self.batch_size, self.weight, self.latent = batch_size, weight, core.latent
        # In small steps, converting costs more than bfloat16 saves.
        self.rough = batch_size * core.window >= 5000 and not core.published and has_bfloat16()
        self.register_buffer("ends", torch.from_numpy(ends), persistent=False)

    def networks(self) -> list[nn.Module]:
        return [self.vae]

    def draw(self, generator: torch.Generator) -> tuple[Tensor, ...]:
        device, batch = self.ends.device, self.batch_size
        picks = torch.randint(len(self.ends), (batch,), generator=generator, device=device)
        return self.ends[picks], torch.randn(batch, self.latent, generator=generator, device=device)

    def forward(self, ends: Tensor, noise: Tensor) -> Tensor:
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
        return (self.weight / self.batch_size * misfit + kl) / mean[0].numel()
