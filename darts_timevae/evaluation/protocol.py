"""The benchmark scores, on arrays of windows shaped (window, time, component).

Every function takes values in their original units and scales both arrays by the real minimum and
maximum of each component. The defaults are the benchmark's protocol; `evaluate` is the cheaper,
more forgiving way in.
"""

from collections.abc import Callable

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from torch import Tensor
from torch.nn import functional

from darts_timevae.data.checks import Seed, as_rng, require_integer
from darts_timevae.evaluation.gru import StackedGRU
from darts_timevae.evaluation.scaling import UnitRange

Device = str | torch.device | None

MIN_NOVELTY = 0.9
MIN_WINDOWS = 5
MIN_LENGTH = 3
_BATCH = 128
_TEXTURE_BLOCK = 200
_CHUNK = 1024


def discriminative_score(
    real: np.ndarray,
    synthetic: np.ndarray,
    *,
    n_steps: int = 2000,
    n_seeds: int = 3,
    random_state: Seed = 0,
    device: Device = None,
) -> float:
    """Return how well a GRU tells synthetic windows from real ones (Yoon et al. 2019).

    One layer of width ``components // 2`` is trained by Adam on batches of 128 real and 128
    synthetic windows from a random 80% of each, and tested on the rest.

    Parameters
    ----------
    real, synthetic
        Windows. The larger array is sampled down to the size of the smaller.
    n_steps
        Training steps of each judge.
    n_seeds
        Number of judges, each with its own weights, split and batches.
    random_state
        Seed of all the judges.
    device
        Where they run. By default one GPU if there is one, else the CPU.

    Returns
    -------
    float
        Mean of ``|accuracy - 0.5|``: 0 is chance, 0.5 is always right.
    """
    rng = as_rng(random_state)
    real, synthetic = equal_counts(*_scaled(real, synthetic), rng)
    n, _, n_components = real.shape
    windows = _time_major(np.concatenate([real, synthetic]), device)
    judges = _judges(n_seeds, n_components, n_components, rng).to(windows.device)
    # Row numbers in `windows`, shuffled: (seed, real or synthetic, window).
    order = rng.permuted(np.tile(np.arange(2 * n).reshape(2, n), (n_seeds, 1, 1)), axis=2)
    train, test = np.split(order, [int(0.8 * n)], axis=2)
    is_real = (torch.arange(2 * _BATCH, device=windows.device) < _BATCH).expand(1, n_seeds, -1)
    labels = is_real.to(windows.dtype)

    def loss() -> Tensor:
        picks = rng.integers(train.shape[2], size=(n_seeds, 2, _BATCH))
        rows = np.take_along_axis(train, picks, axis=2).reshape(n_seeds, -1)
        logits = judges(_gather(windows, rows), last_only=True)
        return n_seeds * functional.binary_cross_entropy_with_logits(logits, labels)

    _train(judges, loss, n_steps)
    test = test.reshape(n_seeds, -1)
    with torch.no_grad():
        logits = [judges(_gather(windows, rows), last_only=True)[0] for rows in _chunks(test)]
    correct = (torch.cat(logits, dim=1) > 0).cpu().numpy() == (test < n)
    return float(np.abs(correct.mean(axis=1) - 0.5).mean())


def predictive_score(
    real: np.ndarray,
    synthetic: np.ndarray,
    *,
    n_steps: int = 5000,
    n_seeds: int = 3,
    random_state: Seed = 0,
    device: Device = None,
) -> float:
    """Return the predictive score as published (Yoon et al. 2019).

    A GRU of width ``components // 2`` with a sigmoid output learns, from synthetic windows and
    with an L1 loss, the next step of the last component from the other components. Pass `real`
    twice for the score of real data. `next_step_score` is the form that suits one component.

    Parameters
    ----------
    real, synthetic
        Windows with at least two components.
    n_steps, n_seeds, random_state, device
        As in `discriminative_score`.

    Returns
    -------
    float
        Mean absolute error on the real windows, averaged over the seeds.
    """
    rng = as_rng(random_state)
    real, synthetic = _scaled(real, synthetic)
    n_components = real.shape[2]
    if n_components < 2:
        raise ValueError(
            "The published predictive score forecasts the last component from the others, so it "
            "needs at least two. Use `next_step_score` for one component."
        )
    train, test = _time_major(synthetic, device), _time_major(real, device)
    judges = _judges(n_seeds, n_components - 1, n_components, rng).to(train.device)

    def errors(windows: Tensor, rows: np.ndarray) -> Tensor:
        batch = _gather(windows, rows)
        return (judges(batch[:-1, ..., :-1]).sigmoid() - batch[1:, ..., -1]).abs()

    def loss() -> Tensor:
        return n_seeds * errors(train, rng.integers(len(synthetic), size=(n_seeds, _BATCH))).mean()

    _train(judges, loss, n_steps)
    every_row = np.tile(np.arange(len(real)), (n_seeds, 1))
    with torch.no_grad():
        return float(torch.cat([errors(test, rows) for rows in _chunks(every_row)], dim=2).mean())


def constant_predictive_score(real: np.ndarray) -> float:
    """Return the predictive score of the best constant, which a useful forecaster beats."""
    target = _scaled(real, real)[0][:, 1:, -1]
    return float(np.abs(target - np.median(target)).mean())


def texture_score(real: np.ndarray, synthetic: np.ndarray, *, random_state: Seed = 0) -> float:
    """Return how well boosted trees tell the two apart by the roughness of each component.

    The trees (60 rounds) see `texture_features`. They are tested on every fifth block of 200
    windows, so that few test windows overlap a training window. Below 1,000 windows a block is a
    fifth of them.

    Parameters
    ----------
    real, synthetic
        Windows, in time order where they overlap. The larger array is sampled down.
    random_state
        Seed of the sampling and the trees.

    Returns
    -------
    float
        ``accuracy - 0.5``: about 0 is chance, 0.5 is always right.
    """
    rng = as_rng(random_state)
    real, synthetic = equal_counts(*_scaled(real, synthetic), rng)
    n = len(real)
    features = np.concatenate([texture_features(real), texture_features(synthetic)])
    features = features.reshape(2 * n, -1)
    is_real = np.arange(2 * n) < n
    test = np.tile(np.arange(n) // min(_TEXTURE_BLOCK, n // 5) % 5 == 4, 2)
    trees = HistGradientBoostingClassifier(
        max_iter=60, early_stopping=False, random_state=int(rng.integers(2**31))
    )
    return float(
        trees.fit(features[~test], is_real[~test]).score(features[test], is_real[test]) - 0.5
    )


def texture_features(windows: np.ndarray) -> np.ndarray:
    """Return (window, component, 5) measures of roughness.

    They are the standard deviation, the mean absolute first and second differences, the largest
    step and the share of zero steps.
    """
    steps = np.diff(windows, axis=1)
    sizes = np.abs(steps)
    measures = [
        windows.std(axis=1),
        sizes.mean(axis=1),
        np.abs(np.diff(steps, axis=1)).mean(axis=1),
        sizes.max(axis=1),
        (sizes == 0).mean(axis=1),
    ]
    return np.stack(measures, axis=-1)


def novelty_score(
    real: np.ndarray, synthetic: np.ndarray, *, starts: np.ndarray, device: Device = None
) -> float:
    """Return how far synthetic windows lie from real ones, compared with unseen real windows.

    This is the median distance from a synthetic window to the nearest real one, over the median
    distance from a real window to the nearest real one that does not overlap it. Distances are
    between `window_shapes`. Novelty is no privacy guarantee.

    Parameters
    ----------
    real, synthetic
        Windows.
    starts
        First step of each real window. Two windows overlap if their starts are less than one
        window length apart: pass ``arange(n)`` for stride-1 windows of one series, and
        ``arange(n) * length`` for unrelated windows.
    device
        Where distances are computed. By default one GPU if there is one, else the CPU.

    Returns
    -------
    float
        0 for copies and about 1 for fresh data. NaN if the real windows give no yardstick,
        because they all overlap or most of them repeat exactly.
    """
    real, synthetic = _scaled(real, synthetic)
    starts = np.asarray(starts)
    if starts.shape != (len(real),):
        raise ValueError(
            f"`starts` has shape {starts.shape}, but there are {len(real)} real windows. "
            "Pass the first step of each."
        )
    library, shapes = window_shapes(real, real), window_shapes(synthetic, real)
    apart = (starts, starts, real.shape[1])
    return novelty_ratio(
        nearest_distances(shapes, library, device=device),
        nearest_distances(library, library, apart=apart, device=device),
    )


def novelty_ratio(distances: np.ndarray, real_distances: np.ndarray) -> float:
    """Return the ratio of the median distances, or NaN if the real one is no yardstick."""
    real_distances = real_distances[np.isfinite(real_distances)]
    distances = distances[np.isfinite(distances)]
    # Shapes have unit length, so anything this small is rounding.
    if min(len(distances), len(real_distances)) == 0 or np.median(real_distances) < 1e-4:
        return float("nan")
    return float(np.median(distances) / np.median(real_distances))


def window_shapes(windows: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Return first differences over their real spread per component, as unit-length rows."""
    spread = np.diff(real, axis=1).std(axis=(0, 1), dtype=np.float64).astype(np.float32)
    shapes = (np.diff(windows, axis=1) / np.where(spread > 0, spread, 1)).reshape(len(windows), -1)
    norms = np.linalg.norm(shapes, axis=1, keepdims=True)
    return shapes / np.where(norms > 0, norms, 1)


def nearest_distances(
    queries: np.ndarray,
    library: np.ndarray,
    *,
    apart: tuple[np.ndarray, np.ndarray, int] | None = None,
    device: Device = None,
) -> np.ndarray:
    """Return the distance from each row of `queries` to the nearest row of `library`.

    `apart` holds the starts of both and the window length, to leave out overlapping pairs. A query
    that overlaps the whole library is infinitely far from it.
    """
    device = _device(device)
    rows, known = torch.as_tensor(queries, device=device), torch.as_tensor(library, device=device)
    squares = known.square().sum(dim=1)
    if apart is not None:
        own, others = (torch.tensor(starts, device=device) for starts in apart[:2])
    found = []
    size = max(1, 2**22 // len(known))
    for first in range(0, len(rows), size):
        part = slice(first, first + size)
        ranking = torch.addmm(squares, rows[part], known.T, alpha=-2)
        if apart is not None:
            start = own[part, None]
            ranking.masked_fill_((others > start - apart[2]) & (others < start + apart[2]), np.inf)
        best, nearest = ranking.min(dim=1)
        # The expanded square ranks well but cancels badly near zero, where copies lie.
        distances = (rows[part] - known[nearest]).norm(dim=1)
        found.append(distances.masked_fill(best.isinf(), np.inf))
    return torch.cat(found).cpu().numpy()


def equal_counts(
    real: np.ndarray, synthetic: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Sample the larger array down, in order, so that guessing the majority gains nothing."""
    n = min(len(real), len(synthetic))
    return real[sample_rows(len(real), n, rng)], synthetic[sample_rows(len(synthetic), n, rng)]


def sample_rows(n_rows: int, limit: int, rng: np.random.Generator) -> np.ndarray:
    """Return at most `limit` distinct row numbers, in order."""
    return np.sort(rng.choice(n_rows, min(n_rows, limit), replace=False))


def _scaled(real: np.ndarray, synthetic: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    real, synthetic = np.asarray(real), np.asarray(synthetic)
    for name, windows in (("real", real), ("synthetic", synthetic)):
        if windows.ndim != 3 or len(windows) < MIN_WINDOWS or windows.shape[1] < MIN_LENGTH:
            raise ValueError(
                f"`{name}` has shape {windows.shape}. Pass an array (window, time, component) "
                f"with at least {MIN_WINDOWS} windows of at least {MIN_LENGTH} steps."
            )
        if not np.isfinite(windows).all():
            raise ValueError(
                f"`{name}` holds NaN or infinite values. Leave those windows out, or use "
                "`evaluate`, which handles gaps."
            )
    if real.shape[1:] != synthetic.shape[1:]:
        raise ValueError(
            f"Real windows are {real.shape[1:]} and synthetic ones {synthetic.shape[1:]}. "
            "Pass the same length and components."
        )
    unit = UnitRange.of(real)
    return unit.scale(real), unit.scale(synthetic)


def _device(device: Device) -> torch.device:
    return torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))


def _time_major(windows: np.ndarray, device: Device) -> Tensor:
    return torch.as_tensor(windows, device=_device(device)).transpose(0, 1).contiguous()


def _gather(windows: Tensor, rows: np.ndarray) -> Tensor:
    """Pick (time, seed, batch, component) from (time, window, component) by (seed, batch) rows."""
    index = torch.as_tensor(rows.ravel(), device=windows.device)
    return windows.index_select(1, index).unflatten(1, rows.shape)


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[:, first : first + _CHUNK] for first in range(0, rows.shape[1], _CHUNK)]


def _judges(n_seeds: int, n_inputs: int, n_components: int, rng: np.random.Generator) -> StackedGRU:
    n_seeds = require_integer("n_seeds", n_seeds, 1)
    return StackedGRU(n_seeds, n_inputs, max(1, n_components // 2), rng)


@torch.enable_grad()
def _train(judges: StackedGRU, loss: Callable[[], Tensor], n_steps: int) -> None:
    """Adam works weight by weight, so a summed loss trains each judge as if it were alone."""
    optimizer = torch.optim.Adam(judges.parameters(), lr=1e-3, fused=True)
    for _ in range(require_integer("n_steps", n_steps, 1)):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
