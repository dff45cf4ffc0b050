"""The two published scores for each judge, where `evaluation.protocol` gives only their mean.

Judges that train side by side cost half as much as three calls with ``n_seeds=1``. Their mean is
the protocol's own score for the same seed.
"""

import numpy as np
from torch import Tensor

from darts_timevae.data.checks import as_rng
from darts_timevae.evaluation import judges, protocol
from darts_timevae.evaluation.gru import StackedGRU


def discriminative_scores(real: np.ndarray, synthetic: np.ndarray, seed: int) -> np.ndarray:
    """Return the terms that `protocol.discriminative_score` averages."""
    rng, settings = as_rng(seed), protocol.discriminative_score.__kwdefaults__ or {}
    real, synthetic = protocol._equal_counts(*protocol._scaled(real, synthetic), rng)
    n, n_seeds = len(real), settings["n_seeds"]
    order = rng.permuted(np.tile(np.arange(2 * n).reshape(2, n), (n_seeds, 1, 1)), axis=2)
    train, test = np.split(order, [int(0.8 * n)], axis=2)
    calls = judges.gru_calls_real(
        np.concatenate([real, synthetic]),
        [list(both) for both in train],
        width=protocol._width(real),
        n_steps=settings["n_steps"],
        batch_size=protocol._BATCH,
        learning_rate=protocol._LEARNING_RATE,
        rng=rng,
        device=None,
    )
    test = test.reshape(n_seeds, -1)
    return np.abs((np.take_along_axis(calls, test, axis=1) == (test < n)).mean(axis=1) - 0.5)


def predictive_scores(real: np.ndarray, synthetic: np.ndarray, seed: int) -> np.ndarray:
    """Return the terms that `protocol.predictive_score` averages."""
    rng, settings = as_rng(seed), protocol.predictive_score.__kwdefaults__ or {}
    real, synthetic = protocol._scaled(real, synthetic)
    n_seeds, data = settings["n_seeds"], judges._time_major(synthetic, None)
    network = StackedGRU(n_seeds, real.shape[2] - 1, protocol._width(real), rng).to(data.device)

    def errors(batch: Tensor) -> Tensor:
        return (network(batch[:-1, ..., :-1]).sigmoid() - batch[1:, ..., -1]).abs()

    def loss() -> Tensor:
        rows = rng.integers(len(synthetic), size=(n_seeds, protocol._BATCH))
        return errors(judges._gather(data, rows)).mean()

    judges._train(network, loss, settings["n_steps"], protocol._LEARNING_RATE)
    return judges._on_all(errors, judges._time_major(real, None), n_seeds).mean((0, 2), dtype=float)
