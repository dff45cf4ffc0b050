"""The recurrent network that every baseline is built from."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from darts_timevae.nn.layers import Dense, initialise

Cell = Literal["gru", "lstm"]


class _GRU(nn.GRU):
    def reset_parameters(self) -> None:
        """Leave the global random state alone. See `initialise_recurrent`."""


class _LSTM(nn.LSTM):
    def reset_parameters(self) -> None:
        """Leave the global random state alone. See `initialise_recurrent`."""


class Recurrent(nn.Module):
    """Stacked recurrent layers, and a linear read-out of each step's state."""

    def __init__(self, inputs: int, outputs: int, *, cell: Cell, hidden: int, depth: int) -> None:
        super().__init__()
        self.layers = (_GRU if cell == "gru" else _LSTM)(inputs, hidden, depth, batch_first=True)
        self.read_out = Dense(hidden, outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (batch, time, input) to (batch, time, output). No step sees a later one."""
        return self.resume(inputs, None)[0]

    def resume(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        """As `forward`, but from the state that an earlier call returned."""
        states, state = self.layers(inputs, state)
        return self.read_out(states), state


@torch.no_grad()
def initialise_recurrent(network: nn.Module, seed: int) -> None:
    """Draw all weights by Glorot's rule, with gates that start by keeping the state.

    That is TensorFlow's habit, in which the baselines were published. PyTorch's smaller weights
    let little of the input through three layers, so that training starts on a long plateau.
    """
    initialise(network, seed)
    generator = torch.Generator().manual_seed(seed + 1)
    for layers in network.modules():
        if not isinstance(layers, nn.RNNBase):
            continue
        for name, weights in layers.named_parameters():
            gates = weights.split(layers.hidden_size)
            if name.startswith("weight"):
                for gate in gates:
                    nn.init.xavier_uniform_(gate, generator=generator)
            else:
                weights.zero_()
                gates[1].fill_(0.5)  # The forget or update gate, which has two such biases.
