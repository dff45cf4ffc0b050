"""The experiment in section 4.4 of the TimeVAE paper: every method on every share of the data."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from darts_timevae.baselines import RCGAN, TForcing, TimeGAN
from darts_timevae.benchmark import fidelity
from darts_timevae.benchmark.choices import distinct, require_known
from darts_timevae.benchmark.datasets import (
    PAPER_DATASETS,
    PERCENTS,
    WINDOW_LENGTH,
    Dataset,
    load_dataset,
)
from darts_timevae.benchmark.experiment import Cell, Experiment, Row
from darts_timevae.benchmark.panels import checksum
from darts_timevae.benchmark.paper_figure import require_drawable, save_figure
from darts_timevae.benchmark.paper_tables import format_table
from darts_timevae.data.checks import as_rng, require_integer
from darts_timevae.data.schema import Schema
from darts_timevae.evaluation import protocol
from darts_timevae.evaluation.inputs import UnitRange
from darts_timevae.evaluation.plots import tsne_points
from darts_timevae.evaluation.protocol import discriminative_scores, predictive_scores
from darts_timevae.evaluation.samples import sample_rows
from darts_timevae.models import GenerativeModel, TimeVAE
from darts_timevae.models.baselines.base import Baseline
from darts_timevae.models.recipes import RECIPES
from darts_timevae.storage import PathLike

__all__ = ["BASELINES", "BUDGETS", "METHODS", "format_table", "run"]

BASELINES: dict[str, type[Baseline]] = {"timegan": TimeGAN, "rcgan": RCGAN, "tforcing": TForcing}
_MODELS: dict[str, Callable[..., GenerativeModel]] = {
    "default": TimeVAE,
    "paper": TimeVAE.paper,
    **BASELINES,
}
METHODS = ("real", *_MODELS)

# The options of each method under each budget. "capped" trains a cell in under a minute on one
# CPU core, where LSTM cells and small batches buy several times as many updates.
BUDGETS: dict[str, dict[str, dict[str, Any]]] = {
    "capped": {
        "paper": {"max_steps": 6000},
        "timegan": {"max_steps": 3000, "cell": "lstm", "batch_size": 32},
        "rcgan": {"max_steps": 2500},
        "tforcing": {"max_steps": 2000, "cell": "lstm", "batch_size": 32},
    },
    "full": {},
}

_N_PLOTTED = 250
_COLUMNS = [
    "dataset", "percent", "method", "source", "seed", "options", "steps", "full_steps",
    "cpu_seconds", "discriminative", "discriminative_sd", "predictive", "predictive_sd",
    "constant", "novelty",
]  # fmt: skip


def run(
    data: PathLike | None,
    *,
    datasets: Sequence[str] = PAPER_DATASETS,
    percents: Sequence[int] = PERCENTS,
    methods: Sequence[str] = METHODS,
    baseline_percents: Sequence[int] | None = None,
    budget: str = "capped",
    max_steps: int | None = None,
    seed: int = 0,
    results: PathLike | None = None,
    figure: PathLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = True,
) -> pd.DataFrame:
    """Fit each method to each data set, draw as many windows as it has, and judge them.

    Parameters
    ----------
    data, results, n_jobs, verbose
        As in every benchmark: see `darts_timevae.benchmark`.
    datasets
        Any of "air", "energy", "sine" and "stockv". "stocks" and "etth1" have a 100% part only.
    percents
        The shares of the data to train on, from 100, 20, 10, 5 and 2.
    methods
        Any of "real" (the data itself), "default" (`TimeVAE`), "paper" (`TimeVAE.paper`),
        "timegan", "rcgan" and "tforcing".
    baseline_percents
        The shares for the last three, which cost the most. By default, `percents`.
    budget
        "capped" shortens training to suit a CPU: see `BUDGETS`. "full" gives every method its own
        defaults, which take an hour or more on large files. Neither changes the default model.
    max_steps
        A cap on the training steps of every method, in place of those of `budget`.
    seed
        Seed of the models and the judges.
    figure
        An image file to draw Figure 4 in, such as ``"tsne.png"``. An existing file is replaced
        only if it is such a figure.

    Returns
    -------
    pandas.DataFrame
        One row per cell, which `format_table` prints as Tables 1 to 3. `discriminative` and
        `predictive` are means over three judges, whose standard deviation is in the `_sd` columns.
        `steps` is the training that a cell had, and `full_steps` that of the whole schedule.
    """
    if budget not in BUDGETS:
        raise ValueError(f"There is no budget {budget!r}. Choose from {list(BUDGETS)}.")
    methods, percents = distinct("methods", methods), distinct("percents", percents)
    require_known("methods", methods, METHODS)
    if baseline_percents is not None:
        baseline_percents = distinct("baseline_percents", baseline_percents)
    steps = {} if max_steps is None else {"max_steps": require_integer("max_steps", max_steps, 1)}
    seed = require_integer("seed", seed, 0)
    if figure is not None:
        require_drawable(figure, methods)
    identities: dict[str, dict[str, Any]] = {}
    cells = []
    for method in methods:
        options = {} if method == "real" else BUDGETS[budget].get(method, {}) | steps
        for percent in baseline_percents if method in BASELINES and baseline_percents else percents:
            for name in distinct("datasets", datasets):
                # All is loaded first, so that a missing file does not end a long run halfway.
                if (label := f"{name}:{percent}") not in identities:
                    identities[label] = _identity(load_dataset(data, label))
                cells.append(
                    identities[label] | {"method": method, "options": options, "seed": seed}
                )
    experiment = Experiment(results, n_jobs, verbose)
    experiment.run([(partial(map, partial(_measure, data)), [cell]) for cell in cells])
    rows = experiment.table()
    if figure is not None:
        save_figure(rows, figure)
    return _summarise(rows)


def _summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """Leave one number or word in each field, so that the frame can be written as a table."""
    table = rows.reindex(columns=_COLUMNS).astype({"full_steps": float})  # Some have none.
    table["options"] = [
        ", ".join(f"{name}={value!r}" for name, value in options.items() if name != "max_steps")
        for options in rows["options"]
    ]
    for score in ("discriminative", "predictive"):
        by_judge = pd.DataFrame([np.atleast_1d(scores) for scores in table[score]])
        table[score], table[f"{score}_sd"] = by_judge.mean(axis=1), by_judge.std(axis=1)
    return table


def _identity(dataset: Dataset) -> dict[str, Any]:
    """What names a cell's data."""
    return {
        "dataset": dataset.name,
        "percent": dataset.percent,
        "source": dataset.source,
        "checksum": checksum(dataset.windows.astype(np.float32)),
    }


def _measure(data: PathLike | None, cell: Cell) -> Row:
    method, options, seed = cell["method"], cell["options"], cell["seed"]
    loaded = load_dataset(data, f"{cell['dataset']}:{cell['percent']}")
    real = loaded.windows
    if method == "real":
        scores = predictive_scores(real, real, random_state=seed)
        return {"predictive": scores, "constant": protocol.constant_predictive_score(real)}
    whole = _schedule(method, loaded)
    if whole and "max_steps" in options:  # A cap must not lengthen the schedule of a small file.
        options = {**options, "max_steps": min(options["max_steps"], whole)}
    model = _MODELS[method](window_length=WINDOW_LENGTH, random_state=seed, **options)
    # Process time stays true while other cells share the machine, and wall time does not.
    began = time.process_time()
    model.fit(loaded.training_data, verbose=False)
    seconds = time.process_time() - began
    synthetic = np.asarray(model.generate(n_series=len(real), as_array=True))
    return {
        "steps": model.max_steps,
        "full_steps": whole,
        "cpu_seconds": seconds,
        "discriminative": discriminative_scores(real, synthetic, random_state=seed),
        "predictive": predictive_scores(real, synthetic, random_state=seed),
        **fidelity.score(loaded, synthetic, ["novelty"], seed=seed),
        "tsne": _embed(real, synthetic, seed),
    }


def _schedule(method: str, dataset: Dataset) -> int | None:
    """The steps of a method's whole schedule. The default model picks its own."""
    if method == "paper":
        panel = Schema.fit(dataset.training_data, None, None)[1]
        return RECIPES["paper"].budget(panel, WINDOW_LENGTH, None).steps
    return BASELINES[method].default_steps if method in BASELINES else None


def _embed(real: np.ndarray, synthetic: np.ndarray, seed: int) -> np.ndarray:
    """Return t-SNE points as (real or synthetic, window, 2), few and short enough to store."""
    rng, unit = as_rng(seed), UnitRange.of(real)
    sides = [
        unit.scale(side[sample_rows(len(side), _N_PLOTTED, rng)]) for side in (real, synthetic)
    ]
    return np.array(tsne_points(sides[0], sides[1], seed), np.float64).round(2)
