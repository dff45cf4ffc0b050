"""Averages of scores over panels and draws."""

import numpy as np
import pandas as pd


def geometric_mean(values: pd.Series) -> float:
    # Through NumPy, so that a failed forecast shows as NaN instead of being skipped.
    return float(np.exp(np.log(values.to_numpy()).mean()))


def by_panel(results: pd.DataFrame, score: str) -> pd.DataFrame:
    """Return the geometric mean of `score` for each panel (row) and method (column)."""
    means = results.groupby(["panel", "method"])[score].agg(geometric_mean).unstack()
    return means.reindex(index=results["panel"].unique(), columns=results["method"].unique())
