"""The result of `compare_augmentation`: errors, a verdict, a recommendation and a plot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from darts_timevae.augmentation.scoring import INTERVAL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Verdict = Literal["helped", "no clear effect", "hurt"]

UNAUGMENTED = "no augmentation"
RANDOM_SCALING = "random scaling"
_CONFIDENCE = 0.95
_ENOUGH_ORIGINS = 4  # With fewer, their spread alone is too poor a guide to chance.
_COLOURS = {"helped": "tab:green", "no clear effect": "tab:orange", "hurt": "tab:red"}


class Change(NamedTuple):
    """A relative change in error, such as -0.2 for 20% less, with its interval."""

    estimate: float
    low: float
    high: float

    @property
    def verdict(self) -> Verdict:
        return "helped" if self.high < 0 else "hurt" if self.low > 0 else "no clear effect"


def relative_change(
    new: np.ndarray, old: np.ndarray, overlap: float = 1.0, confidence: float = _CONFIDENCE
) -> Change:
    """Compare paired errors of shape (seed, origin, series) by the ratio of their means.

    Errors that share a seed or an origin move together, so counting them all as independent
    would find effects in noise. Instead each axis adds the variance of its own means, which errs
    on the wide side. The series are the ones that the user cares about, not a sample, so they
    count only where origins are too few. The interval is Student's, on the log of the ratio, with
    Satterthwaite's degrees of freedom. `overlap` is the number of forecasts that cover a step.
    Both hold NaN where a series was not scored.
    """
    if np.array_equal(new, old, equal_nan=True):
        return Change(0.0, 0.0, 0.0)
    new_mean, old_mean = np.nanmean(new), np.nanmean(old)
    if new_mean == 0 or old_mean == 0:
        return Change(-1.0 if new_mean == 0 else np.inf, -1.0, np.inf)
    ratio = float(new_mean / old_mean)
    sizes = np.array(new.shape) / [1.0, overlap, 1.0]
    if sizes[1:].max() < 2:  # More seeds say nothing about other data.
        return Change(ratio - 1, -1.0, np.inf)
    # A seed, origin or series with fewer forecasts has that much less influence.
    influence = np.nan_to_num(new / new_mean - old / old_mean) / np.isfinite(new).mean()
    axes = [axis for axis in range(2 if sizes[1] >= _ENOUGH_ORIGINS else 3) if new.shape[axis] > 1]
    means = [np.moveaxis(influence, axis, 0).mean(axis=(1, 2)) for axis in axes]
    variances = np.array([one.var(ddof=1) for one in means]) / np.maximum(sizes[axes], 1)
    margin = 0.0
    if (total := variances.sum()) > 0:
        freedom = 1 / ((variances / total) ** 2 / np.maximum(sizes[axes] - 1, 1)).sum()
        margin = stats.t.ppf((1 + confidence) / 2, freedom) * np.sqrt(total)
    return Change(ratio - 1, float(ratio * np.exp(-margin) - 1), float(ratio * np.exp(margin) - 1))


class Comparison:
    """Whether augmentation helped a forecaster, and what to use. Print it, or call `plot`.

    Attributes
    ----------
    recommended : str
        The method with the lowest error, and the simplest one among equals.
    recommendation : str
        The same as advice, with its margin. It ends the printed result.
    table : pandas.DataFrame
        One row for each method: its mean ``error``, the ``change`` against no augmentation, the
        95% interval of the change from ``low`` to ``high``, and for augmenters a ``verdict``.
        ``bias`` is the mean of forecast minus actual, as a share of a series' mean absolute value.
        ``coverage`` is the share of values within the 80% interval, if the method gives samples.
    best : str
        The generator with the lowest error. `change`, `interval` and `verdict` are its own.
    change : float
        The relative change in error: -0.2 means 20% less.
    interval : tuple of float
        The 95% interval of `change`. It is wider when the best of several was picked.
    verdict : str
        ``"helped"`` or ``"hurt"`` if the interval excludes 0, else ``"no clear effect"``.
    beats_naive : bool
        Whether the augmented model is clearly better than the naive, mean and drift forecasts.
    notes : list of str
        What else to know before acting on the verdict.
    errors : pandas.DataFrame
        The ``error``, ``bias`` and ``coverage`` of each ``method``, ``seed``, ``origin`` and scored
        ``series``, with the origin's ``time``, and the fit's number of ``synthetic`` series and
        optimiser ``steps``.
    """

    def __init__(
        self,
        errors: pd.DataFrame,
        *,
        generators: Sequence[str],
        references: Sequence[str],
        naive: Sequence[str],
        metric: str,
        overlap: float = 1.0,
        notes: Sequence[str] = (),
    ) -> None:
        self.errors, self.metric = errors, metric
        cubes = _cubes(errors)
        # Bonferroni's correction, since the best of many looks good by chance alone.
        confidence = 1 - (1 - _CONFIDENCE) / len(generators)
        changes = {
            name: relative_change(
                cube, cubes[UNAUGMENTED], overlap, confidence if name in generators else _CONFIDENCE
            )
            for name, cube in cubes.items()
        }
        self.table = pd.DataFrame(
            [
                (
                    np.nanmean(cubes[name]),
                    *change,
                    "" if name in (UNAUGMENTED, *references) else change.verdict,
                )
                for name, change in changes.items()
            ],
            index=pd.Index(changes, name="method"),
            columns=["error", "change", "low", "high", "verdict"],
        ).join(errors.groupby("method")[["bias", "coverage"]].mean())
        self.best: str = self.table.loc[list(generators), "error"].idxmin()
        best = changes[self.best]
        self.change, self.interval, self.verdict = best.estimate, best[1:], best.verdict

        self.notes = list(notes)
        if not errors.loc[errors["method"] == self.best, "synthetic"].any():
            self.notes.append(
                "No synthetic series were added. Set `ratio` to a number to try some."
            )
        elif np.isinf(best.high):
            self.notes.append("There are too few forecasts for an interval. Add origins or series.")
        rival: str = self.table.loc[list(naive), "error"].idxmin()
        lead = relative_change(cubes[self.best], cubes[rival], overlap, confidence)
        self.beats_naive = lead.verdict == "helped"
        if not self.beats_naive:
            self.notes.append(
                f"The augmented model does not beat the {rival} forecast by a clear margin: its "
                f"error is {-lead.estimate:.1%} lower, which could be chance."
                if lead.estimate < 0
                else f"The augmented model does not beat the {rival} forecast: its error is "
                f"{lead.estimate:.1%} higher."
            )
        mean_errors = self.table["error"]
        if mean_errors[RANDOM_SCALING] < mean_errors[self.best]:
            self.notes.append(f"Plain {RANDOM_SCALING} had a lower error than {self.best}.")

        simplest_first = {
            name: cubes[name] for name in (*references, UNAUGMENTED, RANDOM_SCALING, *generators)
        }
        self.recommended, self.recommendation = _recommend(simplest_first, references, overlap)

    @property
    def headline(self) -> str:
        """The verdict in one sentence."""
        action = "had no clear effect" if self.verdict == "no clear effect" else self.verdict
        return (
            f"Augmentation with {self.best} {action}: error {self.change:+.1%} "
            f"({_CONFIDENCE:.0%} interval {_span(*self.interval)})."
        )

    def __repr__(self) -> str:
        rows = self.table
        shown = pd.DataFrame(
            {
                self.metric: rows["error"].map("{:.4g}".format),
                "change": rows["change"].map("{:+.1%}".format),
                "interval": list(map(_span, rows["low"], rows["high"])),
                "verdict": rows["verdict"],
                "bias": rows["bias"].map("{:+.1%}".format),
                f"{INTERVAL:.0%} covers": rows["coverage"]
                .map("{:.0%}".format, "ignore")
                .fillna(""),
            }
        ).rename_axis(None)
        shown.loc[UNAUGMENTED, ["change", "interval"]] = ""
        series, origins, seeds = self.errors[["series", "origin", "seed"]].nunique()
        times = self.errors["time"].agg(["min", "max"]).drop_duplicates().astype(str)
        basis = f"Series: {series}, origins: {origins} ({' to '.join(times)}), seeds: {seeds}."
        lines = [basis, self.headline, *self.notes, "", self.recommendation]
        return "\n".join([shown.to_string(), "", *lines])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each method's change in error with its interval, and return the axes."""
        from matplotlib import pyplot, ticker

        rows = self.table.drop(UNAUGMENTED)
        if ax is None:
            _, ax = pyplot.subplots(figsize=(9, 1.8 + 0.45 * len(rows)), layout="constrained")
        # One very poor reference or unbounded interval must not squeeze the rest into a line.
        values = rows[["change", "low", "high"]].to_numpy()
        widest = rows.loc[rows["verdict"] != "", "change"].max()
        left = min(values.min(), 0.0) - 0.05
        right = min(max(values.max(), 0.0), max(1.0, 1.5 * min(widest, 1e3))) + 0.05
        for y, row in enumerate(rows.itertuples()):
            colour, x = _COLOURS.get(row.verdict, "tab:gray"), min(row.change, right)
            ax.plot([row.low, min(row.high, right)], [y, y], color=colour, linewidth=2)
            ax.plot(x, y, "o" if x == row.change else ">", color=colour, clip_on=False)
            ax.annotate(
                f"{row.change:+.0%}",
                (x, y),
                (0, 7) if x == row.change else (-4, 7),
                textcoords="offset points",
                ha="center" if x == row.change else "right",
                bbox={"color": "white", "pad": 0},
            )
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_yticks(range(len(rows)), rows.index)
        for label in ax.get_yticklabels():
            label.set_parse_math(False)
            label.set_fontweight("bold" if label.get_text() == self.recommended else "normal")
        ax.xaxis.set_major_formatter(ticker.PercentFormatter(1))
        ax.set(xlim=(left, right), ylim=(len(rows) - 0.5, -0.7))
        ax.set_xlabel(f"Change in {self.metric} against no augmentation (lower is better)")
        advice = f"Lowest error: {self.recommended}."
        ax.set_title(f"{self.headline}\n{advice}", fontsize="medium", wrap=True, parse_math=False)
        return ax


def _cubes(errors: pd.DataFrame) -> dict[str, np.ndarray]:
    """Arrange each method's errors as (seed, origin, series), with NaN where there is none."""
    axes = ["seed", "origin", "series"]
    levels = [np.unique(errors[axis]) for axis in axes]
    cells, shape = pd.MultiIndex.from_product(levels), tuple(map(len, levels))
    return {
        str(name): rows.set_index(axes)["error"].reindex(cells).to_numpy().reshape(shape)
        for name, rows in errors.groupby("method", sort=False)
    }


def _recommend(
    cubes: dict[str, np.ndarray], references: Sequence[str], overlap: float
) -> tuple[str, str]:
    """Return the first method with the lowest error, and a sentence that says so."""
    errors = pd.Series({name: np.nanmean(cube) for name, cube in cubes.items()})
    # An arm that added nothing, or a model that differs by rounding alone, is no other choice.
    tied = errors <= errors.min() + 1e-9 * errors.max()
    best = errors.index[tied][0]
    advice = f"Use {_in_words(best, references)}"
    if tied.all():
        return best, f"{advice}: no method has a lower error."
    second = errors[~tied].idxmin()
    lead = relative_change(cubes[best], cubes[second], overlap)
    return best, (
        f"{advice}: its error is {-lead.estimate:.1%} below that of {_in_words(second, references)}"
        + ("." if lead.verdict == "helped" else ", a lead that could be chance.")
    )


def _in_words(method: str, references: Sequence[str]) -> str:
    if method in references:
        return f"the {method} forecast"
    return (
        f"the model with {method}"
        if method == UNAUGMENTED
        else f"the model augmented with {method}"
    )


def _span(low: float, high: float) -> str:
    if np.isinf(high):
        return "unknown"
    return f"{low:+.1%} to " + (f"{high:+.1%}" if high < max(100, 10 * low) else "far more")
