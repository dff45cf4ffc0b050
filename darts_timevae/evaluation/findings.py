"""One score with its reference and verdict, and the verdict on all of them together."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

LIKE_REAL, SLIGHTLY_OFF, DIFFERENT = "like real", "slightly off", "different"
NEW, TOO_CLOSE, COPIED = "new", "too close", "copied"
NOT_MEASURABLE = "not measurable"

# Classifiers seize on any flaw, however small, so they alone do not make samples unrealistic.
_CLASSIFIERS = ("discriminative", "texture")


@dataclass(frozen=True, eq=False)
class Finding:
    """A row of the report. `by_component` holds each component's gap over its own limit."""

    score: float
    reference: float
    limit: float
    verdict: str
    component: str = ""
    by_component: np.ndarray | None = field(default=None, repr=False)

    @classmethod
    def graded(
        cls, score: float, reference: float, limit: float, *, far: float, component: str = ""
    ) -> "Finding":
        """Grade a score for which lower is better. Beyond `far` it is plainly different."""
        verdict = grade(score, limit, far)
        return cls(score, reference, limit, verdict, "" if verdict == LIKE_REAL else component)

    @classmethod
    def not_measurable(cls) -> "Finding":
        return cls(np.nan, np.nan, np.nan, NOT_MEASURABLE)


def grade(score: float, limit: float, far: float) -> str:
    """Put a score for which lower is better into words."""
    return LIKE_REAL if score <= limit else SLIGHTLY_OFF if score <= far else DIFFERENT


def overall_verdict(findings: Mapping[str, Finding]) -> tuple[str, str]:
    """Return the verdict and a sentence that explains it."""

    def named(*verdicts: str, leave_out: tuple[str, ...] = ()) -> str:
        return ", ".join(
            f"{name} (component '{finding.component}')" if finding.component else name
            for name, finding in findings.items()
            if finding.verdict in verdicts and name not in leave_out
        )

    if names := named(COPIED):
        return (
            "copies",
            f"Synthetic windows repeat real ones, so no other score counts: see {names}.",
        )
    if names := named(DIFFERENT, leave_out=_CLASSIFIERS):
        return "unrealistic", f"The synthetic data plainly differs from the real data in {names}."
    if named(TOO_CLOSE):
        return "too close", (
            "Synthetic windows lie nearer to real ones than unseen real data would. They may be "
            "smoothed or lightly altered copies, which flatters the other scores."
        )
    if names := named(DIFFERENT, SLIGHTLY_OFF):
        return "distinguishable", f"The synthetic data can be told from real data by {names}."
    if not named(LIKE_REAL):
        return "undecided", "No score of resemblance was measured."
    if not named(NEW):
        return "realistic", "No score tells the two apart, but copying has not been ruled out."
    return "realistic", "No score tells the synthetic data from real data, and it is no copy."
