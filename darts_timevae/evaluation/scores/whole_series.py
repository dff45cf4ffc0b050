"""The sharing benchmark's classifier: trees that tell whole synthetic series from real ones."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

from darts_timevae.data.checks import Seed, as_rng
from darts_timevae.evaluation.windows import standardised

_N_TREES, _N_FOLDS = 200, 5  # The benchmark's protocol.
_TINY = 1e-12  # The size of a series of zeros.


def told_apart_score(
    real: np.ndarray,
    synthetic: np.ndarray,
    *,
    train: np.ndarray,
    season_length: int,
    random_state: Seed = 0,
) -> float:
    """Return how well 200 extra trees tell whole synthetic series from real ones.

    Parameters
    ----------
    real, synthetic
        (series, time), on the same dates and without gaps. `real` are series that the generator
        never saw. The first of the larger array are taken, as many as the smaller has.
    train
        The series that the generator saw. Each series is correlated with their mean.
    season_length
        Steps in a season.
    random_state
        Seed of the trees and the folds.

    Returns
    -------
    float
        ``accuracy - 0.5`` over five folds: about 0 for real series, and 0.5 if always right.
    """
    n, seed = min(len(real), len(synthetic)), int(as_rng(random_state).integers(2**31))
    both = np.concatenate([real[:n], synthetic[:n]], dtype=float)
    traits = _traits(both, train.mean(axis=0), season_length)
    trees = ExtraTreesClassifier(_N_TREES, random_state=seed)
    folds = StratifiedKFold(_N_FOLDS, shuffle=True, random_state=seed)
    return float(cross_val_score(trees, traits, np.arange(2 * n) < n, cv=folds).mean() - 0.5)


def _traits(series: np.ndarray, common: np.ndarray, season: int) -> np.ndarray:
    size, scores = np.abs(series).mean(axis=1) + _TINY, standardised(series)
    steps, seasonal = np.diff(series), series[:, season:] - series[:, :-season]
    wave = (scores * np.exp(2j * np.pi * np.arange(series.shape[1]) / season)).mean(axis=1)
    return np.column_stack(
        [
            np.log(size),
            series.std(axis=1) / size,
            (series[:, -season:] - series[:, :season]).mean(axis=1) / size,
            _autocorrelation(series, 1),
            _autocorrelation(series, season),
            _autocorrelation(steps, 1),
            _autocorrelation(steps, season),
            _autocorrelation(seasonal, 1),
            np.abs(steps).mean(axis=1) / size,
            np.abs(seasonal).mean(axis=1) / size,
            (scores**3).mean(axis=1),
            (scores**4).mean(axis=1),
            np.cos(np.angle(wave)),
            np.sin(np.angle(wave)),
            (scores * standardised(common[None])).mean(axis=1),
        ]
    )


def _autocorrelation(series: np.ndarray, lag: int) -> np.ndarray:
    scores = standardised(series)
    return (scores[:, lag:] * scores[:, :-lag]).mean(axis=1)
