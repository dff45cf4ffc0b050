"""A monotone map from the values that the networks generate to the real ones, fitted once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from darts_timevae.data.rules import Rules

_LEVELS = np.concatenate([[0, 0.002, 0.01], np.linspace(0.025, 0.975, 39), [0.99, 0.998, 1]])


@dataclass
class Calibration:
    columns: np.ndarray
    generated: np.ndarray  # (column, knot) quantiles, without the atom
    real: np.ndarray

    @classmethod
    def fit(
        cls,
        real: np.ndarray,
        sample: np.ndarray,
        rules: Rules,
        effects_last: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        """Map the components in which the (window, time, component) `sample` is clearly off.

        Elsewhere a map would only add its own sampling error to the size of every step. In
        `effects_last` components it would bend an effect that is far larger than the noise.
        """
        columns, knots = [], []
        for j in rules.free[~effects_last[rules.free]]:
            pair = [
                values[(values != rules.atom[j]) & ~np.isnan(values)]
                for values in (sample[..., j], real[:, j])
            ]
            if min(map(len, pair)) < 200:
                continue
            blur = rules.step[j] or 1e-6 * pair[1].std()
            made, true = (np.sort(one + blur * (rng.random(len(one)) - 0.5)) for one in pair)
            quantiles = np.stack([np.quantile(one, _LEVELS) for one in (made, true)])
            if _clearly_off(sample[..., j], rules.atom[j], made, quantiles[1]):
                columns.append(j)
                knots.append(quantiles)
        generated, wanted = np.reshape(knots, (-1, 2, len(_LEVELS))).swapaxes(0, 1)
        return cls(np.array(columns, np.int64), generated, wanted)

    def apply(self, values: np.ndarray, rules: Rules) -> None:
        for j, generated, real in zip(self.columns, self.generated, self.real, strict=True):
            column = values[..., j]
            mapped = np.interp(column, generated, real).clip(*rules.range[:, j])
            values[..., j] = np.where(column == rules.atom[j], column, mapped)


def _clearly_off(windows: np.ndarray, atom: float, made: np.ndarray, real: np.ndarray) -> bool:
    """Whether the sorted values `made` miss the `real` quantiles by more than sampling would."""
    gap = np.abs(np.searchsorted(made, real) / len(made) - _LEVELS)
    # Values of one window are not independent, so the error is that of a mean over windows.
    slots = len(real) + 1
    cells = np.searchsorted(real, windows, "right") + slots * np.arange(len(windows))[:, None]
    below = np.bincount(cells[windows != atom], minlength=slots * len(windows))
    below = below.reshape(-1, slots).cumsum(1)
    excess = below[:, :-1] - below[:, -1:] * _LEVELS
    error = excess.std(0) * np.sqrt(len(windows)) / len(made)
    return bool(np.any(gap > np.maximum(3.5 * error, 0.005)))
