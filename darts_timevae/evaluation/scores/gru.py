"""Small GRUs that classify or forecast windows, several trained side by side."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from darts_timevae.data.checks import require_integer
from darts_timevae.evaluation.samples import Device, pick_device

_CHUNK = 1024  # Windows scored at once, which bounds memory.
# Training as in Yoon et al. 2019.
_BATCH = 128
_LEARNING_RATE = 1e-3


class StackedGRU(nn.Module):
    """Independent one-layer GRUs, each with a linear read-out to one number per step.

    The equations and initialisation are those of `nn.GRU`. With so few weights the time goes into
    dispatching operations, so one stack is several times faster than one `nn.GRU` for each seed.
    """

    def __init__(self, n_copies: int, n_inputs: int, width: int, rng: np.random.Generator) -> None:
        super().__init__()

        def uniform(rows: int, columns: int) -> nn.Parameter:
            draws = rng.uniform(-1, 1, (n_copies, rows, columns)) / np.sqrt(width)
            return nn.Parameter(torch.tensor(draws, dtype=torch.float32))

        self.input_weight, self.input_bias = uniform(3 * width, n_inputs), uniform(3 * width, 1)
        self.state_weight, self.state_bias = uniform(3 * width, width), uniform(3 * width, 1)
        self.output_weight, self.output_bias = uniform(1, width), uniform(1, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (time, copy, batch, input) to (time, copy, batch)."""
        _, n_copies, batch, _ = inputs.shape
        width = self.state_weight.shape[2]
        sizes, states = [2 * width, width], [inputs.new_zeros(n_copies, width, batch)]
        from_inputs = (self.input_weight @ inputs.mT + self.input_bias).split(sizes, dim=2)
        for gates, candidate in zip(*from_inputs, strict=True):
            recurrent = torch.baddbmm(self.state_bias, self.state_weight, states[-1])
            more_gates, more_candidate = recurrent.split(sizes, dim=1)
            reset, update = (gates + more_gates).sigmoid().chunk(2, dim=1)
            states.append(candidate.addcmul(reset, more_candidate).tanh().lerp(states[-1], update))
        return (self.output_weight @ torch.stack(states[1:]) + self.output_bias).squeeze(2)


def gru_calls_real(
    windows: np.ndarray,
    training_rows: Sequence[Sequence[np.ndarray]],
    *,
    width: int,
    n_steps: int,
    rng: np.random.Generator,
    device: Device,
    batch_size: int = _BATCH,
    learning_rate: float = _LEARNING_RATE,
) -> np.ndarray:
    """Train one classifier per entry of `training_rows`; return their calls as (GRU, window).

    An entry holds the rows of `windows` that are real and the rows that are synthetic. Each batch
    has `batch_size` of both.
    """
    data = _time_major(windows, device)
    grus = StackedGRU(len(training_rows), windows.shape[2], width, rng).to(data.device)
    is_real = torch.arange(2 * batch_size, device=data.device) < batch_size
    labels = is_real.to(data.dtype).expand(len(training_rows), -1)
    pools = [rows for both in training_rows for rows in both]
    sizes = np.array([[len(rows)] for rows in pools])
    pooled, offsets = np.concatenate(pools), sizes.cumsum(axis=0) - sizes

    def loss() -> Tensor:
        rows = pooled[offsets + rng.integers(sizes, size=(len(pools), batch_size))]
        logits = grus(_gather(data, rows.reshape(-1, 2 * batch_size)))[-1]
        return functional.binary_cross_entropy_with_logits(logits, labels)

    _train(grus, loss, n_steps, learning_rate)
    return _on_all(grus, data, len(training_rows))[-1] > 0


def gru_forecast_error(
    train: np.ndarray,
    test: np.ndarray,
    *,
    n_seeds: int,
    width: int,
    n_steps: int,
    rng: np.random.Generator,
    device: Device,
) -> np.ndarray:
    """Train GRUs to forecast the last component from the others; return each MAE on `test`."""
    data = _time_major(train, device)
    grus = StackedGRU(n_seeds, train.shape[2] - 1, width, rng).to(data.device)

    def errors(batch: Tensor) -> Tensor:
        return (grus(batch[:-1, ..., :-1]).sigmoid() - batch[1:, ..., -1]).abs()

    def loss() -> Tensor:
        return errors(_gather(data, rng.integers(len(train), size=(n_seeds, _BATCH)))).mean()

    _train(grus, loss, n_steps, _LEARNING_RATE)
    return _on_all(errors, _time_major(test, device), n_seeds).mean((0, 2), dtype=float)


def _time_major(windows: np.ndarray, device: Device) -> Tensor:
    return torch.as_tensor(windows, device=pick_device(device)).transpose(0, 1).contiguous()


def _gather(data: Tensor, rows: np.ndarray) -> Tensor:
    """Pick (time, GRU, batch, component) from (time, window, component) by (GRU, batch)."""
    index = torch.as_tensor(rows.ravel(), device=data.device)
    return data.index_select(1, index).unflatten(1, rows.shape)


@torch.no_grad()
def _on_all(function: Callable[[Tensor], Tensor], data: Tensor, n_grus: int) -> np.ndarray:
    """Show every window to every GRU, in chunks; the result is (time, GRU, window)."""
    chunks = data.unsqueeze(1).expand(-1, n_grus, -1, -1).split(_CHUNK, dim=2)
    return torch.cat([function(chunk) for chunk in chunks], dim=2).cpu().numpy()


@torch.enable_grad()
def _train(grus: StackedGRU, loss: Callable[[], Tensor], n_steps: int, rate: float) -> None:
    optimizer = torch.optim.Adam(grus.parameters(), lr=rate, fused=True)
    for _ in range(require_integer("n_steps", n_steps, 1)):
        optimizer.zero_grad()
        # Adam works weight by weight, so the sum of their losses trains each GRU as if alone.
        (len(grus.output_bias) * loss()).backward()
        optimizer.step()
