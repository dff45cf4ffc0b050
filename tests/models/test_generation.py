"""New series: their distribution, length, calendar and conditions."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from darts_timevae import TimeVAE


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.fixture(scope="module")
def drifting(dated):
    series = dated(50 + signal.lfilter([1], [1, -0.8], normal(600)))
    return series.values()[:, 0], TimeVAE(max_steps=200, random_state=0).fit(series)


def test_samples_have_the_real_spread_and_steps_and_denoised_ones_are_smooth(drifting):
    real, model = drifting
    noisy, smooth = (
        model.generate(n_series=500, noise=on, as_array=True)[..., 0] for on in (True, False)
    )
    assert noisy.std() == pytest.approx(real.std(), rel=0.1)
    assert np.diff(noisy).std() == pytest.approx(np.diff(real).std(), rel=0.15)
    assert np.diff(smooth).std() < 0.6 * np.diff(real).std()


def test_one_series_drawn_alone_is_like_one_among_many(drifting):
    model = drifting[1]
    alone = np.concatenate([model.generate(n_series=1, as_array=True) for _ in range(60)])
    together = model.generate(n_series=2000, as_array=True)
    for summary in (np.mean, np.std):
        assert stats.ks_2samp(summary(alone, (1, 2)), summary(together, (1, 2))).pvalue > 0.01


def test_long_series_have_no_seams_drift_or_collapse(drifting):
    real, model = drifting
    window = model.window_length
    values = model.generate(n_series=12, length=100 * window + 1, as_array=True)[..., 0]
    steps = np.abs(np.diff(values)).reshape(-1, window).mean(0)
    np.testing.assert_allclose(steps, np.abs(np.diff(real)).mean(), rtol=0.2)
    assert steps.max() < 1.2 * steps.min()
    for quarter in np.split(values[:, 1:], 4, axis=1):
        assert quarter.mean() == pytest.approx(real.mean(), abs=0.25 * real.std())
        assert quarter.std(1).mean() == pytest.approx(real.std(), rel=0.2)


def test_week_year_and_promotion_fall_on_their_days(dated, week):
    t = np.arange(1100)
    promotion = (normal(1100) > 1.4).astype(float)
    sales = (100 + 8 * week[t % 7] + 25 * np.sin(2 * np.pi * t / 365.25)) * (1 + promotion)
    series = dated(sales + 4 * normal(1100, seed=1))
    model = TimeVAE(7, max_steps=150, random_state=0).fit(
        series, future_covariates=dated(promotion)
    )

    plan = (np.arange(400) % 10 == 0).astype(float)
    made = model.generate(n_series=10, future_covariates=dated(plan, "2030-03-06"))
    mean = pd.Series(np.mean([one.values()[:, 0] for one in made], 0), made[0].time_index)
    assert mean[plan > 0].mean() / mean[plan == 0].mean() == pytest.approx(2, rel=0.1)
    plain = mean / (1 + plan)
    assert plain.groupby(plain.index.day_name()).mean().idxmax() == "Saturday"
    year = np.sin(2 * np.pi * (plain.index - series.start_time()).days / 365.25)
    assert np.corrcoef(plain.rolling(7, center=True, min_periods=1).mean(), year)[0, 1] > 0.95

    real = sales[promotion > 0].mean() / sales[promotion == 0].mean()
    for twin in model.generate(series, 4, future_covariates=dated(promotion), variation=1.0):
        values = twin.values()
        assert values[promotion > 0].mean() / values[promotion == 0].mean() == pytest.approx(
            real, rel=0.1
        )


def test_a_rare_class_can_be_asked_for_and_labels_fit_their_samples(dated, week):
    def store(i):
        kind, sign = ("b", -1) if i < 3 else ("a", 1)
        values = 20 + sign * week[np.arange(84) % 7] + 0.5 * normal(84, seed=i)
        return dated(values, static_covariates=pd.DataFrame({"kind": [kind], "id": [i]}))

    def looks_like(sample):
        saturday = sample.values()[sample.time_index.dayofweek == 5].mean()
        return "a" if saturday > sample.values().mean() else "b"

    model = TimeVAE(max_steps=150, random_state=0).fit([store(i) for i in range(30)])
    asked = model.generate(n_series=30, static_covariates={"kind": "b"})
    assert {looks_like(sample) for sample in asked} == {"b"}
    free = model.generate(n_series=200)
    labels = [sample.static_covariates["kind"].item() for sample in free]
    assert labels == [looks_like(sample) for sample in free]
    assert 8 <= labels.count("b") <= 35


def test_levels_far_apart_are_both_generated_each_with_its_own_noise(dated):
    panel = [
        dated(level * (1 + 0.05 * normal(80, seed=i))) for i, level in enumerate([10, 1e4] * 2)
    ]
    values = TimeVAE(max_steps=100, random_state=0).fit(panel).generate(n_series=200, as_array=True)
    level, spread = values.mean((1, 2)), values.std((1, 2))
    small, large = np.abs(level / 10 - 1) < 0.2, np.abs(level / 1e4 - 1) < 0.2
    assert (small | large).all()
    for group in (small, large):
        assert group.sum() > 60
        assert np.median(spread[group] / level[group]) == pytest.approx(0.05, rel=0.25)


def test_default_dates_suit_the_level_of_a_growing_series(dated):
    series = dated(np.arange(1200) / 10 + normal(1200))
    made = TimeVAE(max_steps=20, random_state=0).fit(series).generate(n_series=100)
    real = [series[one.time_index].values().mean() for one in made]
    assert np.corrcoef(real, [one.values().mean() for one in made])[0, 1] > 0.7


def test_a_stated_profile_shows_in_months_that_the_history_lacks(dated, tmp_path):
    december = np.eye(12)[11] * 60
    model = TimeVAE(season_profiles={(12, 30): december}, max_steps=20, random_state=0)
    model.fit(dated(100 + normal(120))).save(tmp_path / "model.tvae")
    made = (
        TimeVAE.load(tmp_path / "model.tvae")
        .generate(length=365, start="2030-01-01")[0]
        .to_series()
    )
    by_month = made.groupby(made.index.month).mean()
    np.testing.assert_allclose(by_month, 100 + december, atol=3)


@pytest.mark.parametrize("cause", ["promotion", "slow season"])
def test_an_effect_that_dwarfs_the_noise_keeps_its_size(dated, cause):
    t = np.arange(1000)
    effect = (t % 23 == 0) * 1.0 if cause == "promotion" else np.sin(2 * np.pi * t / 100) / 2
    truth = 100 * (1 + effect)
    plan = dated(effect) if cause == "promotion" else None
    model = TimeVAE(12, seasons=None if plan else [(100, 1)], max_steps=40, random_state=0)
    model.fit(dated(truth + 0.2 * normal(1000)), future_covariates=plan)
    made = model.generate(length=200, start="2021-01-04", future_covariates=plan, as_array=True)
    assert np.abs(made[0, :, 0] - truth[:200]).max() < 3
