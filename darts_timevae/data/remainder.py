"""What is left of one series once its parts are taken out, and new draws of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, signal, stats

from darts_timevae.data.panel import evenly

_MOST_LAGS = 12


@dataclass
class Remainder:
    """An autoregression per component, driven by resampled rows of the real innovations.

    Whole rows are resampled, so spikes keep their size and components move together.
    """

    values: np.ndarray  # (time, component), NaN where unobserved
    filters: list[np.ndarray]  # The polynomial 1, -a1, -a2, ... of each component
    innovations: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, most_lags: int = _MOST_LAGS) -> Self:
        filled = np.nan_to_num(values)
        filters = [
            _burg(column, min(most_lags, _MOST_LAGS, len(values) // 6)) for column in filled.T
        ]
        innovations = np.column_stack(
            [
                signal.lfilter(poly, 1, column)
                for poly, column in zip(filters, filled.T, strict=True)
            ]
        )
        innovations[np.isnan(values)] = np.nan
        innovations = innovations[max(map(len, filters)) - 1 :]
        for column in innovations.T:  # Gaps borrow innovations from elsewhere in the series.
            known = column[~np.isnan(column)]
            known = known if len(known) else np.zeros(1)
            column[np.isnan(column)] = np.resize(known, np.isnan(column).sum())
        return cls(values, filters, innovations - innovations.mean(0))

    def draw(
        self, count: int, length: int, rng: np.random.Generator, *, onward: bool = False
    ) -> np.ndarray:
        """Return (count, length, component) paths: fresh ones, or `onward` from the last values."""
        warm_up = 0 if onward else 60
        paths = self.innovations[
            rng.integers(len(self.innovations), size=(count, warm_up + length))
        ]
        for j, poly in enumerate(self.filters):
            if len(poly) > 1:
                past = np.nan_to_num(self.values[: -len(poly) : -1, j]) * onward
                state = np.tile(signal.lfiltic([1], poly, past), (count, 1))
                paths[..., j] = signal.lfilter([1], poly, paths[..., j], zi=state)[0]
        paths = paths[:, warm_up:]
        if onward:
            return paths
        # A sharp resonance builds up more slowly than the warm-up lasts.
        seen = np.maximum((~np.isnan(self.values)).sum(0), 1)
        power = np.square(paths).mean(axis=(0, 1))
        slow = np.array([np.abs(np.roots(poly)).max(initial=0) > 0.97 for poly in self.filters])
        wanted = np.nansum(np.square(self.values), axis=0) / seen
        return paths * np.where(slow, np.sqrt(wanted / np.maximum(power, 1e-300)), 1)

    def lead(self, most_lag: int) -> float:
        """The strongest correlation by which one component foretells another, or 0 if chance."""
        length, width = self.innovations.shape
        most_lag = min(most_lag, length // 3)
        if width == 1 or most_lag < 1:
            return 0.0
        tail = self.innovations[-4096:, evenly(width, 32)]
        length, width = tail.shape
        deviation = tail.std(0)
        spectrum = fft.rfft(
            (tail - tail.mean(0)) / np.where(deviation > 0, deviation, np.inf), 2 * length, axis=0
        )
        cross = fft.irfft(spectrum[:, :, None] * spectrum[:, None].conj(), axis=0)[1 : most_lag + 1]
        strongest = np.abs(cross[:, ~np.eye(width, dtype=bool)]).max() / length
        chance = stats.norm.isf(0.002 / (most_lag * width * (width - 1))) / np.sqrt(length)
        return float(min(strongest, 1)) if strongest > max(chance, 0.15) else 0.0


def _burg(values: np.ndarray, most_lags: int) -> np.ndarray:
    """A stable autoregression by Burg's method, of the order with the least BIC but at least 1."""
    forward, backward = values, values
    poly = best = np.ones(1)
    criterion, lowest = 0.0, np.inf
    for _ in range(most_lags):
        forward, backward = forward[1:], backward[:-1]
        power = forward @ forward + backward @ backward
        if power <= 1e-12 * (values @ values):
            break
        reflection = np.clip(-2 * (forward @ backward) / power, -0.9999, 0.9999)
        forward, backward = forward + reflection * backward, backward + reflection * forward
        poly = np.append(poly, 0) + reflection * np.append(0, poly[::-1])
        criterion += len(values) * np.log1p(-(reflection**2)) + 2 * np.log(len(values))
        if criterion < lowest:
            best, lowest = poly, criterion
    return best
