"""Are synthetic windows new? Their novelty, and the share of them that repeat real windows."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from darts_timevae.evaluation.findings import COPIED, NEW, TOO_CLOSE, Finding
from darts_timevae.evaluation.judges import Device
from darts_timevae.evaluation.neighbours import (
    MIN_NOVELTY,
    ROUNDING,
    nearest_distances,
    novelty_ratio,
    step_spread,
    window_shapes,
)
from darts_timevae.evaluation.pairs import Pair, sample_rows

_N_QUERIES = 500
_COPY_NOVELTY = 0.5
_COPY_DISTANCE = 0.1
_MIN_STEPS = 6
_CHUNK_VALUES = 2**22


class Neighbours:
    """Distances from a sample of each side to the nearest of all real windows.

    Rows are the whole window, then each component alone. A flat window has no shape that could be
    copied, and shapes of very few steps match by chance, so the distances of both are infinite.
    """

    def __init__(self, pair: Pair, rng: np.random.Generator, device: Device) -> None:
        self._pair, self._device = pair, device
        self._real_rows, self._synthetic_rows = (
            sample_rows(len(side.windows), _N_QUERIES, rng) for side in (pair.real, pair.synthetic)
        )

    def novelty(self, exact: float | None = None) -> Finding:
        """Grade the novelty of the sample, or an `exact` one measured on all windows."""
        synthetic, real = (distances[0] for distances in self._distances)
        score = novelty_ratio(synthetic, real) if exact is None else exact
        if np.isnan(score):
            return Finding.not_measurable()
        in_stand_in = [np.isin(self._real_rows, split.stand_in) for split in self._pair.splits]
        chance = np.array([novelty_ratio(real[rows], real[~rows]) for rows in in_stand_in])
        chance = chance[~np.isnan(chance)]
        reference = float(np.median(chance)) if len(chance) else np.nan
        limit = MIN_NOVELTY
        if exact is None and len(chance):
            limit = float(np.clip(1 - 2 * chance.std(), 0.7, MIN_NOVELTY))
        verdict = NEW if score >= limit else TOO_CLOSE if score >= _COPY_NOVELTY else COPIED
        return Finding(score, reference, limit, verdict)

    def copied_share(self) -> Finding:
        """Grade the share of near-exact copies, which a median misses until they are a majority."""
        findings = []
        for row, (synthetic, real) in enumerate(zip(*self._distances, strict=True)):
            usable = real[np.isfinite(real)]
            if len(usable) == 0 or np.median(usable) < ROUNDING:
                continue
            radius = _COPY_DISTANCE * np.median(usable)
            share, reference = float(np.mean(synthetic < radius)), float(np.mean(usable < radius))
            # One component has few shapes to choose from, so more of them match by chance.
            if row > 0 and reference > 0.02:
                continue
            luck = 3 * np.sqrt(reference / self._pair.synthetic.windows.n_independent)
            limit = 2 * reference + max(0.25 if row > 0 else 0.05, float(luck))
            finding = Finding(share, reference, limit, COPIED if share > limit else NEW)
            if row == 0:
                findings.append(finding)
            elif finding.verdict == COPIED:
                findings.append(replace(finding, component=self._pair.components[row - 1]))
        copied = [finding for finding in findings if finding.verdict == COPIED]
        return (copied or findings or [Finding.not_measurable()])[0]

    @cached_property
    def _distances(self) -> tuple[np.ndarray, np.ndarray]:
        pair, library = self._pair, self._pair.all_real
        # Each window keeps its own gaps only: those of another would hide that it is a copy.
        real = pair.real.windows[self._real_rows]
        synthetic = pair.synthetic.windows[self._synthetic_rows]
        spread, n_components = step_spread(pair.real.values), len(pair.components)
        views = [slice(None)]
        if n_components > 1:
            views += [slice(i, i + 1) for i in range(n_components)]
        values = np.concatenate([synthetic.values(), real.values()])
        queries = [window_shapes(values[..., view], spread[view]) for view in views]
        # Synthetic windows are placed before the line, where they overlap nothing.
        starts = np.concatenate([np.full(len(synthetic), -library.length), real.starts])
        nearest = np.full((len(views), len(values)), np.inf)
        size = max(1, _CHUNK_VALUES // (library.length * n_components))
        for first in range(0, len(library), size):
            chunk = library[first : first + size]
            known, apart = chunk.values(), (starts, chunk.starts, library.length)
            for row, view in enumerate(views):
                shapes = window_shapes(known[..., view], spread[view])
                found = nearest_distances(queries[row], shapes, apart=apart, device=self._device)
                nearest[row] = np.minimum(nearest[row], found)
        telling = [shapes.any(axis=1) & (shapes.shape[1] >= _MIN_STEPS) for shapes in queries]
        nearest[~np.array(telling)] = np.inf
        return nearest[:, : len(synthetic)], nearest[:, len(synthetic) :]
