"""The benchmark's four scores on all windows, with references that share their leaks."""

from collections.abc import Callable
from functools import partial

from darts_timevae.evaluation import protocol
from darts_timevae.evaluation.samples import Comparison
from darts_timevae.evaluation.scores.classifiers import graded_accuracy
from darts_timevae.evaluation.scores.novelty import novelty
from darts_timevae.evaluation.scores.predictive import graded_error
from darts_timevae.evaluation.verdicts import Score

_TOLERANCE = 0.03  # The published score is saturated, so small differences are all it shows.


def _accuracy(pair: Comparison, classify: Callable[..., float]) -> Score:
    real, synthetic = pair.all_real.values(), pair.all_synthetic.values()
    first = pair.rng().permutation(len(real)) < len(real) // 2
    score = classify(real, synthetic, random_state=pair.seed)
    return graded_accuracy(score, classify(real[first], real[~first], random_state=pair.seed), pair)


def _discriminative(pair: Comparison) -> Score:
    return _accuracy(pair, partial(protocol.discriminative_score, device=pair.device))


def _predictive(pair: Comparison) -> Score:
    if len(pair.series.components) == 1:
        return Score(obstacle="the published form needs two components")
    real, synthetic = pair.all_real.values(), pair.all_synthetic.values()
    error = partial(protocol.predictive_score, real, random_state=pair.seed, device=pair.device)
    return graded_error(error(synthetic), error(real), _TOLERANCE)


def _novelty(pair: Comparison) -> Score:
    sides, starts = (pair.all_real.values(), pair.all_synthetic.values()), pair.all_real.starts
    return novelty(pair, protocol.novelty_score(*sides, starts=starts, device=pair.device))


SCORES: dict[str, Callable[[Comparison], Score]] = {
    "discriminative": _discriminative,
    "predictive": _predictive,
    "texture": partial(_accuracy, classify=protocol.texture_score),
    "novelty": _novelty,
}
