import numpy as np
import pandas as pd
import pytest

from darts_timevae.benchmark import augmentation_tables as tables

# The MASE on panels a and b.
SCORES = {
    ("none", "linear"): (1.0, 100.0),
    ("none", "trees"): (1.0, 100.0),
    ("default", "linear"): (1.44, 25.0),
    ("default", "trees"): (1.0, 9.0),
    ("chronos2", ""): (0.5, 50.0),
    ("none", "quantile_network"): (2.0, 8.0),
    ("default", "quantile_network"): (1.0, 1.0),
    ("none", "next_step_score"): (0.2, 0.2),
    ("default", "next_step_score"): (0.1, 0.1),
}


@pytest.fixture
def results():
    rows = [
        {"panel": panel, "arm": arm, "forecaster": name}
        | ({name: error} if name == "next_step_score" else {"mase": error, "next_step": error**2})
        | {"pinball": error / 2, "coverage": {"a": 0.6, "b": 0.9}[panel]}
        for (arm, name), pair in SCORES.items()
        for panel, error in zip("ab", pair, strict=True)
    ]
    table = pd.DataFrame(rows).sample(frac=1, random_state=0)
    return table.assign(setting="standard", draw=0, ratio=0.0, neural_steps=0, paper_steps=0)


def test_changes_are_geometric_means_of_paired_ratios_over_the_default_forecasters(results):
    summary = tables.summarize(results).loc["standard"]
    expected = {"linear": -0.4, "trees": -0.7, "all": 0.18**0.5 - 1, "next_step": -0.82, "won": 0.5}
    assert summary.loc["default", list(expected)].to_dict() == pytest.approx(expected)
    assert summary.loc["chronos2", "all"] == pytest.approx(-0.5)


def test_a_panel_that_is_harmed_shows_behind_a_good_average(results):
    default = tables.summarize(results).loc["standard", "default"]
    assert (default["worst_panel"], default["worst"]) == ("a", pytest.approx(0.2))
    changes = tables.panel_changes(results).loc["standard", "all"]
    assert changes.to_dict() == pytest.approx({"a": 0.2, "b": -0.85})


def test_a_failed_forecast_is_not_averaged_away(results):
    results.loc[results["mase"] == 9, "mase"] = np.nan
    default = tables.summarize(results).loc["standard", "default"]
    assert default["worst_panel"] == "b"
    assert np.isnan(default["all"])
    assert np.isnan(tables.errors(results).loc[("standard", "default"), "all"])


def test_the_average_and_the_best_forecaster_are_compared_with_chronos2(results):
    default = tables.errors(results).loc["standard", "default"]
    expected = {"linear": 6, "trees": 3, "over_chronos2": 18**0.5 / 5, "best_over_chronos2": 0.6}
    assert default[list(expected)].to_dict() == pytest.approx(expected)
    assert "over_chronos2" not in tables.errors(results[results["arm"] != "chronos2"])


def test_optional_forecasters_have_tables_of_their_own(results):
    quantiles = tables.quantile_scores(results).loc["standard", "quantile_network", "default"]
    assert quantiles.to_dict() == pytest.approx(
        {"mase": 1, "pinball": 0.5, "change": -0.75, "coverage": 0.75}
    )
    assert tables.lstm_scores(results).loc["standard", "default"]["change"] == pytest.approx(-0.5)


@pytest.mark.parametrize(
    ("names", "title"),
    [
        (["linear"], "by panel"),
        (["quantile_network", ""], "pinball"),
        (["next_step_score"], "held-out steps"),
        (["next_step_score", ""], "held-out steps"),
    ],
)
def test_any_kind_of_forecaster_can_be_reported_alone(results, names, title):
    alone = results[results["forecaster"].isin(names)].dropna(axis=1, how="all")
    assert title in tables.format_table(alone)
