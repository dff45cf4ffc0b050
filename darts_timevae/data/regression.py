"""Regressing one series on others without mistaking a shared trend or season for an effect."""

import numpy as np

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.panel import Panel


def wiggle(
    panel: Panel, calendar: Calendar, values: np.ndarray, seasons: list[Season], width: int
) -> np.ndarray:
    """Take the moving average and the means of `seasons` out of `values`."""
    values = values - panel.smooth(values, width)
    for season in seasons:
        index = calendar.season_index(panel.stamps, season)
        means, seen = panel.season_means(values, index, season[0])
        values = values - np.where(seen > 1, means, 0)[panel.owner, index]
    return values


def adaptive_ridge(
    features: np.ndarray, reach: np.ndarray, targets: np.ndarray, prior: np.ndarray | float = np.inf
) -> np.ndarray:
    """Adaptive ridge of each target on `reach * features`: weak evidence ends at no effect.

    `prior` caps the standard deviation that a weight is allowed before the data is seen.
    """
    weights = np.zeros((features.shape[1], targets.shape[1]))
    for column, target in enumerate(targets.T):
        known = ~np.isnan(target)
        x, y = features[known] * reach[known, column, None], target[known]
        size = np.sqrt(np.mean(reach[known, column] ** 2)) if len(y) > 2 else 0.0
        if not size or not y.any():
            continue
        gram, moment = x.T @ x / size**2, x.T @ y / size
        penalty = np.ones(len(gram))
        for _ in range(8):
            beta = np.linalg.solve(gram + np.diag(penalty), moment)
            noise = max(y @ y - 2 * beta @ moment + beta @ gram @ beta, 1e-6 * (y @ y)) / len(y)
            penalty = noise / np.minimum(beta**2 + 1e-6 * noise, prior**2) + 1e-6 * len(y)
        weights[:, column] = beta / size
    return weights
