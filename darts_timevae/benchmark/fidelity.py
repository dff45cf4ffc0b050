"""Do the default model's samples pass for real? Scores on the benchmark data sets."""

import time
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from tqdm.auto import tqdm

from darts_timevae.benchmark.choices import distinct, require_known
from darts_timevae.benchmark.datasets import WINDOW_LENGTH, Dataset, load_dataset
from darts_timevae.benchmark.summaries import markdown
from darts_timevae.data.panel import evenly
from darts_timevae.evaluation import protocol
from darts_timevae.evaluation.scores.novelty import MIN_NOVELTY
from darts_timevae.storage import PathLike

DATASETS = ("energy", "etth1", "stocks", "stockv", "air", "sine:20")
SCORES = ("discriminative", "predictive", "texture", "novelty")
_LONG_SERIES = 50  # Each as long as the real one. Fewer would show where they happened to wander.

_ROWS = {
    "windows": ("Windows", "{:,.0f}"),
    "discriminative": ("Discriminative", "{:.3f}"),
    "texture": ("Texture", "{:.3f}"),
    "novelty": ("Novelty", "{:.2f}"),
    "predictive": ("Predictive", "{:.4f}"),
    "predictive_real": ("Predictive, real data", "{:.4f}"),
    "predictive_constant": ("Predictive, a constant", "{:.4f}"),
    "long_discriminative": ("Long: discriminative", "{:.3f}"),
    "long_texture": ("Long: texture", "{:.3f}"),
    "long_novelty": ("Long: novelty", "{:.2f}"),
    "runs": ("Runs of one value, steps", "{:.1f}"),
    "runs_real": ("The same, real data", "{:.1f}"),
    "fit_seconds": ("Fit, seconds", "{:.1f}"),
}


def score(
    dataset: Dataset,
    synthetic: np.ndarray,
    scores: Sequence[str] = SCORES,
    *,
    seed: int = 0,
) -> dict[str, float]:
    """Score (window, 24, component) `synthetic` against a data set by the full protocol."""
    real = dataset.windows
    judges: dict[str, Callable[[], float]] = {
        "discriminative": lambda: protocol.discriminative_score(real, synthetic, random_state=seed),
        "predictive": lambda: protocol.predictive_score(real, synthetic, random_state=seed),
        "texture": lambda: protocol.texture_score(real, synthetic, random_state=seed),
        "novelty": lambda: protocol.novelty_score(real, synthetic, starts=dataset.starts),
    }
    return {name: judges[name]() for name in _checked(scores)}


def run(
    data: PathLike | None,
    *,
    datasets: Sequence[str] = DATASETS,
    scores: Sequence[str] = SCORES,
    seed: int = 0,
    verbose: bool = True,
    max_steps: int | None = None,
) -> pd.DataFrame:
    """Fit the default model to each data set, draw as many windows as it has, and score them.

    Parameters
    ----------
    data
        The data folder, as in `load_dataset`.
    datasets
        Names for `load_dataset`, such as ``"energy"`` or ``"stockv:2"`` for the 2% file.
    scores
        Any of "discriminative", "predictive", "texture" and "novelty".
    seed
        Seed of the model and the judges.
    verbose
        Whether to show progress.
    max_steps
        A training budget for a quick trial, in place of the model's own.

    Returns
    -------
    pandas.DataFrame
        One row per data set: `source`, `windows`, `fit_seconds` and the scores. The predictive
        score comes with `predictive_real` and `predictive_constant`. Data sets that are one series
        also get the other scores for windows cut from long samples, and their `runs`.
    """
    # Imported here so that scoring another generator's arrays does not load Lightning.
    from darts_timevae.models import TimeVAE

    scores = _checked(scores)
    # Everything is loaded first, so that a missing file does not end a long run halfway.
    loaded = [load_dataset(data, name) for name in distinct("datasets", datasets)]
    rows = {}
    for dataset in (bar := tqdm(loaded, unit="data set", disable=not verbose)):
        bar.set_description(f"{dataset.label}: fit")
        model = TimeVAE(window_length=WINDOW_LENGTH, max_steps=max_steps, random_state=seed)
        began = time.perf_counter()
        model.fit(dataset.training_data, verbose=False)
        seconds, n = time.perf_counter() - began, len(dataset.windows)
        row = {"source": dataset.source, "windows": n, "fit_seconds": seconds}
        synthetic = np.asarray(model.generate(n_series=n, as_array=True))
        for name in scores:
            bar.set_description(f"{dataset.label}: {name}")
            row |= score(dataset, synthetic, [name], seed=seed)
            if name == "predictive":
                row["predictive_real"] = score(dataset, dataset.windows, [name], seed=seed)[name]
                row["predictive_constant"] = protocol.constant_predictive_score(dataset.windows)
        if dataset.series is not None:
            bar.set_description(f"{dataset.label}: long series")
            long = model.generate(n_series=_LONG_SERIES, length=len(dataset.series), as_array=True)
            row |= _score_long(dataset, long, [x for x in scores if x != "predictive"], seed)
        rows[dataset.label] = row
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("dataset")


def format_table(results: pd.DataFrame) -> str:
    """Return the results of `run` as a Markdown table with one column per data set."""
    cells = [["", *results.index]] + [
        [title, *results[name].map(style.format, "ignore").fillna("")]
        for name, (title, style) in _ROWS.items()
        if name in results
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [markdown(cells, widths)]
    lines += ["", *(f"{name} came from {source}." for name, source in results["source"].items())]
    if "novelty" not in results:
        lines.append("Novelty was not measured, so these scores do not rule out copying.")
    elif replayed := list(results.index[~(results["novelty"] >= MIN_NOVELTY)]):
        lines.append(
            f"The scores on {', '.join(replayed)} do not count: "
            f"they need a novelty of at least {MIN_NOVELTY}."
        )
    return "\n".join(lines)


def _score_long(
    dataset: Dataset, long: np.ndarray, scores: list[str], seed: int
) -> dict[str, float]:
    assert dataset.series is not None
    windows = sliding_window_view(long, WINDOW_LENGTH, axis=1).swapaxes(2, 3)
    picks = evenly(windows.shape[0] * windows.shape[1], len(dataset.windows))
    found = (
        score(dataset, windows[np.divmod(picks, windows.shape[1])], scores, seed=seed)
        if scores
        else {}
    )
    runs = {"runs": _run_length(long), "runs_real": _run_length(dataset.series.values()[None])}
    return {f"long_{name}": value for name, value in found.items()} | runs


def _run_length(series: np.ndarray) -> float:
    """The length of the run of equal values that a step lies in, as of a stuck sensor.

    It is the mean over steps, and the geometric mean over components.
    """
    begins = np.diff(series, axis=1, prepend=np.nan) != 0
    lengths = (np.bincount(one.cumsum()) for one in np.moveaxis(begins, 2, 0))
    return float(np.exp(np.mean([np.log(np.square(x).sum() / x.sum()) for x in lengths])))


def _checked(scores: Sequence[str]) -> list[str]:
    scores = distinct("scores", scores)
    require_known("scores", scores, SCORES)
    return scores
