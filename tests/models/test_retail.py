"""Data as shops and meters give it: codes, holidays, closed days, new stores, sparse demand."""

import copy

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.models import LinearRegressionModel

from darts_timevae import TimeVAE, TimeVAEForecaster, augment

EFFECT = np.array([0, 30, -20, 15, -5])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def on(index, values, **attributes):
    return TimeSeries(index, np.asarray(values, float), **attributes)


def lazy(**options):
    return TimeVAE(random_state=0, max_steps=30, **options).for_twins()


def codes(length, seed=0, run=1):
    return np.repeat(np.random.default_rng(seed).integers(0, 5, length // run), run)


def effects_by_code(values, code):
    means = pd.Series(values.ravel()).groupby(np.broadcast_to(code, values.shape).ravel()).mean()
    return (means - means.iloc[0]).to_numpy()


@pytest.mark.parametrize("run", [1, 4])
@pytest.mark.parametrize(
    "labels", [np.arange(5.0), np.array([0.5, 1.5, 7, 90, 91])], ids=["guessed", "declared"]
)
def test_each_code_of_a_future_covariate_keeps_its_effect(dated, run, labels):
    code = codes(200, run=run)
    series, plan = dated(100 + EFFECT[code[:160]] + 2 * normal(160)), dated(labels[code])
    declared = {"categorical_covariates": ["0"]} if labels[0] else {}
    model = lazy(**declared).fit(series, future_covariates=plan)
    for made in (
        model.generate(series, 10, future_covariates=plan, as_array=True),
        model.generate(n_series=30, future_covariates=plan[:160], as_array=True),
    ):
        np.testing.assert_allclose(effects_by_code(made[..., 0], code[:160]), EFFECT, atol=3.5)
    forecast = TimeVAEForecaster(**declared).fit(series, future_covariates=plan).predict(40)
    assert np.abs(forecast.values()[:, 0] - 100 - EFFECT[code[160:]]).mean() < 2


def test_a_coded_past_covariate_keeps_its_effect_and_no_code_is_invented(dated):
    code = codes(160, run=4)
    series, past = dated(100 + np.r_[0, EFFECT[code[:-1]]] + 2 * normal(160)), dated(code * 3.0)
    made = augment(series, past, ratio=12)
    pairs = list(zip(made["series"][1:], made["past_covariates"][1:], strict=True))
    values = np.array([twin.values()[1:, 0] - twin.values().mean() for twin, _ in pairs])
    before = np.array([state.values()[:-1, 0] for _, state in pairs])
    np.testing.assert_allclose(effects_by_code(values, before), EFFECT, atol=4)
    new, states = lazy().fit(series, past).generate(n_series=9, return_past_covariates=True)
    assert all(
        one.time_index.equals(state.time_index) for one, state in zip(new, states, strict=True)
    )
    assert set(np.concatenate([state.values() for state in states]).flat) <= set(code * 3.0)


def test_the_inner_model_declares_its_categories(dated):
    lightgbm = pytest.importorskip("darts.models.forecasting.lgbm")
    state = dated(np.random.default_rng(0).choice(np.arange(30.0) ** 2, 90))
    model = lightgbm.LightGBMModel(2, lags_past_covariates=1, categorical_past_covariates=["0"])
    made = augment(dated(normal(90)), state, model=model, ratio=6)["past_covariates"]
    assert set(np.concatenate([one.values() for one in made]).flat) == set(state.values().flat)


@pytest.mark.parametrize("seed", range(3))
def test_covariates_that_nearly_repeat_a_season_or_each_other_do_not_blow_up(seed):
    weeks = pd.date_range("2010-02-05", periods=170, freq="W-FRI")
    week = weeks.isocalendar().week.to_numpy(int)
    flag = np.isin(week, [6, 36, 47, 52]) * 1.0
    price = 3 + 0.1 * normal(170, seed=9).cumsum()
    plan = on(weeks, np.column_stack([flag, price, price + 1e-3 * normal(170)]))
    truth = 1 + 0.4 * (week == 47) + 0.7 * (week == 51) + 0.05 * flag
    stores = [
        on(
            weeks[:117],
            (i + 1) * 1e5 * (truth * (1 + 0.04 * normal(170, seed=10 * seed + i)))[:117],
        )
        for i in range(8)
    ]
    forecasts = (
        TimeVAEForecaster().fit(stores, future_covariates=plan).predict(53, stores, None, plan)
    )
    twins = lazy().fit(stores, future_covariates=plan).generate(stores, future_covariates=plan)
    for i, (forecast, twin) in enumerate(zip(forecasts, twins, strict=True)):
        ratio = np.append(twin.values(), forecast.values()) / truth / (i + 1) / 1e5
        assert 0.6 < ratio.min() <= ratio.max() < 1.5
        assert np.abs(ratio - 1).mean() < 0.06


def test_a_day_that_stands_out_each_year_is_learned_without_being_named():
    days = pd.date_range("2021-01-01", "2024-02-20")
    valentine = (days.month == 2) & (days.day == 14)
    series = on(days, (100 + 5 * normal(len(days))) * (1 + valentine))[:-10]
    assert TimeVAEForecaster().fit(series).predict(10).values()[3, 0] == pytest.approx(200, rel=0.1)
    model = lazy().fit(series)
    new = model.generate(n_series=20, start="2030-02-10", length=10, as_array=True).mean(0)[:, 0]
    np.testing.assert_allclose(new, 100 + 100 * (np.arange(10) == 4), rtol=0.1)
    assert np.abs(model.decompose(series).noise.values()).max() < 25


@pytest.mark.parametrize("freq", ["D", "W-SUN", "W-MON"])
def test_a_country_gives_the_holidays_that_move(freq, tmp_path):
    index = pd.date_range("2019-01-01", "2023-05-30", freq=freq)
    fridays = pd.to_datetime(["2019-04-19", "2020-04-10", "2021-04-02", "2022-04-15", "2023-04-07"])
    lift = np.isin(np.arange(len(index)), index.searchsorted(fridays))
    series = on(index, 100 + 60 * lift + 3 * normal(len(index)))
    train = series.drop_after(pd.Timestamp("2023-03-01"))
    TimeVAEForecaster(country="DE").fit(train).save(tmp_path / "model")
    forecast = TimeVAEForecaster.load(tmp_path / "model").predict(len(series) - len(train))
    assert np.abs(forecast.values()[:, 0] - 100 - 60 * lift[len(train) :]).max() < 15


def test_a_country_that_cannot_be_used_is_named(dated):
    with pytest.raises(ValueError, match="holidays package does not know"):
        TimeVAE(country="Atlantis")
    with pytest.raises(ValueError, match="a week or less"):
        TimeVAEForecaster(country="US").fit(dated(normal(30), freq="MS"))
    with pytest.raises(ValueError, match="`categorical_covariates` names"):
        TimeVAEForecaster(categorical_covariates=["kind"]).fit(dated(normal(30)))


@pytest.mark.parametrize("cause", ["hour", "weekday", "date", "covariate"])
def test_closed_means_zero_in_every_output_and_is_no_noise(cause):
    index = pd.date_range(
        "2021", periods=1200 if cause == "date" else 200, freq="h" if cause == "hour" else "D"
    )
    shut = {
        "hour": index.hour < 6,
        "weekday": index.dayofweek == 6,
        "date": (index.month == 4) & (index.day == 1),
        "covariate": normal(len(index), seed=3) > 1,
    }[cause]
    n = len(index) - 30
    series = on(index, (100 + 4 * normal(len(index))) * ~shut)[:n]
    given = {"future_covariates": on(index, shut)} if cause == "covariate" else {}
    model = copy.deepcopy(lazy().fit(series, **given))
    holed = series.with_values(np.where(np.arange(n)[:, None] % 5 == 0, np.nan, series.values()))
    alike = [
        *model.generate(series, 3, **given),
        model.filter(series, **given, num_samples=4),
        model.impute(holed, **given, num_samples=4),
        model.extend(series, 30, **given),
        TimeVAEForecaster().fit(series, **given).predict(30, num_samples=9),
    ]
    varied = augment(series, **given, ratio=4, model=LinearRegressionModel(7))["series"]
    for one in [*alike, *varied, *model.generate(n_series=3, start=index[0], length=n, **given)]:
        inside = one.slice_intersect(on(index, shut))
        assert not inside.all_values()[shut[index.get_indexer(inside.time_index)]].any()
    for one in alike:
        values = one.all_values()[~shut[index.get_indexer(one.time_index)]]
        assert 70 < values.min() <= values.max() < 130
    parts = model.decompose(series, **given)
    assert parts.level.values()[0, 0] == pytest.approx(100, rel=0.2 if given else 0.02)
    assert np.abs(parts.noise.values()).max() < 16


def test_only_the_shop_that_closes_is_closed_and_one_outage_closes_nothing(dated):
    t = np.arange(70)
    closes, opens = (dated((50 + normal(70, seed=i)) * (t % 7 != 6 if i else 1)) for i in (1, 0))
    outage = dated((50 + normal(70)) * ~np.isin(t, [40, 41, 42]))
    for train in ([closes, opens, outage], [closes]):
        sundays = [
            x.values()[6, 0]
            for x in TimeVAEForecaster().fit(train).predict(7, [closes, opens, outage])
        ]
        assert sundays == pytest.approx([0, 50, 50], abs=3)


def test_an_item_stays_at_zero_before_its_launch_and_after_its_end(dated):
    t = np.arange(120)
    late, gone = (dated((50 + 3 * normal(120)) * alive) for alive in (t >= 40, t < 90))
    model = lazy().fit([late, gone])
    for source, twin in zip((late, gone), model.generate([late, gone], variation=1.0), strict=True):
        np.testing.assert_array_equal(twin.values() == 0, source.values() == 0)
    goes_on, stays_gone = model.extend([late, gone], 10)
    assert goes_on.all_values().min() > 30
    assert not stays_gone.all_values().any()


def test_a_new_store_inherits_the_season_and_promotions_of_its_kind():
    weeks = pd.date_range("2021-10-29", periods=118, freq="W-FRI")
    promotion = 1.0 * (normal(118, seed=7) > 1)
    promotion[93:105], promotion[[106, 115]] = 0, 1

    def truth(kind):
        return (1 + 0.5 * (weeks.month == {"toys": 12, "garden": 6}[kind])) * (1 + 0.3 * promotion)

    def store(i, kind):
        statics = pd.DataFrame({"kind": [kind], "id": [i]})
        return on(
            weeks,
            100 * (i + 3) * truth(kind) * (1 + 0.03 * normal(118, seed=i)),
            static_covariates=statics,
        )

    old, plan = (
        [store(i, kind)[:105] for i, kind in enumerate(["toys", "garden"] * 6)],
        on(weeks, promotion),
    )
    model = TimeVAEForecaster().fit(old, future_covariates=plan)
    generator = lazy().fit(old, future_covariates=plan)
    for kind in ("toys", "garden"):
        new = store(20, kind)
        forecast = model.predict(13, new[93:105], future_covariates=plan)
        assert np.abs(forecast.values() / new[105:].values() - 1).mean() < 0.06
        twins = augment(new[93:105], None, plan, generator=generator, ratio=20, variation=0)[
            "series"
        ]
        december = [x.values()[-1, 0] for x in twins if x.end_time() == weeks[110]]
        assert np.mean(december) == pytest.approx(2300 * truth(kind)[110], rel=0.1)


@pytest.mark.parametrize("first", [101, 106, 109, 113])
def test_a_new_item_finds_its_level_wherever_in_the_season_it_starts(first):
    weeks = pd.date_range("2021-10-29", periods=130, freq="W-FRI")
    truth = 100 * (1 + 3 * (weeks.month == 12))
    *old, new = (on(weeks, truth * (1 + 0.05 * normal(130, seed=i))) for i in range(12))
    model = TimeVAEForecaster().fit([one[: first + 8] for one in old])
    forecast = model.predict(8, new[first : first + 8]).values()[:, 0]
    assert np.median(forecast / truth[first + 8 : first + 16]) == pytest.approx(1, abs=0.2)


def test_an_inherited_season_multiplies_a_promotion(dated):
    t = np.arange(91)
    promotion = 1.0 * ((normal(91, seed=8) > 0.8) | (t == 75))
    truth = 100 * (1 + (t % 7 == 5)) * (1 + promotion)
    *old, new = (dated(truth * (1 + 0.02 * normal(91, seed=i)))[:77] for i in range(7))
    model = TimeVAEForecaster().fit(old, future_covariates=dated(promotion))
    forecast = model.predict(14, new[-6:], future_covariates=dated(promotion))
    np.testing.assert_allclose(forecast.values()[:, 0], truth[77:], rtol=0.12)
    both = model.predict(14, new[62:68], future_covariates=dated(promotion)).values()[7, 0]
    assert both == pytest.approx(400, rel=0.1)


def test_a_promotion_multiplies_a_yearly_peak(dated):
    t = np.arange(1180)
    promotion = 1.0 * ((normal(1180, seed=8) > 1.3) | (t == 1175))
    truth = 100 * (1 + 0.6 * np.sin(2 * np.pi * t / 365.25)) * (1 + promotion)
    series, plan = dated(truth * (1 + 0.02 * normal(1180)))[:1170], dated(promotion)
    forecast = TimeVAEForecaster().fit(series, future_covariates=plan).predict(10)
    new = (
        lazy()
        .fit(series, future_covariates=plan)
        .generate(n_series=30, future_covariates=plan[1170:], as_array=True)
    )
    for made in (forecast.values()[:, 0], new.mean(0)[:, 0]):
        assert made[5] / made[promotion[1170:] == 0].mean() == pytest.approx(2, rel=0.08)


def test_sparse_demand_has_whole_paths_at_its_latest_rate(dated):
    rng, t = np.random.default_rng(0), np.arange(80)
    sizes = 1 + rng.poisson(2, (60, 80))
    demand = sizes * (rng.random((60, 80)) < np.where(t < 40, 0.6, 0.2))
    history = [dated(one * 1.0, freq="MS") for one in demand]
    made = TimeVAEForecaster(0).fit(history).predict(6, history, num_samples=200)
    paths = np.array([one.all_values() for one in made])
    assert not (paths % 1).any()
    assert np.mean(paths > 0) == pytest.approx(0.22, abs=0.06)
    assert paths[paths > 0].mean() == pytest.approx(3, rel=0.1)


def test_a_running_total_never_falls_and_rises_by_its_increments(dated):
    new = np.random.default_rng(0).poisson(2 + 90 * np.exp(-(((np.arange(150) - 60) / 15) ** 2)))
    meter = np.random.default_rng(1).gamma(0.3, 1, 150).cumsum()
    series = dated(np.column_stack([new, new.cumsum(), meter]))
    model = lazy().fit(series)
    ahead = model.extend(series, 20, 5).all_values().transpose(2, 0, 1)
    for paths in (
        model.generate(n_series=5, as_array=True),
        model.generate(series, 5, variation=1.0, as_array=True),
        np.hstack([np.tile(series.values(), (5, 1, 1)), ahead]),
    ):
        np.testing.assert_allclose(np.diff(paths[..., 1]), paths[:, 1:, 0])
        assert np.diff(paths[..., 2]).min() >= 0
    holed = series.with_values(np.where(np.arange(150)[:, None] % 10 > 6, np.nan, series.values()))
    assert np.diff(model.impute(holed, num_samples=5).all_values()[:, 1:], axis=0).min() >= 0


def test_a_meter_stays_on_its_base_load(dated):
    rng = np.random.default_rng(0)
    load = (
        0.3
        + 0.02 * normal(600)
        + (rng.random(600) < np.linspace(0.8, 0.1, 600)) * rng.gamma(2, 1.3, 600)
    )
    series = dated(load, freq="h")
    model = lazy().fit(series)
    for made in (
        model.generate(series, 5, as_array=True),
        model.generate(n_series=50, as_array=True),
    ):
        assert np.mean(made < load.min() / 2) < 0.005


def test_each_new_series_can_have_a_plan_of_its_own(dated):
    flag = 1.0 * (normal(200) > 0.8)
    model = lazy().fit(dated(50 + 30 * flag + normal(200, seed=1)), future_covariates=dated(flag))
    plans = np.eye(12)[[2, 5, 9]]
    made = model.generate(n_series=3, future_covariates=list(map(dated, plans)), as_array=True)
    assert made[..., 0].argmax(1).tolist() == [2, 5, 9]
