"""What a score compares: real with synthetic windows, and for reference real with real ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from darts_timevae.evaluation.windows import Windows

_N_SPLITS = 24
_MIN_BLOCKS, _MAX_BLOCKS = 6, 40


class Sample(NamedTuple):
    """Some windows with their values gathered, and with the gaps of both sides interpolated."""

    windows: Windows
    values: np.ndarray

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(self.windows[rows], self.values[rows])


class Split(NamedTuple):
    """Rows of the real sample that play each side in a comparison of real with real."""

    real: np.ndarray
    stand_in: np.ndarray


@dataclass(frozen=True, eq=False)
class Pair:
    """Scaled windows of both sides: all of them, and the samples that most scores work on."""

    components: list[str]
    all_real: Windows
    all_synthetic: Windows
    real: Sample
    synthetic: Sample
    splits: list[Split]

    @classmethod
    def draw(
        cls,
        components: list[str],
        real: Windows,
        synthetic: Windows,
        max_windows: int,
        rng: np.random.Generator,
    ) -> "Pair":
        """Sample at most `max_windows` of each side, and split the real sample in many ways."""
        first, second = (
            side[sample_rows(len(side), max_windows, rng)] for side in (real, synthetic)
        )
        blocks = _blocks(first)
        n_blocks = blocks.max() + 1
        # The stand-in is no larger than the synthetic sample, so that luck sways it as much.
        worth = int(n_blocks * second.n_independent / first.n_independent)
        n_chosen = min(n_blocks // 2, max(len(np.unique(second.owners)), worth))
        splits = []
        for _ in range(_N_SPLITS):
            chosen = np.isin(blocks, rng.choice(n_blocks, n_chosen, replace=False))
            rows = np.flatnonzero(chosen)
            splits.append(
                Split(np.flatnonzero(~chosen), rows[sample_rows(len(rows), len(second), rng)])
            )
        samples = (
            Sample(first, first.with_gaps_of(second, rng)),
            Sample(second, second.with_gaps_of(first, rng)),
        )
        return cls(components, real, synthetic, *samples, splits)

    @cached_property
    def real_halves(self) -> tuple[Sample, Sample]:
        """The most even split, for scores that are too costly to repeat on all of them."""
        split = max(self.splits, key=lambda split: min(map(len, split)))
        return self.real.take(split.real), self.real.take(split.stand_in)


def sample_rows(n_rows: int, limit: int, rng: np.random.Generator) -> np.ndarray:
    """Return at most `limit` distinct row numbers, in order."""
    return np.sort(rng.choice(n_rows, min(n_rows, limit), replace=False))


def _blocks(windows: Windows) -> np.ndarray:
    """Number the parts that a split keeps whole: the series of a panel, or stretches of time."""
    _, owners, counts = np.unique(windows.owners, return_inverse=True, return_counts=True)
    if counts.max() * _MIN_BLOCKS <= len(windows):
        return owners
    n_blocks = int(np.clip(windows.n_independent // 2, _MIN_BLOCKS, _MAX_BLOCKS))
    return np.arange(len(windows)) * min(n_blocks, len(windows)) // len(windows)
