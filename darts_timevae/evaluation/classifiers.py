"""The default discriminative and texture scores: classifiers tested on stretches they never saw."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.stats import ks_2samp
from sklearn.ensemble import HistGradientBoostingClassifier

from darts_timevae.evaluation.findings import LIKE_REAL, Finding
from darts_timevae.evaluation.judges import Device, gru_calls_real
from darts_timevae.evaluation.pairs import Pair, Sample

_N_FOLDS = 4

# Takes all windows and each fold's training rows (real, synthetic); returns calls (fold, window).
Classifier = Callable[[np.ndarray, list[list[np.ndarray]]], np.ndarray]


def discriminative(pair: Pair, rng: np.random.Generator, device: Device) -> Finding:
    """How well a GRU tells the two apart. It is wide enough for one component, and learns fast."""
    real = pair.real.values
    mean, spread = real.mean(axis=(0, 1), dtype=float), real.std(axis=(0, 1), dtype=float)

    def classify(windows: np.ndarray, training_rows: list[list[np.ndarray]]) -> np.ndarray:
        scores = ((windows - mean) / np.where(spread > 0, spread, 1)).astype(np.float32)
        return gru_calls_real(
            scores,
            training_rows,
            width=16,
            n_steps=250,
            batch_size=32,
            learning_rate=0.01,
            rng=rng,
            device=device,
        )

    return _judge(pair, classify)


def texture(pair: Pair, rng: np.random.Generator) -> Finding:
    """How well boosted trees tell the two apart by roughness, and which component differs most."""

    def classify(windows: np.ndarray, training_rows: list[list[np.ndarray]]) -> np.ndarray:
        features = _coarse_features(windows).reshape(len(windows), -1)
        calls = []
        for real, synthetic in training_rows:
            # The smaller side is repeated, or the trees would learn to call the larger.
            n = max(len(real), len(synthetic))
            rows = np.concatenate([np.resize(real, n), np.resize(synthetic, n)])
            trees = HistGradientBoostingClassifier(
                max_iter=20,
                learning_rate=0.3,
                max_depth=4,
                max_bins=63,
                min_samples_leaf=int(np.clip(n // 4, 1, 20)),
                early_stopping=False,
                random_state=int(rng.integers(2**31)),
            )
            calls.append(trees.fit(features[rows], np.arange(2 * n) < n).predict(features))
        return np.array(calls)

    finding = _judge(pair, classify)
    if finding.verdict == LIKE_REAL:
        return finding
    features = (_coarse_features(side.values) for side in (pair.real, pair.synthetic))
    gaps = ks_2samp(*features, method="asymp").statistic.max(axis=1)
    return replace(finding, component=pair.components[gaps.argmax()])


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


def classifier_finding(score: float, reference: float, pair: Pair) -> Finding:
    """Grade an accuracy above chance. The fewer separate windows, the wider the limit."""
    counts = [side.windows.n_independent for side in (pair.real, pair.synthetic)]
    standard_error = 0.25 * np.sqrt(sum(1 / count for count in counts))
    limit = min(max(reference, 0) + max(0.05, 2.5 * float(standard_error)), 0.45)
    return Finding.graded(score, reference, limit, far=min(2 * limit, (limit + 0.5) / 2))


def _judge(pair: Pair, classify: Classifier) -> Finding:
    score = _accuracy_above_chance(pair.real, pair.synthetic, classify)
    return classifier_finding(score, _accuracy_above_chance(*pair.real_halves, classify), pair)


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
    rounds = int(np.clip(sample.windows.n_independent // (8 * _N_FOLDS), 1, 5))
    return np.arange(n) * rounds * _N_FOLDS // n % _N_FOLDS


def _training_rows(sample: Sample, is_test: np.ndarray) -> np.ndarray:
    """Leave out windows that overlap the test windows, unless nothing would be left."""
    choices = (~sample.windows.overlaps(sample.windows[is_test]), ~is_test, is_test)
    return np.flatnonzero(next(rows for rows in choices if rows.any()))


def _coarse_features(windows: np.ndarray) -> np.ndarray:
    """Keep three digits: on gridded data, trees would otherwise tell float32 from float64."""
    mantissa, exponent = np.frexp(texture_features(windows))
    return np.ldexp(np.round(mantissa * 512) / 512, exponent)
