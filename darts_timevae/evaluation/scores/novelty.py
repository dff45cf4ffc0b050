"""Are synthetic windows new? Their novelty, and the share of them that repeat real windows."""

from dataclasses import replace

import numpy as np
import torch

from darts_timevae.evaluation.samples import Comparison, Device, pick_device, sample_rows
from darts_timevae.evaluation.verdicts import COPIED, NEW, TOO_CLOSE, Score

MIN_NOVELTY = 0.9  # Fresh data scores about 1.
_LOWEST_LIMIT = 0.7  # The limit follows the scatter of real against real down to here.
_COPY_NOVELTY = 0.5  # Below it, windows are nearer to being copies than to being fresh.
_COPY_DISTANCE = 0.1  # Of the usual distance between real windows.
# The share of copies that passes beyond chance. A lone component has few shapes to choose from,
# so more of them match, and it is not judged at all if its real windows often repeat.
_SHARE, _COMPONENT_SHARE, _REPETITIVE = 0.05, 0.25, 0.02
_N_QUERIES = 500  # Enough for a median, and for a share within 1%.
_MIN_STEPS = 6  # Shapes of fewer steps match by chance.
_ROUNDING = 1e-4  # Shapes have unit length, so a distance this small is rounding.
_COUNTER = 0.05  # Steps that vary by less than this share of their size are those of a counter.
_CHUNK = 2**22  # Values held at once, which bounds memory.
_NO_YARDSTICK = "windows are flat or very short, or the real ones all overlap or repeat exactly"


def novelty(pair: Comparison, exact: float | None = None) -> Score:
    """Grade the novelty of a sample of windows, or an `exact` one measured on all of them."""
    rows, (synthetic,), (real,) = _distances(pair, [slice(None)])
    score = novelty_ratio(synthetic, real) if exact is None else exact
    if np.isnan(score):
        return Score(obstacle=_NO_YARDSTICK)
    in_stand_in = [np.isin(rows, split.stand_in) for split in pair.splits]
    chance = np.array([novelty_ratio(real[chosen], real[~chosen]) for chosen in in_stand_in])
    chance = chance[~np.isnan(chance)]
    reference = float(np.median(chance)) if len(chance) else np.nan
    limit = MIN_NOVELTY
    if exact is None and len(chance):
        limit = float(np.clip(1 - 2 * chance.std(), _LOWEST_LIMIT, MIN_NOVELTY))
    verdict = NEW if score >= limit else TOO_CLOSE if score >= _COPY_NOVELTY else COPIED
    return Score(score, reference, limit, verdict)


def copied_share(pair: Comparison) -> Score:
    """Grade the share of near-exact copies, which a median misses until they are a majority."""
    names = pair.series.components
    alone = [slice(i, i + 1) for i in range(len(names)) if len(names) > 1]
    _, all_synthetic, all_real = _distances(pair, [slice(None), *alone])
    whole = Score(obstacle=_NO_YARDSTICK)
    for row, (synthetic, real) in enumerate(zip(all_synthetic, all_real, strict=True)):
        usable = real[np.isfinite(real)]
        if len(usable) == 0 or np.median(usable) < _ROUNDING:
            continue
        radius = _COPY_DISTANCE * np.median(usable)
        share, reference = float(np.mean(synthetic < radius)), float(np.mean(usable < radius))
        luck = 3 * np.sqrt(reference / pair.synthetic.windows.n_independent)
        limit = 2 * reference + max(_COMPONENT_SHARE if row else _SHARE, float(luck))
        score = Score(share, reference, limit, COPIED if share > limit else NEW)
        if share > limit and (row == 0 or reference <= _REPETITIVE):
            return replace(score, component=names[row - 1] if row else "")
        if row == 0:
            whole = score
    return whole


def step_spread(windows: np.ndarray) -> np.ndarray:
    """Return the standard deviation of each component's first differences, or 1 if it has none."""
    steps = np.diff(windows, axis=1)
    spread, size = steps.std(axis=(0, 1), dtype=float), np.abs(steps).mean(axis=(0, 1), dtype=float)
    # The steps of a counter differ only by rounding, and would drown every other component.
    return np.where(spread > _COUNTER * size, spread, 1).astype(np.float32)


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
    size = max(1, _CHUNK // len(known))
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
    if min(len(distances), len(real_distances)) == 0 or np.median(real_distances) < _ROUNDING:
        return float("nan")
    return float(np.median(distances) / np.median(real_distances))


def _distances(pair: Comparison, views: list[slice]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sample each side, and measure to the nearest of all real windows in each view of components.

    Returns the real sample's rows, then (view, window) distances of the synthetic and real sample.
    A flat or very short window has no shape that could be copied, so it is infinitely far away.
    """
    rng, library, spread = pair.rng(), pair.all_real, step_spread(pair.real.values)
    rows = [sample_rows(len(side.windows), _N_QUERIES, rng) for side in (pair.real, pair.synthetic)]
    # Each window keeps its own gaps only: those of another would hide that it is a copy.
    real, synthetic = pair.real.windows[rows[0]], pair.synthetic.windows[rows[1]]
    values = np.concatenate([synthetic.values(), real.values()])
    queries = [window_shapes(values[..., view], spread[view]) for view in views]
    # Synthetic windows are placed before the line, where they overlap nothing.
    starts = np.concatenate([np.full(len(synthetic), -library.length), real.starts])
    nearest = np.full((len(views), len(values)), np.inf)
    size = max(1, _CHUNK // values[0].size)
    for first in range(0, len(library), size):
        chunk = library[first : first + size]
        known, apart = chunk.values(), (starts, chunk.starts, library.length)
        for row, view in enumerate(views):
            shapes = window_shapes(known[..., view], spread[view])
            found = nearest_distances(queries[row], shapes, apart=apart, device=pair.device)
            nearest[row] = np.minimum(nearest[row], found)
    telling = [shapes.any(axis=1) & (shapes.shape[1] >= _MIN_STEPS) for shapes in queries]
    nearest[~np.array(telling)] = np.inf
    return rows[0], nearest[:, : len(synthetic)], nearest[:, len(synthetic) :]
