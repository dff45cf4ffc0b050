"""The benchmark scores, on arrays of windows shaped (window, time, component).

Every function takes values in their original units and scales both arrays by the real minimum and
maximum of each component. The defaults are the benchmark's protocol; docs/evaluation.md gives
its details, and `evaluate` is the cheaper, more forgiving way in.
"""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from darts_timevae.data.checks import Seed, as_rng, require_integer
from darts_timevae.evaluation.inputs import UnitRange
from darts_timevae.evaluation.samples import Device, sample_rows
from darts_timevae.evaluation.scores.classifiers import texture_features
from darts_timevae.evaluation.scores.gru import gru_calls_real, gru_forecast_error
from darts_timevae.evaluation.scores.novelty import (
    nearest_distances,
    novelty_ratio,
    step_spread,
    window_shapes,
)

MIN_WINDOWS = 5  # A fifth is held out.
MIN_LENGTH = 3  # Texture takes second differences.
# The protocol's own figures, on which every published result depends.
_TRAINING_SHARE = 0.8
_TEXTURE_BLOCK, _TEXTURE_ROUNDS = 200, 60


def discriminative_scores(
    real: np.ndarray,
    synthetic: np.ndarray,
    *,
    n_steps: int = 2000,
    n_seeds: int = 3,
    random_state: Seed = 0,
    device: Device = None,
) -> np.ndarray:
    """Return how well each GRU tells synthetic windows from real ones (Yoon et al. 2019).

    Parameters
    ----------
    real, synthetic
        Windows. The larger array is sampled down to the size of the smaller.
    n_steps, n_seeds
        The training steps of each GRU, and how many GRUs, each with its own split and batches.
    random_state, device
        As in `evaluate`.

    Returns
    -------
    numpy.ndarray
        ``|accuracy - 0.5|`` of each GRU: 0 is chance, 0.5 is always right.
    """
    rng = as_rng(random_state)
    real, synthetic = _equal_counts(*_scaled(real, synthetic), rng)
    n, n_seeds = len(real), require_integer("n_seeds", n_seeds, 1)
    # Row numbers in the joined array, shuffled: (seed, real or synthetic, window).
    order = rng.permuted(np.tile(np.arange(2 * n).reshape(2, n), (n_seeds, 1, 1)), axis=2)
    train, test = np.split(order, [int(_TRAINING_SHARE * n)], axis=2)
    windows, rows = np.concatenate([real, synthetic]), [list(both) for both in train]
    calls = gru_calls_real(
        windows, rows, width=_width(real), n_steps=n_steps, rng=rng, device=device
    )
    test = test.reshape(n_seeds, -1)
    correct = np.take_along_axis(calls, test, axis=1) == (test < n)
    return np.abs(correct.mean(axis=1) - 0.5)


def predictive_scores(
    real: np.ndarray,
    synthetic: np.ndarray,
    *,
    n_steps: int = 5000,
    n_seeds: int = 3,
    random_state: Seed = 0,
    device: Device = None,
) -> np.ndarray:
    """Return each GRU's predictive score as published (Yoon et al. 2019).

    Pass `real` twice for the score of real data. `next_step_score` suits one component.

    Parameters
    ----------
    real, synthetic
        Windows with at least two components.
    n_steps, n_seeds, random_state, device
        As in `discriminative_scores`.

    Returns
    -------
    numpy.ndarray
        Mean absolute error on the real windows, for each seed.
    """
    rng = as_rng(random_state)
    real, synthetic = _scaled(real, synthetic)
    if real.shape[2] < 2:
        raise ValueError(
            "The published predictive score forecasts the last component from the others, so it "
            "needs at least two. Use `next_step_score` for one component."
        )
    n_seeds = require_integer("n_seeds", n_seeds, 1)
    return gru_forecast_error(
        synthetic,
        real,
        n_seeds=n_seeds,
        width=_width(real),
        n_steps=n_steps,
        rng=rng,
        device=device,
    )


def discriminative_score(real: np.ndarray, synthetic: np.ndarray, **options: Any) -> float:
    """Return the mean of `discriminative_scores`, which takes the `options`."""
    return float(discriminative_scores(real, synthetic, **options).mean())


def predictive_score(real: np.ndarray, synthetic: np.ndarray, **options: Any) -> float:
    """Return the mean of `predictive_scores`, which takes the `options`."""
    return float(predictive_scores(real, synthetic, **options).mean())


def constant_predictive_score(real: np.ndarray) -> float:
    """Return the predictive score of the best constant, which a useful forecaster beats."""
    target = _scaled(real, real)[0][:, 1:, -1]
    return float(np.abs(target - np.median(target)).mean())


def texture_score(real: np.ndarray, synthetic: np.ndarray, *, random_state: Seed = 0) -> float:
    """Return how well boosted trees tell the two apart by the roughness of each component.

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
    real, synthetic = _equal_counts(*_scaled(real, synthetic), rng)
    n = len(real)
    features = np.concatenate([texture_features(real), texture_features(synthetic)])
    features = features.reshape(2 * n, -1)
    is_real = np.arange(2 * n) < n
    test = np.tile(np.arange(n) // min(_TEXTURE_BLOCK, n // 5) % 5 == 4, 2)
    trees = HistGradientBoostingClassifier(
        max_iter=_TEXTURE_ROUNDS, early_stopping=False, random_state=int(rng.integers(2**31))
    )
    return float(
        trees.fit(features[~test], is_real[~test]).score(features[test], is_real[test]) - 0.5
    )


def novelty_score(
    real: np.ndarray, synthetic: np.ndarray, *, starts: np.ndarray, device: Device = None
) -> float:
    """Return how far synthetic windows lie from real ones, compared with unseen real windows.

    Parameters
    ----------
    real, synthetic
        Windows.
    starts
        First step of each real window. Two windows overlap if their starts are less than one
        window length apart: pass ``arange(n)`` for stride-1 windows of one series, and
        ``arange(n) * length`` for unrelated windows.
    device
        As in `evaluate`.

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
    order, spread = np.argsort(starts), step_spread(real)
    library, starts = window_shapes(real, spread)[order], starts[order]
    return novelty_ratio(
        nearest_distances(window_shapes(synthetic, spread), library, device=device),
        nearest_distances(library, library, apart=(starts, starts, real.shape[1]), device=device),
    )


def _equal_counts(
    real: np.ndarray, synthetic: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Sample the larger array down, in order, so that guessing the majority gains nothing."""
    n = min(len(real), len(synthetic))
    return real[sample_rows(len(real), n, rng)], synthetic[sample_rows(len(synthetic), n, rng)]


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


def _width(windows: np.ndarray) -> int:
    return max(1, windows.shape[2] // 2)
