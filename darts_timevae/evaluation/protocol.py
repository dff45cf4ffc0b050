"""The benchmark scores, on arrays of windows shaped (window, time, component).

Every function takes values in their original units and scales both arrays by the real minimum and
maximum of each component. The defaults are the benchmark's protocol; `evaluate` is the cheaper,
more forgiving way in.
"""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from darts_timevae.data.checks import Seed, as_rng, require_integer
from darts_timevae.evaluation.classifiers import texture_features
from darts_timevae.evaluation.judges import Device, gru_calls_real, gru_forecast_error
from darts_timevae.evaluation.neighbours import (
    nearest_distances,
    novelty_ratio,
    step_spread,
    window_shapes,
)
from darts_timevae.evaluation.pairs import sample_rows
from darts_timevae.evaluation.scaling import UnitRange

MIN_WINDOWS = 5
MIN_LENGTH = 3
_BATCH = 128
_LEARNING_RATE = 1e-3
_TEXTURE_BLOCK = 200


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
    numpy.ndarray
        ``|accuracy - 0.5|`` of each judge: 0 is chance, 0.5 is always right.
    """
    rng = as_rng(random_state)
    real, synthetic = _equal_counts(*_scaled(real, synthetic), rng)
    n, n_seeds = len(real), require_integer("n_seeds", n_seeds, 1)
    # Row numbers in the joined array, shuffled: (seed, real or synthetic, window).
    order = rng.permuted(np.tile(np.arange(2 * n).reshape(2, n), (n_seeds, 1, 1)), axis=2)
    train, test = np.split(order, [int(0.8 * n)], axis=2)
    calls = gru_calls_real(
        np.concatenate([real, synthetic]),
        [list(both) for both in train],
        width=_width(real),
        n_steps=n_steps,
        batch_size=_BATCH,
        learning_rate=_LEARNING_RATE,
        rng=rng,
        device=device,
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
    """Return each judge's predictive score as published (Yoon et al. 2019).

    A GRU of width ``components // 2`` with a sigmoid output learns, from synthetic windows and
    with an L1 loss, the next step of the last component from the other components. Pass `real`
    twice for the score of real data. `next_step_score` is the form that suits one component.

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
    return gru_forecast_error(
        synthetic,
        real,
        n_seeds=require_integer("n_seeds", n_seeds, 1),
        width=_width(real),
        n_steps=n_steps,
        batch_size=_BATCH,
        learning_rate=_LEARNING_RATE,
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

    The trees (60 rounds) see, per window and component, the standard deviation, the mean absolute
    first and second differences, the largest step and the share of zero steps. They are tested on
    every fifth block of 200 windows, so that few test windows overlap a training window. Below
    1,000 windows a block is a fifth of them.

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
        max_iter=60, early_stopping=False, random_state=int(rng.integers(2**31))
    )
    return float(
        trees.fit(features[~test], is_real[~test]).score(features[test], is_real[test]) - 0.5
    )


def novelty_score(
    real: np.ndarray, synthetic: np.ndarray, *, starts: np.ndarray, device: Device = None
) -> float:
    """Return how far synthetic windows lie from real ones, compared with unseen real windows.

    This is the median distance from a synthetic window to the nearest real one, over the median
    distance from a real window to the nearest real one that does not overlap it. Distances are
    between first differences, divided by their real standard deviation in each component,
    flattened and normalised to unit length. Novelty is no privacy guarantee.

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
