"""The sharing benchmark: does a whole synthetic panel pass for real and hide its members?"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from darts import TimeSeries
from scipy import stats

from darts_timevae import TimeVAE
from darts_timevae.augmentation.alignment import interpolated
from darts_timevae.benchmark.choices import chosen, chosen_draws
from darts_timevae.benchmark.experiment import Batch, Cell, Experiment, Row
from darts_timevae.benchmark.panels import checksum, panel_rng
from darts_timevae.benchmark.summaries import with_notes
from darts_timevae.benchmark.weights import held_out_weights, model_checksum
from darts_timevae.evaluation.scores.membership import membership_score
from darts_timevae.evaluation.scores.whole_series import told_apart_score
from darts_timevae.storage import PathLike


class Size(NamedTuple):
    """Steps of each series, series to fit on, and steps in a season."""

    n: int
    k: int
    season_length: int


SIZES = {
    "tourism_monthly": Size(96, 100, 12),
    "m3_monthly": Size(36, 40, 12),
    "nn5_daily": Size(140, 50, 7),
    "jewelry_weekly": Size(104, 100, 52),
}
PANELS = tuple(SIZES)
METHODS = ("timevae", "real", "jittered", "factor_model")
DRAWS = tuple(range(1000, 1012))  # One draw of 40 series scatters by about 0.06.

_SAMPLES_PER_SERIES = 10
_JITTER = 0.1  # Of each series' spread: too little to see in a plot.
_N_FACTORS = 3


class Task(NamedTuple):
    """Three disjoint sets of real (series, time), all put on the same `times`."""

    times: pd.Index
    train: np.ndarray
    holdout: np.ndarray
    others: np.ndarray


def run(
    data: PathLike | None = None,
    *,
    panels: Sequence[str] = PANELS,
    methods: Sequence[str] = METHODS,
    draws: Iterable[int] = DRAWS,
    results: PathLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Fit on half of a draw of series, and judge ten times as many new ones with the other half.

    Parameters
    ----------
    data, draws, results, n_jobs, verbose
        As in every benchmark: see `darts_timevae.benchmark`.
    panels, methods
        Any of `PANELS`, and of `METHODS`.

    Returns
    -------
    pandas.DataFrame
        One row for each ``method``, ``panel`` and ``draw``, with ``told_apart`` and ``membership``.
    """
    methods, draws = chosen("methods", methods, METHODS), chosen_draws(draws)
    experiment, model = Experiment(results, n_jobs, verbose), model_checksum()
    loaded = experiment.load(data, chosen("panels", panels, PANELS))
    tasks = {(name, draw): draw_task(name, loaded[name], draw) for name in loaded for draw in draws}
    batches: list[Batch] = []
    for method, ((name, draw), task) in product(methods, tasks.items()):
        cell = {"method": method, "panel": name, "draw": draw, "checksum": checksum(task.train)}
        cell["model"] = model if method == "timevae" else 0
        batches.append((partial(map, partial(_score, task)), [cell]))
    experiment.run(batches)
    return experiment.table()


def format_table(results: pd.DataFrame) -> str:
    """Return the means of `run`'s results as text, with what is needed to read them."""
    apart, members = (
        results.pivot_table(score, "method", "panel", sort=False)
        .assign(mean=lambda table: table.mean(axis=1))
        .map("{:z.2f}".format)
        for score in ("told_apart", "membership")
    )
    table = (apart + " / " + members).rename_axis(index=None, columns=None)
    first = (
        "Mean told apart / membership. Series that pass for real and reveal nothing get 0 / 0.5."
    )
    notes = {"TimeVAE's weights never saw the panel's source.": "timevae" in table.index}
    return with_notes(results, [table.to_string()], first, notes)


def draw_task(name: str, panel: list[TimeSeries], draw: int) -> Task:
    """Shuffle the last steps of the series that are long enough, with gaps interpolated."""
    n, k, _ = SIZES[name]
    long = [one for one in panel if len(one) >= n]
    if len(long) <= 2 * k:
        raise ValueError(
            f"'{name}' has {len(long)} series of {n} steps, and more than {2 * k} are needed. "
            "Check that its file is whole."
        )
    values = np.array([interpolated(one.values())[-n:, 0] for one in long], np.float32)
    shuffled = panel_rng(name, draw).permutation(values)
    return Task(long[0].time_index[-n:], *np.split(shuffled, [k, 2 * k]))


def _score(task: Task, cell: Cell) -> Row:
    method, panel, draw = cell["method"], cell["panel"], cell["draw"]
    rng = np.random.default_rng(draw)
    count = _SAMPLES_PER_SERIES * len(task.train)
    if method == "timevae":
        model = TimeVAE(random_state=draw, weights=held_out_weights(panel))
        model.fit([TimeSeries(task.times, one) for one in task.train])
        new = model.generate(n_series=count, length=len(task.times), start=task.times[0])
        synthetic = np.array([one.univariate_values() for one in new])
    elif method == "real":
        synthetic = task.others[:count]
    else:
        synthetic = (_jittered if method == "jittered" else _factor_model)(task.train, count, rng)
    # Where too few series are left over, the training half stands in as the real series to tell.
    told = synthetic if len(synthetic) >= len(task.train) else task.train
    season = SIZES[panel].season_length
    apart = told_apart_score(
        task.holdout, told, train=task.train, season_length=season, random_state=draw
    )
    members = membership_score(task.train, task.holdout, synthetic)
    return {"told_apart": apart, "membership": members}


def _jittered(train: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    copies = np.resize(train, (count, train.shape[1]))
    return copies + _JITTER * copies.std(axis=1, keepdims=True) * rng.normal(size=copies.shape)


def _factor_model(train: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """In logs: a shared path, a few factors and AR(1) noise, with a Gaussian copula over series."""
    logs = np.log1p(train.clip(0), dtype=float)
    levels = logs.mean(axis=1, keepdims=True)
    path = (logs - levels).mean(axis=0)
    own = logs - levels - path
    factors = np.linalg.svd(own, full_matrices=False)[2][:_N_FACTORS]
    loadings = own @ factors.T
    rest = own - loadings @ factors
    traits = np.column_stack([levels, rest.std(axis=1), loadings])
    ranks = stats.norm.ppf(stats.rankdata(traits, axis=0) / (len(traits) + 1))
    shares = stats.norm.cdf(rng.multivariate_normal(ranks.mean(axis=0), np.cov(ranks.T), count))
    new = np.column_stack([np.quantile(*both) for both in zip(traits.T, shares.T, strict=True)])
    memory = (rest[:, 1:] * rest[:, :-1]).sum() / np.square(rest).sum()
    noise = rng.normal(size=(count, len(path)))
    for step in range(1, len(path)):
        noise[:, step] = memory * noise[:, step - 1] + np.sqrt(1 - memory**2) * noise[:, step]
    return np.expm1(new[:, :1] + path + new[:, 2:] @ factors + new[:, 1:2] * noise).clip(0)
