"""The default discriminative and texture scores: classifiers tested on stretches they never saw."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import ks_2samp
from sklearn.ensemble import HistGradientBoostingClassifier

from darts_timevae.evaluation.samples import Comparison, Sample
from darts_timevae.evaluation.scores.gru import gru_calls_real
from darts_timevae.evaluation.verdicts import FAR, LIKE_REAL, Score, graded

_N_FOLDS = 4
_BLOCK, _MAX_ROUNDS = 8, 5  # Blocks of eight separate windows lose few to overlaps at their edges.
# Small and quick, as they are trained eight times. The GRU is wide enough for one component.
_GRU: dict[str, Any] = {"width": 16, "n_steps": 250, "batch_size": 32, "learning_rate": 0.01}
_TREES = {"max_iter": 20, "learning_rate": 0.3, "max_depth": 4, "max_bins": 63}
_LEAF = 20  # scikit-learn's default, lowered for few windows so that the trees can still split.
_STANDARD_ERRORS = 2.5  # About one false alarm in a hundred.
_SMALLEST_MARGIN = 0.05  # Being right 55% of the time is no way to tell them apart.
_WIDEST_LIMIT = 0.45  # A classifier that is always right fails them, however little the data.
_LEVELS = 512  # About three digits.

# Takes all windows and each fold's training rows (real, synthetic); returns calls (fold, window).
Classifier = Callable[[np.ndarray, list[list[np.ndarray]]], np.ndarray]


def discriminative(pair: Comparison) -> Score:
    """How well a GRU tells the two apart."""
    real, rng = pair.real.values, pair.rng()
    mean, spread = real.mean(axis=(0, 1), dtype=float), real.std(axis=(0, 1), dtype=float)

    def classify(windows: np.ndarray, training_rows: list[list[np.ndarray]]) -> np.ndarray:
        scores = ((windows - mean) / np.where(spread > 0, spread, 1)).astype(np.float32)
        return gru_calls_real(scores, training_rows, rng=rng, device=pair.device, **_GRU)

    return _judge(pair, classify)


def texture(pair: Comparison) -> Score:
    """How well boosted trees tell the two apart by roughness, and which component differs most."""
    rng = pair.rng()

    def classify(windows: np.ndarray, training_rows: list[list[np.ndarray]]) -> np.ndarray:
        features = _coarse_features(windows).reshape(len(windows), -1)
        calls = []
        for real, synthetic in training_rows:
            # The smaller side is repeated, or the trees would learn to call the larger.
            n = max(len(real), len(synthetic))
            rows = np.concatenate([np.resize(real, n), np.resize(synthetic, n)])
            trees = HistGradientBoostingClassifier(
                **_TREES,
                min_samples_leaf=int(np.clip(n // 4, 1, _LEAF)),
                early_stopping=False,
                random_state=int(rng.integers(2**31)),
            )
            calls.append(trees.fit(features[rows], np.arange(2 * n) < n).predict(features))
        return np.array(calls)

    score = _judge(pair, classify)
    if score.verdict == LIKE_REAL:
        return score
    features = (_coarse_features(side.values) for side in (pair.real, pair.synthetic))
    gaps = ks_2samp(*features, method="asymp").statistic.max(axis=1)
    return replace(score, component=pair.series.components[gaps.argmax()])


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


def graded_accuracy(score: float, reference: float, pair: Comparison) -> Score:
    """Grade an accuracy above chance. The fewer separate windows, the wider the limit."""
    counts = [side.windows.n_independent for side in (pair.real, pair.synthetic)]
    standard_error = 0.25 * np.sqrt(sum(1 / count for count in counts))
    margin = max(_SMALLEST_MARGIN, _STANDARD_ERRORS * float(standard_error))
    limit = min(max(reference, 0) + margin, _WIDEST_LIMIT)
    return graded(score, reference, limit, far=min(FAR * limit, (limit + 0.5) / 2))


def _judge(pair: Comparison, classify: Classifier) -> Score:
    score = _accuracy_above_chance(pair.real, pair.synthetic, classify)
    return graded_accuracy(score, _accuracy_above_chance(*pair.real_halves, classify), pair)


def _accuracy_above_chance(real: Sample, synthetic: Sample, classify: Classifier) -> float:
    """Cross-validate the balanced accuracy.

    Below chance counts as chance: it means that held-out real stretches resemble the synthetic
    data more than they resemble the other real ones.
    """
    sides, offsets = (real, synthetic), (0, len(real.values))
    folds = [_folds(side) for side in sides]
    training_rows = [
        [
            o + _training_rows(side, f == fold)
            for side, f, o in zip(sides, folds, offsets, strict=True)
        ]
        for fold in range(_N_FOLDS)
    ]
    calls = classify(np.concatenate([real.values, synthetic.values]), training_rows)
    held_out = np.take_along_axis(calls, np.concatenate(folds)[None], axis=0)[0]
    on_real, on_synthetic = np.split(held_out, [offsets[1]])
    return max(0.0, float(on_real.mean() - on_synthetic.mean()) / 2)


def _folds(sample: Sample) -> np.ndarray:
    """Deal consecutive blocks to the folds in turn, so that each fold spans the whole period."""
    n = len(sample.values)
    rounds = int(np.clip(sample.windows.n_independent // (_BLOCK * _N_FOLDS), 1, _MAX_ROUNDS))
    return np.arange(n) * rounds * _N_FOLDS // n % _N_FOLDS


def _training_rows(sample: Sample, is_test: np.ndarray) -> np.ndarray:
    """Leave out windows that overlap the test windows, unless nothing would be left."""
    choices = (~sample.windows.overlaps(sample.windows[is_test]), ~is_test, is_test)
    return np.flatnonzero(next(rows for rows in choices if rows.any()))


def _coarse_features(windows: np.ndarray) -> np.ndarray:
    """Keep three digits: on gridded data, trees would otherwise tell float32 from float64."""
    mantissa, exponent = np.frexp(texture_features(windows))
    return np.ldexp(np.round(mantissa * _LEVELS) / _LEVELS, exponent)
