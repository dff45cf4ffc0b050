"""Training the window network on its ELBO."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from darts_timevae.data.panel import Panel
from darts_timevae.models.windows.model import WindowModel
from darts_timevae.nn.layers import has_bfloat16, initialise
from darts_timevae.nn.vae import VAE, published_loss, reconstruction_loss
from darts_timevae.nn.windows import Windows
from darts_timevae.training.descent import Descent, Objective
from darts_timevae.training.trainer import train

_ROWS_FOR_BFLOAT16 = 5000  # In smaller steps, converting costs more than it saves.


@dataclass
class Budget:
    steps: int
    steps_per_epoch: int
    batch_size: int
    learning_rate: float


@dataclass
class Trainer:
    budget: Budget
    reconstruction_weight: float
    trainer_kwargs: dict[str, Any]
    verbose: bool | None

    def train(
        self,
        model: WindowModel,
        panel: Panel,
        values: np.ndarray,
        ends: np.ndarray,
        rng: np.random.Generator,
    ) -> list[float]:
        """Train `model.vae` on the windows of `values` at `ends`, and return the losses."""
        budget, kind = self.budget, PublishedElbo if model.published else Elbo
        initialise(model.vae, int(rng.integers(2**63)))
        objective = kind(
            model.vae,
            model.windows(panel, values),
            ends,
            budget.batch_size,
            self.reconstruction_weight,
        )
        plan = Descent(
            objective,
            steps=budget.steps,
            learning_rate=budget.learning_rate,
            anneal=kind is Elbo,
            seed=int(rng.integers(2**62)),
        )
        losses = train(
            plan,
            steps=budget.steps,
            steps_per_epoch=budget.steps_per_epoch,
            trainer_kwargs=self.trainer_kwargs,
            description=f"TimeVAE (window {model.window}, seasons {model.seasons or 'none'})",
            verbose=self.verbose,
        )
        objective.cpu().float()
        return losses


class Elbo(Objective):
    """With a learned noise scale, and for each value of a window."""

    ends: Tensor

    def __init__(
        self, vae: VAE, windows: Windows, ends: np.ndarray, batch_size: int, weight: float
    ) -> None:
        super().__init__()
        self.vae, self.windows, self.batch_size, self.weight = vae, windows, batch_size, weight
        self.halved = batch_size * vae.length >= _ROWS_FOR_BFLOAT16 and has_bfloat16()
        self.register_buffer("ends", torch.from_numpy(ends), persistent=False)

    def networks(self) -> list[nn.Module]:
        return [self.vae]

    def draw(self, generator: torch.Generator) -> tuple[Tensor, ...]:
        device, batch, latent = (
            self.ends.device,
            self.batch_size,
            self.vae.posterior.out_features // 2,
        )
        picks = torch.randint(len(self.ends), (batch,), generator=generator, device=device)
        return self.ends[picks], torch.randn(batch, latent, generator=generator, device=device)

    def forward(self, ends: Tensor, noise: Tensor) -> Tensor:
        window = self.windows(ends)
        seasons = self.vae.season_maps(window.season)
        bfloat16 = self.halved and ends.is_cpu and window.values.dtype == torch.float32
        posterior = self.vae.encode(window.values, window.observed, seasons, bfloat16)
        decoded = self.vae.decode(posterior.draw(noise), seasons, bfloat16)
        mean, kl = decoded.total(), posterior.kl() / self.batch_size
        misfit = reconstruction_loss(mean, decoded.log_scale, window.values, window.observed)
        return (self.weight / self.batch_size * misfit + kl) / mean[0].numel()


class PublishedElbo(Elbo):
    """With squared errors, and for each window."""

    def forward(self, ends: Tensor, noise: Tensor) -> Tensor:
        window = self.windows(ends)
        seasons = self.vae.season_maps(window.season)
        posterior = self.vae.encode(window.values, window.observed, seasons)
        mean, kl = (
            self.vae.decode(posterior.draw(noise), seasons).total(),
            posterior.kl() / self.batch_size,
        )
        return (
            self.weight / self.batch_size * published_loss((window.values - mean) * window.observed)
            + kl
        )


def window_ends(panel: Panel, values: np.ndarray, window: int) -> np.ndarray:
    """The last rows of all windows that hold an observation. A short series has one, padded."""
    rows = np.arange(len(values))
    start, stop = panel.bounds[panel.owner], panel.bounds[panel.owner + 1]
    ends = rows[(rows - start >= window - 1) | (rows == stop - 1)]
    seen = np.append(0, (~np.isnan(values)).any(axis=1).cumsum())
    return ends[seen[ends + 1] > seen[np.maximum(ends + 1 - window, start[ends])]]
