"""The figures that commands write."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from darts import TimeSeries
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure  # Not pyplot, which needs a backend

from darts_timevae.cli.own_output import PLOT_TITLE
from darts_timevae.storage import atomic_path
from darts_timevae.tables.table import Layout
from darts_timevae.tables.writing import closed_steps

SUFFIXES = (".png", ".svg", ".pdf")
MOST_PANELS = 12


def save_figure(path: Path, figure: Figure) -> None:
    with atomic_path(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), metadata={"Title": PLOT_TITLE})


def forecast_figure(
    pairs: list[tuple[TimeSeries, TimeSeries]], layout: Layout, levels: list[float], total: int
) -> Figure:
    """Draw the recent past and the forecast of the first few of `total` series and columns."""
    panels = [(*pair, name) for pair in pairs for name in layout.values][:MOST_PANELS]
    across = 1 + (len(panels) > 2) + (len(panels) > 8)
    down = math.ceil(len(panels) / across)
    figure = Figure((6 + 3 * across, 1.5 + 2.3 * down), layout="constrained")
    for i, (past, ahead, name) in enumerate(panels):
        ax, recent = figure.add_subplot(down, across, i + 1), past[name][-max(4 * len(ahead), 48) :]
        paths = ahead[name].all_values()[:, 0]
        paths[closed_steps(ahead, ahead.time_index, layout)] = np.nan
        scale = 10**layout.time_decimals
        before, after = (
            s.time_index / scale if scale > 1 else s.time_index for s in (recent, ahead)
        )
        ax.plot(before, recent.values(), ".-", color="black", lw=1, ms=2, label="observed")
        ax.plot(after, np.median(paths, 1), ".-", color="C0", ms=3, label="median")
        for k, level in enumerate(sorted(levels)):
            bounds = np.percentile(paths, [50 - level / 2, 50 + level / 2], 1)
            draw: Any = ax.fill_between if len(after) > 1 else ax.vlines
            draw(after, *bounds, color="C0", alpha=0.3 / (k + 1), label=f"{level:g}% interval")
        title = " ".join(map(str, past.metadata["key"]))
        ax.set_title(f"{title}: {name}" if title else name, loc="left", parse_math=False)
        if past.has_datetime_index:
            ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    if total > len(panels):
        figure.suptitle(f"The first {len(panels)} of {total:,} forecasts")
    return figure
