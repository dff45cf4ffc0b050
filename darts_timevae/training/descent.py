"""The plan for a model that minimises one loss."""

import math
import threading
from typing import Any

import torch
from torch import Tensor, nn

from darts_timevae.training.trainer import Plan


class Objective(nn.Module):
    """A loss as a pure function of random draws, which lets a GPU replay it as a graph."""

    def draw(self, generator: torch.Generator) -> tuple[Tensor, ...]:
        """Draw everything random in one step, as the arguments of `forward`."""
        raise NotImplementedError

    def networks(self) -> list[nn.Module]:
        """The networks to train. The gradients of each are clipped separately."""
        raise NotImplementedError


class Descent(Plan):
    """Adam. With `anneal`, the rate warms up and decays, and gradients are clipped."""

    def __init__(
        self, objective: Objective, *, steps: int, learning_rate: float, anneal: bool, seed: int
    ) -> None:
        super().__init__(seed)
        self.objective = objective
        self.steps, self.learning_rate, self.anneal = steps, learning_rate, anneal

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups = [{"params": list(network.parameters())} for network in self.objective.networks()]
        # Lightning refuses its own clipping and mixed precision with a fused optimiser.
        fused = self.trainer.precision == "32-true" and self.device.type in ("cpu", "cuda")
        decay = 0.01 if self.anneal else 0.0
        return torch.optim.AdamW(groups, self.learning_rate, weight_decay=decay, fused=fused)

    def on_train_start(self) -> None:
        trainer = self.trainer
        if (
            self.device.type == "cuda"
            and trainer.world_size == 1
            and trainer.precision == "32-true"
            # Recording a graph fails if another thread uses the GPU meanwhile.
            and threading.current_thread() is threading.main_thread()
        ):
            # A step is hundreds of tiny kernels, so launching them is all that a GPU would do.
            example = self.objective.draw(torch.Generator(self.device))
            torch.cuda.make_graphed_callables(self.objective, example)

    def teardown(self, stage: str) -> None:
        # The graph replaces `forward` on the instance, which could then not be pickled.
        vars(self.objective).pop("forward", None)

    def training_step(self, batch: Any) -> Tensor:
        loss = self.objective(*self.objective.draw(self.generator))
        self.record(loss)
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if not self.anneal:
            return
        done = len(self.losses) / (self.steps + 1)
        rate = min(done / 0.08, 1) * (0.01 + 0.99 * math.cos(done * math.pi / 2) ** 2)
        for group in optimizer.param_groups:
            group["lr"] = self.learning_rate * rate
            nn.utils.clip_grad_norm_(group["params"], 1.0, foreach=True)
