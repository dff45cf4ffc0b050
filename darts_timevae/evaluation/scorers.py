"""The scores of a report, and how each protocol measures them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from darts_timevae.evaluation import classifiers, gaps, protocol
from darts_timevae.evaluation.copying import Neighbours
from darts_timevae.evaluation.findings import Finding
from darts_timevae.evaluation.judges import Device
from darts_timevae.evaluation.next_step import scaled_next_step_score
from darts_timevae.evaluation.pairs import Pair, sample_rows

_N_FORECAST_WINDOWS = 300


class Description(NamedTuple):
    """What a score means, and what can keep it from being measured."""

    meaning: str
    obstacle: str = ""


_NO_YARDSTICK = "windows are flat or very short, or the real ones all overlap or repeat exactly"

SCORES = {
    "discriminative": Description("Accuracy above chance of a GRU that tells the two apart."),
    "predictive": Description(
        "One-step error on real data of a forecaster trained on synthetic data.",
        "the published form needs two components",
    ),
    "texture": Description("Accuracy above chance of trees that look at roughness and repeats."),
    "distribution": Description("Gap between the values, or the steps, in units of their spread."),
    "autocorrelation": Description("Largest gap in autocorrelation, up to half a window."),
    "cross_correlation": Description(
        "Largest gap in the correlation of two components.", "there is only one component"
    ),
    "novelty": Description(
        "Distance to the nearest real window: 0 for copies, about 1 for new data.", _NO_YARDSTICK
    ),
    "copied_share": Description("Share of windows that all but repeat a real one.", _NO_YARDSTICK),
}


class Scorer:
    """The default protocol, with one method for each name in `SCORES`."""

    def __init__(self, pair: Pair, seed: int, device: Device) -> None:
        self.pair, self.seed, self.device = pair, seed, device

    def discriminative(self) -> Finding:
        return classifiers.discriminative(self.pair, self._rng(), self.device)

    def predictive(self) -> Finding:
        rest, stand_in = self.pair.real_halves
        unseen = ~rest.windows.overlaps(stand_in.windows)
        test = rest.values[unseen] if unseen.any() else rest.values
        test = test[sample_rows(len(test), _N_FORECAST_WINDOWS, self._rng())]
        score, reference = (
            scaled_next_step_score(test, side.values) for side in (self.pair.synthetic, stand_in)
        )
        return _error_finding(score, reference, tolerance=0.15)

    def texture(self) -> Finding:
        return classifiers.texture(self.pair, self._rng())

    def distribution(self) -> Finding:
        return gaps.distribution_gap(self.pair)

    def autocorrelation(self) -> Finding:
        return gaps.autocorrelation_gap(self.pair)

    def cross_correlation(self) -> Finding:
        return gaps.cross_correlation_gap(self.pair)

    def novelty(self) -> Finding:
        return self._neighbours.novelty()

    def copied_share(self) -> Finding:
        return self._neighbours.copied_share()

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.pair, self._rng(), self.device)

    def _rng(self) -> np.random.Generator:
        """Each score starts afresh, so that it does not depend on which others are measured."""
        return np.random.default_rng([self.seed, 1])


class PaperScorer(Scorer):
    """The benchmark's four scores on all windows, with references that share their leaks."""

    def discriminative(self) -> Finding:
        score, reference = (
            protocol.discriminative_score(*both, random_state=self.seed, device=self.device)
            for both in (self._sides, self._random_halves())
        )
        return classifiers.classifier_finding(score, reference, self.pair)

    def predictive(self) -> Finding:
        real, synthetic = self._sides
        if real.shape[2] == 1:
            return Finding.not_measurable()
        score, reference = (
            protocol.predictive_score(real, train, random_state=self.seed, device=self.device)
            for train in (synthetic, real)
        )
        return _error_finding(score, reference, tolerance=0.03)

    def texture(self) -> Finding:
        score, reference = (
            protocol.texture_score(*both, random_state=self.seed)
            for both in (self._sides, self._random_halves())
        )
        return classifiers.classifier_finding(score, reference, self.pair)

    def novelty(self) -> Finding:
        starts = self.pair.all_real.starts
        exact = protocol.novelty_score(*self._sides, starts=starts, device=self.device)
        return self._neighbours.novelty(exact)

    @cached_property
    def _sides(self) -> tuple[np.ndarray, np.ndarray]:
        return self.pair.all_real.values(), self.pair.all_synthetic.values()

    def _random_halves(self) -> tuple[np.ndarray, np.ndarray]:
        real = self._sides[0]
        first = self._rng().permutation(len(real)) < len(real) // 2
        return real[first], real[~first]


def _error_finding(score: float, reference: float, *, tolerance: float) -> Finding:
    # Where forecasts are nearly perfect, a ratio of errors is all noise.
    margin = max(tolerance * reference, 0.002)
    return Finding.graded(score, reference, reference + margin, far=1.5 * reference + margin)
