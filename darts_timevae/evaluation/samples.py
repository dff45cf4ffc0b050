"""What a score compares: real with synthetic windows, and for reference real with real ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from darts_timevae.evaluation.inputs import Inputs
from darts_timevae.evaluation.windows import Windows

Device = str | torch.device | None

_N_SPLITS = 24  # Enough to know the scatter of a reference within a sixth.
# Fewer blocks allow too few distinct splits, and more would be too short to be unrelated.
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
class Comparison:
    """All that a score may read: the series, all their windows, and samples of those, scaled."""

    series: Inputs
    all_real: Windows
    all_synthetic: Windows
    real: Sample
    synthetic: Sample
    splits: list[Split]
    seed: int
    device: Device

    @classmethod
    def draw(
        cls,
        series: Inputs,
        real: Windows,
        synthetic: Windows,
        max_windows: int,
        seed: int,
        device: Device,
    ) -> "Comparison":
        """Sample at most `max_windows` of each side, and split the real sample in many ways."""
        rng = np.random.default_rng(seed)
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
        return cls(series, real, synthetic, *samples, splits, seed, device)

    def rng(self) -> np.random.Generator:
        """Each score starts afresh, so that it does not depend on which others are measured."""
        return np.random.default_rng([self.seed, 1])

    @cached_property
    def real_halves(self) -> tuple[Sample, Sample]:
        """The most even split, for scores that are too costly to repeat on all of them."""
        split = max(self.splits, key=lambda split: min(map(len, split)))
        return self.real.take(split.real), self.real.take(split.stand_in)


def pick_device(device: Device) -> torch.device:
    """Return `device`, or by default one GPU if there is one and else the CPU."""
    return torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))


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
