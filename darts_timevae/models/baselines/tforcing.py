"""T-Forcing: a recurrent network that learns each step from the true steps before it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from darts_timevae.models.baselines.base import Baseline
from darts_timevae.models.baselines.batches import Batches
from darts_timevae.nn.recurrent import Recurrent
from darts_timevae.training.descent import Descent, Objective

_MIN_SCALE = 1e-3  # Of a component's range. Without it, a constant has no best fit.


@dataclass(eq=False, repr=False, kw_only=True)
class TForcing(Baseline):
    """An autoregressive network trained by teacher forcing, then run on its own output.

    The network is the one in section 4.2 of the TimeVAE paper, with a sigmoid on its forecast.
    There it is deterministic, so that its series fade into a few smooth paths. Here it also learns
    a Gaussian around each forecast and draws from it; ``generate(noise=False)`` gives the
    deterministic form. Either way, the first step comes from a Gaussian fitted to real ones.

    See `darts_timevae.baselines` for the options.

    Examples
    --------
    >>> model = TForcing(max_steps=1000, random_state=0).fit(series)
    >>> new = model.generate(n_series=100)
    """

    default_steps = 10_000
    _denoises = True

    learning_rate: float = 1e-2

    def _default_hidden(self, width: int) -> int:
        return min(max(4 * width, 16), 256)

    def _build(self, width: int) -> "_Autoregression":
        return _Autoregression(self._recurrent(width, 2 * width), width)

    def _plan(self, batches: Batches, steps: int, seed: int) -> Descent:
        if self._window() < 2:
            raise ValueError(
                "TForcing learns each step from those before it, so it needs a window of at least "
                "2 steps. Raise `window_length`, or pass longer series."
            )
        self._network.fit_start(batches.first_steps())
        objective = _Likelihood(self._network, batches)
        return Descent(
            objective, steps=steps, learning_rate=self.learning_rate, anneal=True, seed=seed
        )

    def _draw(self, count: int, length: int, noise: bool, generator: torch.Generator) -> Tensor:
        shocks = torch.randn(count, length, len(self._low), generator=generator)
        shocks[:, 1:] *= noise
        return self._network.run(shocks)


class _Autoregression(nn.Module):
    """``(x - mean) @ whitening / scale`` is standard normal, given the steps before ``x``.

    The whitening is triangular with a unit diagonal. It ties the errors of the components together
    and adds no determinant to the likelihood.
    """

    start_mean: Tensor
    start_root: Tensor

    def __init__(self, recurrent: Recurrent, width: int) -> None:
        super().__init__()
        self.recurrent = recurrent
        self.coupling = nn.Parameter(torch.zeros(width, width))
        self.register_buffer("start_mean", torch.zeros(width))
        self.register_buffer("start_root", torch.zeros(width, width))

    def fit_start(self, first_steps: Tensor) -> None:
        self.start_mean = first_steps.mean(0)
        centred = (first_steps - self.start_mean).double()
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
        self.start_root = (axes * variances.clamp_min(0).sqrt()).T.float().contiguous()

    def whitening(self) -> Tensor:
        return self.coupling.triu(1) + torch.eye(len(self.coupling), device=self.coupling.device)

    def forecast(self, values: Tensor, state: Any = None) -> tuple[Tensor, Tensor, Any]:
        """Return the mean and scale of the step after each of `values`, and the last state."""
        output, state = self.recurrent.resume(2 * values - 1, state)
        mean, scale = output.chunk(2, dim=2)
        return mean.sigmoid(), _MIN_SCALE + functional.softplus(scale - 2), state

    def run(self, shocks: Tensor) -> Tensor:
        """Turn (series, time, component) standard normal `shocks` into series."""
        colouring, state = torch.linalg.inv(self.whitening()), None
        steps = [(self.start_mean + shocks[:, :1] @ self.start_root).clamp(0, 1)]
        for t in range(1, shocks.shape[1]):
            mean, scale, state = self.forecast(steps[-1], state)
            steps.append((mean + (scale * shocks[:, t : t + 1]) @ colouring).clamp(0, 1))
        return torch.cat(steps, dim=1)


class _Likelihood(Objective):
    def __init__(self, network: _Autoregression, batches: Batches) -> None:
        super().__init__()
        self.network, self.batches = network, batches

    def draw(self, generator: torch.Generator) -> tuple[Tensor, ...]:
        return (self.batches(generator),)

    def networks(self) -> list[nn.Module]:
        return [self.network]

    def forward(self, real: Tensor) -> Tensor:
        mean, scale, _ = self.network.forecast(real[:, :-1])
        error = (real[:, 1:] - mean) @ self.network.whitening() / scale
        return (error.square() / 2 + scale.log()).mean()
