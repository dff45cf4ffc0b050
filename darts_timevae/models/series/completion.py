"""Values that a series does not show: those in its gaps, and those after its end."""

from collections.abc import Iterator

import numpy as np
import torch

from darts_timevae.data.panel import Panel
from darts_timevae.models.series.echo import echo
from darts_timevae.models.series.stretches import Stretch, conditioned
from darts_timevae.nn.series import SeriesVAE


def complete(
    network: SeriesVAE,
    panel: Panel,
    stretches: Iterator[Stretch],
    periods: list[float],
    rows: np.ndarray,
    white: np.ndarray | None,
) -> np.ndarray:
    """Return (path, row, component) values at `rows`, which hold all that the stretches want.

    `white` is standard normal, in that shape. Without it, the one path is the median.
    """
    values = panel.values
    paths = np.repeat(values[None, rows], 1 if white is None else len(white), axis=0)
    needed = (one for one in stretches if len(one.wanted))
    for batch, posterior in conditioned(network, values, needed, periods, by_wanted=True):
        wanted = np.stack([one.wanted for one in batch])
        cells = slice(None), rows.searchsorted(wanted), [[one.column] for one in batch]
        steps = torch.from_numpy(wanted - [[one.rows.start] for one in batch])
        if posterior is None:
            paths[cells] = [[values[one.known[0], one.column]] for one in batch]
            continue
        straight_on = (steps == posterior.times[:, -1:] + 1 + torch.arange(steps.shape[1])).all(1)
        if white is None and not straight_on.any():
            paths[cells] = posterior.median(steps).numpy()
            continue
        expected = echo(posterior.innovations(), steps.shape[1]) * straight_on[:, None]
        surprises = expected[None] if white is None else expected + torch.from_numpy(white[cells])
        paths[cells] = posterior.draw(steps, surprises).numpy()
    return paths
