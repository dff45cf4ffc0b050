import numpy as np
import pandas as pd
import pytest
from matplotlib import image
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view

from darts_timevae.baselines import RCGAN
from darts_timevae.benchmark import paper
from darts_timevae.benchmark.datasets import PAPER_DATASETS, PERCENTS, load_dataset
from darts_timevae.benchmark.paper_published import published_score
from darts_timevae.benchmark.paper_tables import meets_published
from darts_timevae.cli import main
from darts_timevae.cli.own_output import is_own_output
from darts_timevae.evaluation import protocol


def write_stock(folder, percent, seed=0):
    values = np.random.default_rng(seed).normal(size=(80, 2)).cumsum(axis=0)
    windows = sliding_window_view(values, 24, axis=0).transpose(0, 2, 1)
    np.savez(folder / f"stockv_subsampled_train_perc_{percent}.npz", data=windows)


def run(folder, **options):
    defaults = {"datasets": ["stockv"], "percents": [100], "max_steps": 3, "verbose": False}
    return paper.run(folder, **defaults | options)


@pytest.fixture(scope="module", autouse=True)
def _brief_judges():
    with pytest.MonkeyPatch.context() as patch:
        for score in (protocol.discriminative_scores, protocol.predictive_scores):
            patch.setitem(score.__kwdefaults__, "n_steps", 5)
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_stock(folder, 100)
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return run(folder, seed=4, results=folder / "results.jsonl")


def test_a_cell_is_the_protocol_on_the_samples_of_a_seeded_model(folder, results):
    dataset, rows = load_dataset(folder, "stockv"), results.set_index("method")
    real, model = dataset.windows, RCGAN(24, max_steps=3, random_state=4).fit(dataset.series)
    new = model.generate(n_series=len(real), as_array=True)
    assert list(rows.index) == list(paper.METHODS)
    measured = [
        *rows.loc["rcgan", ["discriminative", "predictive"]],
        rows.loc["real", "predictive"],
    ]
    assert measured == pytest.approx(
        [
            protocol.discriminative_score(real, new, random_state=4),
            protocol.predictive_score(real, new, random_state=4),
            protocol.predictive_score(real, real, random_state=4),
        ]
    )
    assert (rows["predictive_sd"] > 0).all()


def test_tables_set_each_figure_beside_its_budget_and_the_published_one(folder, results):
    text, row = paper.format_table(results), results.set_index("method").loc["timegan"]
    figure = f"{row['discriminative']:.3f} ± {row['discriminative_sd']:.3f}"
    assert f"| 100 | TimeGAN | 3 of 30,000 | {figure} (0.011 ± 0.013)" in text
    assert f"| 100 | TimeGAN | 3 of 30,000 | {row['cpu_seconds']:.1f} (3,035) |" in text
    assert "| 100 | TimeVAE.paper() | 3 of 4,000 |" in text
    constant = protocol.constant_predictive_score(load_dataset(folder, "stockv").windows)
    assert f"| A constant |  | {constant:.3f} |" in text
    assert "not the best" in text
    assert "cell='lstm'" in text
    assert "†" not in paper.format_table(results.assign(novelty=1.0))
    assert paper.format_table(results.assign(novelty=0.5)).count("†") == 10


def test_a_second_run_fits_nothing_and_still_draws_the_figure(folder, results, monkeypatch):
    monkeypatch.setattr(paper, "_MODELS", {})
    again = run(folder, seed=4, results=folder / "results.jsonl", figure=folder / "tsne.png")
    pd.testing.assert_frame_equal(again, results)
    red, _, blue, _ = image.imread(folder / "tsne.png")[:-50].T  # Without the legend
    assert min((red > blue + 0.3).sum(), (blue > red + 0.3).sum()) > 100


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg", "jpg"])
def test_the_figure_replaces_its_own_file_and_no_other(folder, results, tmp_path, suffix):
    path = tmp_path / f"tsne.{suffix}"
    options = {"seed": 4, "methods": ["rcgan"], "results": folder / "results.jsonl", "figure": path}
    for _ in range(1 if suffix == "jpg" else 2):  # JPEG has no title to know it by.
        run(folder, **options)
    Figure().savefig(path)
    mine = path.read_bytes()
    with pytest.raises(FileExistsError, match="may be a file of yours"):
        run(folder, **options)
    assert path.read_bytes() == mine


def test_other_data_or_another_budget_is_not_taken_from_the_file(tmp_path):
    def score(seed, **options):
        write_stock(tmp_path, 100, seed)
        rows = run(tmp_path, methods=["rcgan"], results=tmp_path / "results.jsonl", **options)
        return rows["predictive"].item()

    assert len({score(0), score(1), score(1, max_steps=4)}) == 3


def test_baselines_keep_to_their_shares_and_a_cap_never_lengthens_training(tmp_path, monkeypatch):
    monkeypatch.setattr(RCGAN, "default_steps", 2)
    for percent in (100, 5):
        write_stock(tmp_path, percent)
    rows = run(tmp_path, methods=["real", "rcgan"], percents=[100, 5], baseline_percents=[5])
    assert rows[["method", "percent"]].to_numpy().tolist() == [
        ["real", 100],
        ["real", 5],
        ["rcgan", 5],
    ]
    assert rows["steps"].iloc[-1] == 2
    assert "capped" not in paper.format_table(rows)


def test_the_tables_say_where_sines_came_from():
    rows = run(None, datasets=["sine"], percents=[2], methods=["real"])
    assert "Sines at 2% are from the paper's formula" in paper.format_table(rows)


def test_the_count_of_cells_met_is_also_given_without_copies(results):
    copier = results.assign(discriminative=0.0, predictive=1.0, novelty=0.1)
    text = paper.format_table(copier[copier["method"] == "default"])
    assert "in 1 of 1 cells. Without the cells that have a dagger, the count is 0." in text
    assert "in 0 of 1 cells. It misses stockv 100%.\n" in text


def test_the_command_prints_the_tables_and_writes_its_files(folder, results, tmp_path, capsys):
    words = "--datasets stockv --percents 100 --methods real rcgan --baseline-percents 100"
    words += " --budget capped --max-steps 3 --seed 4 --n-jobs 1"
    files = ["--data", folder, "--figure", tmp_path / "tsne.pdf", "--output", tmp_path / "all.csv"]
    assert main(["benchmark", "paper", *words.split(), *map(str, files)]) == 0
    expected = results[results["method"].isin(["real", "rcgan"])]
    assert paper.format_table(expected).split("### Table 3")[0] in capsys.readouterr().out
    assert is_own_output(tmp_path / "all.csv")
    written = pd.read_csv(tmp_path / "all.csv")
    np.testing.assert_allclose(written["predictive"], expected["predictive"])
    assert (tmp_path / "tsne.pdf").read_bytes().startswith(b"%PDF")


def test_only_the_published_spread_counts_towards_the_target():
    rows = pd.DataFrame({"method": "default", "dataset": "air", "percent": [100, 20]})
    rows = rows.assign(discriminative=[0.381 + 0.037, 0.350 + 0.090], discriminative_sd=0.2)
    assert meets_published(rows, "discriminative").to_dict() == {"air 100%": True, "air 20%": False}


@pytest.mark.parametrize("score", ["discriminative", "predictive"])
def test_published_figures_are_missing_only_where_the_paper_has_none(score):
    cells = [
        (m, d, p) for m in ("paper", *paper.BASELINES) for d in PAPER_DATASETS for p in PERCENTS
    ]
    missing = {cell for cell in cells if published_score(score, *cell) is None}
    assert missing == {("timegan", "stockv", 2), ("rcgan", "stockv", 2)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["wgan"]}, "no methods"),
        ({"methods": []}, "`methods` is empty"),
        ({"budget": "huge"}, "no budget"),
        ({"percents": [100, 7]}, "no part '7'"),
        ({"datasets": ["stockv", "air"]}, "air_subsampled"),
        ({"figure": "tsne.txt"}, "no image format"),
        ({"figure": "absent/tsne.png"}, "folder does not exist"),
        ({"figure": "tsne.png", "methods": ["real"]}, "Add one to `methods`"),
    ],
)
def test_mistakes_are_caught_before_any_cell_runs(folder, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        run(folder, results="results.jsonl", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("method", paper.METHODS)
def test_each_method_can_be_run_and_printed_alone(folder, results, method):
    alone = run(folder, seed=4, methods=[method], results=folder / "results.jsonl")
    assert "| 100 |" in paper.format_table(alone)
