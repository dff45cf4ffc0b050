"""Does any one real series have a near copy among the synthetic ones?

A stretch of a synthetic series is a near copy if one real series lies far nearer to it than all
others do. How far is far depends on the data: smooth series have few ways to differ, so close
matches are common, while noisy ones never match by chance. The spacing of the next nearest real
series shows which is the case.
"""

from collections.abc import Callable

import numpy as np
from scipy.signal import detrend

from darts_timevae.evaluation.samples import Comparison
from darts_timevae.evaluation.search import affordable, nearest_groups
from darts_timevae.evaluation.verdicts import COPIED, NEW, Score
from darts_timevae.evaluation.windows import Windows, filled, standardised, step_shapes

MIN_STEPS = 8  # Shorter stretches match by chance.
_MAX_STEPS = 128  # Longer ones cost more and tell no more.
_MIN_NEIGHBOURS = 5  # Fewer show no spacing.
_CHANCE = 0.02  # Matches this close that unrelated series would give, in a whole search.
# A copy's distance over that to the next real series. A total and its main part share a shape
# without being copies, so shapes must be nearer than values.
_SHAPE_RATIO, _VALUE_RATIO = 0.15, 0.25
_READ_BACK = 0.03  # Values count as repeated within this share of their size.
_ROUNDING = 1e-6  # Of the size of a stretch, as float32 leaves it.
_TINY = 1e-12  # Keeps the distances between flat stretches from being 0.

Matches = list[tuple[int, int, float]]


def near_copies(pair: Comparison) -> Score:
    """Count the real series with a near copy, and for reference those with one among the real."""
    real, synthetic = filled(pair.series.real.values), filled(pair.series.synthetic.values)
    origin = pair.series.unit.low / pair.series.unit.span
    peak = np.median([np.abs(np.nan_to_num(values + origin)).max(axis=0) for values in real], 0)

    def in_logs(windows: np.ndarray) -> np.ndarray:
        # Near zero it is linear, so that zeros and negative values are allowed.
        return np.arcsinh((windows + origin) / np.where(peak > 0, peak, 1))

    is_panel = len(real) >= _MIN_NEIGHBOURS
    found: Matches = []
    twins, checked, notes = set[int](), set[int](), set[str]()
    for length in _lengths(real, synthetic):
        known, new = Windows.cut(real, length), Windows.cut(synthetic, length).tiles()
        if not affordable(known, len(new) + len(real)):
            known, new = (known[known.ends], new[new.ends]) if is_panel else (known.tiles(), new)
            notes.add("With so much data, only near copies that start or end alike were sought.")
        # A few long series are told apart from their own other stretches.
        groups = known.owners if is_panel else known.starts // length
        if len(np.unique(groups)) < _MIN_NEIGHBOURS or len(new) == 0:
            continue
        checked.update(known.owners.tolist())
        found += _matches(new, known, groups, in_logs)
        if is_panel:
            own = known[known.ends]
            twins.update(i for i, _, _ in _matches(own, known, groups, in_logs, own.owners))
    if not checked:
        needed = f"{_MIN_NEIGHBOURS} real series or stretches of {MIN_STEPS} steps or more"
        return Score(obstacle=f"it needs {needed}, and synthetic series as long")
    nearest = {match[0]: match for match in sorted(found, key=lambda match: -match[2])}
    exposed = sorted(nearest.values(), key=lambda match: match[2])
    if skipped := len(real) - len(checked):
        notes.add(f"Too short or empty to check for near copies: {skipped:,} of the real series.")
    if exposed:
        pairs = ", ".join(f"real[{i}] in synthetic[{j}]" for i, j, _ in exposed[:3])
        notes.add(f"Near copies, nearest first: {pairs}{', and more' * (len(exposed) > 3)}.")
    if exposed and twins:
        notes.add("Some real series repeat each other too, so unseen ones could have near copies.")
    verdict, reference = COPIED if exposed else NEW, len(twins) if is_panel else np.nan
    return Score(float(len(exposed)), reference, 0.0, verdict, notes=sorted(notes), exposed=exposed)


def _lengths(real: list[np.ndarray], synthetic: list[np.ndarray]) -> list[int]:
    """Lengths at which every series is compared over at least half of what it could be."""
    own, other = (np.array([len(values) for values in side]) for side in (real, synthetic))
    room = own.max() if len(own) >= _MIN_NEIGHBOURS else own.sum() // (2 * _MIN_NEIGHBOURS)
    lengths: list[int] = []
    for length in np.unique(np.append(own, other).clip(0, min(room, other.max(), _MAX_STEPS))):
        if length >= (2 * lengths[-1] if lengths else MIN_STEPS):
            lengths.append(int(length))
    return lengths


def _matches(
    new: Windows,
    known: Windows,
    groups: np.ndarray,
    in_logs: Callable[[np.ndarray], np.ndarray],
    own_groups: np.ndarray | None = None,
) -> Matches:
    """Find near copies in steps and in swings, at any level and scale, and in plain values."""
    queries, library = new.values().astype(float), known.values().astype(float)
    names, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    own = None if own_groups is None else np.searchsorted(names, own_groups)
    # A few spikes look alike in any two series, unless their heights agree too.
    steps = np.abs(np.diff(queries, axis=1)).reshape(len(queries), -1)
    varied = steps.sum(axis=1) ** 2 > min(MIN_STEPS, steps.shape[1] / 3) * np.square(steps).sum(1)
    # So does the rounding that is left of two straight lines.
    varied &= (np.diff(queries, axis=1).std(1) > _ROUNDING * np.abs(queries).max(1)).any(axis=1)
    # Two outliers of about the same size are both far from the rest, yet no copies. Tanh says how
    # far a value moves in logs when it changes by a share of itself.
    sizes = np.sqrt(np.square(np.tanh(in_logs(queries))).sum(axis=(1, 2)))
    matches: Matches = []
    resolution = _resolution(queries)
    for view, limit, reach in (
        (step_shapes, _SHAPE_RATIO, np.where(varied, np.inf, 0)),
        (_swings, _SHAPE_RATIO, np.where(varied, np.inf, 0)),
        (in_logs, _VALUE_RATIO, _READ_BACK * sizes * steps.any(axis=1)),
    ):
        least = np.maximum(resolution * _movement(shown := view(queries)), _TINY)
        rows, nearest, distances = nearest_groups(shown, view(library), groups, own, least, limit)
        ratios, chances = _standing_out(np.maximum(distances, least[rows, None]))
        near = (ratios < limit) & (chances * len(shown) < _CHANCE) & (distances[:, 0] < reach[rows])
        copied, copies = known.owners[firsts[nearest[near]]], new.owners[rows[near]]
        matches += zip(copied.tolist(), copies.tolist(), ratios[near].tolist(), strict=True)
    return matches


def _swings(windows: np.ndarray) -> np.ndarray:
    """Jitter drowns the steps of a smooth series, but not its swings around a straight line."""
    return standardised(detrend(windows - windows[:, :1], axis=1))


def _standing_out(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest of sorted `distances` over the next, and the chance of so low a ratio.

    Among unrelated points, ``j * log(d[j + 1] / d[j])`` is exponential with the same mean for each
    j, whatever the dimension of the data. So the first of them over the others follows an F law.
    """
    spacings = np.diff(np.log(distances)) * np.arange(1, distances.shape[1])
    others = spacings[:, 1:].sum(axis=1) + _ROUNDING
    chances = (others / (others + spacings[:, 0])) ** (spacings.shape[1] - 1)
    # Far neighbours crowd together where the data ends. The mean second spacing of all is local.
    chances = np.maximum(chances, np.exp(-spacings[:, 0] / (spacings[:, 1].mean() + _ROUNDING)))
    return distances[:, 0] / distances[:, 1], chances


def _resolution(windows: np.ndarray) -> np.ndarray:
    """The smallest distance that means anything, as a share of each window's movement.

    Small counts match exactly by chance, so for them it is half a unit, as in rounding.
    """
    rows = np.sort(windows.reshape(len(windows), -1), axis=1)
    rounding, gaps = _ROUNDING * np.linalg.norm(rows, axis=1), np.diff(rows)
    ties = gaps <= rounding[:, None]
    units = np.where(ties, 1, gaps).min(axis=1)
    least = np.where(ties.mean(axis=1) > 0.5, units / 2, rounding)
    return least / np.maximum(_movement(windows), _TINY)


def _movement(windows: np.ndarray) -> np.ndarray:
    return np.sqrt(windows.var(axis=1).sum(axis=1) * windows.shape[1])
