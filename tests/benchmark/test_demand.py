import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from darts.metrics import rmsse
from darts.models import NaiveMean

from darts_timevae import TimeVAEForecaster
from darts_timevae.benchmark import cold_start, demand, sparse_demand
from darts_timevae.benchmark.panels import PROTOCOLS, load_panel
from darts_timevae.cli import main
from darts_timevae.cli.own_output import is_own_output

CROSTON = "darts.models.forecasting.sf_croston"
QUICK = {"draws": [0], "num_samples": 20}


@pytest.fixture(autouse=True)
def no_croston(no_references, monkeypatch):
    monkeypatch.setitem(sys.modules, CROSTON, None)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Sparse counts, and two panels whose series are multiples of one cycle."""
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    (folder / "panels").mkdir()
    sizes = np.arange(1, 10)[:, None]
    panels = {
        "carparts": rng.poisson(0.4, (12, 51)),
        "jewelry_weekly": sizes * np.resize(20 + 9 * np.sin(np.arange(52) / 52 * 4 * np.pi), 124),
        "nn5_daily": sizes * np.resize([5.0, 6, 7, 9, 14, 8, 3], 750),
    }
    for name, values in panels.items():
        times = pd.date_range("1998", periods=values.shape[1], freq=PROTOCOLS[name].freq)
        table = pd.DataFrame(values.T, times).rename_axis("ds").reset_index()
        table = table.melt("ds", var_name="unique_id", value_name="y")
        table.to_csv(folder / "panels" / f"{name}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def counts(data):
    return sparse_demand.draw("carparts", load_panel(data, "carparts"), 0)


def test_the_sparse_scores_are_those_of_darts_rmsse(counts):
    forecasts = [NaiveMean().fit(one).predict(6) for one in counts.train]
    actuals = [one.with_values(y) for one, y in zip(forecasts, counts.actuals, strict=True)]
    each = np.array(rmsse(actuals, forecasts, counts.train))
    paths = sparse_demand.load_method("mean", "carparts", 0)(counts, 0)
    assert sparse_demand.score(counts, paths) == pytest.approx(
        {"error": each.mean(), "pooled": np.sqrt(np.mean(each**2)), "whole": 0}, 1e-5
    )


def test_paths_are_scored_by_their_mean_and_counted_one_by_one(counts):
    paths = counts.actuals[..., None] + np.array([-1, 0.5, 0.5, 0])
    assert sparse_demand.score(counts, paths) == {"error": 0, "pooled": 0, "whole": 0.5}


def test_each_version_of_croston_is_fitted_on_each_series(counts, monkeypatch):
    versions = []

    def croston(version, **rates):
        versions.append(version)
        return NaiveMean()

    monkeypatch.setitem(sys.modules, CROSTON, SimpleNamespace(Croston=croston))
    paths = [
        sparse_demand.load_method(name, "carparts", 0)(counts, 0)
        for name in ("croston", "sba", "tsb", "mean")
    ]
    np.testing.assert_allclose(paths[:3], paths[3:] * 3, 1e-6)
    assert versions == ["classic"] * 12 + ["sba"] * 12 + ["tsb"] * 12


@pytest.mark.parametrize("name", cold_start.PANELS)
def test_new_series_are_short_and_apart_and_nothing_known_passes_the_origin(data, name):
    panel, (history, horizon, _, year) = load_panel(data, name), cold_start.LENGTHS[name]
    task, following = cold_start.draw(name, panel, 0), []
    for old, new in task.launches:
        assert {len(one) for one in new} == {history}
        assert len({one.end_time() for one in old + new}) == 1
        assert len({one.last_value() for one in old + new}) == len(old + new) == len(panel)
        origin = len(old[0])
        assert year + history <= origin <= 2 * year
        by_last = {one.values()[origin - 1, 0]: one.univariate_values() for one in panel}
        following += [by_last[one.last_value()][origin : origin + horizon] for one in new]
    np.testing.assert_array_equal(task.actuals, following)
    assert np.ptp([len(old[0]) for old, _ in task.launches]) > year / 2
    assert cold_start.draw(name, panel, 0).checksum == task.checksum
    assert cold_start.draw(name, panel, 1).checksum != task.checksum


@pytest.mark.parametrize("name", cold_start.PANELS)
def test_the_profile_is_exact_where_all_series_share_one(data, name):
    task = cold_start.draw(name, load_panel(data, name), 0)
    np.testing.assert_allclose(
        cold_start.load_method("profile", name, 0)(task, 0), task.actuals, 1e-5
    )


def test_gaps_are_not_scored_but_a_failed_forecast_shows(data):
    panel = [
        one.with_values(np.where(np.arange(len(one))[:, None] % 9, one.values(), np.nan))
        for one in load_panel(data, "nn5_daily")
    ]
    task = cold_start.draw("nn5_daily", panel, 0)
    assert np.isnan(task.actuals).any()
    assert np.isfinite(cold_start.load_method("profile", "nn5_daily", 0)(task, 0)).all()
    assert cold_start.score(task, task.actuals + task.levels / 4)["error"] == pytest.approx(0.25)
    assert np.isnan(cold_start.score(task, task.actuals * np.nan)["error"])


def test_a_panel_that_is_too_short_is_refused(data):
    with pytest.raises(ValueError, match="span its first 117 steps"):
        cold_start.draw(
            "jewelry_weekly", [one[:99] for one in load_panel(data, "jewelry_weekly")], 0
        )


def test_every_method_runs_on_held_out_weights_and_new_ones_repeat_only_timevae(
    data, tmp_path, monkeypatch
):
    used = []

    def build(seed, weights):
        used.append(weights)
        return TimeVAEForecaster(seed, weights=weights)

    for part in demand.PARTS.values():
        monkeypatch.setattr(part, "TimeVAEForecaster", build)
    options = QUICK | {"results": tmp_path / "results.jsonl"}
    results = demand.run(data, **options)
    assert used[:9] == ["no_m1_tourism"] * 5 + ["no_m3_nn5"] * 4
    assert "default" not in used
    errors = demand.summarize(results)["error"]
    for name in cold_start.PANELS:
        assert errors["cold_start", name, "timevae"] < errors["cold_start", name, "timevae_alone"]
    text = demand.format_table(results)
    assert "Skipped tsb: It needs statsforecast" in text
    assert "Skipped chronos2" in text

    repeated = set()

    def note(tasks, cells):
        repeated.add(cells[0]["method"])
        return [{}]

    monkeypatch.setattr(demand, "_run_panel", note)
    options["methods"] = [name for name in demand.METHODS if name in set(results["method"])]
    pd.testing.assert_frame_equal(demand.run(data, **options), results)
    monkeypatch.setattr(demand, "model_checksum", lambda: 1)
    demand.run(data, **options)
    assert repeated == {"timevae", "timevae_median", "timevae_alone"}


def test_choices_that_leave_nothing_to_run_are_refused(data):
    with pytest.raises(ValueError, match="None of `methods` belongs"):
        demand.run(data, parts=["sparse"], methods=["profile"])
    with pytest.raises(RuntimeError, match="tsb cannot run"):
        demand.run(data, methods=["tsb"], **QUICK)


@pytest.mark.parametrize("part", demand.PARTS)
def test_the_command_prints_a_part_and_knows_its_own_file(data, part, tmp_path, capsys):
    path = tmp_path / "scores.csv"
    words = ["benchmark", "demand", "--data", str(data), "--parts", part, "--methods", "mean"]
    assert main([*words, "--draws", "0", "-o", str(path)]) == 0
    assert capsys.readouterr().out.startswith(f"{part}: ")
    assert set(pd.read_csv(path)["part"]) == {part}
    assert is_own_output(path)
