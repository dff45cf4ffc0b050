"""Tables 1 to 3 of the paper in Markdown, with each measured figure beside the published one."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from darts_timevae.benchmark.paper_published import published_score, published_seconds
from darts_timevae.benchmark.summaries import markdown
from darts_timevae.evaluation.scores.novelty import MIN_NOVELTY

TITLES = {
    "real": "Real data",
    "default": "TimeVAE()",
    "paper": "TimeVAE.paper()",
    "timegan": "TimeGAN",
    "rcgan": "RCGAN",
    "tforcing": "T-Forcing",
}


def format_table(results: pd.DataFrame) -> str:
    """Return Tables 1 to 3 for the results of `paper.run`, and how the default model stands."""
    models = results[results["method"] != "real"]
    whole = models[models["percent"] == 100]
    sections = [
        _section("Table 1: discriminative score", _scores(models, "discriminative")),
        _section("Table 2: predictive score", _scores(results, "predictive")),
        _section("Table 3: training time on all the data", _seconds(whole)),
        _section("Novelty", _novelty(models)),
        _section("Settings", _settings(results)),
    ]
    return "\n\n".join(filter(None, sections))


def meets_published(results: pd.DataFrame, score: str, method: str = "default") -> pd.Series:
    """Whether `method` is at most the published TimeVAE's mean plus its spread, in each cell.

    Our own spread earns no allowance, or noisy judges would make the target easier. Figures are
    compared at the three decimals that the paper prints.
    """
    verdicts = {}
    for row in _rows(results[results["method"] == method]):
        if published := published_score(score, "paper", row.dataset, row.percent):
            limit = round(published.mean + published.spread, 3)
            verdicts[f"{row.dataset} {row.percent}%"] = round(getattr(row, score), 3) <= limit
    return pd.Series(verdicts, dtype=bool)


def describe_steps(row: Any) -> str:
    """The training that one cell had, such as ``"3,000 of 30,000"`` if it was capped."""
    if pd.isna(row.steps):
        return ""
    return f"{row.steps:,.0f}" + (
        f" of {row.full_steps:,.0f}" if row.steps < row.full_steps else ""
    )


def _section(title: str, paragraphs: list[str]) -> str:
    return "\n\n".join([f"### {title}", *paragraphs]) if paragraphs else ""


def _scores(results: pd.DataFrame, score: str) -> list[str]:
    def cell(row: Any) -> str:
        text = f"{getattr(row, score):.3f}"
        if row.method != "constant":
            text += f" ± {getattr(row, f'{score}_sd'):.3f}"
        if published := published_score(score, row.method, row.dataset, row.percent):
            text += f" ({published.mean:.3f} ± {published.spread:.3f})"
        return text + " †" * row.too_close

    if results.empty:
        return []
    real = results[results["method"] == "real"]
    constant = real.assign(method="constant", predictive=real["constant"])
    paragraphs = [
        "Lower is better. Mean ± standard deviation over three judges of one fit; the published "
        "figure is in brackets. A dagger marks samples that are too close to the training data.",
        _grid(pd.concat([constant, results]).assign(too_close=_too_close), cell),
    ]
    standings = [_standing(results, score, method) for method in ("default", "paper", "real")]
    return paragraphs + [text for text in standings if text]


def _standing(results: pd.DataFrame, score: str, method: str) -> str:
    """Real data is counted too, since a generator can hardly reach a cell that it misses."""
    met = meets_published(results, score, method)
    if met.empty:
        return ""
    text = (
        f"{TITLES[method]} equals or beats the published TimeVAE, within its spread, in "
        f"{met.sum()} of {len(met)} cells."
    )
    if not met.all():
        text += f" It misses {', '.join(met.index[~met])}."
    close = meets_published(results[_too_close(results)], score, method)
    if close.any():
        text += f" Without the cells that have a dagger, the count is {met.sum() - close.sum()}."
    return text


def _seconds(results: pd.DataFrame) -> list[str]:
    def cell(row: Any) -> str:
        published = published_seconds(row.method, row.dataset)
        return f"{row.cpu_seconds:,.1f}" + (f" ({published:,.0f})" if published else "")

    if results.empty:
        return []
    return [
        "Process CPU seconds of `fit`, summed over its threads. In brackets are the published "
        "seconds, which are for whole schedules on a GPU and do not compare with ours.",
        _grid(results, cell),
    ]


def _novelty(results: pd.DataFrame) -> list[str]:
    if results.empty:
        return []
    return [
        "Copies of the training windows score 0, and fresh data about 1. Copying would win Tables "
        f"1 and 2, so a score with a novelty under {MIN_NOVELTY} has a dagger there.",
        _grid(results, lambda row: f"{row.novelty:.2f}"),
    ]


def _settings(results: pd.DataFrame) -> list[str]:
    lines = []
    if (results["steps"] < results["full_steps"]).any():
        lines.append(
            '- Steps written as "3,000 of 30,000" are capped, so the figures beside them are not '
            "the best that the method can do."
        )
    changed = results.loc[results["options"] != "", ["method", "options"]].drop_duplicates()
    lines += [f"- {TITLES[row.method]} ran with `{row.options}`." for row in _rows(changed)]
    if (results["method"] == "tforcing").any():
        lines.append(
            "- Our T-Forcing draws noise at each step. The published one is deterministic."
        )
    sines = results[results["dataset"] == "sine"].drop_duplicates("percent")
    for is_file, group in sines.groupby(sines["source"].str.endswith(".npz")):
        source = "files in the data folder" if is_file else group["source"].iloc[0]
        lines.append(
            f"- Sines at {', '.join(f'{p}%' for p in group['percent'])} are from {source}."
        )
    return ["\n".join(lines)] if lines else []


def _too_close(results: pd.DataFrame) -> pd.Series:
    """Whether each row is a generator's, and its novelty is low or could not be measured."""
    return results["steps"].notna() & ~(results["novelty"] >= MIN_NOVELTY)


def _grid(results: pd.DataFrame, cell: Callable[[Any], str]) -> str:
    """A line for each share and method, and a column for each data set."""
    datasets = list(dict.fromkeys(results["dataset"]))
    lines = [["% train", "Method", "Steps", *datasets]]
    for percent in sorted(set(results["percent"]), reverse=True):
        for method, group in results[results["percent"] == percent].groupby("method", sort=False):
            rows = {row.dataset: row for row in _rows(group)}
            steps = [describe_steps(rows[name]) for name in datasets if name in rows]
            title = TITLES.get(str(method), "A constant")
            cells = [cell(rows[name]) if name in rows else "" for name in datasets]
            lines.append([str(percent), title, _merged(steps), *cells])
    return markdown(lines)


def _merged(steps: Sequence[str]) -> str:
    """One budget for a line, or one for each data set where they differ."""
    if len(set(steps)) == 1:
        return steps[0]
    caps, _, wholes = zip(*(text.partition(" of ") for text in steps), strict=True)
    if len(set(caps)) == 1 and all(wholes):
        shortest = min(wholes, key=lambda text: (len(text), text))
        return f"{caps[0]} of {shortest} or more"
    return " / ".join(steps)


def _rows(frame: pd.DataFrame) -> list[Any]:
    return list(frame.itertuples())
