"""The rules that real values obey, found once and imposed on everything generated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from darts_timevae.data.panel import Panel, evenly

Bounds = Mapping[str, tuple[float | None, float | None]] | tuple[float | None, float | None]

_SAMPLE = 20_000


@dataclass
class Rules:
    """Each array has one entry per component."""

    lower: np.ndarray
    upper: np.ndarray
    step: np.ndarray  # Values are `origin` plus a multiple of this. 0 means any value.
    origin: np.ndarray
    atom: np.ndarray  # An extreme value that keeps coming back, such as 0 sales. NaN if none.
    frozen: np.ndarray  # Constant within every series.
    derived: np.ndarray  # An exact linear function of other components, given by `relations`.
    relations: np.ndarray  # (component + 1, derived); the last row is the constant
    orderings: np.ndarray  # (pair, 2): the first component never exceeds the second

    @classmethod
    def none(cls, width: int) -> Self:
        no, zero = np.zeros(width, bool), np.zeros(width)
        pairs = np.zeros((0, 2), np.int64)
        return cls(
            zero - np.inf, zero + np.inf, zero, zero.copy(), zero + np.nan, no, no.copy(),
            np.zeros((width + 1, 0)), pairs,
        )  # fmt: skip

    @classmethod
    def fit(cls, panel: Panel, precision: float, sums: dict[int, list[int]]) -> Self:
        """Find the rules. `precision` is that of the data's dtype, and `sums` its hierarchy."""
        values = panel.values
        rules = cls.none(values.shape[1])
        low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        rules.lower[low >= 0], rules.upper[high <= 0] = 0.0, 0.0
        rules.frozen = panel.flat.all(axis=0)
        for j, column in enumerate(values.T):
            column = column[~np.isnan(column)]
            rules.step[j], rules.origin[j] = _grid(column, precision)
            at_low, at_high = np.mean(column == low[j]), np.mean(column == high[j])
            often = max(0.01, 3.5 / len(column))
            if max(at_low, at_high) > often:
                rules.atom[j] = low[j] if at_low >= at_high else high[j]
            two_valued = at_low + at_high > 1 - 1e-12 and (at_high > often or high[j] == 1)
            if low[j] == high[j] or two_valued:
                rules.lower[j], rules.upper[j] = low[j], high[j]
                rules.step[j], rules.origin[j] = high[j] - low[j], low[j]
            elif (
                low[j] >= 0
                and high[j] in (1, 100)
                and at_high > max(often, 0.02)
                and len(column) > 200
            ):
                rules.upper[j] = high[j]  # A share or a percentage that saturates.
        whole = values[~np.isnan(values).any(axis=1)]
        if values.shape[1] > 1 and len(whole):
            rules._find_relations(whole[evenly(len(whole), _SAMPLE)], precision, sums)
            rules._find_orderings(values, whole)
        return rules

    def restrict(self, bounds: Bounds, names: list[str]) -> None:
        """Narrow the bounds of the named components to those that the user states."""
        by_name = bounds if isinstance(bounds, Mapping) else dict.fromkeys(names, bounds)
        for name, (low, high) in by_name.items():
            if name not in names:
                raise ValueError(f"`bounds` names '{name}', but the components are {names}.")
            j = names.index(name)
            low, high = -np.inf if low is None else low, np.inf if high is None else high
            if step := self.step[j]:
                origin = self.origin[j]
                low = origin + step * np.ceil((low - origin) / step - 1e-9)
                high = origin + step * np.floor((high - origin) / step + 1e-9)
            self.lower[j], self.upper[j] = max(self.lower[j], low), min(self.upper[j], high)
            if self.lower[j] > self.upper[j]:
                raise ValueError(
                    f"`bounds` of {by_name[name]} leave no value that '{name}' takes. Widen them."
                )

    @property
    def free(self) -> np.ndarray:
        """The components that have noise of their own."""
        return np.flatnonzero(~self.derived & ~self.frozen)

    def impose(self, values: np.ndarray, snap: bool = True) -> np.ndarray:
        """Make (..., time, component) `values` obey, in place. Without `snap` they stay off-grid."""
        if self.frozen.any():
            values[..., self.frozen] = values[..., self.frozen].mean(axis=-2, keepdims=True)
        np.clip(values, self.lower, self.upper, out=values)
        for small, large in self.orderings:
            values[..., large] = np.maximum(values[..., large], values[..., small])
        if len(self.orderings):
            np.minimum(values, self.upper, out=values)
            for small, large in self.orderings[::-1]:
                values[..., small] = np.minimum(values[..., large], values[..., small])
        if snap and (on_grid := self.step > 0).any():
            step, origin = self.step[on_grid], self.origin[on_grid]
            # Dividing by 10 gives the same floats as parsing "0.3"; multiplying by 0.1 does not.
            count = np.rint((values[..., on_grid] - origin) / step)
            snapped = origin + np.where(step < 1, count / (1 / step), count * step)
            values[..., on_grid] = snapped.clip(self.lower[on_grid], self.upper[on_grid])
        if self.derived.any():
            self._derive(values, snap)
        return values

    def _derive(self, values: np.ndarray, snap: bool) -> None:
        """Compute the derived components, and move their sources if they leave their bounds."""
        weights, constant = self.relations[:-1], self.relations[-1]
        lower, upper = self.lower[self.derived], self.upper[self.derived]
        for _ in range(50):
            result = values @ weights + constant
            excess = result - result.clip(lower, upper)
            broken = (np.abs(excess) > 1e-12 * np.abs(values).max(-1, keepdims=True)).any(-1)
            if not broken.any():
                break
            move = excess[broken] / np.square(weights).sum(0) @ weights.T
            if snap:
                step = np.where(self.step > 0, self.step, 1.0)
                move = np.where(
                    self.step > 0, np.sign(move) * np.ceil(abs(move) / step) * step, move
                )
            values[broken] = (values[broken] - move).clip(self.lower, self.upper)
        values[..., self.derived] = result.clip(lower, upper)

    def _find_relations(
        self, rows: np.ndarray, precision: float, sums: dict[int, list[int]]
    ) -> None:
        width = rows.shape[1]
        found: dict[int, np.ndarray] = {}
        for total, parts in sums.items():
            # A hierarchy is only a label in Darts. One that the data contradicts is left alone.
            if (
                np.abs(rows[:, total] - rows[:, parts].sum(1)).mean()
                <= 0.02 * abs(rows[:, total]).mean()
            ):
                found[total] = np.isin(np.arange(width + 1), parts).astype(float)
                if self.step[total] and np.any(self.step[parts] != self.step[total]):
                    self.step[total] = 0.0
        mean, spread, size = rows.mean(0), rows.std(0), np.abs(rows).mean(0)
        # Small components go first, so that a total is derived from its parts and not the reverse.
        order = [
            j for j in np.argsort(size, kind="stable") if np.ptp(rows[:, j]) and j not in found
        ]
        unit = (rows[:, order] - mean[order]) / spread[order]
        gram, basis = unit.T @ unit / len(unit), list[int]()
        inverse = np.zeros((0, 0))
        for k, j in enumerate(order):
            fit = inverse @ gram[basis, k]
            left = 1 - gram[basis, k] @ fit
            tolerance = min(max(20 * precision * size[j] / spread[j], 1e-6), 1e-3)
            if left > tolerance**2:
                column = np.append(-fit, 1.0)
                inverse = np.pad(inverse, (0, 1)) + np.outer(column, column) / left
                basis.append(k)
            elif len(rows) > 2 * np.count_nonzero(used := np.abs(fit) > 10 * tolerance) + 4:
                sources = np.array(order)[basis][used]
                weights = np.zeros(width + 1)
                weights[sources] = fit[used] * spread[j] / spread[sources]
                near = np.abs(weights - weights.round()) < 1e-3 * np.abs(weights)
                weights[near] = weights[near].round()
                constant = np.median(rows[:, j] - rows @ weights[:-1])
                weights[-1] = constant if abs(constant) > 10 * tolerance * spread[j] else 0.0
                found[j] = weights
        for j in sums.keys() & found.keys():  # A part of a total may itself be derived.
            for part in np.flatnonzero(found[j][:-1]):
                if part in found:
                    found[j] = found[j] + found[j][part] * (found[part] - np.eye(width + 1)[part])
        self.derived[list(found)] = True
        if found:
            self.relations = np.column_stack([found[j] for j in sorted(found)])

    def _find_orderings(self, values: np.ndarray, whole: np.ndarray) -> None:
        if len(whole) < 20:
            return
        free = self.free[np.argsort(whole.mean(0)[self.free], kind="stable")]
        probe, sample = whole[evenly(len(whole), 64)], whole[evenly(len(whole), 2000)]
        # Panels of sizes far apart make any two components overlap; the gap itself must close.
        pairs = []
        for k, large in enumerate(free):
            below = free[:k][(probe[:, free[:k]] <= probe[:, [large]]).all(0)]
            for small in below[self.step[below] == self.step[large]]:
                gap = sample[:, large] - sample[:, small]
                overlaps = sample[:, small].max() > sample[:, large].min()
                tight = overlaps and gap.min() < 0.5 * np.median(gap) + 1e-300
                if tight and not np.any(values[:, small] > values[:, large]):
                    pairs.append((small, large))
        self.orderings = np.array(pairs, np.int64).reshape(-1, 2)

    def state(self) -> dict[str, Any]:
        return dict(vars(self))


def _grid(column: np.ndarray, precision: float) -> tuple[float, float]:
    """Return the (step, origin) of the coarsest decimal grid that holds every value."""
    distinct = np.unique(column[evenly(len(column), _SAMPLE)])
    size = np.abs(distinct).max()
    for digits in range(7):
        unit = 10.0**digits
        if size * unit * precision > 0.02:
            break  # The dtype cannot tell this grid from rounding error.
        scaled = distinct * unit
        if np.any(np.abs(scaled - scaled.round()) > 4 * precision * np.abs(scaled)):
            continue
        scaled = column * unit
        if np.any(np.abs(scaled - scaled.round()) > 4 * precision * np.abs(scaled)):
            continue
        whole = scaled.round().astype(np.int64)
        return (max(np.gcd.reduce(whole), 1) if len(distinct) >= 5 else 1) / unit, 0.0
    return (1.0 if size < 2.0**53 and np.all(column == column.round()) else 0.0), 0.0
