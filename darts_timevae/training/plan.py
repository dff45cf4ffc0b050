"""The Lightning module that every way of training builds on."""

import pytorch_lightning as pl
import torch

_CHECK_EVERY = 100  # Steps. Looking for divergence makes a GPU wait.


class Plan(pl.LightningModule):
    """A module that draws its own batches. Its `training_step` reports each loss to `record`."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed
        self.losses: list[torch.Tensor] = []

    def setup(self, stage: str) -> None:
        # Buffers hold the data, which DDP would otherwise send to every process at every step.
        self._ddp_params_and_buffers_to_ignore = [name for name, _ in self.named_buffers()]

    def on_fit_start(self) -> None:
        # Each process has a stream of its own, so that several devices see different batches.
        self.generator = torch.Generator(self.device).manual_seed(self.seed + self.global_rank)

    @property
    def fused(self) -> bool:
        """Whether Adam may be fused. Lightning then refuses its clipping and mixed precision."""
        return self.trainer.precision == "32-true" and self.device.type in ("cpu", "cuda")

    def record(self, loss: torch.Tensor) -> None:
        self.losses.append(loss.detach().clone())
        if len(self.losses) % _CHECK_EVERY == 0:
            self._require_finite()

    def on_train_epoch_end(self) -> None:
        if self.trainer.barebones:
            return
        # Logging costs as much as a small step, so it happens once per epoch.
        recent = torch.stack(self.losses[-int(self.trainer.num_training_batches) :])
        self.log("train_loss", recent.mean(), sync_dist=True, batch_size=1)

    def on_train_end(self) -> None:
        self._require_finite()

    def _require_finite(self) -> None:
        if not all(tensor.isfinite().all() for tensor in [*self.losses[-1:], *self.parameters()]):
            raise FloatingPointError(
                f"Training diverged within {len(self.losses)} steps: the loss is not finite. "
                "Lower `learning_rate`, or the weight of a loss."
            )
