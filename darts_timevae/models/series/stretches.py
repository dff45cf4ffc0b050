"""Cutting the components of a panel into stretches, and conditioning on many of them at once.

Conditioning is cubic in the number of points, so a long series is read in overlapping stretches.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch

from darts_timevae.data.panel import Panel
from darts_timevae.models.series.conditioning import Posterior
from darts_timevae.nn.series import SeriesVAE

WHOLE = 512
"""So many observed points are read as one stretch, and a forecast reads no more."""
_SHORTEST, _CYCLES = 128, 8  # The points and cycles that a stretch needs to show its character
_CELLS_AT_ONCE = 1_500_000  # Of covariance matrices, which bounds the memory of a batch


class Stretch(NamedTuple):
    series: int
    column: int
    known: np.ndarray  # The observed rows of the panel
    rows: slice  # The rows that it speaks for, observed or not
    wanted: np.ndarray  # The unobserved ones that it alone completes

    @property
    def fade(self) -> np.ndarray:
        """A weight for each row, which falls toward the ends, where the stretch knows least."""
        rising = np.arange(1.0, self.rows.stop - self.rows.start + 1)
        return np.minimum(rising, rising[::-1]) ** 3


def size_for(period: float) -> int:
    """The points in a stretch that shows a season of that length well."""
    return int(np.clip(_CYCLES * period, _SHORTEST, WHOLE))


def covering(panel: Panel, size: int) -> Iterator[Stretch]:
    """Stretches that cover every row, overlapping by at least a quarter."""
    for series, column, rows, known, missing in _tracks(panel):
        if len(known) <= WHOLE:
            yield Stretch(series, column, known, rows, missing)
            continue
        count = -(-4 * (len(known) - size) // (3 * size)) + 1
        firsts = np.linspace(0, len(known) - size, count).round().astype(int)
        starts, stops = known[firsts], known[firsts + size - 1] + 1
        starts[0], stops[-1] = rows.start, rows.stop
        # Borders are observed rows, so each gap is drawn whole by one stretch.
        borders = known[(firsts[1:] + firsts[:-1] + size) // 2]
        gaps = np.split(missing, missing.searchsorted(borders))
        for first, start, stop, wanted in zip(firsts, starts, stops, gaps, strict=True):
            yield Stretch(series, column, known[first:][:size], slice(start, stop), wanted)


def latest(panel: Panel, n: int) -> Iterator[Stretch]:
    """For each component, the stretch that completes its last `n` rows."""
    for series, column, rows, known, _ in _tracks(panel):
        known, wanted = known[-WHOLE:], np.arange(rows.stop - n, rows.stop)
        yield Stretch(series, column, known, slice(known[0], rows.stop), wanted)


def conditioned(
    network: SeriesVAE,
    values: np.ndarray,
    stretches: Iterable[Stretch],
    periods: list[float],
    by_wanted: bool = False,
) -> Iterator[tuple[list[Stretch], Posterior | None]]:
    """Yield batches of like stretches and their posterior, which is None if they are constant."""
    groups = defaultdict(list)
    for one in stretches:
        known, span = values[one.known, one.column], int(one.rows.stop - one.rows.start)
        # What varies less than this is rounding, as when a covariate explains everything.
        varies = known.max() - known.min() > 1e-15 * abs(known[0])
        groups[len(known) * varies, span.bit_length(), len(one.wanted) * by_wanted].append(one)
    for (count, bits, wanted), group in groups.items():
        size = max(_CELLS_AT_ONCE // max((count + wanted) ** 2, 16 << bits), 1)
        for batch in (group[start : start + size] for start in range(0, len(group), size)):
            yield batch, _posterior(network, values, batch, periods) if count else None


def _posterior(
    network: SeriesVAE, values: np.ndarray, batch: list[Stretch], periods: list[float]
) -> Posterior:
    known = np.stack([values[one.known, one.column] for one in batch])
    times = np.stack([one.known - one.rows.start for one in batch])
    span = max(int(one.rows.stop - one.rows.start) for one in batch)
    return Posterior(network, torch.from_numpy(known), torch.from_numpy(times), span, periods)


def _tracks(panel: Panel) -> Iterator[tuple[int, int, slice, np.ndarray, np.ndarray]]:
    """Each component of each series, with its rows and those that are observed and missing."""
    gaps = np.isnan(panel.values.T)
    for series in range(len(panel)):
        rows = panel.rows(series)
        every = np.arange(rows.start, rows.stop)
        for column, gap in enumerate(gaps[:, rows]):
            yield series, column, rows, every[~gap], every[gap]
