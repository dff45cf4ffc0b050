from types import SimpleNamespace

import pytest

from darts_timevae import AugmentedForecaster
from darts_timevae.benchmark import arms, augmentation, weights
from darts_timevae.benchmark.panels import PROTOCOLS
from darts_timevae.benchmark.weights import held_out_weights, model_checksum


def test_every_panel_gets_weights_that_never_saw_it():
    without_m3 = {"m3_monthly", "m3_quarterly", "m3_yearly", "nn5_daily"}
    expected = {name: "no_m3_nn5" if name in without_m3 else "no_m1_tourism" for name in PROTOCOLS}
    assert {name: held_out_weights(name) for name in PROTOCOLS} == expected | {"etth1": "default"}


def test_a_source_that_all_weights_saw_cannot_be_scored():
    with pytest.raises(ValueError, match="have seen 'm4_hourly'"):
        held_out_weights("m4_hourly")


def test_the_checksum_follows_the_weights_and_the_code_of_the_model(tmp_path, monkeypatch):
    package = SimpleNamespace(__file__=tmp_path / "__init__.py")
    monkeypatch.setattr(weights, "darts_timevae", package)

    def after_writing(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
        return model_checksum()

    first = after_writing("models/series/weights.safetensors", "1")
    assert after_writing("cli/entry.py", "1") == first
    retrained = after_writing("models/series/weights.safetensors", "2")
    assert len({first, retrained, after_writing("nn/layers.py", "1")}) == 3
    alone, wider = model_checksum(), model_checksum("augmentation")
    assert after_writing("augmentation/ratio.py", "1") == alone
    assert model_checksum("augmentation") != wider


def test_the_augmentation_benchmark_holds_out_each_panel(write_panels, monkeypatch):
    used = []

    def augment(series, generator, **options):
        used.append(generator.model_params["weights"])
        return {"series": series}

    def wrap(model, generator, **options):
        used.append(generator.model_params["weights"])
        return AugmentedForecaster(model, ratio=0)

    monkeypatch.setattr(arms, "AugmentedForecaster", wrap)
    monkeypatch.setattr(arms, "augment", augment)
    augmentation.run(
        write_panels("m1_monthly", "m3_quarterly"),
        draws=[0],
        arms=["default", "no_model", "untrained"],
        forecasters=["linear"],
    )
    assert used == [*["no_m1_tourism"] * 2, "untrained", *["no_m3_nn5"] * 2, "untrained"]
