"""One score with its reference and verdict, and the verdict on all of them together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

LIKE_REAL, SLIGHTLY_OFF, DIFFERENT = "like real", "slightly off", "different"
NEW, TOO_CLOSE, COPIED = "new", "too close", "copied"
NOT_MEASURABLE = "not measurable"

# Standard deviations of chance that a gap may reach: many, since a report tests many gaps.
DEVIATIONS = 3.5
# With plenty of data even trivial gaps exceed chance, so no limit is tighter than this.
SMALLEST_LIMIT = 0.1
FAR = 2  # Beyond this many limits, no reading of the limit would excuse a gap.
# Classifiers seize on any flaw, however small, so they alone do not make samples unrealistic.
_CLASSIFIERS = ("discriminative", "texture")


@dataclass(frozen=True, eq=False)
class Score:
    """A row of the report. `by_component` holds each component's gap over its own limit."""

    score: float = np.nan
    reference: float = np.nan
    limit: float = np.nan
    verdict: str = NOT_MEASURABLE
    component: str = ""
    by_component: np.ndarray | None = None
    obstacle: str = ""
    """Why it is not measurable."""
    notes: Sequence[str] = ()
    exposed: Sequence[tuple[int, int, float]] = ()
    """For each real series with a near copy: its position, the copy's, and their distance."""


def graded(score: float, reference: float, limit: float, *, far: float) -> Score:
    """Grade a score for which lower is better. Beyond `far` it is plainly different."""
    verdict = LIKE_REAL if score <= limit else SLIGHTLY_OFF if score <= far else DIFFERENT
    return Score(float(score), float(reference), float(limit), verdict)


def worst_gap(
    gaps: np.ndarray, references: np.ndarray, limits: np.ndarray, components: list[str]
) -> Score:
    """Grade (aspect, component) gaps by the largest among those with the worst verdict."""
    severity = (gaps > limits).astype(int) + (gaps > FAR * limits)
    worst = np.unravel_index(np.where(severity == severity.max(), gaps, -1).argmax(), gaps.shape)
    return replace(
        graded(gaps[worst], references[worst], limits[worst], far=FAR * limits[worst]),
        component=components[worst[1]] if severity.any() else "",
        by_component=(gaps / limits).max(axis=0),
    )


def overall_verdict(scores: Mapping[str, Score]) -> tuple[str, str]:
    """Return the verdict and a sentence that explains it."""

    def named(*verdicts: str, leave_out: tuple[str, ...] = ()) -> str:
        return ", ".join(
            f"{name} (component '{score.component}')" if score.component else name
            for name, score in scores.items()
            if score.verdict in verdicts and name not in leave_out
        )

    if names := named(COPIED):
        return (
            "copies",
            f"Synthetic series repeat real ones, so no other score counts: see {names}.",
        )
    if names := named(DIFFERENT, leave_out=_CLASSIFIERS):
        return "unrealistic", f"The synthetic data plainly differs from the real data in {names}."
    if names := named(TOO_CLOSE):
        return "too close", (
            f"Synthetic series lie nearer to the real ones than unseen data would: see {names}. "
            "They may be smoothed or lightly altered copies, which flatters the other scores."
        )
    if names := named(DIFFERENT, SLIGHTLY_OFF):
        return "distinguishable", f"The synthetic data can be told from real data by {names}."
    if not named(LIKE_REAL):
        return "undecided", "No score of resemblance was measured."
    copying = "and no copy was found" if named(NEW) else "but copying has not been ruled out"
    names = named(NOT_MEASURABLE, leave_out=("cross_correlation",))  # One component has none.
    unchecked = f" Not checked: {names}." if names else ""
    return "realistic", f"No score tells the synthetic data from real data, {copying}.{unchecked}"
