from functools import partial

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from darts import TimeSeries

from darts_timevae.baselines import RCGAN, TForcing, TimeGAN
from darts_timevae.data.schema import Schema
from darts_timevae.models.baselines.batches import Batches
from darts_timevae.models.baselines.timegan import moment_gap, next_step_error
from darts_timevae.nn.recurrent import Recurrent, initialise_recurrent

ALL = pytest.mark.parametrize("kind", [TimeGAN, RCGAN, TForcing])
GANS = pytest.mark.parametrize("kind", [TimeGAN, RCGAN])
SMALL = {"cell": "lstm", "hidden_dim": 12, "n_rnn_layers": 1, "batch_size": 32, "random_state": 0}


def mirrored_levels():
    """Windows that keep a random level, which the second component mirrors."""
    rng = np.random.default_rng(0)
    level = rng.uniform(-1, 1, (300, 1, 1))
    return level * [1, -10] + [0, 50] + rng.normal(size=(300, 6, 2)) * [0.05, 0.5]


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


@pytest.mark.parametrize(
    "make",
    [
        partial(TimeGAN, max_steps=450, learning_rate=1e-2),
        partial(RCGAN, max_steps=700, learning_rate=5e-3),
        partial(TForcing, max_steps=300),
    ],
    ids=["TimeGAN", "RCGAN", "TForcing"],
)
def test_each_learns_level_spread_memory_and_coupling(make):
    real = mirrored_levels()
    new = make(**SMALL).fit(real).generate(n_series=500, as_array=True)
    spread = real.std((0, 1))
    assert (abs(new.mean((0, 1)) - real.mean((0, 1))) < 0.4 * spread).all()
    np.testing.assert_allclose(new.std((0, 1)), spread, rtol=0.3)
    assert correlation(new[..., 0], new[..., 1]) < -0.9
    assert correlation(new[:, 1, 0], new[:, -1, 0]) > 0.8


def test_tforcing_learns_correlated_noise_and_can_leave_it_out():
    real = np.random.default_rng(0).normal(size=(300, 6, 2)) @ [[1, 0.8], [0, 0.6]]
    model = TForcing(max_steps=250, **SMALL | {"learning_rate": 3e-2}).fit(real)
    noisy, plain = (model.generate(n_series=500, as_array=True, noise=n) for n in (True, False))
    assert correlation(noisy[:, 1:, 0], noisy[:, 1:, 1]) == pytest.approx(0.8, abs=0.07)
    assert noisy[:, 1:].std() == pytest.approx(1, abs=0.12)
    assert plain[:, 1:].std() < 0.25
    assert correlation(plain[:, 0, 0], plain[:, 0, 1]) == pytest.approx(0.8, abs=0.07)


def test_timegan_trains_the_right_networks_in_each_phase():
    class Changes(pl.Callback):
        def __init__(self):
            self.by_step = []

        def on_train_batch_start(self, trainer, plan, *args):
            self.before = {k: v.clone() for k, v in plan.game.nets.named_parameters()}

        def on_train_batch_end(self, trainer, plan, *args):
            after = plan.game.nets.named_parameters()
            self.by_step.append({k.split(".")[0] for k, v in after if not v.equal(self.before[k])})

    changes = Changes()
    TimeGAN(max_steps=7, pl_trainer_kwargs={"callbacks": [changes]}, **SMALL).fit(mirrored_levels())
    everyone = {"embedder", "recovery", "supervisor", "generator", "discriminator"}
    assert changes.by_step == 2 * [{"embedder", "recovery"}] + 2 * [{"supervisor"}] + 3 * [everyone]


def test_timegan_losses_ignore_the_order_of_windows_and_notice_what_is_wrong():
    code = torch.rand(8, 5, 3, generator=torch.Generator().manual_seed(0))
    assert next_step_error(code.roll(-1, 1), code) == 0 < next_step_error(code, code)
    assert moment_gap(code, code.flip(0)) < 1e-6
    shifted, collapsed = code + 0.5, code.mean(0).expand_as(code)
    assert min(moment_gap(code, shifted), moment_gap(code, collapsed)) > 0.1


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_a_recurrent_network_can_resume_where_it_stopped(cell):
    network = Recurrent(2, 3, cell=cell, hidden=4, depth=2)
    initialise_recurrent(network, 0)
    inputs = torch.randn(5, 7, 2, generator=torch.Generator().manual_seed(0))
    head, state = network.resume(inputs[:, :3], None)
    joined = torch.cat([head, network.resume(inputs[:, 3:], state)[0]], dim=1)
    torch.testing.assert_close(joined, network(inputs))
    assert not torch.allclose(network(inputs[:, 3:]), joined[:, 3:])


def test_batches_fill_gaps_pad_short_series_and_never_cross_between_series():
    panel = [[0, 1, np.nan, 3, 4, 5, 6], [10, 11]]
    panel = Schema.fit([TimeSeries.from_values(np.array(v, float)) for v in panel], None, None)[1]
    batches = Batches(panel, window=5, size=200)
    expected = [[0, 1, 2, 3, 4], [1, 2, 3, 4, 5], [2, 3, 4, 5, 6], [10, 10, 10, 10, 11]]
    assert batches(torch.Generator().manual_seed(0))[..., 0].unique(dim=0).tolist() == expected
    assert batches.first_steps().ravel().tolist() == [0, 1, 2, 10]


@ALL
def test_options_that_cannot_be_honoured_are_refused(kind):
    series = TimeSeries.from_values(np.arange(20.0)).with_static_covariates(
        pd.DataFrame({"kind": ["a"]})
    )
    model = kind(max_steps=1, **SMALL).fit(series)
    assert model.window_length == 20
    for covariates in ("past_covariates", "future_covariates"):
        with pytest.raises(ValueError, match="takes no covariates"):
            model.fit(series, **{covariates: series})
        with pytest.raises(ValueError, match=covariates):
            model.generate(**{covariates: series})
    with pytest.raises(ValueError, match="makes no twins"):
        model.generate(series)
    with pytest.raises(ValueError, match="`variation`"):
        model.generate(variation=1)
    with pytest.raises(ValueError, match="`static_covariates`"):
        model.generate(static_covariates={"kind": "a"})
    with pytest.raises(ValueError, match="`cell`"):
        kind(cell="rnn")
    with pytest.raises(ValueError, match="too much memory"):
        kind(20_000, batch_size=10_000).fit(series)


@GANS
def test_gans_refuse_denoising_and_trainer_options_for_one_loss(kind):
    with pytest.raises(ValueError, match="`noise=False`"):
        kind(max_steps=1, **SMALL).fit(mirrored_levels()).generate(noise=False)
    for options in ({"devices": 2}, {"devices": [0, 1]}, {"gradient_clip_val": 1.0}):
        with pytest.raises(ValueError, match=next(iter(options))):
            kind(pl_trainer_kwargs=options)


def test_only_tforcing_needs_a_second_step():
    points = mirrored_levels()[:, :1]
    assert np.isfinite(TimeGAN(max_steps=3, **SMALL).fit(points).losses).all()
    with pytest.raises(ValueError, match="at least 2 steps"):
        TForcing(**SMALL).fit(points)


@ALL
def test_epochs_and_precision_in_the_trainer_options_are_honoured(kind):
    options = {"max_epochs": 2, "precision": "64-true"}
    model = kind(pl_trainer_kwargs=options, **SMALL).fit(mirrored_levels()[:40])
    assert len(model.losses) == model.max_steps == 4
    assert np.isfinite(model.generate(as_array=True)).all()
