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
from darts_timevae.evaluation.findings import Finding, overall_verdict
from darts_timevae.evaluation.pairs import Pair, sample_rows
from darts_timevae.evaluation.scaling import UnitRange
from darts_timevae.evaluation.scorers import SCORES
from darts_timevae.storage import PathLike, atomic_path

Components = str | Sequence[str] | None

_COLUMNS = ["score", "reference", "limit", "verdict", "component"]
_N_SHOWN = 6
_N_LINES = 8
_N_EMBEDDED = 400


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
    verdict : str
        "realistic", "distinguishable", "unrealistic", "too close" or "copies"; "undecided" if
        the chosen scores say nothing about resemblance.
    summary : str
        One sentence that gives the reason for the verdict.
    notes : list of str
        Circumstances that limit what the report can say.
    protocol : str
        "default" or "paper".
    window_length : int
        Length of the windows that were compared.
    """

    def __init__(
        self,
        findings: dict[str, Finding],
        pair: Pair,
        unit: UnitRange,
        *,
        protocol: str,
        notes: list[str],
        seed: int,
    ) -> None:
        self.scores = {name: finding.score for name, finding in findings.items()}
        rows = [[getattr(finding, column) for column in _COLUMNS] for finding in findings.values()]
        self.table = pd.DataFrame(rows, index=list(findings), columns=_COLUMNS)
        self.by_component = pd.DataFrame(
            {name: f.by_component for name, f in findings.items() if f.by_component is not None},
            index=pd.Index(pair.components, name="component"),
        )
        self.verdict, self.summary = overall_verdict(findings)
        self.notes, self.protocol, self.window_length = notes, protocol, pair.all_real.length
        self._sides = pair.real.values, pair.synthetic.values
        self._names, self._unit, self._seed = pair.components, unit, seed
        self._scope = (
            f"{len(pair.all_synthetic):,} synthetic against {len(pair.all_real):,} real windows of "
            f"{self.window_length} steps and {len(self._names)} "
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

    def plot_tsne(self, *, figure: Figure | None = None) -> Figure:
        """Plot the paper's t-SNE of flattened windows. The two colours should mix everywhere."""
        plots.draw_tsne(figure := figure or _new_figure(), self._tsne_points)
        return figure

    def plot_samples(
        self, components: Components = None, *, figure: Figure | None = None
    ) -> Figure:
        """Plot a few real windows beside a few synthetic ones, in the original units."""
        return self._plot(plots.draw_samples, components, figure, self._sampled(_N_LINES))

    def plot_distributions(
        self, components: Components = None, *, figure: Figure | None = None
    ) -> Figure:
        """Plot a histogram of each component, in the original units."""
        return self._plot(plots.draw_distributions, components, figure, self._sides)

    def plot_autocorrelation(
        self, components: Components = None, *, figure: Figure | None = None
    ) -> Figure:
        """Plot the mean autocorrelation of each component, up to half a window."""
        return self._plot(plots.draw_autocorrelation, components, figure, self._sides)

    def plot_cross_correlation(self, *, figure: Figure | None = None) -> Figure:
        """Plot the correlations between all components, and how they differ."""
        return self._plot(plots.draw_cross_correlation, self._names, figure, self._sides)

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
        return environment.from_string(source).render(
            report=self,
            scope=self._scope,
            descriptions=SCORES,
            images=self._images,
            n_shown=_N_SHOWN,
            whole_page=whole_page,
        )

    @cached_property
    def _images(self) -> dict[str, str]:
        methods: dict[str, Callable[..., Figure]] = {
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

    def _sampled(self, n: int) -> list[np.ndarray]:
        rng = np.random.default_rng(self._seed)
        return [side[sample_rows(len(side), n, rng)] for side in self._sides]

    def _plot(
        self,
        draw: Callable[[Figure, np.ndarray, np.ndarray, list[str]], None],
        components: Components,
        figure: Figure | None,
        sides: Sequence[np.ndarray],
    ) -> Figure:
        names = self._chosen(components)
        columns = [self._names.index(name) for name in names]
        low, span = self._unit.low[columns], self._unit.span[columns]
        real, synthetic = (low + span * side[..., columns] for side in sides)
        draw(figure := figure or _new_figure(), real, synthetic, names)
        return figure

    def _chosen(self, components: Components) -> list[str]:
        if components is None:
            if len(self._names) <= _N_SHOWN:
                return self._names
            gaps = self.by_component.max(axis=1).sort_values(ascending=False, kind="stable")
            blamed = [name for name in self.table["component"] if name]
            return list(dict.fromkeys([*blamed, *gaps.index]))[:_N_SHOWN]
        names = [components] if isinstance(components, str) else list(components)
        if not names or any(name not in self._names for name in names):
            raise ValueError(f"`components` is {components!r}. Choose from {self._names}.")
        return names


def _number(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.3f}" if abs(value) < 1000 else f"{value:.2e}"


def _new_figure() -> Figure:
    from matplotlib import pyplot

    return pyplot.figure()
