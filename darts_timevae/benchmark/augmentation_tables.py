"""Summaries of the augmentation benchmark's results."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from darts_timevae.benchmark.forecasters import LSTM, POINT, PROBABILISTIC
from darts_timevae.benchmark.settings import SETTINGS
from darts_timevae.benchmark.summaries import geometric_mean, with_notes

_BASELINE = "chronos2"
_RUN = ["setting", "panel", "draw"]
_ERRORS = ("mase", "next_step", "pinball", LSTM)
# A forecast can be exact, most of all on counts, and an error of 0 would swamp a geometric mean.
_LEAST_ERROR = 1e-3
_LEVEL, _CHANGE, _SHARE = "{:.3f}", "{:+.1%}", "{:.0%}"


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """Compare each arm with no augmentation, in each setting.

    The probabilistic forecasters count only if no point forecaster ran.

    Returns
    -------
    pandas.DataFrame
        Indexed by setting and arm. The change in MASE for each forecaster, for ``all`` and for
        the ``next_step`` is a geometric mean of ratios over panels, draws and forecasters, less
        1. ``worst`` is that of the ``worst_panel`` alone. ``won`` is the share of these runs with
        a lower MASE, ``mase`` is their geometric mean, and ``augmented`` the share that got any
        synthetic series. A reference is compared with every unaugmented forecaster.
    """
    rows = {}
    for key, runs in _paired(_headline(results)).groupby(["setting", "arm"], sort=False):
        panels = _changes(runs, "panel")
        worst = panels.to_numpy().argmax()  # Through NumPy, so that a failed forecast is worst.
        rows[key] = {
            **_changes(runs, "forecaster"),
            "all": _change(runs, "mase"),
            "next_step": _change(runs, "next_step"),
            "worst": panels.iloc[worst],
            "worst_panel": panels.index[worst],
            "won": (runs["mase"] < runs["mase_plain"]).mean(),
            "mase": geometric_mean(runs["mase"]),
            "ratio": runs["ratio"].mean(),
            "augmented": (runs["ratio"] > 0).mean(),
            "runs": len(runs),
        }
    return _frame(rows, ["setting", "arm"])


def errors(results: pd.DataFrame) -> pd.DataFrame:
    """Return the geometric mean of MASE over panels and draws, by setting and arm.

    It is given for each forecaster, for ``all`` and for the ``next_step`` alone. Where Chronos-2
    ran, ``over_chronos2`` is the ratio of ``all`` to it, and ``best_over_chronos2`` that of the
    best forecaster.
    """
    rows, table = {}, _headline(results)
    for (setting, arm), runs in table.groupby(["setting", "arm"], sort=False):
        each = runs.groupby("forecaster", sort=False)["mase"].agg(geometric_mean)
        row = {
            **each.drop("", errors="ignore"),
            "all": geometric_mean(runs["mase"]),
            "next_step": geometric_mean(runs["next_step"]),
        }
        baseline = table.loc[(table["setting"] == setting) & (table["arm"] == _BASELINE), "mase"]
        if len(baseline):
            row[f"over_{_BASELINE}"] = row["all"] / geometric_mean(baseline)
            row[f"best_over_{_BASELINE}"] = each.min() / geometric_mean(baseline)
        rows[setting, arm] = row
    return _frame(rows, ["setting", "arm"])


def panel_changes(results: pd.DataFrame, arm: str = "default") -> pd.DataFrame:
    """Return the changes of `summarize` for one arm, by setting and panel."""
    rows, pairs = {}, _paired(_headline(results))
    for key, every in pairs.groupby(["setting", "panel"], sort=False):
        runs, baseline = (every[every["arm"] == name] for name in (arm, _BASELINE))
        if len(runs):
            rows[key] = {
                **_changes(runs, "forecaster"),
                "all": _change(runs, "mase"),
                "next_step": _change(runs, "next_step"),
                "mase": geometric_mean(runs["mase"]),
            }
            if len(baseline):
                over = geometric_mean(runs["mase"]) / geometric_mean(baseline["mase"])
                rows[key][f"over_{_BASELINE}"] = over
    return _frame(rows, ["setting", "panel"])


def quantile_scores(results: pd.DataFrame) -> pd.DataFrame:
    """Return the scores of the probabilistic forecasters and, beside them, of the references.

    Errors are geometric means, and ``coverage``, of the 80% interval, is a mean.
    """
    table, rows = _floored(results), {}
    if not table["forecaster"].isin(PROBABILISTIC).any():
        return _frame({}, ["setting", "forecaster", "arm"])
    table = table[table["forecaster"].isin([*PROBABILISTIC, ""])]
    for (setting, name), every in table.groupby(["setting", "forecaster"], sort=False):
        for arm, runs in (_paired(every) if name else every).groupby("arm", sort=False):
            rows[setting, name or "reference", arm] = {
                "mase": geometric_mean(runs["mase"]),
                "pinball": geometric_mean(runs["pinball"]),
                "change": _change(runs, "pinball") if name else np.nan,
                "coverage": np.average(runs["coverage"]),
            }
    return _frame(rows, ["setting", "forecaster", "arm"])


def lstm_scores(results: pd.DataFrame) -> pd.DataFrame:
    """Return the geometric mean of `next_step_score` by setting and arm, and its change."""
    pairs = _paired(_floored(results[results["forecaster"] == LSTM]))
    rows = {
        key: {
            "score": geometric_mean(runs[LSTM]),
            "change": _change(runs, LSTM),
            "won": (runs[LSTM] < runs[f"{LSTM}_plain"]).mean(),
            "runs": len(runs),
        }
        for key, runs in pairs.groupby(["setting", "arm"], sort=False)
    }
    return _frame(rows, ["setting", "arm"])


def format_table(results: pd.DataFrame) -> str:
    """Return the summary of `run`'s results as text, with what is needed to read it."""
    blocks = []
    for setting, own in results.groupby("setting", sort=False):
        names = ", ".join(own["panel"].unique())
        blocks.append(f"{setting}: {SETTINGS[str(setting)].description} ({names})")
        changes = summarize(own).drop(columns="mase", errors="ignore")
        changes = changes.drop("none", level="arm", errors="ignore")
        if len(changes):
            references = own.loc[own["forecaster"] == "", "arm"]
            changes.loc[changes.index.isin(references, "arm"), ["ratio", "augmented"]] = None
        tables = {
            "MASE": (errors(own), _LEVEL),
            "Change in MASE against no augmentation": (changes, _CHANGE),
            "The default arm by panel": (panel_changes(own), _CHANGE),
            "Quantile forecasts, with the change in pinball loss": (quantile_scores(own), _LEVEL),
            "next_step_score of the held-out steps": (lstm_scores(own), _LEVEL),
        }
        blocks += [
            f"{title}\n{_text(table, style)}"
            for title, (table, style) in tables.items()
            if len(table)
        ]
    first = (
        "Errors and changes are geometric means over runs. `worst` is the change of the panel "
        "that gains least."
    )
    neural, paper = results["neural_steps"].max(), results["paper_steps"].max()
    planted = any(SETTINGS[name].planted for name in results["setting"].unique())
    notes = {
        "`ratio` is synthetic points per real one. `augmented` is the share of runs with any.": 1,
        f"N-BEATS trains for {neural:,} steps in every arm.": neural,
        f"TimeVAE.paper() is capped at {paper:,} steps; its recipe is 1,000 epochs.": paper,
        "Promotions and closed days are planted on real series, not observed. Of the "
        "references, only timevae and chronos2 read them.": planted,
        "Chronos-2 may have seen these panels in its training.": _BASELINE in set(results["arm"]),
    }
    return with_notes(results, blocks, first, notes)


def _floored(results: pd.DataFrame) -> pd.DataFrame:
    return results.assign(
        **{name: results[name].clip(lower=_LEAST_ERROR) for name in _ERRORS if name in results}
    )


def _headline(results: pd.DataFrame) -> pd.DataFrame:
    """Keep the references, and the forecasters that the headline figures are taken over."""
    names = POINT if results["forecaster"].isin(POINT).any() else PROBABILISTIC
    return _floored(results[results["forecaster"].isin([*names, ""])])


def _paired(results: pd.DataFrame) -> pd.DataFrame:
    """Put beside each run the errors of its forecaster, or of each, without augmentation."""
    scores = [name for name in _ERRORS if name in results]
    plain = results.loc[results["arm"] == "none", [*_RUN, "forecaster", *scores]]
    is_reference, suffixes = results["forecaster"] == "", ("", "_plain")
    references = results[is_reference].drop(columns="forecaster")
    return pd.concat(
        [
            results[~is_reference].merge(plain, on=[*_RUN, "forecaster"], suffixes=suffixes),
            references.merge(plain, on=_RUN, suffixes=suffixes),
        ]
    )


def _change(runs: pd.DataFrame, score: str) -> float:
    return geometric_mean(runs[score] / runs[f"{score}_plain"]) - 1


def _changes(runs: pd.DataFrame, by: str) -> pd.Series:
    return pd.Series({name: _change(own, "mase") for name, own in runs.groupby(by, sort=False)})


def _frame(rows: Mapping, levels: list[str]) -> pd.DataFrame:
    index = pd.MultiIndex.from_tuples(list(rows), names=levels)
    return pd.DataFrame(list(rows.values()), index=index)


def _text(table: pd.DataFrame, style: str) -> str:
    """Format the table of one setting. Columns with no style of their own get `style`."""
    styles = {"change": _CHANGE, "ratio": "{:.3g}", "runs": "{}", "worst_panel": "{}"}
    styles |= dict.fromkeys(("won", "augmented"), _SHARE) | {"coverage": "{:.1%}"}
    styles |= dict.fromkeys(("mase", f"over_{_BASELINE}"), _LEVEL)
    shown = pd.DataFrame(
        {name: table[name].map(styles.get(name, style).format, "ignore") for name in table}
    )
    shown = shown.droplevel("setting").fillna("-")
    return shown.rename_axis([None] * shown.index.nlevels).to_string()
