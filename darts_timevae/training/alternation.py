"""The plan for networks that take turns, each with a loss and an optimiser of its own."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from darts_timevae.training.plan import Plan
from darts_timevae.training.trainer_kwargs import several_processes


class Game(nn.Module):
    """Who learns from which loss, and in which order."""

    def players(self) -> dict[str, list[nn.Module]]:
        """The networks under each optimiser. A network may be under several."""
        raise NotImplementedError

    def moves(self, step: int, generator: torch.Generator) -> Iterator[tuple[str, Tensor]]:
        """Yield the (player, loss) pairs of a step. Each is applied before the next is computed."""
        raise NotImplementedError


class Alternation(Plan):
    """Adam for each player. The loss on record is the first of each step."""

    def __init__(self, game: Game, *, learning_rate: float, momentum: float, seed: int) -> None:
        super().__init__(seed)
        self.automatic_optimization = False
        self.game, self.learning_rate, self.momentum = game, learning_rate, momentum
        self.weights = {
            player: [weight for network in networks for weight in network.parameters()]
            for player, networks in game.players().items()
        }

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        betas = (self.momentum, 0.999)  # The second is Adam's default.
        return [
            torch.optim.Adam(weights, self.learning_rate, betas, fused=self.fused)
            for weights in self.weights.values()
        ]

    def training_step(self, batch: Any) -> None:
        optimizers = dict(zip(self.weights, self.optimizers(), strict=True))
        for turn, (player, loss) in enumerate(self.game.moves(len(self.losses), self.generator)):
            optimizers[player].zero_grad()
            # A loss passes through the opponent's network too, whose gradients are not wanted.
            self.manual_backward(loss, inputs=self.weights[player])
            optimizers[player].step()
            if turn == 0:
                self.record(loss)


def require_alternation(title: str, trainer_kwargs: Mapping[str, Any]) -> None:
    """Refuse the trainer options that assume one loss, or the same moves in every process."""
    devices = trainer_kwargs.get("devices", 1)
    if devices == "auto":
        devices = max(torch.cuda.device_count(), 1)
    refused = {
        "devices": several_processes({"devices": devices}),
        "num_nodes": trainer_kwargs.get("num_nodes", 1) != 1,
        "accumulate_grad_batches": trainer_kwargs.get("accumulate_grad_batches", 1) != 1,
        "gradient_clip_val": bool(trainer_kwargs.get("gradient_clip_val")),
    }
    if given := {name: trainer_kwargs[name] for name, is_set in refused.items() if is_set}:
        raise ValueError(
            f"{title} alternates between optimisers on one device, so it cannot honour "
            f"{given} in `pl_trainer_kwargs`. Leave that out."
        )
