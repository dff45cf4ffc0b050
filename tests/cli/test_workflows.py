"""Forecasts, twins and whole panels of tables with several keys, codes and opening hours."""

import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from darts_timevae import TimeVAE
from darts_timevae.cli import main

FIXTURES = Path(__file__).parents[1] / "fixtures"
DAYS = pd.date_range("2024-01-01", periods=84)
SIZES = {"alder": 40, "birch": 60, "cedar": 400, "damson": 600}


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    assert main(shlex.split(line)) == 0


def shops(planned=0):
    """Sales double on the holiday "fair". The last `planned` days have no sales yet."""
    rng, holiday = np.random.default_rng(0), np.resize(["0"] * 9 + ["fair"] + ["0", "0", "b"], 84)
    frames = [
        pd.DataFrame({"shop": shop, "day": DAYS, "holiday": holiday}).assign(
            sky=rng.choice(["sun", "rain"], 84),
            sold=pd.Series(rng.poisson(size * (1 + (holiday == "fair")))[: 84 - planned]),
        )
        for shop, size in SIZES.items()
    ]
    return pd.concat(frames)


def test_a_forecast_follows_each_series_and_its_plan(capsys):
    shops(planned=13).to_csv("in.csv", index=False)
    run("forecast in.csv --future-covariates holiday")
    frame = pd.read_csv(io.StringIO(capsys.readouterr().out), parse_dates=["day"])
    assert frame["day"].tolist() == DAYS[-13:].tolist() * 4
    expected = frame["shop"].map(SIZES) * (1 + (frame["holiday"] == "fair"))
    np.testing.assert_allclose(frame["sold"], expected, rtol=0.25)
    bounds = frame[["sold_low_95", "sold_low_80", "sold", "sold_high_80", "sold_high_95"]]
    assert (np.diff(bounds, axis=1) >= 0).all()
    assert expected.between(frame["sold_low_80"], frame["sold_high_80"]).mean() > 0.8


def test_opening_hours_hold_in_every_output():
    hours = pd.date_range("2024-01-01", periods=24 * 8, freq="h")
    hours, rng = hours[hours.indexer_between_time("8:00", "17:00")], np.random.default_rng(0)
    real = pd.DataFrame(
        {"time": hours, "promo": rng.integers(2, size=80), "y": rng.poisson(30, 80)}
    )
    real.to_csv("in.csv", index=False)
    run("fit in.csv -o m.tvae --future-covariates promo --max-steps 2")
    for line, n_rows in {
        "generate m.tvae --plan in.csv -n 1": 80,
        "generate m.tvae --twins-of in.csv": 80,
        "forecast in.csv --horizon 12": 12,
        "augment in.csv --ratio 1": None,
    }.items():
        run(f"{line} -o out.csv --force --seed 0")
        made = pd.read_csv("out.csv", parse_dates=["time"])
        assert set(made["time"].dt.hour) == set(range(8, 18))
        assert len(made) == (n_rows or len(made))


def test_augment_writes_the_real_rows_unchanged_and_twins_with_their_covariates():
    (real := shops()).to_csv("in.csv", index=False)
    run("augment in.csv -o out.csv --ratio 2 --future-covariates holiday --past-covariates sky")
    made = pd.read_csv("out.csv", parse_dates=["day"])
    first, twins = made[: len(real)], made[len(real) :]
    assert first[real.columns].values.tolist() == real.values.tolist()
    assert first["twin_of"].isna().all()
    assert twins.notna().all().all()
    assert len(twins) == pytest.approx(2 * len(real), rel=0.3)
    assert not made.duplicated(["shop", "day"]).any()
    assert set(twins["sky"]) == {"sun", "rain"}
    assert (
        twins["holiday"].tolist()
        == twins["day"].map(real[:84].set_index("day")["holiday"]).tolist()
    )


def test_a_model_knows_codes_again_but_holds_neither_them_nor_ids(capsys):
    shops().to_csv("in.csv", index=False)
    run("fit in.csv -o m.tvae --future-covariates holiday --past-covariates sky --max-steps 2")
    assert not re.search(b"alder|damson|fair", Path("m.tvae").read_bytes())
    plan = pd.DataFrame({"day": DAYS[:20], "holiday": ["fair", "0"] * 10})
    plan.to_csv("plan.csv", index=False)
    run("generate m.tvae -o out.csv --plan plan.csv -n 20 --seed 0")
    made = pd.read_csv("out.csv")
    assert made["holiday"].tolist() == plan["holiday"].tolist() * 20
    assert set(made["sky"]) == {"sun", "rain"}
    plan.assign(holiday="strike").to_csv("plan.csv", index=False)
    assert main(["generate", "m.tvae", "-o", "out.csv", "--plan", "plan.csv"]) == 1
    assert "'strike' is a code that the model never saw" in capsys.readouterr().err


def test_kept_ids_can_be_asked_for():
    shops().to_csv("in.csv", index=False)
    run("fit in.csv -o m.tvae --keep-ids --max-steps 2")
    run("generate m.tvae -o out.csv --static shop=cedar -n 2")
    made = pd.read_csv("out.csv")
    assert (set(made["shop"]), made["series_id"].nunique()) == ({"cedar"}, 2)


def test_a_panel_has_the_count_dates_and_labels_of_the_real_one(capsys):
    rng, months = np.random.default_rng(0), pd.date_range("2020", periods=36, freq="MS")
    for name in ("in.csv", "held.csv"):
        pd.concat(
            pd.DataFrame({"unit": unit, "region": region, "month": months}).assign(
                value=size * rng.normal(1, 0.05, 36)
            )
            for region in "abcdef"
            for unit, size in (("percent", 6), ("persons", 900))
        ).to_csv(name, index=False)
    run("fit in.csv -o m.tvae --max-steps 2 --seed 0")
    run("generate m.tvae -o out.csv --panel --seed 0")
    made = pd.read_csv("out.csv", parse_dates=["month"])
    assert made["month"].tolist() == months.tolist() * 12
    assert made["series_id"].nunique() == 12
    assert ((made["value"] > 100) == (made["unit"] == "persons")).mean() > 0.9
    run("evaluate in.csv out.csv --holdout held.csv")
    assert "membership" in capsys.readouterr().out


def test_the_advice_of_an_error_can_be_pasted(capsys):
    real = shops().astype(str).reset_index(drop=True)
    real.loc[[3, 9], "sold"] = ["-", "#DIV/0!"]
    pd.concat([real, real[20:21]]).to_csv("in.csv", index=False)
    assert main(["forecast", "in.csv", "--horizon", "1"]) == 1
    advice = re.findall(r"--missing=(?:'.*?'|-)|--duplicates \w+", capsys.readouterr().err)
    run(f"forecast in.csv --horizon 1 {' '.join(advice)}")


def test_compare_reads_past_covariates(capsys):
    shops().to_csv("in.csv", index=False)
    run("compare in.csv --past-covariates sky --ratio 1 --n-origins 1 --n-seeds 1")
    assert capsys.readouterr().out.splitlines()[-1].startswith("Use the ")


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_from_an_earlier_fit_command_generates(version):
    model = TimeVAE.load(FIXTURES / f"format-{version}.tvae")
    schema = model.schema
    names = [*schema.components, *schema.future]
    layout = {"order": ["area", "item", "t", *names], "values": schema.components, "time": ["t"]}
    layout |= {"ids": ["area", "item"], "statics": [], "future": schema.future, "whole": []}
    layout |= {"ignored": [], "utc": False, "time_decimals": 0, "day_of_month": 1}
    model.metadata["table"] = {"layout": layout, "options": {}, "fingerprint": 1}
    model.save("m.tvae")
    times = schema.calendar.index(schema.calendar.first, 20)
    pd.DataFrame({"t": times} | dict.fromkeys(schema.future, 0)).to_csv("plan.csv", index=False)
    run(f"generate m.tvae -o out.csv -n 2 {'--plan plan.csv' * bool(schema.future)}")
    made = pd.read_csv("out.csv")
    assert made.columns.tolist() == layout["order"]
    assert set(made["area"]) == set(made["item"]) == {"synthetic_1", "synthetic_2"}
