"""Pretraining learns, repeats from its seed, and reads only the sources that it is allowed."""

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch

from darts_timevae.models.series import weights
from darts_timevae.nn.layers import weights_of
from darts_timevae.pretraining.corpus import SOURCES, Corpus
from darts_timevae.pretraining.objective import Pretraining
from darts_timevae.pretraining.run import pretrain, rebuild


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Panels whose level tells which source a crop is from."""
    folder, rng = tmp_path_factory.mktemp("panels"), np.random.default_rng(0)
    for name in SOURCES:
        level = 1e6 if name.startswith(("m3", "nn5")) else 10
        table = {"unique_id": np.repeat(["a", "b"], 450), "y": level + rng.random(900)}
        pd.DataFrame(table).to_csv(folder / f"{name}.csv")
    return folder


def loss(network, folder):
    objective = Pretraining(network, Corpus(folder, ()))
    with torch.no_grad():
        return np.mean([objective(torch.tensor(seed)) for seed in range(30)])


def test_a_few_steps_help_and_the_shipped_weights_help_more(folder):
    untrained, shipped = (loss(weights.shipped(name), folder) for name in ("untrained", "default"))
    assert shipped < loss(pretrain(folder, (), 60, 0), folder) < untrained


@pytest.mark.parametrize("frequency", ["yearly", "quarterly", "monthly", "weekly", "daily"])
def test_a_source_that_is_left_out_is_in_no_crop_at_any_frequency(folder, frequency):
    def largest(without):
        return Corpus(folder, without).crops(frequency, 200, 12, np.random.default_rng(0)).max()

    assert largest(weights.LEFT_OUT["no_m3_nn5"]) < 1e3 < largest(())


def test_the_file_is_rebuilt_from_its_seed(folder, tmp_path):
    rebuild(folder, tmp_path / "weights", steps=3, seed=1)
    written = safetensors.numpy.load_file(tmp_path / "weights")
    assert written.keys() == safetensors.numpy.load_file(weights.PATH).keys()
    for name, array in weights_of(pretrain(folder, (), 3, 1)).items():
        np.testing.assert_allclose(written[f"default/{name}"], array, atol=1e-5)


def test_a_missing_panel_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"has no m1_yearly\.csv"):
        Corpus(tmp_path, ())
