"""Values that a series does not show: those in its gaps, and those after its end."""

from collections.abc import Iterable

import numpy as np
import torch

from darts_timevae.data.panel import Panel
from darts_timevae.models.series.conditioning import Posterior
from darts_timevae.models.series.echo import echo
from darts_timevae.models.series.occurrence import is_sparse, sparse_paths
from darts_timevae.models.series.stretches import Stretch, conditioned
from darts_timevae.nn.series import SeriesVAE


def complete(
    network: SeriesVAE,
    panel: Panel,
    stretches: Iterable[Stretch],
    periods: list[float],
    places: np.ndarray,
    rows: np.ndarray,
    white: np.ndarray | None,
) -> np.ndarray:
    """Return (path, row, component) values at `rows`, which hold all that the stretches want.

    `white` is standard normal, in that shape. Without it, the one path is the median. `places` is
    each row's place in the shortest season.
    """
    values, dense = panel.values, []
    paths = np.repeat(values[None, rows], 1 if white is None else len(white), axis=0)
    for one in (one for one in stretches if len(one.wanted)):
        known, at = values[one.known, one.column], rows.searchsorted(one.wanted)
        if one.wanted[0] > one.known[-1] and is_sparse(known):
            scores = np.zeros((1, len(at))) if white is None else white[:, at, one.column]
            paths[:, at, one.column] = sparse_paths(
                known, places[np.append(one.known, one.wanted)], scores
            )
        else:
            dense.append(one)
    for batch, posterior in conditioned(network, values, dense, periods, by_wanted=True):
        wanted = np.stack([one.wanted for one in batch])
        cells = slice(None), rows.searchsorted(wanted), [[one.column] for one in batch]
        if posterior is None:
            paths[cells] = [[values[one.known[0], one.column]] for one in batch]
        else:
            steps = torch.from_numpy(wanted - [[one.rows.start] for one in batch])
            paths[cells] = _paths(posterior, steps, None if white is None else white[cells]).numpy()
    return paths


def _paths(posterior: Posterior, steps: torch.Tensor, white: np.ndarray | None) -> torch.Tensor:
    straight_on = (steps == posterior.times[:, -1:] + 1 + torch.arange(steps.shape[1])).all(1)
    if white is None and not straight_on.any():
        return posterior.median(steps)
    expected = echo(posterior.innovations(), steps.shape[1]) * straight_on[:, None]
    return posterior.draw(steps, expected[None] + (0 if white is None else torch.from_numpy(white)))
