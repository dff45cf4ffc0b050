"""Whole new series carry what the panel has: growth, seasons, shocks, sizes, dates and labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from darts_timevae import TimeVAE


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def fitted(panel, **covariates):
    return TimeVAE(max_steps=2, random_state=0).fit(panel, **covariates)


def arrays(series):
    return np.stack([one.values()[:, 0] for one in series])


def growth(panel):
    return panel[:, -12:].mean(1) / panel[:, :12].mean(1)


@pytest.fixture(scope="module")
def businesses(dated):
    """Forty of them, which grow, peak in December and all dip in month 50."""
    t = np.arange(120)
    course = (0.008 + 0.002 * normal(40, 1, seed=1)) * t + 0.4 * (t % 12 == 11) - 0.5 * (t == 50)
    values = np.exp(6 + normal(40, 1) + course + 0.05 * normal(40, 120, seed=2))
    return values, fitted([dated(one, "2000", "MS") for one in values])


def test_a_panel_has_the_sizes_growth_peaks_and_shocks_of_the_real_one(businesses):
    real, model = businesses
    panel = model.generate_panel()
    assert {(str(one.start_time().date()), len(one)) for one in panel} == {("2000-01-01", 120)}
    assert len(panel) == 40
    made = arrays(model.generate_panel(400))
    for trait in (growth, lambda x: x.mean(1), lambda x: np.median(np.abs(np.diff(np.log(x))), 1)):
        assert stats.ks_2samp(trait(real), trait(made)).statistic < 0.25
    ours, theirs = (np.diff(np.log(x)).mean(0) for x in (made, real))
    np.testing.assert_allclose(ours, theirs, atol=0.07)


@pytest.mark.parametrize(("start", "length"), [(0, 3), (100, 12), (60, 36), (30, 90)])
def test_any_stretch_has_the_level_of_its_dates(businesses, start, length):
    real, model = businesses
    date = pd.date_range("2000", periods=120, freq="MS")[start]
    made = model.generate(n_series=400, length=length, start=date, as_array=True)[..., 0]
    np.testing.assert_allclose(
        np.log(made).mean(0), np.log(real).mean(0)[start:][:length], atol=0.2
    )


def test_later_dates_grow_on_from_the_end_but_not_for_ever(businesses):
    real, model = businesses
    made = model.generate(n_series=400, length=600, start="2040-01-01", as_array=True)[..., 0]
    assert np.median(made[:, :12]) == pytest.approx(np.median(real[:, -12:]), rel=0.4)
    assert np.median(growth(made[:, :120])) == pytest.approx(np.median(growth(real)), rel=0.15)
    assert np.median(growth(made[:, 240:])) == pytest.approx(1, abs=0.05)


def test_series_that_share_nothing_give_series_that_share_nothing(dated):
    real = 100 + normal(30, 200)
    made = arrays(fitted([dated(one) for one in real]).generate_panel(200))
    assert np.diff(made).mean(0).std() < 1.3 * np.sqrt(2 / 200)


@pytest.mark.parametrize(
    ("level", "noise"), [(1e9, 1), (1013, 0.5), (-50, 5), (5e-9, 1e-9), (0, 1)]
)
def test_levels_and_noise_keep_their_size_however_far_apart_those_are(dated, level, noise):
    real = level + noise * normal(8, 60) * np.linspace(0.5, 1.5, 8)[:, None]
    made = arrays(fitted([dated(one) for one in real]).generate_panel(100))
    assert made.mean() == pytest.approx(level, abs=0.3 * noise)
    assert made.std() == pytest.approx(real.std(), rel=0.25)


@pytest.mark.parametrize(("end", "passes"), [(60, True), (93, False)])
def test_100_holds_back_only_values_that_come_near_it(dated, end, passes):
    course = np.linspace(10, end, 60) if passes else np.full(60, end)
    model = fitted([dated((course + 3 * normal(60, seed=i)).clip(1, 99.5)) for i in range(8)])
    made = model.generate(n_series=50, length=60, start="2022-01-03", as_array=True)
    assert (made.max() > 100) == passes


def test_a_lone_series_grows_as_it_did(dated):
    t = np.arange(900)
    real = np.exp(3 + t / 600 + 0.05 * normal(900))
    model = TimeVAE(max_steps=100, random_state=0).fit(dated(real))
    assert not model.memorised
    made = arrays(model.generate_panel(20)).mean(0)
    np.testing.assert_allclose(made.reshape(6, -1).mean(1), real.reshape(6, -1).mean(1), rtol=0.15)


@pytest.mark.parametrize("common", ["start", "length", "stop"])
def test_what_the_spans_have_in_common_stays(dated, common):
    days, sizes = pd.date_range("2021-01-04", periods=200), 20 + 3 * np.arange(30)
    starts = {"start": 0 * sizes, "length": sizes, "stop": 200 - sizes}[common]
    lengths = 0 * sizes + 40 if common == "length" else sizes
    panel = [
        dated(9 + normal(n, seed=at + n), days[at]) for at, n in zip(starts, lengths, strict=True)
    ]

    def spans(series):
        ends = [days.get_indexer([one.start_time(), one.end_time()]) for one in series]
        return pd.DataFrame(ends, columns=["start", "stop"]).eval("length = stop - start + 1")

    made, real = spans(fitted(panel).generate_panel()), spans(panel)
    assert set(made[common]) == set(real[common])
    assert (made.min() >= real.min()).all()
    np.testing.assert_allclose(made.mean(), real.mean(), atol=3)


@pytest.mark.parametrize("each", [True, False])
def test_a_panel_follows_its_plans_and_brings_its_past_covariates(dated, each):
    days, lengths = pd.date_range("2021-01-04", periods=90), [40] * 6 + [90] * 6
    flag = dated(1.0 * (normal(90) > 0.8))
    plans = [flag[-n:] for n in lengths]
    visits = [dated(50 + 5 * normal(n, seed=i), days[-n]) for i, n in enumerate(lengths)]
    sales = [x * (plan.values()[..., None] + 1) for x, plan in zip(visits, plans, strict=True)]
    model = fitted(sales, past_covariates=visits, future_covariates=plans)
    made, pasts = model.generate_panel(
        future_covariates=plans if each else flag, return_past_covariates=True
    )
    assert sorted(map(len, made)) == lengths
    for one, past in zip(made, pasts, strict=True):
        on = flag[one.time_index].values() > 0
        assert one.values()[on].mean() / one.values()[~on].mean() == pytest.approx(2, rel=0.2)
        assert np.corrcoef(one.values()[~on], past.values()[~on])[0, 1] > 0.7


def test_slow_and_fast_sellers_keep_their_zeros_and_means(dated):
    rates = np.repeat([0.3, 30], 25)[:, None]
    real = np.random.default_rng(0).poisson(rates, (50, 60)) * 1.0
    made = arrays(fitted([dated(one, "2020", "MS") for one in real]).generate_panel(200))
    slow = made.mean(1) < 3
    assert not (made % 1).any()
    assert slow.mean() == pytest.approx(0.5, abs=0.05)
    assert (made[slow] == 0).mean() == pytest.approx(np.exp(-0.3), abs=0.03)
    np.testing.assert_allclose([made[slow].mean(), made[~slow].mean()], [0.3, 30], rtol=0.25)
    assert made[~slow].min() > 0


def test_two_keys_that_name_each_series_together_still_bring_their_values(dated):
    keys = [(region, unit) for region in "abc" for unit in ("percent", "persons")]
    panel = [
        dated(
            (6 if unit == "percent" else 900) * (1 + 0.05 * normal(36, seed=i)),
            static_covariates=pd.DataFrame({"region": [region], "unit": [unit]}),
        )
        for i, (region, unit) in enumerate(keys)
    ]
    model = fitted(panel)
    made = model.generate_panel()
    assert sorted(tuple(one.static_covariates.iloc[0]) for one in made) == keys
    for one in made + model.generate(n_series=20):
        size = {"percent": 6, "persons": 900}[one.static_covariates["unit"].item()]
        assert one.values().mean() == pytest.approx(size, rel=0.15)
