"""A smooth fit to the traits of a panel's series, from which no one of them can be read back."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from darts_timevae.data import crowd
from darts_timevae.data.panel import group_mean

_SERIES_PER_FACTOR = 3  # With a factor for each series, the factors would span the series.
_MOST_FACTORS = 48
_CLEAR_F = 2.0  # The F statistic from which a label's effect on a trait is kept
_KIND, _MOST_KINDS = 22, 8  # The fewest series that get a copula of their own


@dataclass
class Copula:
    """Traits are the effects of a series' labels, plus a remainder.

    Series with similar remainders form a kind, and each kind has a Gaussian copula.
    """

    effects: list[np.ndarray]  # For each column of labels, (code, trait)
    counts: np.ndarray  # (kind,)
    slices: list[np.ndarray]  # By kind, (3, slice, trait): see `crowd.slices`.
    factors: list[np.ndarray]  # By kind, (factor, trait)

    @classmethod
    def fit(cls, table: np.ndarray, codes: np.ndarray, counts: list[int], private: bool) -> Self:
        """Fit a (series, trait) `table` with gaps, given `codes` below `counts` in each column.

        If `private`, a series that stands out or has a code of its own leaves no mark.
        """
        left = table.copy()
        for column, seen in zip(left.T, ~np.isnan(table.T), strict=True):
            column[seen] = crowd.tamed(column[seen]) if private else column[seen]
        effects = [np.zeros((count, table.shape[1])) for count in counts]
        for _ in range(2):
            for effect, code in zip(effects, codes.T, strict=True):
                left += effect[code]
                effect[:] = _effect(left, code, len(effect), private)
                left -= effect[code]
        scores, sizes, _ = np.linalg.svd(_unit_columns(left), full_matrices=False)
        kind = crowd.groups((scores * sizes)[:, :2], _KIND, _MOST_KINDS)
        kinds = [left[kind == k] for k in range(kind.max() + 1)]
        slices = [_slices(one, np.nanmean(left, axis=0)) for one in kinds]
        return cls(effects, np.bincount(kind), slices, list(map(_factors, kinds)))

    def draw(self, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return (series, trait) traits for (series, column) `codes`."""
        table = np.sum([one[code] for one, code in zip(self.effects, codes.T, strict=True)], 0)
        kind, trait = crowd.in_proportion(self.counts, len(codes), rng), np.arange(table.shape[1])
        for k, factors in enumerate(self.factors):
            scores = rng.standard_normal((np.sum(kind == k), len(factors))) @ factors
            own = np.sqrt((1 - np.square(factors).sum(0)).clip(0))
            scores += own * rng.standard_normal(scores.shape)
            counts, means, reaches = self.slices[k]
            ends = counts.cumsum(0)
            rank = ndtr(scores.clip(-6, 6)) * ends[-1]
            which = sum(rank >= end for end in ends)
            within = 1 - 2 * (ends[which, trait] - rank) / counts[which, trait]
            table[kind == k] += means[which, trait] + within * reaches[which, trait]
        return table


def _unit_columns(table: np.ndarray) -> np.ndarray:
    """Give each column mean 0 and length 1, or 0 throughout if it is constant. Gaps become 0."""
    table = np.nan_to_num(table - group_mean(table, np.zeros(len(table), int), 1)[0])
    lengths = np.linalg.norm(table, axis=0)
    return table / np.where(lengths > 1e-9, lengths, np.inf)


def _factors(table: np.ndarray) -> np.ndarray:
    ranks = rankdata(table, axis=0, nan_policy="omit") - 0.5
    scores = _unit_columns(ndtri(ranks / np.isfinite(table).sum(0).clip(1)))
    _, sizes, axes = np.linalg.svd(scores, full_matrices=False)
    return (sizes[:, None] * axes)[: min(len(table) // _SERIES_PER_FACTOR, _MOST_FACTORS)]


def _slices(table: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The distribution of each trait. One that hardly any of these series shows is as `usual`."""
    each = []
    for column, mean in zip(table.T, usual, strict=True):
        values = column[~np.isnan(column)]
        values = values if len(values) >= min(crowd.FEWEST, len(table)) else np.array([mean])
        slices = crowd.slices(values, crowd.groups(values[:, None]))
        each.append(slices[:, np.argsort(slices[1], kind="stable")])
    most = max(one.shape[1] for one in each)
    return np.stack([np.pad(one, ((0, 0), (0, most - one.shape[1]))) for one in each], axis=2)


def _effect(table: np.ndarray, code: np.ndarray, count: int, private: bool) -> np.ndarray:
    """The means of each code around the overall mean, shrunk by how far chance explains them."""
    whole, total = group_mean(table, np.zeros_like(code), 1)
    means, seen = group_mean(table - whole, code, count)
    free = np.maximum(total - (seen > 0).sum(0), 1)
    within = np.nansum((table - whole - means[code]) ** 2, axis=0) / free
    between = (seen * means**2).sum(0) / np.maximum((seen > 0).sum(0) - 1, 1)
    return means * (seen > private) * (1 - _CLEAR_F * within / np.maximum(between, 1e-200)).clip(0)
