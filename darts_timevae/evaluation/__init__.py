"""Scores that say whether synthetic series pass for real ones, whatever generated them."""

from darts_timevae.evaluation.evaluate import evaluate
from darts_timevae.evaluation.next_step import next_step_score
from darts_timevae.evaluation.report import Report

__all__ = ["Report", "evaluate", "next_step_score"]
