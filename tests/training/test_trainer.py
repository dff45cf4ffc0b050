"""`pl_trainer_kwargs` do what they do in Lightning."""

import copy

import numpy as np
import pytest
from pytorch_lightning.callbacks import EarlyStopping, LambdaCallback, ModelCheckpoint

from darts_timevae import TimeVAE
from darts_timevae.models.windows import training

pytestmark = pytest.mark.filterwarnings("error")
DATA = np.random.default_rng(0).normal(size=(12, 8, 2))  # An epoch is 3 batches of 4.


def model_with(steps=6, **trainer):
    return TimeVAE(max_steps=steps, batch_size=4, random_state=0, pl_trainer_kwargs=trainer)


@pytest.mark.parametrize(
    ("steps", "trainer", "taken"),
    [
        (None, {"max_epochs": 2}, 6),
        (None, {"max_steps": 5}, 5),
        (None, {"max_steps": 5, "max_epochs": 1}, 3),
        (50, {"max_epochs": 2}, 6),
        (4, {"max_epochs": 9}, 4),
        (4, {"max_epochs": -1}, 4),
        (4, {"barebones": True}, 4),
    ],
)
def test_the_first_limit_reached_ends_training(steps, trainer, taken):
    assert len(model_with(steps, **trainer).fit(DATA).losses) == taken


def test_early_stopping_stops_and_starts_afresh_in_each_fit():
    model = model_with(500, callbacks=[EarlyStopping("train_loss", min_delta=1e6, patience=2)])
    assert [len(model.fit(DATA).losses) for _ in range(2)] == [9, 9]


def test_callbacks_see_the_mean_loss_of_each_epoch_and_the_options_stay_as_given():
    seen = []
    spy = LambdaCallback(
        on_train_end=lambda run, _: seen.append(run.callback_metrics["train_loss"])
    )
    options = {"callbacks": [spy], "enable_progress_bar": True}
    model = TimeVAE(max_steps=6, batch_size=4, pl_trainer_kwargs=options).fit(DATA, verbose=False)
    assert float(seen[0]) == pytest.approx(np.mean(model.losses[3:]), abs=1e-5)
    assert options == {"callbacks": [spy], "enable_progress_bar": True}


def test_a_checkpoint_is_written_when_asked_for(tmp_path):
    model_with(callbacks=ModelCheckpoint(tmp_path)).fit(DATA)
    assert [path.suffix for path in tmp_path.iterdir()] == [".ckpt"]


@pytest.mark.parametrize("recipe", [TimeVAE, TimeVAE.paper])
@pytest.mark.parametrize(
    "trainer",
    [
        {"precision": "64-true"},
        {"precision": "bf16-mixed", "gradient_clip_val": 1.0},
        {"gradient_clip_val": 1e-9},
        {"accumulate_grad_batches": 2},
    ],
    ids=str,
)
def test_options_change_training_and_leave_an_ordinary_model(recipe, trainer):
    plain, model = (
        recipe(8, max_steps=4, random_state=0, pl_trainer_kwargs=each).fit(DATA)
        for each in ({}, trainer)
    )
    assert model.losses != plain.losses
    assert copy.deepcopy(model).generate(n_series=2) == model.generate(n_series=2)


@pytest.mark.parametrize("rough", [False, True])
def test_large_steps_learn_as_much_in_bfloat16(rough, monkeypatch):
    waves = np.sin(np.arange(40) + np.random.default_rng(0).uniform(0, 7, (200, 1)))[..., None]
    losses = []
    for available in (False, True):
        monkeypatch.setattr(training, "has_bfloat16", lambda available=available: available)
        options = {"batch_size": 128 if rough else 64, "pl_trainer_kwargs": {"accelerator": "cpu"}}
        losses.append(
            TimeVAE(seasons=None, max_steps=40, random_state=0, **options).fit(waves).losses
        )
    assert (losses[0] != losses[1]) == rough
    gains = [np.mean(each[:3]) - np.mean(each[-5:]) for each in losses]
    assert gains[0] > 1
    assert gains[1] == pytest.approx(gains[0], rel=0.15)


@pytest.mark.parametrize(
    ("verbose", "trainer", "shown"),
    [(True, {}, True), (None, {"enable_progress_bar": True}, True), (None, {}, False)],
)
def test_the_progress_bar_shows_when_asked_for(verbose, trainer, shown, capfd):
    model_with(**trainer).fit(DATA, verbose=verbose)
    assert ("6/6" in capfd.readouterr().err) == shown
