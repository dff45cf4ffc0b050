import numpy as np
import pytest
from darts import TimeSeries
from numpy.lib.stride_tricks import sliding_window_view

from darts_timevae import evaluate
from darts_timevae.evaluation import protocol

GAPS = ["distribution", "autocorrelation", "cross_correlation"]
COPYING = ["novelty", "copied_share"]


def quick(real, synthetic, scores=(*GAPS, *COPYING), **options):
    return evaluate(real, synthetic, scores=scores, verbose=False, **options)


def test_fresh_data_copies_and_noise_get_three_verdicts(simulate):
    real = simulate(1, 1200, 2, 0)
    noise = np.random.default_rng(0).choice(real[0], (300, 12))
    fresh, shuffled = (quick(real, side, None) for side in (simulate(300, 12, 2, 1), noise))
    verdicts = fresh.verdict, quick(real, real).verdict, shuffled.verdict
    assert verdicts == ("realistic", "copies", "unrealistic")
    assert fresh.table.loc["discriminative":"copied_share", "score":"limit"].notna().all(axis=None)
    failed = shuffled.table.index[shuffled.table["verdict"] == "different"]
    assert {"discriminative", "predictive", "texture", "autocorrelation"} <= set(failed)


def test_gru_sees_reversed_time_in_one_component_which_no_gap_does():
    def sawteeth(seed):
        rng = np.random.default_rng(seed)
        return (np.arange(8)[:, None] + rng.uniform(0, 4, (200, 1, 1))) % 4 + rng.random(
            (200, 8, 1)
        )

    report = quick(sawteeth(0), sawteeth(1)[:, ::-1], ["discriminative", "autocorrelation"])
    assert report.table["verdict"].tolist() == ["different", "like real"]
    assert report.verdict == "distinguishable"


@pytest.mark.parametrize(
    ("score", "damage"),
    [
        ("distribution", lambda x, rng: x + 3),
        ("distribution", lambda x, rng: 0 * x),
        ("autocorrelation", lambda x, rng: rng.permuted(x, axis=1)),
        ("cross_correlation", lambda x, rng: rng.permutation(x)),
        ("texture", lambda x, rng: x.round()),
    ],
)
def test_a_fault_in_one_of_many_components_shows_and_is_named(simulate, score, damage):
    real, synthetic = simulate(200, 24, 20, 0), simulate(150, 24, 20, 1)
    assert quick(real, synthetic, [score]).verdict == "realistic"
    synthetic[..., 13] = damage(synthetic[..., 13], np.random.default_rng(0))
    report = quick(real, synthetic, [score])
    assert report.table.loc[score, ["verdict", "component"]].tolist() == ["different", "13"]
    assert "component '13'" in report.summary


def test_a_minority_of_copies_or_one_copied_component_is_caught(simulate):
    real, fresh = simulate(200, 24, 5, 0), simulate(200, 24, 5, 1)
    some = quick(real, np.concatenate([fresh[:160], 2 * real[:40] + 1]), COPYING)
    assert some.scores["novelty"] > 0.9
    assert (some.verdict, some.scores["copied_share"]) == ("copies", pytest.approx(0.2))
    fresh[..., 3] = real[..., 3]
    assert quick(real, fresh, COPYING).table.loc["copied_share", "component"] == "3"


def test_jittered_copies_are_too_close(simulate):
    real = simulate(200, 24, 2, 0)
    jittered = real + np.random.default_rng(0).normal(0, 0.75, real.shape)
    assert quick(real, jittered, COPYING).verdict == "too close"


def test_copies_from_anywhere_in_a_long_series_are_found(simulate):
    real = simulate(1, 200_000, 1, 0)
    report = quick(real, real[:, -300:], COPYING, max_windows=50)
    assert report.scores == {"novelty": 0, "copied_share": 1}


def test_shuffled_sliding_windows_score_as_their_series_does(simulate):
    series, synthetic = simulate(1, 400, 2, 0), simulate(100, 24, 2, 1)
    windows = sliding_window_view(series[0], 24, axis=0).transpose(0, 2, 1)
    shuffled = np.random.default_rng(0).permutation(windows)
    assert quick(shuffled, synthetic).scores == quick(series, synthetic).scores


@pytest.mark.parametrize(("n_series", "length"), [(8, 24), (1, 3000)])
def test_fresh_data_passes_however_little_or_long_it_is(simulate, n_series, length):
    report = quick(simulate(1, 1000, 1, 0), simulate(n_series, length, 1, 1))
    assert report.verdict == "realistic"
    assert np.isnan(report.scores["cross_correlation"])
    assert any("only one component" in note for note in report.notes)


@pytest.mark.parametrize("share", [0.002, 0.15])
def test_gaps_neither_give_real_data_away_nor_hide_copies(simulate, share):
    whole = simulate(1, 2000, 3, 0)
    real = np.where(np.random.default_rng(0).random(whole.shape) < share, np.nan, whole)
    report = quick(real, simulate(300, 24, 3, 1), ["texture", *GAPS], max_windows=500)
    assert report.verdict == "realistic"
    assert any("missing" in note for note in report.notes)
    assert quick(real, real, COPYING).verdict == "copies"


def test_sparse_counts_and_constants_are_not_taken_for_copies():
    counts = np.random.default_rng(0).poisson(0.1, (2, 300, 24, 2)).astype(float)
    counts[..., 1] = 5
    assert quick(*counts).verdict == "realistic"
    counts[1, ..., 1] = 8
    assert quick(*counts).table.loc["distribution", "component"] == "1"


def test_little_data_gets_shorter_windows_and_a_warning_instead_of_an_accusation(simulate):
    assert quick(simulate(8, 24, 1, 0), simulate(4, 24, 1, 1)).window_length == 23
    report = quick(simulate(1, 12, 1, 0), simulate(1, 12, 1, 1))
    assert set(report.table.loc[COPYING, "verdict"]) == {"not measurable"}
    assert any("limits are wide" in note for note in report.notes)


def test_scores_ignore_units_and_component_order(simulate):
    real, synthetic = simulate(1, 300, 2, 0)[0], simulate(1, 300, 2, 1)[0]
    first, second = (
        TimeSeries.from_values(values * [1e-9, 1] + [0, 1e9], columns=["a", "b"])
        for values in (real, synthetic)
    )
    expected = quick(real[None], synthetic[None]).scores
    assert quick(first, second[["b", "a"]]).scores == pytest.approx(expected, abs=1e-4)


def test_a_score_depends_on_the_seed_but_not_on_the_other_scores(simulate):
    real, synthetic = simulate(1, 900, 2, 0), simulate(600, 24, 2, 1)
    alone = quick(real, synthetic, "novelty").scores["novelty"]
    assert quick(real, synthetic, ["texture", "novelty"]).scores["novelty"] == alone
    assert quick(real, synthetic, "novelty", random_state=1).scores["novelty"] != alone


def test_paper_protocol_gives_the_benchmark_scores(simulate, monkeypatch):
    for judge in (protocol.discriminative_scores, protocol.predictive_scores):
        monkeypatch.setitem(judge.__kwdefaults__, "n_steps", 20)
    real, synthetic = simulate(60, 8, 2, 0), simulate(60, 8, 2, 1) + 1
    expected = {
        "discriminative": protocol.discriminative_score(real, synthetic),
        "predictive": protocol.predictive_score(real, synthetic),
        "texture": protocol.texture_score(real, synthetic),
        "novelty": protocol.novelty_score(real, synthetic, starts=np.arange(60) * 8),
    }
    report = quick(real, synthetic, list(expected), protocol="paper", max_windows=20)
    assert report.scores == pytest.approx(expected)


def test_progress_shows_unless_silenced(simulate, capsys):
    real = simulate(30, 8, 1, 0)
    quick(real, real, "novelty")
    assert capsys.readouterr() == ("", "")
    evaluate(real, real, scores=["novelty"])
    assert "Evaluating novelty" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x[0], {}, r"shaped \(series, time, component\)"),
        (lambda x: x[..., :1], {}, "has 1 components"),
        (lambda x: x * [1, np.nan], {}, "'1' of `synthetic` is NaN throughout"),
        (lambda x: x * np.inf, {}, "infinite"),
        (lambda x: x[:, :2], {}, "more or longer series"),
        (lambda x: x, {"window_length": 500}, "smaller `window_length`"),
        (lambda x: x, {"protocol": "timegan"}, "`protocol` must be"),
        (lambda x: x, {"scores": ["novelti"]}, "Choose one or more"),
    ],
)
def test_errors_name_the_cause(simulate, change, options, message):
    real = simulate(1, 100, 2, 0)
    with pytest.raises(ValueError, match=message):
        evaluate(real, change(real), **options)
