"""What the benchmarks' tables share: averages over panels and draws, notes and Markdown."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd


def geometric_mean(values: pd.Series) -> float:
    # Through NumPy, so that a failed forecast shows as NaN instead of being skipped.
    return float(np.exp(np.log(values.to_numpy()).mean()))


def by_panel(results: pd.DataFrame, score: str) -> pd.DataFrame:
    """Return the geometric mean of `score` for each panel (row) and method (column)."""
    means = results.groupby(["panel", "method"])[score].agg(geometric_mean).unstack()
    return means.reindex(index=results["panel"].unique(), columns=results["method"].unique())


def with_notes(
    results: pd.DataFrame, blocks: list[str], first: str, notes: Mapping[str, object]
) -> str:
    """Follow `blocks` with the `first` note, the draws, the `notes` that apply and the skips."""
    lines = [f"{first} Draws: {', '.join(map(str, results['draw'].unique()))}."]
    lines += [note for note, applies in notes.items() if applies]
    lines += [f"Skipped {name}: {why}" for name, why in results.attrs.get("skipped", {}).items()]
    return "\n\n".join([*blocks, "\n".join(lines)])


def markdown(rows: list[list[str]], widths: Sequence[int] = ()) -> str:
    """Return a table whose first row is its header, with cells padded to any `widths`."""
    widths = widths or [0] * len(rows[0])
    lines = [rows[0], ["-" * (width or 3) for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
