"""Layers whose weights come from a private generator, and convolutions as matrix products.

On short windows one matrix product is several times faster than a convolution kernel.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Dense(nn.Linear):
    """A linear layer that leaves the global random state alone. See `initialise`."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__(inputs, outputs)
        self.gain = gain

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.bias)


def initialise(network: nn.Module, seed: int) -> None:
    """Draw the weights of every `Dense` layer, by Glorot's rule as Keras does."""
    generator = torch.Generator().manual_seed(seed)
    for layer in network.modules():
        if isinstance(layer, Dense):
            nn.init.xavier_uniform_(layer.weight, layer.gain, generator)


class Halve(nn.Module):
    """A convolution of kernel 3 and stride 2, padded on the right."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.kernel = Dense(3 * inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.pad(x, (0, 0, 0, 1 + x.shape[1] % 2))
        pairs = x[:, :-1].reshape(len(x), -1, 2 * x.shape[2])
        return self.kernel(torch.cat([pairs, x[:, 2::2]], dim=2))


class Double(nn.Module):
    """A transposed convolution of kernel 3 and stride 2."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.even, self.odd = Dense(2 * inputs, outputs), Dense(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        before = functional.pad(x, (0, 0, 1, -1))
        both = torch.cat([self.even(torch.cat([before, x], dim=2)), self.odd(x)], dim=2)
        return both.reshape(len(x), 2 * x.shape[1], -1)


class SeasonMap:
    """Moves values between the steps of windows and the seasons that those steps fall in."""

    def __init__(self, index: Tensor, count: int) -> None:
        self.index, self.count = index.unsqueeze(-1), count
        # Scattered sums are not repeatable on a GPU, and matrix products are.
        self.member = (
            (self.index == torch.arange(count, device=index.device)).float()
            if index.is_cuda
            else None
        )

    def to_steps(self, offsets: Tensor) -> Tensor:
        """Map (batch, season, component) to (batch, time, component)."""
        if self.member is not None:
            return self.member @ offsets
        return offsets.gather(1, self.index.expand(-1, -1, offsets.shape[2]))

    def mean(self, values: Tensor, weight: Tensor) -> Tensor:
        """The weighted mean of each season, as (batch, season, component)."""
        return self._sum(values * weight) / self._sum(weight).clamp_min(1)

    def _sum(self, values: Tensor) -> Tensor:
        if self.member is not None:
            return self.member.mT @ values
        total = values.new_zeros(len(values), self.count, values.shape[2])
        return total.scatter_add(1, self.index.expand_as(values), values)
