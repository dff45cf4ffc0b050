"""Saved models: the same samples anywhere, no data inside, and no trust in the file."""

import json
import pickle
import runpy
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from darts.models import LinearRegressionModel
from pytorch_lightning.callbacks import EarlyStopping

from darts_timevae import AugmentedForecaster, TimeVAE, TimeVAEForecaster, storage

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def real(wavy):
    return wavy(300, "ab", static_covariates=pd.DataFrame({"kind": ["x"]}))


@pytest.fixture(scope="module")
def saved(real, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.tvae"
    TimeVAE(12, seasons=[(4, 1), (5, 4)], max_steps=3, random_state=0).fit(real).save(path)
    return path


def test_a_new_process_draws_and_forecasts_the_same(real, run_script, tmp_path):
    model = TimeVAE(12, max_steps=3).fit(real)
    model.generate()  # The file holds the place in the stream, not only its seed.
    model.save(tmp_path / "model")
    stopping = {"callbacks": [EarlyStopping("train_loss")]}
    generator = TimeVAE(max_steps=3, pl_trainer_kwargs=stopping)
    forecaster = AugmentedForecaster(LinearRegressionModel(4), generator, ratio=1).fit(
        real["a"].with_static_covariates(None)
    )
    (tmp_path / "objects").write_bytes(pickle.dumps((real, forecaster)))
    run_script("""
        import pickle
        from pathlib import Path

        real, forecaster = pickle.loads(Path("objects").read_bytes())

        from darts_timevae import TimeVAE

        model = TimeVAE.load("model")
        made = [model.generate(n_series=3), model.generate(length=50), model.generate(real)]
        Path("results").write_bytes(pickle.dumps([*made, forecaster.predict(5)]))
    """)
    made = [model.generate(n_series=3), model.generate(length=50), model.generate(real)]
    assert pickle.loads((tmp_path / "results").read_bytes()) == [*made, forecaster.predict(5)]


def test_a_version_1_file_still_gives_its_samples():
    drawn = runpy.run_path(FIXTURES / "make_format_1.py")["samples"](
        TimeVAE.load(FIXTURES / "format-1.tvae")
    )
    recorded = json.loads((FIXTURES / "format-1.json").read_text())
    assert drawn.keys() == recorded.keys()
    for name in ("new", "new without noise"):
        np.testing.assert_allclose(drawn[name], recorded[name], rtol=1e-3, atol=1e-2, err_msg=name)
    # Twins come from the shipped network, and show the same signal under noise of size 1.
    assert np.abs(drawn["twin without noise"] - recorded["twin without noise"]).mean() < 0.6


def test_version_2_files_still_give_their_results():
    model = TimeVAE.load(FIXTURES / "format-2.tvae")
    forecaster = TimeVAEForecaster.load(FIXTURES / "forecaster-2.pkl")
    made = runpy.run_path(FIXTURES / "make_format_2.py")["results"](model, forecaster)
    recorded = json.loads((FIXTURES / "format-2.json").read_text())
    assert made.keys() == recorded.keys()
    # Its new series are migrated, so they are other draws: of the same shops, week and campaigns.
    new, old = np.ravel(made.pop("new")), np.ravel(recorded["new"])
    assert np.corrcoef(new, old)[0, 1] > 0.95
    assert (new == 0).tolist() == (old == 0).tolist()
    plan = runpy.run_path(FIXTURES / "make_format_2.py")["inputs"]()[1]
    for kind, size in (("village", 55), ("city", 450)):
        options = {"future_covariates": plan, "static_covariates": {"kind": kind}, "as_array": True}
        assert model.generate(n_series=99, **options).mean() == pytest.approx(size, rel=0.1)
    for name, values in made.items():  # Counts may round the other way.
        np.testing.assert_allclose(values, recorded[name], atol=1.01, err_msg=name)


def test_version_3_files_still_give_their_results():
    models = (TimeVAE.load(FIXTURES / f"format-3-{name}.tvae") for name in ("station", "shops"))
    made = runpy.run_path(FIXTURES / "make_format_3.py")["results"](*models)
    recorded = json.loads((FIXTURES / "format-3.json").read_text())
    assert made.keys() == recorded.keys()
    for name, values in made.items():  # Other rounding may tip a choice of the noise model.
        assert np.isclose(values, recorded[name], rtol=1e-3, atol=1e-2).mean() > 0.9, name


def test_a_file_keeps_the_series_level_weights_that_it_was_made_with(real, tmp_path, monkeypatch):
    model = TimeVAE(max_steps=1, weights="untrained").fit(real)
    model.save(tmp_path / "model")
    monkeypatch.setattr("darts_timevae.models.timevae.shipped", None)
    assert TimeVAE.load(tmp_path / "model").denoise(real) == model.denoise(real)


def test_the_file_holds_extremes_but_not_the_series(real, saved, tmp_path):
    arrays = safetensors.numpy.load_file(saved).values()
    numbers = np.concatenate([array.ravel() for array in arrays])
    values, text = real.values(), saved.read_bytes()
    held = np.isin(values, numbers) | np.isin(values.astype(np.float32), numbers)
    held |= np.vectorize(lambda value: str(value)[:10].encode() in text)(values)
    assert held[values.argmax(0), [0, 1]].all()
    assert held.mean() < 0.02


def test_the_file_does_not_grow_with_the_data(wavy, tmp_path):
    sizes = []
    for length in (20_000, 60_000):
        model = TimeVAE(3, seasons=None, max_steps=1, random_state=0)
        model.fit(wavy(pd.RangeIndex(length))).save(tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert sizes[1] < sizes[0] + 20_000  # Half a byte for each added point


def test_the_training_machine_is_left_out_and_metadata_is_kept(real, tmp_path):
    model = TimeVAE(max_steps=1, pl_trainer_kwargs={"accelerator": "cpu"}).fit(real)
    model.metadata["owner"] = {"team": ["ü", 1]}
    model.save(tmp_path / "model")
    loaded = TimeVAE.load(tmp_path / "model")
    assert (loaded.pl_trainer_kwargs, loaded.metadata) == ({}, model.metadata)
    model.metadata["when"] = pd.Timestamp("2020")
    with pytest.raises(TypeError, match="`metadata` cannot be saved"):
        model.save(tmp_path / "model")
    assert TimeVAE.load(tmp_path / "model").metadata == loaded.metadata


def test_a_pickle_is_refused_without_being_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "model").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(ValueError, match="not a darts_timevae model"):
        TimeVAE.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


def test_loading_does_not_list_the_training_span(wavy, tmp_path, monkeypatch):
    panel = [wavy(pd.date_range(year, periods=9, freq="B")) for year in ("2020", "2021")]
    TimeVAE(max_steps=1).fit(panel).save(tmp_path / "model")
    lengths, date_range = [], pd.date_range

    def counting(*args, **options):
        lengths.append(len(index := date_range(*args, **options)))
        return index

    monkeypatch.setattr(pd, "date_range", counting)
    TimeVAE.load(tmp_path / "model")
    assert max(lengths) < 9


def test_a_cut_or_damaged_file_is_named(saved, tmp_path):
    data = saved.read_bytes()
    for content, message in [(data[:-1], "cut short"), (data[:-1] + b"\xfe", "damaged")]:
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(ValueError, match=f"bad .*{message}"):
            TimeVAE.load(tmp_path / "bad")


@pytest.mark.parametrize(
    ("where", "change"),
    [
        ("model", lambda _: {}),
        ("options/trend_degree", lambda _: 10**9),
        ("picked/window_length", lambda _: 10**12),
        ("picked/window_length", lambda _: None),
        ("picked/latent_dim", lambda _: 10**9),
        ("picked/seasons", lambda _: [[10**9, 1]]),
        ("stream/state/state", lambda _: -1),
        ("schema/dtype", lambda _: "int8"),
        ("schema/components", lambda _: ["a"]),
        ("schema/calendar/freq/n", lambda _: 0),
        ("schema/calendar/last", lambda _: "1900"),
        ("schema/statics/labels", lambda _: []),
        ("model/prior/means", lambda means: means[:, 1:]),
        ("model/prior/scale", lambda scale: scale * np.nan),
        ("model/series/weights", lambda _: {}),
        ("model/rules/lower", lambda lower: np.tile(lower, 2)),
    ],
)
def test_nonsense_under_a_valid_checksum_is_refused_by_load(where, change, saved, tmp_path):
    state = storage.from_bytes(saved.read_bytes(), "saved")
    *parents, key = where.split("/")
    node = reduce(dict.get, parents, state)
    node[key] = change(node[key])
    (tmp_path / "bad").write_bytes(storage.to_bytes(state))
    with pytest.raises(ValueError, match="bad does not describe a valid model"):
        TimeVAE.load(tmp_path / "bad")
