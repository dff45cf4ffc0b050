"""Training of the GRU judges."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from darts_timevae.data.checks import require_integer
from darts_timevae.evaluation.gru import StackedGRU

Device = str | torch.device | None

_CHUNK = 1024


def pick_device(device: Device) -> torch.device:
    """Return `device`, or by default one GPU if there is one and else the CPU."""
    return torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))


def gru_calls_real(
    windows: np.ndarray,
    training_rows: Sequence[Sequence[np.ndarray]],
    *,
    width: int,
    n_steps: int,
    batch_size: int,
    learning_rate: float,
    rng: np.random.Generator,
    device: Device,
) -> np.ndarray:
    """Train one classifier per entry of `training_rows`; return their calls as (judge, window).

    An entry holds the rows of `windows` that are real and the rows that are synthetic. Each batch
    has `batch_size` of both.
    """
    data = _time_major(windows, device)
    judges = StackedGRU(len(training_rows), windows.shape[2], width, rng).to(data.device)
    is_real = torch.arange(2 * batch_size, device=data.device) < batch_size
    labels = is_real.to(data.dtype).expand(1, len(training_rows), -1)
    pools = [rows for both in training_rows for rows in both]
    sizes = np.array([[len(rows)] for rows in pools])
    pooled, offsets = np.concatenate(pools), sizes.cumsum(axis=0) - sizes

    def loss() -> Tensor:
        rows = pooled[offsets + rng.integers(sizes, size=(len(pools), batch_size))]
        logits = judges(_gather(data, rows.reshape(-1, 2 * batch_size)), last_only=True)
        return functional.binary_cross_entropy_with_logits(logits, labels)

    _train(judges, loss, n_steps, learning_rate)
    logits = _on_all(lambda batch: judges(batch, last_only=True), data, len(training_rows))
    return logits[0] > 0


def gru_forecast_error(
    train: np.ndarray,
    test: np.ndarray,
    *,
    n_seeds: int,
    width: int,
    n_steps: int,
    batch_size: int,
    learning_rate: float,
    rng: np.random.Generator,
    device: Device,
) -> np.ndarray:
    """Train GRUs to forecast the last component from the others; return each MAE on `test`."""
    data = _time_major(train, device)
    judges = StackedGRU(n_seeds, train.shape[2] - 1, width, rng).to(data.device)

    def errors(batch: Tensor) -> Tensor:
        return (judges(batch[:-1, ..., :-1]).sigmoid() - batch[1:, ..., -1]).abs()

    def loss() -> Tensor:
        return errors(_gather(data, rng.integers(len(train), size=(n_seeds, batch_size)))).mean()

    _train(judges, loss, n_steps, learning_rate)
    return _on_all(errors, _time_major(test, device), n_seeds).mean((0, 2), dtype=float)


def _time_major(windows: np.ndarray, device: Device) -> Tensor:
    return torch.as_tensor(windows, device=pick_device(device)).transpose(0, 1).contiguous()


def _gather(data: Tensor, rows: np.ndarray) -> Tensor:
    """Pick (time, judge, batch, component) from (time, window, component) by (judge, batch)."""
    index = torch.as_tensor(rows.ravel(), device=data.device)
    return data.index_select(1, index).unflatten(1, rows.shape)


@torch.no_grad()
def _on_all(function: Callable[[Tensor], Tensor], data: Tensor, n_judges: int) -> np.ndarray:
    """Show every window to every judge, in chunks; the result is (time, judge, window)."""
    chunks = data.unsqueeze(1).expand(-1, n_judges, -1, -1).split(_CHUNK, dim=2)
    return torch.cat([function(chunk) for chunk in chunks], dim=2).cpu().numpy()


@torch.enable_grad()
def _train(judges: StackedGRU, loss: Callable[[], Tensor], n_steps: int, rate: float) -> None:
    optimizer = torch.optim.Adam(judges.parameters(), lr=rate, fused=True)
    for _ in range(require_integer("n_steps", n_steps, 1)):
        optimizer.zero_grad()
        # Adam works weight by weight, so the sum of their losses trains each judge as if alone.
        (len(judges.output_bias) * loss()).backward()
        optimizer.step()
