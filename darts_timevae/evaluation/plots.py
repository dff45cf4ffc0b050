"""Pictures of real beside synthetic data. Each function draws on the figure that it is given."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from darts_timevae.evaluation.scores.statistics import autocorrelation, cross_correlation

# Blue and orange stay apart for colour-blind readers.
_COLOURS = {"real": "#1f6fb4", "synthetic": "#e8710a"}
_WIDTH = 10.0  # Inches, which fill the page.
_PERPLEXITY = 40  # That of the paper's code.
_TSNE_WIDTH, _TSNE_STEPS = 50, 400  # More of either takes longer and shows the same.
_LOG_RATIO = 20  # Beyond this ratio of sizes, a linear axis flattens the small series.
_TAIL, _N_BINS = 0.002, 40  # A few extreme points would squeeze all others into one bin.
_MAX_LABELS = 30  # With more components, only some can be named legibly.


def tsne_points(real: np.ndarray, synthetic: np.ndarray, seed: int) -> list[np.ndarray]:
    """Embed both sides together. Time is flattened, as in the paper; its code averages instead."""
    rows = np.concatenate([real, synthetic]).reshape(len(real) + len(synthetic), -1)
    if not np.ptp(rows, axis=0).any():
        return np.split(np.zeros((len(rows), 2)), [len(real)])
    seed %= 2**32
    if min(rows.shape) > _TSNE_WIDTH:
        rows = PCA(_TSNE_WIDTH, random_state=seed).fit_transform(rows)
    perplexity = min(_PERPLEXITY, (len(rows) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=_TSNE_STEPS, random_state=seed)
    return np.split(tsne.fit_transform(rows), [len(real)])


def draw_tsne(figure: Figure, points: list[np.ndarray]) -> None:
    figure.set_size_inches(6, 5)
    axes = figure.subplots()
    for side, colour in zip(points, _COLOURS.values(), strict=True):
        axes.scatter(side[:, 0], side[:, 1], s=14, color=colour, alpha=0.5, linewidths=0)
    axes.set(xticks=[], yticks=[])
    _finish(figure, "t-SNE of windows")


def draw_lines(figure: Figure, sides: list[list[pd.DataFrame]], title: str) -> None:
    """Draw real frames beside synthetic ones, with one row of axes for each column."""
    frames, names = [*sides[0], *sides[1]], sides[0][0].columns
    figure.set_size_inches(_WIDTH, max(3.6, 0.9 + 1.5 * len(names)))
    grid = figure.subplots(len(names), 2, sharex=True, sharey="row", squeeze=False)
    for row, name in zip(grid, names, strict=True):
        for axes, side, colour in zip(row, sides, _COLOURS.values(), strict=True):
            for frame in side:
                axes.plot(frame[name], color=colour, alpha=0.65, linewidth=1)
            _title(axes, name)
        sizes = pd.Series([frame[name].mean() for frame in frames])
        if sizes.max() > _LOG_RATIO * sizes.min() > 0:
            row[0].set_yscale("log", nonpositive="mask")
    for axes in grid[-1]:
        if isinstance(frames[0].index, pd.DatetimeIndex):
            axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
        else:
            axes.set_xlabel("step")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _finish(figure, title)


def draw_distributions(
    figure: Figure, real: np.ndarray, synthetic: np.ndarray, names: list[str]
) -> None:
    for i, axes in enumerate(_panels(figure, names)):
        sides = real[..., i].ravel(), synthetic[..., i].ravel()
        edges = _bin_edges(*sides)
        for values, colour in zip(sides, _COLOURS.values(), strict=True):
            shares = np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / len(values)
            axes.stairs(shares, edges, color=colour, fill=True, alpha=0.2)
            axes.stairs(shares, edges, color=colour)
        axes.xaxis.set_major_locator(MaxNLocator(4))
    figure.supxlabel("value (the outer bins include the tails)", fontsize="medium")
    figure.supylabel("share of points", fontsize="medium")
    _finish(figure, "Distribution of values")


def draw_autocorrelation(
    figure: Figure, real: np.ndarray, synthetic: np.ndarray, names: list[str]
) -> None:
    curves = autocorrelation(real), autocorrelation(synthetic)
    lags = np.arange(curves[0].shape[1]) + 1
    for i, axes in enumerate(_panels(figure, names)):
        axes.axhline(0, color="0.8", linewidth=0.8)
        for curve, colour, style in zip(curves, _COLOURS.values(), ("-", "--"), strict=True):
            axes.plot(lags, curve[i], style, color=colour, marker=".")
        axes.set_ylim(-1, 1)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.supxlabel("lag", fontsize="medium")
    _finish(figure, "Autocorrelation within windows")


def draw_cross_correlation(
    figure: Figure, real: np.ndarray, synthetic: np.ndarray, names: list[str]
) -> None:
    figure.set_size_inches(_WIDTH, 4.2)
    figure.set_layout_engine("compressed")
    first, second = cross_correlation(real), cross_correlation(synthetic)
    grid = figure.subplots(1, 3, sharey=True)
    tables = {"real": first, "synthetic": second, "synthetic less real": second - first}
    ticks = range(0, len(names), -(-len(names) // _MAX_LABELS))
    labels = [_shortened(names[i], 16) for i in ticks]
    size = 9 if len(ticks) <= 15 else 6
    for axes, (title, table) in zip(grid, tables.items(), strict=True):
        image = axes.imshow(table, vmin=-1, vmax=1, cmap="RdBu_r")
        axes.set_xticks(ticks, labels, rotation=90, fontsize=size, parse_math=False)
        axes.set_yticks(ticks, labels, fontsize=size, parse_math=False)
        axes.grid(False)
        _title(axes, title)
    figure.colorbar(image, ax=grid)
    figure.suptitle("Correlation between components", x=0.01, ha="left")


def _bin_edges(real: np.ndarray, synthetic: np.ndarray) -> np.ndarray:
    ends = [np.quantile(side, [_TAIL, 1 - _TAIL]) for side in (real, synthetic)]
    low, high = np.min(ends), np.max(ends)
    if high - low <= 1e-12 * abs(high):
        return low + (abs(low) or 1) * np.linspace(-0.1, 0.1, 12)
    distinct = np.unique(real)
    # Bins that do not fit the grid of counts would show a comb that is not in the data.
    if len(distinct) > 1 and (step := np.diff(distinct).min()) > (high - low) / 1000:
        width = step * np.ceil((high - low) / step / _N_BINS)
        first = distinct[0] + step * (np.floor((low - distinct[0]) / step + 0.5) - 0.5)
        return first + width * np.arange((high - first) // width + 2)
    return np.linspace(low, high, _N_BINS + 1)


def _panels(figure: Figure, names: list[str]) -> list[Axes]:
    n_columns = min(len(names), 3)
    n_rows = -(-len(names) // n_columns)
    figure.set_size_inches(min(_WIDTH, 6 * n_columns), 1 + 2 * n_rows)
    panels = [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(len(names))]
    for axes, name in zip(panels, names, strict=True):
        _title(axes, name)
    return panels


def _title(axes: Axes, name: str) -> None:
    # Matplotlib would read a name with two dollar signs as a formula.
    axes.set_title(_shortened(name, 36), loc="left", fontsize="medium", parse_math=False)


def _shortened(name: str, limit: int) -> str:
    return name if len(name) <= limit else f"{name[: limit // 2]}…{name[1 - limit // 2 :]}"


def _finish(figure: Figure, title: str) -> None:
    figure.set_layout_engine("constrained")
    figure.suptitle(title, x=0.01, ha="left")
    handles = [Line2D([], [], color=c, linewidth=3, label=side) for side, c in _COLOURS.items()]
    figure.legend(handles=handles, loc="upper right", ncols=2, frameon=False, borderaxespad=0)
