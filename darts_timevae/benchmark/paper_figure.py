"""Figure 4 of the paper: t-SNE plots of real and synthetic windows, in a block for each method."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from darts_timevae.benchmark.paper_tables import TITLES, describe_steps
from darts_timevae.storage import PathLike, atomic_path, require_folder

_COLOURS = {"real": "tab:blue", "synthetic": "tab:orange"}
_PANEL_INCHES = 1.25
# In the file's metadata, where the format has a title, so that a later run knows it as its own.
_TITLE, _TITLED_FORMATS = "darts-timevae benchmark paper", ("png", "pdf", "svg")


def require_drawable(path: PathLike, methods: Sequence[str]) -> None:
    """Raise what `save_figure` would, before hours are spent on the cells."""
    path, formats = Path(path), sorted(FigureCanvasBase.get_supported_filetypes())
    if path.suffix[1:].lower() not in formats:
        raise ValueError(
            f"`figure` is {path}, which names no image format. End it in .png or .pdf."
        )
    require_folder(path)
    _require_replaceable(path)
    if set(methods) == {"real"}:
        raise ValueError("`figure` compares generators with real data. Add one to `methods`.")


def save_figure(rows: pd.DataFrame, path: PathLike) -> None:
    """Draw the rows of the grid that hold t-SNE points, two methods abreast."""
    blocks = [block for _, block in rows[rows["tsne"].notna()].groupby("method", sort=False)]
    abreast = min(len(blocks), 2)
    heights = [
        0.5 + _PANEL_INCHES * max(block["percent"].nunique() for block in blocks[k : k + abreast])
        for k in range(0, len(blocks), abreast)
    ]
    width = abreast * max(0.4 + _PANEL_INCHES * rows["dataset"].nunique(), 3.2)
    figure = Figure(figsize=(width, sum(heights) + 0.4), layout="constrained")
    places = figure.subfigures(len(heights), abreast, height_ratios=heights, squeeze=False)
    for place, block in zip(places.flat, blocks, strict=False):
        _draw_block(place, block)
    handles = [
        Line2D([], [], ls="", marker="o", color=c, label=side) for side, c in _COLOURS.items()
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False)
    _require_replaceable(Path(path))
    kind = Path(path).suffix[1:].lower()
    metadata = {"Title": _TITLE} if kind in _TITLED_FORMATS else None
    with atomic_path(path) as draft:
        figure.savefig(draft, format=kind, dpi=100, metadata=metadata)


def _require_replaceable(path: Path) -> None:
    mark = rb"(Title\x00|<dc:title>|/Title \()" + _TITLE.encode()
    if path.is_file() and path.stat().st_size and not re.search(mark, path.read_bytes()):
        raise FileExistsError(
            f"`figure` is {path}, which may be a file of yours. Name another, or delete it."
        )


def _draw_block(place: SubFigure, block: pd.DataFrame) -> None:
    datasets = list(dict.fromkeys(block["dataset"]))
    percents = sorted(set(block["percent"]), reverse=True)
    grid = place.subplots(len(percents), len(datasets), squeeze=False)
    place.suptitle(TITLES[block["method"].iloc[0]], fontweight="bold")
    for row in block.itertuples():
        axes = grid[percents.index(row.percent), datasets.index(row.dataset)]
        for points, colour in zip(np.array(row.tsne), _COLOURS.values(), strict=True):
            axes.scatter(*points.T, s=4, color=colour, alpha=0.6, linewidths=0)
        axes.set(xticks=[], yticks=[])
        axes.set_xlabel(f"{describe_steps(row)} steps", fontsize=6.5, labelpad=1)
    for axes, name in zip(grid[0], datasets, strict=True):
        axes.set_title(name, fontsize="medium")
    for axes, percent in zip(grid[:, 0], percents, strict=True):
        axes.set_ylabel(f"{percent}%")
