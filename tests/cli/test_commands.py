"""The commands, run in process as a user would type them."""

import itertools
import os
import signal
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries
from darts.models import LinearRegressionModel

from darts_timevae import TimeVAE, compare_augmentation, read_table
from darts_timevae.augmentation import RandomScaling
from darts_timevae.cli import main
from darts_timevae.cli.arguments import build_parser
from darts_timevae.cli.commands import generate
from darts_timevae.cli.own_output import is_own_output
from darts_timevae.tables.options import ReadOptions

MONTHS = pd.date_range("2018-01", periods=48, freq="MS") + pd.Timedelta(days=14)
LEVELS = {"007": 20, "NA": 30, "c": 2000, "d": 3000}


def run(*words):
    return main([str(word) for word in words])


def load(path):
    return pd.read_csv(path, keep_default_na=False, dtype={"shop": str, "twin_of": str})


def shops(promoted=False):
    rng, frames = np.random.default_rng(0), []
    for shop, level in LEVELS.items():
        frame = pd.DataFrame(
            {"shop": shop, "month": MONTHS, "kind": "small" if level < 99 else "big"}
        )
        mean = level * (1 + 0.3 * np.sin(np.arange(48) * np.pi / 6))
        if promoted:
            frame["promo"] = (rng.random(48) < 0.3).astype(int)
            mean = mean * (1 + frame["promo"])
        frames.append(frame.assign(sold=rng.poisson(mean)))
    return pd.concat(frames, ignore_index=True)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    frame = shops()
    frame.loc[5, "sold"] = -200
    frame.to_csv(table := folder / "in.csv", index=False)
    options = ["--max-steps", 60, "--seed", 0, "--window-length", 12, "--missing", -200]
    assert run("fit", table, "--output", folder / "m.tvae", *options) == 0
    return table, folder / "m.tvae"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.csv"


def test_new_series_have_the_layout_of_the_input(fitted, out):
    options = ["--n-series", 7, "--length", 30, "--start", "2030-02-15", "--seed", 0]
    assert run("generate", fitted[1], "--output", out, *options) == 0
    frame = load(out)
    assert frame.columns.tolist() == ["shop", "month", "kind", "sold"]
    assert frame.groupby("shop").size().tolist() == [30] * 7
    assert frame["month"].tolist()[:2] == ["2030-02-15", "2030-03-15"]
    assert frame["sold"].dtype.kind == "i"
    assert frame["sold"].min() >= 0


def test_a_seed_gives_the_samples_of_the_library_and_no_seed_gives_fresh_ones(fitted, out):
    def sold(*options):
        assert run("generate", fitted[1], "-o", out, "-n", 3, *options) == 0
        return load(out)["sold"].tolist()

    expected = TimeVAE.load(fitted[1]).generate(n_series=3, random_state=5, as_array=True)
    assert sold("--seed", 5) == expected.ravel().tolist()
    assert sold() != sold()


def test_a_static_request_selects_the_kind_of_series(fitted, out):
    for kind, low, high in (("small", 5, 100), ("big", 500, 10_000)):
        assert run("generate", fitted[1], "-o", out, "--static", f"Kind={kind}", "--seed", 0) == 0
        assert set(load(out)["kind"]) == {kind}
        assert low < load(out)["sold"].median() < high


def test_batches_are_numbered_on_and_differ(fitted, out, monkeypatch):
    monkeypatch.setattr(generate, "BATCH_SERIES", 2)
    assert run("generate", fitted[1], "-o", out, "-n", 5, "--seed", 0) == 0
    series = load(out).groupby("shop")["sold"].agg(tuple)
    assert series.index.tolist() == [f"synthetic_{i}" for i in range(1, 6)]
    assert series.is_unique


def test_twins_follow_their_source_across_batches(fitted, out, monkeypatch, capsys):
    monkeypatch.setattr(generate, "BATCH_SERIES", 5)
    assert run("generate", fitted[1], "-o", out, "--twins-of", fitted[0], "-n", 3, "--seed", 0) == 0
    assert "1 cell with a --missing marker" in capsys.readouterr().out
    twins = load(out).groupby("shop", sort=False)
    assert list(twins.groups) == [f"{shop}_twin_{i}" for shop in LEVELS for i in (1, 2, 3)]
    for _, twin in twins:
        assert twin["month"].tolist() == MONTHS.strftime("%Y-%m-%d").tolist()
        assert twin["sold"].mean() == pytest.approx(LEVELS[twin["twin_of"].iloc[0]], rel=0.25)


def test_twins_without_noise_differ_only_by_variation(fitted, out):
    def spread(*options):
        words = ["--twins-of", fitted[0], "-n", 6, "--no-noise", "--seed", 0, *options]
        assert run("generate", fitted[1], "-o", out, *words) == 0
        return load(out).query("twin_of == 'd'").groupby("shop")["sold"].mean().std()

    assert spread("--variation", 1) > 10 * spread() + 1


def test_a_plan_conditions_new_series_and_is_written_beside_them(tmp_path, out):
    shops(promoted=True).query("kind == 'big'").to_csv(table := tmp_path / "in.csv", index=False)
    options = ["--future-covariates", "promo", "--max-steps", 30, "--seed", 0]
    assert run("fit", table, "-o", model := tmp_path / "m.tvae", *options) == 0
    assert run("generate", model, "-o", out) == 1
    plan = pd.DataFrame({"Month": MONTHS[:24] + pd.DateOffset(years=4), "Promo": [0, 1] * 12})
    plan.to_csv(tmp_path / "plan.csv", index=False)
    assert run("generate", model, "-o", out, "--plan", tmp_path / "plan.csv", "--seed", 0) == 0
    frame = load(out)
    assert frame["promo"].tolist() == [0, 1] * 12 * 100
    sold = frame.groupby("promo")["sold"].mean()
    assert sold[1] > 1.5 * sold[0]


def test_a_model_saved_from_python_generates(tmp_path, out):
    values = np.random.default_rng(0).normal(size=(40, 2)).astype("float32")
    series = TimeSeries.from_values(values, ["a", "b"], static_covariates=pd.Series({"kind": "x"}))
    model = TimeVAE(8, max_steps=3, random_state=0).fit(series)
    model.save(tmp_path / "m.tvae")
    assert run("generate", tmp_path / "m.tvae", "-o", out, "-n", 2, "--seed", 1) == 0
    assert load(out).columns.tolist() == ["series_id", "time", "kind", "a", "b"]
    expected = model.generate(n_series=2, random_state=1, as_array=True).reshape(-1, 2)
    np.testing.assert_allclose(load(out)[["a", "b"]], expected, rtol=1e-6)


def test_evaluate_tells_a_copy_from_shifted_data(tmp_path, out):
    real = pd.DataFrame({"y": np.random.default_rng(0).normal(size=600).cumsum()})
    real.to_csv(tmp_path / "real.csv", index=False)

    def scores(shift):
        (real + shift).rename(columns=str.upper).to_parquet(tmp_path / "other.parquet")
        words = ["--scores", "distribution", "copied_share", "-o", out]
        assert run("evaluate", tmp_path / "real.csv", tmp_path / "other.parquet", *words) == 0
        return pd.read_csv(out, index_col="name")["score"]

    copy, shifted = scores(0), scores(100)
    assert copy["copied_share"] > 0.9
    assert shifted["distribution"] > copy["distribution"] + 0.5


def test_evaluate_reads_what_generate_wrote(fitted, out, tmp_path, capsys):
    assert run("generate", fitted[1], "-o", out, "-n", 9, "--seed", 0) == 0
    words = ["--missing", -200, "--scores", "distribution", "-o", tmp_path / "r.html"]
    assert run("evaluate", fitted[0], out, *words) == 0
    assert "out.csv: 9 series" in capsys.readouterr().out
    assert "distribution" in (tmp_path / "r.html").read_text()


def test_compare_reports_what_it_fills_and_leaves_out(tmp_path, out, capsys):
    frame = shops().drop(index=[10, *range(150, 192)])
    frame.to_csv(tmp_path / "in.csv", index=False)
    words = ["--horizon", 1, "--n-origins", 2, "--n-seeds", 1, "--max-steps", 5, "--seed", 0]
    assert run("compare", tmp_path / "in.csv", *words, "-o", out, "-o", tmp_path / "c.svg") == 0
    shown = capsys.readouterr().out
    assert "Filled 1 missing value" in shown
    assert "Left out 1 series" in shown
    errors = pd.read_csv(out, index_col="method")["error"]
    assert errors["no augmentation"] < errors["mean"]
    assert "<svg" in (tmp_path / "c.svg").read_text()


@pytest.mark.parametrize(
    ("freq", "length", "lags"), [("W", 110, 52), ("W", 60, 15), ("MS", 36, 12), ("15min", 300, 96)]
)
def test_compare_looks_back_a_whole_cycle_where_there_is_room(tmp_path, capsys, freq, length, lags):
    rng = np.random.default_rng(0)
    values = 50 + np.resize(rng.normal(0, 10, lags), length) + rng.normal(0, 0.1, length)
    times = pd.date_range("2020", periods=length, freq=freq)
    pd.DataFrame({"time": times, "y": values}).to_csv(tmp_path / "in.csv", index=False)
    assert run("compare", tmp_path / "in.csv", "--ratio", 0, "--n-origins", 1, "--n-seeds", 1) == 0
    shown = capsys.readouterr().out
    assert f"from the last {lags} with" in shown
    assert shown.splitlines()[-1].startswith("Use the ")


def test_compare_does_not_reward_the_naive_forecast_for_gaps(tmp_path, out):
    frame, rng = shops(), np.random.default_rng(0)
    frame[rng.random(len(frame)) < 0.6].to_csv(tmp_path / "in.csv", index=False)
    words = ["--horizon", 1, "--ratio", 0, "--n-origins", 6, "--n-seeds", 1, "--freq", "MS"]
    assert run("compare", tmp_path / "in.csv", *words, "-o", out) == 0
    table = pd.read_csv(out, index_col="method")
    series = read_table(tmp_path / "in.csv", freq="MS").series
    options = {"generator": RandomScaling(), "ratio": 0, "n_origins": 6, "n_seeds": 1}
    model = LinearRegressionModel(12, use_static_covariates=False)
    errors = compare_augmentation(model, series, **options).errors
    naive = errors[errors["method"] == "naive"]
    assert len(naive) < 4 * 6
    assert not np.isnan([series[row.series][row.time].values() for row in naive.itertuples()]).any()
    assert table.loc["naive", "error"] == pytest.approx(naive["error"].mean())


def test_a_benchmark_runs_on_a_data_folder(tmp_path, out, capsys):
    (tmp_path / "panels").mkdir()
    rng, months = np.random.default_rng(0), pd.date_range("1980", periods=120, freq="MS")
    frames = [
        pd.DataFrame({"unique_id": f"N{i}", "ds": months, "y": rng.normal(50, 1, 120)})
        for i in range(12)
    ]
    pd.concat(frames).to_csv(tmp_path / "panels" / "m3_monthly.csv", index=False)
    words = ["--panels", "m3_monthly", "--arms", "seasonal_naive", "--forecasters", "linear"]
    assert (
        run("benchmark", "augmentation", "--data", tmp_path, *words, "--draws", 7, "-o", out) == 0
    )
    assert "Draws: 7" in capsys.readouterr().out
    assert set(pd.read_csv(out)["arm"]) == {"none", "seasonal_naive"}
    assert is_own_output(out)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "required: COMMAND"),
        ("fit {table} -o {out}.tvae --max-step 3", "unrecognized"),
        ("fit {table} -o {out}.tvae --encoding klingon", "not a text encoding"),
        ("fit {table} -o {out}.tvae --window-length 999999", "--window-length is 999,999"),
        ("fit {table} -o {out}.tvae --columns slod", "no single column is named 'slod'"),
        ("fit absent.csv -o {out}.tvae", "absent.csv: No such file"),
        ("fit {table} -o {table}", "is an input"),
        ("fit {table} -o {out}", "writes a model"),
        ("fit {table} -o {out}/deeper/m.tvae", "folder does not exist"),
        ("generate {table} -o {out}", "not a darts_timevae model"),
        ("generate {model} -o {model}", "is an input"),
        ("generate {model} -o {table}", "pass --force"),
        ("generate {model} -o {out} -n 0", "above 0"),
        ("generate {model} -o {out} -n 99999999999999", "Lower --n-series"),
        ("generate {model} -o {out} --start 01/02/2030", "--start takes a date"),
        ("generate {model} -o {out} --static kind=huge", "--static asks for kind='huge'"),
        ("generate {model} -o {out} --twins-of {table} --length 5", "--length is not for twins"),
        ("generate {model} -o {out} --panel --length 5", "--length is not for --panel"),
        ("generate {model} -o {out} --panel --twins-of {table}", "--twins-of is not for --panel"),
        ("generate {model} -o {out}.xlsx -n 99999", "Lower --n-series"),
        ("generate {model} -o {out}.xls", "end its name in"),
        ("forecast {table} -o {out}", "Pass --horizon"),
        ("forecast {table} -o {out} --horizon 999999", "up to 10,000"),
        ("forecast {table} -o {out} --horizon 1 --levels 0.8", "a percentage"),
        ("forecast {table} -o {out} --horizon 1 --country Narnia", "--country"),
        ("forecast {table} -o {out} --horizon 1 --future-covariates kind", "Add a row"),
        ("augment {table} -o {table}", "is an input"),
        ("evaluate {table} {table} --holdout {out} -o {out}", "is an input"),
        ("compare {table} --lags 60", "Lower --lags"),
        ("benchmark fidelity --data {out} --scores beauty", "no scores"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(fitted, out, capsys, words, message):
    out.write_text("shop,sold\nsynthetic_1,5\n")
    paths = {"table": fitted[0], "model": fitted[1], "out": out}
    before = [path.read_bytes() for path in paths.values()]
    assert run(*(word.format(**paths) for word in words.split())) in (1, 2)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.read_bytes() for path in paths.values()] == before
    assert list(out.parent.iterdir()) == [out]


def test_errors_of_the_library_name_a_series_by_its_id(tmp_path, capsys):
    frame = shops().assign(price=lambda f: np.where(f["shop"] == "c", np.nan, f.index))
    frame.to_csv(tmp_path / "in.csv", index=False)
    assert run("fit", tmp_path / "in.csv", "-o", tmp_path / "m.tvae") == 1
    assert "series 'c' is all NaN in component 'price'" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot catch SIGTERM.")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", ["fit", "generate"])
def test_a_signal_ends_the_run_and_keeps_the_old_file(
    fitted, tmp_path, monkeypatch, command, number
):
    owner, name = (torch.Tensor, "backward") if command == "fit" else (TimeVAE, "generate")
    original, calls = getattr(owner, name), itertools.count()

    def interrupted(*args, **kwargs):
        if next(calls) == 2:
            signal.raise_signal(number)
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, interrupted)
    monkeypatch.setattr(generate, "BATCH_SERIES", 2)
    (out := tmp_path / "out").write_text("precious")
    # A process that is started in the background inherits an ignored SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert run(command, fitted[command == "generate"], "-o", out, "--force") == 128 + number
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert out.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [out]


def test_every_reading_option_has_a_flag():
    args = build_parser().parse_args(["fit", "in.csv", "-o", "m.tvae"])
    assert {field.name for field in fields(ReadOptions)} <= vars(args).keys()


@pytest.mark.parametrize(
    "command",
    ["forecast", "augment", "fit", "generate", "evaluate", "compare", "benchmark sharing"],
)
def test_the_example_in_each_help_parses(command, capsys):
    assert run(*command.split(), "--help") == 0
    example = capsys.readouterr().out.split("Example: darts-timevae")[1].split()
    assert build_parser().parse_args(example).command == command.split()[0]


def test_help_imports_nothing_heavy():
    words = [sys.executable, "-X", "importtime", "-m", "darts_timevae", "fit", "--help"]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"numpy", "pandas", "darts", "torch"}
