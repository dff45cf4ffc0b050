"""Layers whose weights come from a private generator, and convolutions as matrix products.

On short windows one matrix product is several times faster than a convolution kernel.
"""

import numpy as np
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


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.cpu().numpy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, weights: dict[str, np.ndarray]) -> None:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 itself. Emulating it is slower than float32."""
    return hasattr(torch.cpu, "get_capabilities") and bool(
        torch.cpu.get_capabilities().get("avx512_bf16")
    )


def through(layers: nn.Module, x: Tensor, bfloat16: bool) -> Tensor:
    """Apply `layers`: if `bfloat16`, in bfloat16 on the CPU."""
    if not bfloat16:
        return layers(x)
    # Cached casts would outlive the step, since `fit` runs inside an autocast that is off.
    with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
        return layers(x.bfloat16()).float()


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
        odd = functional.pad(self.odd.weight, (self.odd.in_features, 0))
        weight, bias = (
            torch.cat([self.even.weight, odd]),
            torch.cat([self.even.bias, self.odd.bias]),
        )
        pairs = torch.cat([functional.pad(x, (0, 0, 1, -1)), x], dim=2)
        return functional.linear(pairs, weight, bias).view(len(x), 2 * x.shape[1], -1)


class TrendMap(nn.Module):
    """Moves values between the steps of windows and the coefficients of polynomials in time.

    The polynomials have unit mean square, and each is orthogonal to those before it. They span the
    paper's powers of time, but leave the level equal to the window's mean.
    """

    basis: Tensor

    def __init__(self, length: int, degree: int, width: int) -> None:
        super().__init__()
        time = torch.linspace(-1, 1, length, dtype=torch.float64)
        q, r = torch.linalg.qr(time[:, None] ** torch.arange(degree + 1))
        basis = (q * r.diagonal().sign() * length**0.5).float()
        # One product with many zeros beats a tiny one for each window.
        self.length, self.flat = length, width == 1 or basis.numel() * width < 400
        if self.flat:
            basis = torch.einsum("tk,ij->tikj", basis, torch.eye(width)).flatten(2).flatten(0, 1)
        self.register_buffer("basis", basis, persistent=False)

    def to_steps(self, coefficients: Tensor) -> Tensor:
        """Map (batch, term, component) to (batch, time, component)."""
        return self._times(self.basis, coefficients)

    def fit(self, values: Tensor) -> Tensor:
        """The least-squares coefficients."""
        return self._times(self.basis.T, values) / self.length

    def _times(self, matrix: Tensor, x: Tensor) -> Tensor:
        if self.flat:
            return functional.linear(x.flatten(1), matrix).view(len(x), -1, x.shape[2])
        return matrix @ x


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
