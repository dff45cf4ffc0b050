import numpy as np
import pandas as pd
import pytest

from darts_timevae.benchmark import parts, smoothers
from darts_timevae.benchmark.damage import DAMAGES, draw_damaged
from darts_timevae.benchmark.panels import load_panel
from darts_timevae.cli import main


@pytest.fixture(scope="module")
def data(write_panels):
    return write_panels("m1_monthly", "m3_yearly")


def damaged(data, damage, draw=0):
    return draw_damaged(damage, "m1_monthly", load_panel(data, "m1_monthly"), draw)


@pytest.mark.parametrize(("damage", "count"), [("scattered", 8), ("block", 12)])
def test_gaps_are_inside_the_series_and_only_they_are_scored(data, damage, count):
    for draw in range(10):
        drawn = damaged(data, damage, draw)
        missing = np.isnan(drawn.values)
        assert missing.sum(axis=1).tolist() == [count] * 10
        assert not missing[:, [0, -1]].any()
        assert (np.diff(missing).sum(axis=1) == 2).all() == (damage == "block")
        np.testing.assert_array_equal(drawn.values[~missing], drawn.originals[~missing])
        assert drawn.error(drawn.originals + np.where(missing, drawn.scales, 9)) == pytest.approx(1)


def test_noise_has_the_stated_size(data):
    noisy, spiked = damaged(data, "gaussian"), damaged(data, "spikes")
    assert noisy.error(noisy.values) == pytest.approx(np.sqrt(2 / np.pi), rel=0.1)
    spikes = np.abs(spiked.values - spiked.originals) > 3.5 * spiked.scales
    assert spikes.sum() == pytest.approx(2 * 10, abs=2)


def test_a_draw_repeats_and_differs_from_the_next(data):
    first, again, other = (damaged(data, "spikes", draw).series for draw in (0, 0, 1))
    assert first == again != other


def test_series_with_gaps_of_their_own_are_not_drawn(data):
    panel = load_panel(data, "m1_monthly")
    gap = np.where(np.arange(72) == 30, np.nan, 0)[:, None]
    panel[3:] = [one.with_values(one.values() + gap) for one in panel[3:]]
    assert len(draw_damaged("block", "m1_monthly", panel, 0).series) == 3


def test_the_seasonal_rivals_recover_a_line_plus_a_season():
    whole = 0.1 * np.arange(60) + np.resize(np.random.default_rng(0).normal(size=12), 60)
    holed = np.where(np.arange(60) // 12 == 2, np.nan, whole)
    np.testing.assert_allclose(smoothers.seasonal_interpolation(holed, 12), whole, atol=0.01)
    np.testing.assert_allclose(smoothers.trend_and_season(whole, 12, False), whole, atol=0.01)


def test_the_best_moving_average_is_centred_and_as_wide_as_suits_the_original():
    noise, wave = np.random.default_rng(0).normal(size=400), 20 * np.sin(np.arange(400) / 3)
    assert np.abs(smoothers.best_moving_average(noise, 0 * noise)).mean() < 0.25
    assert np.abs(smoothers.best_moving_average(wave + noise, wave) - wave).mean() < 0.8


def test_timevae_sees_only_damaged_series_and_weights_that_never_saw_them(data, monkeypatch):
    fits = []

    class Filler:
        """Fills gaps with samples from -100 to 100, whose interval holds any scaled value."""

        def __init__(self, weights, **options):
            self.weights = weights

        def fit(self, series, verbose):
            fits.append((self.weights, all(np.isnan(one.values()).any() for one in series)))

        def impute(self, series, num_samples=1):
            fill = np.linspace(-100, 100, num_samples)
            arrays = [one.all_values() for one in series]
            return [
                one.with_times_and_values(one.time_index, np.where(np.isnan(array), fill, array))
                for one, array in zip(series, arrays, strict=True)
            ]

    monkeypatch.setattr(parts, "TimeVAE", Filler)
    results = parts.run(data, draws=[0], damages=["block"], methods=["timevae", "untrained"])
    assert [weights for weights, _ in fits] == [
        "no_m1_tourism",
        "untrained",
        "no_m3_nn5",
        "untrained",
    ]
    assert all(has_gaps for _, has_gaps in fits)
    summary = parts.summarize(results).loc["block"]
    assert summary.index.tolist() == ["linear", "timevae", "untrained"]
    assert summary.loc["timevae", "coverage"] == summary.loc["linear", "ratio"] == 1
    assert summary.loc["timevae", "ratio"] > 100


def test_every_method_runs_and_resumes(data, tmp_path, monkeypatch):
    options = {"draws": [0], "panels": ["m1_monthly"], "max_steps": 2, "num_samples": 20}
    results = parts.run(data, **options, results=tmp_path / "results")
    assert len(results) == 2 * 4 + 2 * 6
    assert np.isfinite(results["error"]).all()
    ratios = parts.summarize(results)["ratio"]
    assert (ratios.xs("timevae", level="method") < 1).all()
    text = parts.format_table(results)
    assert all(description in text for description in DAMAGES.values())
    assert text.count("80% covers") == 2

    monkeypatch.setattr(parts, "TimeVAE", None)
    pd.testing.assert_frame_equal(parts.run(data, **options, results=tmp_path / "results"), results)


def test_the_command_runs_the_chosen_rivals_and_refuses_others(data, capsys):
    words = ["benchmark", "parts", "--data", str(data), "--draws", "7", "--damages", "spikes"]
    assert main([*words, "--methods", "robust_stl"]) == 0
    text = capsys.readouterr().out
    assert "20 drawn series" in text
    assert "Skipped nn5_daily" in text
    assert main([*words, "--methods", "spline"]) == 1
    assert "--methods is ['spline']" in capsys.readouterr().err
