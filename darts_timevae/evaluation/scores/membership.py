"""Do synthetic series give away which real ones the generator saw?"""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score


def membership_score(train: np.ndarray, holdout: np.ndarray, synthetic: np.ndarray) -> float:
    """Return how well the distance to the nearest synthetic series tells who was in `train`.

    Distances are between first differences, standardised within each series.

    Parameters
    ----------
    train, holdout, synthetic
        (series, time), on the same dates and without gaps. The generator saw `train` alone.

    Returns
    -------
    float
        The area under the ROC curve: 0.5 reveals nothing, and copies score 1.
    """
    real = np.concatenate([train, holdout])
    nearest = cdist(_steps(real), _steps(synthetic)).min(axis=1)
    return float(roc_auc_score(np.arange(len(real)) < len(train), -nearest))


def _steps(series: np.ndarray) -> np.ndarray:
    steps = np.diff(series.astype(float))
    steps -= steps.mean(axis=1, keepdims=True)
    spread = steps.std(axis=1, keepdims=True)
    return steps / np.where(spread > 0, spread, 1)
