"""The predictive score: does a forecaster learn as much from synthetic windows as from real?"""

from darts_timevae.evaluation.next_step import scaled_next_step_score
from darts_timevae.evaluation.samples import Comparison, sample_rows
from darts_timevae.evaluation.verdicts import Score, graded

_N_TEST_WINDOWS = 300  # Darts forecasts each on its own, which is slow.
_TOLERANCE = 0.15  # The reference comes from one split and one short training, so it is rough.
_SMALLEST_MARGIN = 0.002  # Where forecasts are nearly perfect, a ratio of errors is all noise.
_FAR = 1.5  # Half as much error again is plainly a worse forecaster.


def predictive(pair: Comparison) -> Score:
    """Train on each of the synthetic windows and a real half, and test on the other half."""
    rest, stand_in = pair.real_halves
    unseen = ~rest.windows.overlaps(stand_in.windows)
    test = rest.values[unseen] if unseen.any() else rest.values
    test = test[sample_rows(len(test), _N_TEST_WINDOWS, pair.rng())]
    score, reference = (scaled_next_step_score(test, s.values) for s in (pair.synthetic, stand_in))
    return graded_error(score, reference, _TOLERANCE)


def graded_error(score: float, reference: float, tolerance: float) -> Score:
    """Grade a forecast error, which may exceed `reference` by the share `tolerance`."""
    margin = max(tolerance * reference, _SMALLEST_MARGIN)
    return graded(score, reference, reference + margin, far=_FAR * reference + margin)
