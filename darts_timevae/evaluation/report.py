"""The result of `evaluate`, as text, plots and a web page."""

import base64
import io
import textwrap
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib import resources

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from darts_timevae.evaluation import plots
from darts_timevae.evaluation.inputs import Side
from darts_timevae.evaluation.samples import Comparison, sample_rows
from darts_timevae.evaluation.verdicts import Score, overall_verdict
from darts_timevae.storage import PathLike, atomic_path

Components = str | Sequence[str] | None

_COLUMNS = ["score", "reference", "limit", "verdict", "component"]
# Components, lines and points: as many as a plot can show legibly.
_N_SHOWN, _N_LINES, _N_EMBEDDED = 6, 8, 400


class Report:
    """Scores, verdicts and plots from `evaluate`. Print it, or display it in a notebook.

    Every plot method takes a Matplotlib `figure` to draw on, by default a new pyplot one, and
    returns it. Those that take `components` show by default the six with the largest gaps.

    Attributes
    ----------
    scores : dict of str to float
        Each score by its name. It is NaN where it is not measurable, and `notes` says why.
    table : pandas.DataFrame
        One row per score: the `score`, its `reference` for real against real, the `limit` up to
        which it passes (from which, for novelty), the `verdict`, and the `component` to blame.
    by_component : pandas.DataFrame
        Each component's gaps, as multiples of its own limits. Above 1 is a fault.
    exposed : pandas.DataFrame
        One row for each real series with a near copy, nearest first: the positions of the `real`
        and the `synthetic` series, and their `distance` over that to the next real series.
    verdict : str
        "realistic", "distinguishable", "unrealistic", "too close" or "copies"; "undecided" if
        the chosen scores say nothing about resemblance.
    summary : str
        One sentence that gives the reason for the verdict.
    notes : list of str
        Circumstances that limit what the report can say.
    protocol, window_length
        The options of `evaluate` as they were used.
    """

    def __init__(
        self, scores: dict[str, Score], pair: Comparison, *, protocol: str, notes: list[str]
    ) -> None:
        self._names, self._unit, self._seed = pair.series.components, pair.series.unit, pair.seed
        self.scores = {name: score.score for name, score in scores.items()}
        rows = [[getattr(score, column) for column in _COLUMNS] for score in scores.values()]
        self.table = pd.DataFrame(rows, index=list(scores), columns=_COLUMNS)
        self.by_component = pd.DataFrame(
            {name: s.by_component for name, s in scores.items() if s.by_component is not None},
            index=pd.Index(self._names, name="component"),
        )
        exposed = [row for score in scores.values() for row in score.exposed]
        self.exposed = pd.DataFrame(exposed, columns=["real", "synthetic", "distance"])
        self.verdict, self.summary = overall_verdict(scores)
        self.notes, self.protocol, self.window_length = notes, protocol, pair.all_real.length
        self._sides = pair.real.values, pair.synthetic.values
        sides = pair.series.real, pair.series.synthetic
        self._whole = [self._by_size(side, all(one.series for one in sides)) for side in sides]
        self._scope = (
            f"{len(sides[1].values):,} synthetic against {len(sides[0].values):,} real series, "
            f"with windows of {self.window_length} steps and {len(self._names)} "
            f"component{'s' * (len(self._names) > 1)}, {protocol} protocol."
        )

    def __repr__(self) -> str:
        table = self.table.rename(columns={"reference": "real vs real"})
        if not table["component"].any():
            table = table.drop(columns="component")
        head = [f"Verdict: {self.verdict}. {self.summary}", self._scope]
        blocks = [
            "\n".join(textwrap.fill(line, 100) for line in head),
            table.to_string(float_format=_number, na_rep="-"),
            "\n".join(textwrap.fill(f"Note: {note}", 100) for note in self.notes),
        ]
        return "\n\n".join(filter(None, blocks))

    def plot_series(self, components: Components = None, *, figure: Figure | None = None) -> Figure:
        """Plot whole real beside whole synthetic series on their dates, from small to large."""
        names = self._chosen(components)
        sides = [[frame[names] for frame in side] for side in self._whole]
        plots.draw_lines(figure := figure or _new_figure(), sides, "Whole series")
        return figure

    def plot_tsne(self, *, figure: Figure | None = None) -> Figure:
        """Plot the paper's t-SNE of flattened windows. The two colours should mix everywhere."""
        plots.draw_tsne(figure := figure or _new_figure(), self._tsne_points)
        return figure

    def plot_samples(
        self, components: Components = None, *, figure: Figure | None = None
    ) -> Figure:
        """Plot a few real windows beside a few synthetic ones, in the original units."""
        names = self._chosen(components)
        sides = [[self._frame(one)[names] for one in side] for side in self._sampled(_N_LINES)]
        plots.draw_lines(figure := figure or _new_figure(), sides, "Windows drawn at random")
        return figure

    def plot_distributions(
        self, components: Components = None, *, figure: Figure | None = None
    ) -> Figure:
        """Plot a histogram of each component, in the original units."""
        return self._plot(plots.draw_distributions, components, figure)

    def plot_autocorrelation(
        self, components: Components = None, *, figure: Figure | None = None
    ) -> Figure:
        """Plot the mean autocorrelation of each component, up to half a window."""
        return self._plot(plots.draw_autocorrelation, components, figure)

    def plot_cross_correlation(self, *, figure: Figure | None = None) -> Figure:
        """Plot the correlations between all components, and how they differ."""
        return self._plot(plots.draw_cross_correlation, self._names, figure)

    def to_html(self, path: PathLike | None = None) -> str:
        """Return the report as one web page that needs no other file, and write it to `path`.

        The plots show real values, so share the page only as you would share the data.
        """
        page = self._render(whole_page=True)
        if path is not None:
            with atomic_path(path) as draft:
                draft.write_text(page, encoding="utf-8")
        return page

    def _repr_html_(self) -> str:
        return self._render(whole_page=False)

    def _render(self, *, whole_page: bool) -> str:
        source = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        environment.filters["number"] = _number
        context = {"scope": self._scope, "images": self._images, "n_shown": _N_SHOWN}
        return environment.from_string(source).render(context, report=self, whole_page=whole_page)

    @cached_property
    def _images(self) -> dict[str, str]:
        methods: dict[str, Callable[..., Figure]] = {
            "Whole real and synthetic series": self.plot_series,
            "Real beside synthetic windows": self.plot_samples,
            "Distributions": self.plot_distributions,
            "Autocorrelation": self.plot_autocorrelation,
        }
        if len(self._names) > 1:
            methods["Correlation between components"] = self.plot_cross_correlation
        methods["t-SNE"] = self.plot_tsne
        images = {}
        for title, plot in methods.items():
            # A figure of our own, since pyplot would pick a backend and keep the figure open.
            plot(figure=Figure()).savefig(png := io.BytesIO(), format="png", dpi=96)
            images[title] = base64.b64encode(png.getvalue()).decode()
        return images

    @cached_property
    def _tsne_points(self) -> list[np.ndarray]:
        real, synthetic = self._sampled(min(_N_EMBEDDED, *map(len, self._sides)))
        return plots.tsne_points(real, synthetic, self._seed)

    def _frame(self, scaled: np.ndarray, times: pd.Index | None = None) -> pd.DataFrame:
        return pd.DataFrame(self._unit.low + self._unit.span * scaled, times, self._names)

    def _by_size(self, side: Side, dated: bool) -> list[pd.DataFrame]:
        """Pick series at even ranks of size, so that like is shown beside like."""
        order = np.argsort([np.nan_to_num(values).mean() for values in side.values])
        ranks = np.unique(((np.arange(_N_LINES) + 0.5) / _N_LINES * len(order)).astype(int))
        series = side.series if dated else None
        return [
            self._frame(side.values[i], series[i].time_index if series else None)
            for i in order[ranks]
        ]

    def _sampled(self, n: int) -> list[np.ndarray]:
        rng = np.random.default_rng(self._seed)
        return [side[sample_rows(len(side), n, rng)] for side in self._sides]

    def _plot(
        self,
        draw: Callable[[Figure, np.ndarray, np.ndarray, list[str]], None],
        components: Components,
        figure: Figure | None,
    ) -> Figure:
        names = self._chosen(components)
        columns = [self._names.index(name) for name in names]
        low, span = self._unit.low[columns], self._unit.span[columns]
        real, synthetic = (low + span * side[..., columns] for side in self._sides)
        draw(figure := figure or _new_figure(), real, synthetic, names)
        return figure

    def _chosen(self, components: Components) -> list[str]:
        if components is None:
            if len(self._names) <= _N_SHOWN:
                return self._names
            gaps = self.by_component.max(axis=1).sort_values(ascending=False, kind="stable")
            blamed = [name for name in self.table["component"] if name]
            return list(dict.fromkeys([*blamed, *gaps.index]))[:_N_SHOWN]
        names = [components] if isinstance(components, str) else list(dict.fromkeys(components))
        if not names or any(name not in self._names for name in names):
            raise ValueError(f"`components` is {components!r}. Choose from {self._names}.")
        return names


def _number(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.3f}" if abs(value) < 1000 else f"{value:.2e}"


def _new_figure() -> Figure:
    from matplotlib import pyplot

    return pyplot.figure()
