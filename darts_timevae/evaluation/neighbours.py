"""Distances between the shapes of windows, from which novelty is measured."""

import numpy as np
import torch

from darts_timevae.evaluation.judges import Device, pick_device

MIN_NOVELTY = 0.9
# Shapes have unit length, so a distance this small is rounding.
ROUNDING = 1e-4


def step_spread(windows: np.ndarray) -> np.ndarray:
    """Return the standard deviation of each component's first differences, or 1 if it has none."""
    steps = np.diff(windows, axis=1)
    spread, size = steps.std(axis=(0, 1), dtype=float), np.abs(steps).mean(axis=(0, 1), dtype=float)
    # The steps of a counter differ only by rounding, and would drown every other component.
    return np.where(spread > 0.05 * size, spread, 1).astype(np.float32)


def window_shapes(windows: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return first differences over `spread`, flattened into rows of unit length."""
    shapes = (np.diff(windows, axis=1) / spread).reshape(len(windows), -1)
    norms = np.linalg.norm(shapes, axis=1, keepdims=True)
    return shapes / np.where(norms > 0, norms, 1)


def nearest_distances(
    queries: np.ndarray,
    library: np.ndarray,
    *,
    apart: tuple[np.ndarray, np.ndarray, int] | None = None,
    device: Device = None,
) -> np.ndarray:
    """Return the distance from each row of `queries` to the nearest row of `library`.

    `apart` holds the starts of both and the window length, to leave out overlapping pairs. The
    library's starts must be in order. A query that overlaps all of it is infinitely far away.
    """
    device = pick_device(device)
    rows, known = torch.as_tensor(queries, device=device), torch.as_tensor(library, device=device)
    squares = known.square().sum(dim=1)
    if apart is not None:
        own, others, length = apart
        lows = np.searchsorted(others, own - length, side="right")
        counts = np.searchsorted(others, own + length) - lows
    found = []
    size = max(1, 2**22 // len(known))
    for first in range(0, len(rows), size):
        part = slice(first, first + size)
        ranking = torch.addmm(squares, rows[part], known.T, alpha=-2)
        if apart is not None:
            row, offset = np.nonzero(np.arange(counts[part].max()) < counts[part, None])
            cells = torch.as_tensor(row * len(known) + lows[part][row] + offset, device=device)
            ranking.view(-1).index_fill_(0, cells, np.inf)
        best, nearest = ranking.min(dim=1)
        # The expanded square ranks well but cancels badly near zero, where copies lie.
        distances = (rows[part] - known[nearest]).norm(dim=1)
        found.append(distances.masked_fill(best.isinf(), np.inf))
    return torch.cat(found).cpu().numpy()


def novelty_ratio(distances: np.ndarray, real_distances: np.ndarray) -> float:
    """Return the ratio of the median finite distances, or NaN if the real one is no yardstick."""
    distances, real_distances = (d[np.isfinite(d)] for d in (distances, real_distances))
    if min(len(distances), len(real_distances)) == 0 or np.median(real_distances) < ROUNDING:
        return float("nan")
    return float(np.median(distances) / np.median(real_distances))
