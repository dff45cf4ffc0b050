"""The rules that real values obey, found once and imposed on everything generated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from darts_timevae.data import crowd
from darts_timevae.data.panel import Panel, evenly
from darts_timevae.data.rounding import find_grid

Bounds = Mapping[str, tuple[float | None, float | None]] | tuple[float | None, float | None]

_SAMPLE = 20_000


@dataclass
class Rules:
    """Each array has one entry per component."""

    lower: np.ndarray
    upper: np.ndarray
    stated: np.ndarray  # (2, component): the bounds that the user gave
    range: np.ndarray  # (2, component): where new series stay, apart from the atom
    step: np.ndarray  # This and the next three are the fields of a `Grid`.
    origin: np.ndarray
    digits: np.ndarray
    single: np.ndarray
    atom: np.ndarray  # A value that keeps coming back, such as 0 sales. NaN if none.
    frozen: np.ndarray  # Constant within every series.
    derived: np.ndarray  # An exact linear function of other components, given by `relations`.
    relations: np.ndarray  # (component + 1, derived); the last row is the constant
    orderings: np.ndarray  # (pair, 2): the first component never exceeds the second

    @classmethod
    def none(cls, width: int) -> Self:
        return cls(
            lower=np.full(width, -np.inf),
            upper=np.full(width, np.inf),
            stated=np.repeat([[-np.inf], [np.inf]], width, axis=1),
            range=np.repeat([[-np.inf], [np.inf]], width, axis=1),
            step=np.zeros(width),
            origin=np.zeros(width),
            digits=np.full(width, -1),
            single=np.zeros(width, bool),
            atom=np.full(width, np.nan),
            frozen=np.zeros(width, bool),
            derived=np.zeros(width, bool),
            relations=np.zeros((width + 1, 0)),
            orderings=np.zeros((0, 2), np.int64),
        )

    @classmethod
    def fit(
        cls,
        panel: Panel,
        window: int,
        precision: float,
        sums: dict[int, list[int]],
        private: bool = True,
    ) -> Self:
        """Find the rules. `precision` is that of the data's dtype, and `sums` its hierarchy.

        If `private`, no number in them is a value that one series of a panel alone takes.
        """
        independent = (panel.lengths / window).clip(1).sum()
        values = panel.values
        rules = cls.none(values.shape[1])
        rules.frozen[:] = panel.flat.all(axis=0)
        for j, column in enumerate(values.T):
            known = ~np.isnan(column)
            owner = panel.owner[known] if private and len(panel) >= crowd.FEWEST else None
            rules._describe(j, column[known], owner, precision, independent)
        whole = values[~np.isnan(values).any(axis=1)]
        if values.shape[1] > 1 and len(whole):
            rules._find_relations(whole[evenly(len(whole), _SAMPLE)], precision, sums)
            rules._find_orderings(values, whole)
        return rules

    def _describe(
        self,
        j: int,
        column: np.ndarray,
        owner: np.ndarray | None,
        precision: float,
        independent: float,
    ) -> None:
        """Find the bounds, grid and atom of one component. `owner` is the series of each value."""
        self.step[j], self.origin[j], self.digits[j], self.single[j] = find_grid(column, precision)
        distinct, counts = np.unique(column, return_counts=True)
        low, high, share = distinct[0], distinct[-1], counts / len(column)
        self.lower[j], self.upper[j] = 0 if low >= 0 else -np.inf, 0 if high <= 0 else np.inf
        often, mode = max(0.01, 3.5 / len(column)), int(share.argmax())
        atom = None
        if share[mode] > max(0.1, 3 * np.sort(share)[:-1].max(initial=0), often):
            atom = mode
        elif max(share[0], share[-1]) > often:
            atom = 0 if share[0] >= share[-1] else len(distinct) - 1
        if owner is not None:
            self.origin[j] %= self.step[j] or 1
            atom = atom if atom is not None and np.ptp(owner[column == distinct[atom]]) else None
        if len(distinct) == 1 or (
            len(distinct) == 2 and (share.min() > often or (low, high) == (0, 1))
        ):
            self.lower[j], self.upper[j] = low, high
            self.step[j], self.origin[j] = high - low, low
        elif low >= 0 and high in (1, 100) and share[-1] > often and len(column) > 200:
            self.upper[j] = high  # A share or a percentage that saturates.
        others = np.delete(distinct, [] if atom is None or len(distinct) == 1 else atom)
        if owner is not None and len(others) > 2:
            kept = column != (np.nan if atom is None else distinct[atom])
            others = np.array(crowd.shared_range(column[kept], owner[kept]))
            if step := self.step[j]:
                others = self.origin[j] + step * np.rint((others - self.origin[j]) / step)
        # The more windows were seen, the less likely a new one is to break their records.
        margin = np.ptp(others) * min(2 / independent, 0.5)
        margin -= margin % self.step[j] if self.step[j] else 0
        self.range[:, j] = others[0] - margin, others[-1] + margin
        if atom is not None:
            self.atom[j] = distinct[atom]
            if len(distinct) > 1 and atom in (0, len(distinct) - 1):
                # Nothing lies beyond an extreme atom, nor in the gap next to it.
                side = int(atom > 0)
                self.range[side, j] = others[-side]

    def restrict(self, bounds: Bounds, names: list[str]) -> None:
        """Narrow the bounds of the named components to those that the user states."""
        by_name = bounds if isinstance(bounds, Mapping) else dict.fromkeys(names, bounds)
        for name, (low, high) in by_name.items():
            if name not in names:
                raise ValueError(f"`bounds` names '{name}', but the components are {names}.")
            j = names.index(name)
            low, high = -np.inf if low is None else low, np.inf if high is None else high
            self.stated[:, j] = low, high
            if step := self.step[j]:
                origin = self.origin[j]
                low = origin + step * np.ceil((low - origin) / step - 1e-9)
                high = origin + step * np.floor((high - origin) / step + 1e-9)
            self.lower[j], self.upper[j] = max(self.lower[j], low), min(self.upper[j], high)
            if self.lower[j] > self.upper[j]:
                raise ValueError(
                    f"`bounds` of {by_name[name]} leave no value that '{name}' takes. Widen them."
                )

    def obeyed_by(self, values: np.ndarray) -> Self:
        """Drop the rules that one series breaks. A model may be used on series unlike its own."""
        low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        position = (values - self.origin) / np.where(self.step > 0, self.step, np.inf)
        off_grid = (np.abs(position - position.round()) > 0.05).mean(0) > 0.05
        rules = replace(
            self,
            lower=np.where(low < self.lower, self.stated[0], self.lower),
            upper=np.where(high > self.upper, self.stated[1], self.upper),
            step=np.where(off_grid, 0.0, self.step),
            frozen=self.frozen & (low == high),
            orderings=self.orderings[~np.greater(*values.T[self.orderings.T]).any(axis=1)],
        )
        whole = values[~np.isnan(values).any(axis=1)]
        if self.derived.any() and len(whole):
            given = whole[:, self.derived]
            misfit = np.abs(given - whole @ self.relations[:-1] - self.relations[-1]).mean(0)
            holds = misfit <= np.maximum(0.2 * given.std(0), 1e-6 * np.abs(given).mean(0))
            rules.derived = np.isin(np.arange(len(low)), np.flatnonzero(self.derived)[holds])
            rules.relations = self.relations[:, holds]
        return rules

    @property
    def free(self) -> np.ndarray:
        """The components that have noise of their own."""
        return np.flatnonzero(~self.derived & ~self.frozen)

    def impose(self, values: np.ndarray, snap: bool = True) -> np.ndarray:
        """Return (..., time, component) `values` that obey. Grids apply only with `snap`."""
        # Every rule reads whole components, so each is laid out in one piece.
        columns = np.moveaxis(values, -1, 0).copy()
        if self.frozen.any():
            columns[self.frozen] = columns[self.frozen].mean(axis=-1, keepdims=True)
        flat, upper = columns.reshape(len(columns), -1), self.upper[:, None]
        np.clip(flat, self.lower[:, None], upper, out=flat)
        for small, large in self.orderings:
            np.maximum(flat[large], flat[small], out=flat[large])
        if np.isfinite(upper[self.orderings[:, 1]]).any():
            np.minimum(flat, upper, out=flat)
            for small, large in self.orderings[::-1]:
                np.minimum(flat[large], flat[small], out=flat[small])
        for j in np.flatnonzero(self.step * snap).tolist():
            flat[j] = self._snap(flat[j], j)
        if self.derived.any():
            self._derive(flat.T, snap)
        return np.moveaxis(columns, 0, -1)

    def _snap(self, column: np.ndarray, j: int) -> np.ndarray:
        """Round to the very floats that the real values have."""
        column = self.origin[j] + self.step[j] * np.rint((column - self.origin[j]) / self.step[j])
        if self.digits[j] > 0:
            column = column.round(self.digits[j])
        if self.single[j]:
            column = column.astype(np.float32).astype(np.float64)
        column[np.abs(column - self.atom[j]) < self.step[j] / 2] = self.atom[j]
        return column.clip(self.lower[j], self.upper[j]) + 0.0  # Adding 0 turns -0.0 into 0.0.

    def _derive(self, values: np.ndarray, snap: bool) -> None:
        """Compute the derived components, and move their sources if they leave their bounds."""
        weights, constant = self.relations[:-1], self.relations[-1]
        lower, upper = self.lower[self.derived], self.upper[self.derived]
        for _ in range(50):
            result = values @ weights + constant
            excess = result - result.clip(lower, upper)
            broken = np.flatnonzero(excess.any(1))
            size = np.abs(values[broken]).max(1, keepdims=True)
            broken = broken[(np.abs(excess[broken]) > 1e-12 * size).any(1)]
            if not len(broken):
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
            for part in np.flatnonzero(found[j][:-1]).tolist():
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
