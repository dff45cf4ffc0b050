import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist

from darts_timevae.evaluation import protocol
from darts_timevae.evaluation.scores.gru import StackedGRU


def test_each_stacked_gru_has_the_outputs_and_gradients_of_a_torch_gru():
    rng = np.random.default_rng(0)
    stack = StackedGRU(3, 5, 2, rng)
    inputs = torch.tensor(rng.normal(size=(7, 3, 4, 5)), dtype=torch.float32)
    outputs = stack(inputs)
    outputs.square().sum().backward()
    ours = [stack.input_weight, stack.state_weight, stack.input_bias, stack.state_bias]
    for copy in range(3):
        gru = torch.nn.GRU(5, 2)
        for theirs, weight in zip(gru.parameters(), ours, strict=True):
            theirs.data = weight[copy].detach().reshape(theirs.shape)
        states = gru(inputs[:, copy])[0]
        expected = states @ stack.output_weight[copy, 0].detach() + stack.output_bias[copy].item()
        expected.square().sum().backward()
        torch.testing.assert_close(outputs[:, copy], expected)
        for theirs, weight in zip(gru.parameters(), ours, strict=True):
            torch.testing.assert_close(weight.grad[copy].reshape(theirs.shape), theirs.grad)


def test_discriminative_is_chance_for_fresh_data_even_at_unequal_counts(simulate):
    real, fresh = simulate(2000, 4, 8, 0), simulate(700, 4, 8, 1)
    assert protocol.discriminative_score(real, fresh, n_steps=300) < 0.06
    assert protocol.discriminative_score(real, fresh + 15, n_steps=300) > 0.45


def test_predictive_rewards_the_true_link_between_components():
    real = np.random.default_rng(0).uniform(size=(300, 4, 12))
    real[:, 1:, -1] = real[:, :-1, 0]
    reversed_link = np.concatenate([real[..., :-1], 1 - real[..., -1:]], axis=2)
    good, bad = (
        protocol.predictive_score(real, train, n_steps=800, n_seeds=1)
        for train in (real, reversed_link)
    )
    constant = protocol.constant_predictive_score(real)
    assert constant == pytest.approx(0.25, abs=0.02)
    assert good < 0.6 * constant < constant < bad


@pytest.mark.parametrize("score", [protocol.discriminative_score, protocol.predictive_score])
def test_judges_follow_their_own_seed_and_ignore_units(simulate, score):
    real, fresh = simulate(400, 4, 2, 0), simulate(400, 4, 2, 1) + 5
    before = torch.get_rng_state()
    first = score(real, fresh, n_steps=3, n_seeds=8)
    with torch.no_grad():
        assert score(real, fresh, n_steps=3, n_seeds=8) == first
    assert score(1e9 + real, 1e9 + fresh, n_steps=3, n_seeds=8) == pytest.approx(first, rel=1e-4)
    assert score(real, fresh, n_steps=3, n_seeds=8, random_state=1) != first
    assert torch.equal(torch.get_rng_state(), before)


def test_texture_notices_that_real_values_repeat(simulate):
    real, fresh = simulate(300, 24, 2, 0), simulate(300, 24, 2, 1)
    assert protocol.texture_score(real.round(), fresh) > 0.45
    assert abs(protocol.texture_score(real.round(), fresh.round())) < 0.1


def test_novelty_equals_its_definition_on_overlapping_windows(simulate):
    series = simulate(1, 150, 2, 0)[0] * [1, 1000]
    real = sliding_window_view(series, 10, axis=0).transpose(0, 2, 1)
    synthetic = simulate(40, 10, 2, 1) * [1, 1000]

    def shapes(windows):
        rows = (np.diff(windows, axis=1) / np.diff(real, axis=1).std((0, 1))).reshape(-1, 18)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    starts = np.arange(len(real))
    within = np.where(abs(starts[:, None] - starts) < 10, np.inf, cdist(shapes(real), shapes(real)))
    expected = np.median(cdist(shapes(synthetic), shapes(real)).min(1)) / np.median(within.min(1))
    order = np.random.default_rng(0).permutation(starts)
    score = protocol.novelty_score(real[order], synthetic, starts=order)
    assert score == pytest.approx(expected, rel=1e-5)


def test_novelty_is_zero_for_copies_at_any_level_and_one_for_fresh_data(simulate):
    real, starts = simulate(300, 24, 3, 0), np.arange(300) * 24
    assert protocol.novelty_score(real, 3 * real + 7, starts=starts) < 1e-4
    fresh = protocol.novelty_score(real, simulate(300, 24, 3, 1), starts=starts)
    assert fresh == pytest.approx(1, abs=0.04)


def test_novelty_is_nan_when_all_real_windows_overlap(simulate):
    real = simulate(10, 24, 1, 0)
    assert np.isnan(protocol.novelty_score(real, real, starts=np.arange(10)))


def test_unusable_windows_are_refused(simulate):
    real = simulate(10, 6, 1, 0)
    with pytest.raises(ValueError, match="next_step_score"):
        protocol.predictive_score(real, real)
    with pytest.raises(ValueError, match="same length"):
        protocol.texture_score(real, real[:, 1:])
    with pytest.raises(ValueError, match="`synthetic` holds NaN"):
        protocol.texture_score(real, real * np.nan)
    with pytest.raises(ValueError, match="`starts` has shape"):
        protocol.novelty_score(real, real, starts=np.arange(3))
