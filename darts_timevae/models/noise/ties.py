"""What the components drawn so far tell about the next: where it lies, and when it is lively."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from darts_timevae.data.panel import group_mean
from darts_timevae.models.noise.passes import liveliness

_MOST_SOURCES = 32  # So that time grows with the number of components, and not with its square
_WILDEST = 6  # In standard deviations
_SEASON_DOUBT = 100  # With so many steps in a season, half of what they show is believed.


@dataclass
class Ties:
    sources: np.ndarray  # (component, source): earlier components, as many as there are
    # (component, lag, source), for the step before, the same one and the one after. Today's open,
    # say, is yesterday's close.
    guides: np.ndarray
    activities: np.ndarray  # (component, source)
    usual: np.ndarray  # (component,): what those give on average
    seasons: list[np.ndarray]  # (component, season) each

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        errors: np.ndarray,
        known: np.ndarray,
        season: np.ndarray,
        counts: list[int],
    ) -> Self:
        """Fit to (component, step, window) arrays. `season` holds indices below `counts`."""
        width, most = len(values), min(len(values) - 1, _MOST_SOURCES)
        # Slow errors say little about single steps.
        steps = np.diff(np.stack(_shifted(errors), 1), axis=2).reshape(width, 3, -1)
        limit = _WILDEST * np.sqrt(np.square(steps).sum(2, keepdims=True) / max(steps.shape[2], 1))
        steps = steps.clip(-limit, limit)
        unit = steps[:, 1] / (np.linalg.norm(steps[:, 1], axis=1, keepdims=True) + 1e-30)
        likeness = np.where(np.tri(width, k=-1, dtype=bool), np.abs(unit @ unit.T), -1)
        sources = np.sort(np.argsort(-likeness, axis=1, kind="stable")[:, :most], axis=1)

        lively = np.where(known, liveliness(values), np.nan).reshape(width, -1)
        center = group_mean(lively.T, np.zeros(lively.shape[1], int), 1)[0][0]
        lively = np.nan_to_num(lively - center[:, None]).astype(np.float32)
        guides, activities = (
            np.zeros((width, 3, most), np.float32),
            np.zeros((width, most), np.float32),
        )
        left = lively.copy()
        for j in range(1, width):
            own = sources[j, :j]
            guides[j, :, :j] = (
                _ridge(steps[own].reshape(3 * len(own), -1), steps[j, 1]).reshape(-1, 3).T
            )
            activities[j, :j] = _ridge(lively[own], lively[j])
            left[j] -= activities[j, :j] @ lively[own]
        tables = []
        for index, count in zip(season.reshape(len(counts), left.shape[1]), counts, strict=True):
            means, seen = group_mean(left.T, index, count)
            tables.append((means * seen / (seen + _SEASON_DOUBT)).T.astype(np.float32))
            left -= tables[-1][:, index]
        return cls(sources, guides, activities, (activities * center[sources]).sum(1), tables)

    def tell(
        self, j: int, errors: np.ndarray, lively: np.ndarray, season: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (step, window) guide and activity of component `j`, from the rows before it."""
        rows = slice(j) if j <= self.sources.shape[1] else self.sources[j]
        before, guide, after = np.tensordot(self.guides[j, :, :j], errors[rows], 1)
        guide += _shifted(before)[0] + _shifted(after)[2]
        activity = np.tensordot(self.activities[j, :j], lively[rows], 1) - float(self.usual[j])
        for table, index in zip(self.seasons, season, strict=True):
            activity += table[j].take(index)
        return guide, activity


def _shifted(values: np.ndarray) -> list[np.ndarray]:
    padded = np.concatenate([values[..., :1, :], values, values[..., -1:, :]], axis=-2)
    return [padded[..., :-2, :], values, padded[..., 2:, :]]


def _ridge(inputs: np.ndarray, target: np.ndarray) -> np.ndarray:
    moments = (inputs @ inputs.T).astype(float)
    penalty = max(5 * len(inputs) / max(len(target), 1), 1e-3) * moments.diagonal() + 1e-12
    return np.linalg.solve(moments + np.diag(penalty), inputs @ target)
