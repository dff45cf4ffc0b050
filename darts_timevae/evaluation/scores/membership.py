"""Do synthetic series give away which real ones the generator saw?"""

import numpy as np
from sklearn.metrics import roc_auc_score

from darts_timevae.evaluation.samples import Comparison, sample_rows
from darts_timevae.evaluation.scores.near_copies import MIN_STEPS
from darts_timevae.evaluation.search import affordable, squared_distances
from darts_timevae.evaluation.verdicts import NEW, TOO_CLOSE, Score
from darts_timevae.evaluation.windows import Windows, filled, step_shapes

_MIN_SERIES = 5  # With fewer, even a perfect guess can be luck.
_MAX_SERIES = 1000  # Of each kind, which give the score within about 0.01.
_SMALLEST_LIMIT = 0.6  # A guess that is right less often than this tells little about anyone.
_STANDARD_ERRORS = 2.5  # About one false alarm in a hundred.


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
    return _area(real, np.arange(len(real)), len(train), synthetic)


def membership(pair: Comparison) -> Score:
    """Grade `membership_score` for series of any lengths, each by its nearest stretch."""
    assert pair.series.holdout is not None
    train, holdout, synthetic = (
        [values for values in filled(side.values) if not np.isnan(values).any()]
        for side in (pair.series.real, pair.series.holdout, pair.series.synthetic)
    )
    known = {values.tobytes() for values in train if np.ptp(values, axis=0).any()}
    if 2 * sum(values.tobytes() in known for values in holdout) > len(holdout):
        raise ValueError(
            "Most of `holdout` is in `real`. Pass series that the generator never saw."
        )
    span, other, new = (
        int(np.median([len(values) for values in side] or 0))
        for side in (train, holdout, synthetic)
    )
    # All real series are cut to one length, or the longer would have more chances to match.
    span = min(span, other)
    train, holdout = ([x[-span:] for x in side if len(x) >= span] for side in (train, holdout))
    rng = pair.rng()
    train, holdout = (
        [s[i] for i in sample_rows(len(s), _MAX_SERIES, rng)] for s in (train, holdout)
    )
    n, m, length = len(train), len(holdout), min(span, new)
    if min(n, m) < _MIN_SERIES or length < MIN_STEPS:
        needed = f"{_MIN_SERIES} series of {MIN_STEPS} steps"
        return Score(obstacle=f"it needs {needed} in each of `real` and `holdout`")
    real, stretches = Windows.cut(train + holdout, length), Windows.cut(synthetic, length).tiles()
    real = real if affordable(real, len(stretches)) else real[real.ends]
    score = _area(real.values(), real.owners, n, stretches.values())
    limit = max(_SMALLEST_LIMIT, 0.5 + _STANDARD_ERRORS * ((n + m + 1) / (12 * n * m)) ** 0.5)
    return Score(score, 0.5, limit, NEW if score <= limit else TOO_CLOSE)


def _area(real: np.ndarray, owners: np.ndarray, n_train: int, synthetic: np.ndarray) -> float:
    queries, library = (step_shapes(side.astype(float)) for side in (synthetic, real))
    tables = squared_distances(queries, library, owners)
    nearest = np.min([table.min(axis=0) for table in tables], axis=0)
    return float(roc_auc_score(np.arange(len(nearest)) < n_train, -nearest))
