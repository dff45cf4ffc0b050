import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from darts_timevae.benchmark import fidelity
from darts_timevae.benchmark.datasets import load_dataset
from darts_timevae.cli.own_output import is_own_output
from darts_timevae.evaluation import protocol

VALUES = np.random.default_rng(0).normal(size=(150, 2)).cumsum(axis=0)
WINDOWS = sliding_window_view(VALUES, 24, axis=0).transpose(0, 2, 1)


@pytest.fixture
def data(tmp_path):
    for folder in ("paper", "timegan"):
        (tmp_path / folder).mkdir()
    np.savez(tmp_path / "paper/energy_subsampled_train_perc_10.npz", data=WINDOWS)
    np.savez(tmp_path / "paper/sine_subsampled_train_perc_20.npz", data=WINDOWS[::3])
    frame = pd.DataFrame(VALUES, pd.date_range("2016-07-01", periods=150, freq="h"), ["a", "b"])
    frame.to_csv(tmp_path / "timegan/ETTh1.csv", index_label="date")
    frame.to_csv(tmp_path / "timegan/stock_data.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("name", ["energy:10", "ETTh1", "Stocks"])
def test_sliding_windows_come_with_their_series(data, name):
    dataset = load_dataset(data, name)
    np.testing.assert_allclose(dataset.training_data.values(), VALUES)
    np.testing.assert_allclose(dataset.windows, WINDOWS)
    assert set(np.diff(dataset.starts)) == {1}
    assert dataset.series.has_datetime_index == (name == "ETTh1")
    assert dataset.label == name.lower()


def test_sines_come_from_their_file_or_else_from_the_formula(data):
    filed, drawn = load_dataset(data / "paper", "sine:20"), load_dataset(data, "sine:5")
    assert filed.source.endswith("perc_20.npz")
    assert filed.series is None
    assert set(np.diff(filed.starts)) == {24}
    assert (drawn.source, len(drawn.windows)) == ("the paper's formula", 500)
    # A sine of frequency f obeys x[t-1] + x[t+1] = 2 cos(2 pi f) x[t].
    x = drawn.windows
    cosine = ((x[:, :-2] + x[:, 2:]) * x[:, 1:-1]).sum(1) / (2 * x[:, 1:-1] ** 2).sum(1)
    frequency = np.arccos(cosine) / (2 * np.pi)
    assert [frequency.min(), frequency.max()] == pytest.approx([0.1, 0.15], abs=1e-3)
    assert np.abs(x).max() == pytest.approx(3, abs=0.01)


def test_copies_fool_the_judge_but_the_table_says_that_they_do_not_count(data):
    scores = fidelity.score(load_dataset(data, "stocks"), WINDOWS, ["texture", "novelty"])
    assert scores == {"texture": 0, "novelty": 0}
    results = pd.DataFrame([scores, scores | {"novelty": 1.0}], ["copier", "fair"])
    assert "The scores on copier do not count" in fidelity.format_table(results.assign(source="x"))


def test_run_scores_the_samples_of_the_seeded_default_model(data, monkeypatch):
    from darts_timevae import TimeVAE

    monkeypatch.setitem(protocol.predictive_scores.__kwdefaults__, "n_steps", 5)
    scores, dataset = ["predictive", "novelty"], load_dataset(data, "energy:10")
    results = fidelity.run(
        data, datasets=["energy:10"], scores=scores, seed=3, verbose=False, max_steps=5
    )
    model = TimeVAE(window_length=24, max_steps=5, random_state=3)
    model.fit(dataset.series, verbose=False)
    synthetic = model.generate(n_series=len(WINDOWS), as_array=True)
    results.to_csv(data / "scores.csv")
    assert is_own_output(data / "scores.csv")
    row = results.loc["energy:10"]
    assert row[scores].to_dict() == fidelity.score(dataset, synthetic, scores, seed=3)
    assert row["predictive_real"] == protocol.predictive_score(WINDOWS, WINDOWS, random_state=3)
    assert f"| {row['novelty']:.2f} " in fidelity.format_table(results)


def test_errors_name_the_cause(data):
    with pytest.raises(FileNotFoundError, match=r"air_subsampled_train_perc_2\.npz"):
        load_dataset(data, "air:2")
    with pytest.raises(FileNotFoundError, match="not a folder"):
        load_dataset(data / "absent", "sine")
    with pytest.raises(ValueError, match="no part '7'"):
        load_dataset(data, "energy:7")
    with pytest.raises(ValueError, match="no data set 'wind'"):
        load_dataset(data, "wind")
    with pytest.raises(ValueError, match="no scores"):
        fidelity.score(load_dataset(data, "stocks"), WINDOWS, ["fid"])
