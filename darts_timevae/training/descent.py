"""The plan for a model that minimises one loss."""

import math
import threading
from typing import Any

import torch
from torch import Tensor, nn

from darts_timevae.training.plan import Plan

_WARM_UP = 0.08  # The share of the steps over which the rate rises, while Adam gauges gradients
_LAST_RATE = 0.01  # Of the peak, so that the last steps still move the weights
_LARGEST_GRADIENT = 1.0  # In norm, so that one odd batch cannot undo what was learned
_AVERAGED = 8  # The running mean covers about the last eighth of the steps.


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

    weight_decay = 0.01

    def __init__(
        self, objective: Objective, *, steps: int, learning_rate: float, anneal: bool, seed: int
    ) -> None:
        super().__init__(seed)
        self.objective = objective
        self.steps, self.learning_rate, self.anneal = steps, learning_rate, anneal
        self.vectors: list[_Vector] = []

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups = []
        for network in self.objective.networks():
            weights = list(network.parameters())
            # cuDNN keeps recurrent weights in a layout of its own.
            if not any(isinstance(layer, nn.RNNBase) for layer in network.modules()):
                self.vectors.append(_Vector(weights))
                weights = [self.vectors[-1].joined]
            groups.append({"params": weights})
        decay = self.weight_decay if self.anneal else 0.0
        return torch.optim.AdamW(groups, self.learning_rate, weight_decay=decay, fused=self.fused)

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

    def optimizer_zero_grad(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_zero_grad(*args, **kwargs)
        for vector in self.vectors:
            vector.zero_grad()

    def on_after_backward(self) -> None:
        for vector in self.vectors:
            vector.collect_grad()

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if not self.anneal:
            return
        done = len(self.losses) / (self.steps + 1)
        decay = _LAST_RATE + (1 - _LAST_RATE) * math.cos(done * math.pi / 2) ** 2
        rate = min(done / _WARM_UP, 1) * decay
        for group in optimizer.param_groups:
            group["lr"] = self.learning_rate * rate
            nn.utils.clip_grad_norm_(group["params"], _LARGEST_GRADIENT)


class AveragedDescent(Descent):
    """Ends on a running mean of the weights, which is steadier than those of the last step."""

    weight_decay = 0.05

    def on_train_start(self) -> None:
        super().on_train_start()
        self.means = [vector.joined.detach().clone() for vector in self.vectors]

    def on_train_batch_end(self, *args: Any) -> None:
        for mean, vector in zip(self.means, self.vectors, strict=True):
            mean.lerp_(vector.joined.detach(), min(_AVERAGED / len(self.losses), 1))

    def on_train_end(self) -> None:
        for mean, vector in zip(self.means, self.vectors, strict=True):
            vector.joined.data.copy_(mean)
        super().on_train_end()


class _Vector:
    """Moves the weights of a network into one tensor, `joined`, for the optimiser.

    Clipping and updating dozens of small tensors one by one would take a tenth of a step.
    """

    def __init__(self, weights: list[nn.Parameter]) -> None:
        self.weights = weights
        self.joined = nn.Parameter(nn.utils.parameters_to_vector(self.weights))
        nn.utils.vector_to_parameters(self.joined, self.weights)

    def zero_grad(self) -> None:
        for weight in self.weights:
            weight.grad = None

    def collect_grad(self) -> None:
        grads = (torch.zeros_like(one) if one.grad is None else one.grad for one in self.weights)
        self.joined.grad = torch.cat([grad.reshape(-1) for grad in grads])
