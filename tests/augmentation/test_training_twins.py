"""Twins that go on past their source: what they teach, what they never read, and what they cost."""

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.metrics import mae
from darts.models import LinearRegressionModel, NLinearModel, SKLearnModel
from pytorch_lightning import Callback
from sklearn.ensemble import ExtraTreesRegressor

from darts_timevae import AugmentedForecaster, TimeVAE, TimeVAEForecaster, augment
from darts_timevae.augmentation import BlockBootstrap, RandomScaling


def monthly(values):
    return TimeSeries(pd.date_range("2000", periods=len(values), freq="MS"), values)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def linear(**options):
    return LinearRegressionModel(12, output_chunk_length=4, **options)


def test_trees_learn_to_forecast_a_trend_as_the_pretrained_model_does():
    t = np.arange(54)
    panel = [monthly(50 + t + 5 * np.sin(t * np.pi / 6 + i) + normal(54, seed=i)) for i in range(3)]
    train = [one[:48] for one in panel]
    trees = SKLearnModel(12, output_chunk_length=6, model=ExtraTreesRegressor(10, random_state=0))
    taught = AugmentedForecaster(trees, random_state=0).fit(train).predict(6, train)
    assert np.mean(mae(TimeVAEForecaster().fit(train).predict(6, train), taught)) < 0.7
    assert np.mean(mae(panel, taught)) < 0.4 * np.mean(
        mae(panel, trees.fit(train).predict(6, train))
    )


@pytest.mark.parametrize("ratio", [1, 4, 50])
@pytest.mark.parametrize("lags", [2, 12, 40])
def test_twins_fit_the_model_and_hold_the_ratio_in_points(seasonal, ratio, lags):
    model = LinearRegressionModel(lags, output_chunk_length=6)
    twins = augment(seasonal(), model=model, ratio=ratio)["series"][1:]
    assert sum(map(len, twins)) == pytest.approx(60 * ratio, rel=0.12)
    assert {len(twin) for twin in twins} <= {60, lags + 6}
    assert (seasonal(66).end_time() in {twin.end_time() for twin in twins}) == (ratio > 1)
    assert not model._fit_called


def test_without_a_model_twins_are_as_long_as_their_source_and_generate_keeps_its_dates(seasonal):
    twins = augment(seasonal(), ratio=8)["series"][1:]
    assert {len(twin) for twin in twins} == {60}
    assert max(twin.end_time() for twin in twins) > seasonal().end_time()
    made = TimeVAE().for_twins().fit(seasonal()).generate(seasonal(), 4, variation=1.0)
    assert all(twin.time_index.equals(seasonal().time_index) for twin in made)


@pytest.mark.parametrize("known", [0, 3, 7, 40])
@pytest.mark.parametrize("lags", [None, [0], [-15, 6]])
def test_twins_go_on_only_as_far_as_future_covariates_reach(seasonal, known, lags):
    plan = seasonal(120, 1, start="1998-05-01")[: 80 + known]
    model = linear(lags_future_covariates=lags or [0])
    made = augment(seasonal(), None, plan, model=model if lags else None, ratio=10)
    last = max(twin.end_time() for twin in made["series"])
    assert last <= plan.end_time()
    assert last > seasonal().end_time() or known < 7
    model.fit(**made)


@pytest.mark.parametrize("sized", [False, True])
@pytest.mark.parametrize("ratio", ["auto", 8])
def test_later_past_covariates_and_weights_reach_no_twin(seasonal, sized, ratio):
    def made(later):
        values = seasonal(100, 1).values()
        values[60:] = later
        other, model = seasonal(100).with_values(values), linear(lags_past_covariates=20)
        made = augment(seasonal(), other, None, other, model=model if sized else None, ratio=ratio)
        model.fit(**made)
        ends = [twin.end_time() for twin in made["series"]]
        assert max(ends) > seasonal().end_time()
        weights = [one[:end] for one, end in zip(made["sample_weight"], ends, strict=True)]
        return made["series"], made["past_covariates"][1:], weights[1:]

    assert made(0.0) == made(1e9)


def test_later_targets_cannot_change_a_backtest(seasonal):
    def first(series):
        return AugmentedForecaster(linear(), random_state=0).historical_forecasts(
            series, start=48, forecast_horizon=4, stride=12, last_points_only=False
        )[0]

    assert first(seasonal()) == first(seasonal()[:48].append(seasonal(seed=5)[48:] * 9))


@pytest.mark.parametrize("sized", [False, True])
def test_a_lead_holds_past_the_end_too(sized):
    driver = normal(103)
    series, past = monthly(50 + 2 * driver[:-3] + 0.2 * normal(100, seed=1)), monthly(driver[3:])
    made = augment(series, past, model=linear(lags_past_covariates=4) if sized else None, ratio=8)
    for twin, covariate in zip(made["series"], made["past_covariates"], strict=True):
        assert covariate.end_time() == twin.end_time()
        assert np.std(twin.values()[3:] - 2 * covariate.values()[-len(twin) : -3]) < 0.4


def test_a_probabilistic_model_gets_draws_and_a_point_model_the_median():
    series = monthly(100 + normal(60))

    def spread(**options):
        twins = augment(series, model=linear(**options), ratio=40, variation=0)["series"]
        return np.std([x.values()[-1] for x in twins if x.end_time() == pd.Timestamp("2005-04-01")])

    assert spread() < 0.05
    assert spread(likelihood="quantile") == pytest.approx(1.2, rel=0.35)


@pytest.mark.parametrize("generator", [TimeVAE(), RandomScaling(), BlockBootstrap(12)], ids=repr)
@pytest.mark.parametrize(
    "kind", ["amounts", "whole amounts", "shares", "percent", "rounded shares"]
)
def test_twins_stay_inside_the_open_support(generator, kind):
    rng = np.random.default_rng(0)
    values, high = {
        "amounts": (rng.lognormal(0, 1, 60), np.inf),
        "whole amounts": (1.0 + rng.geometric(0.1, 60) - 1, np.inf),
        "shares": (rng.beta(30, 5, 60), 1),
        "percent": (100 * rng.beta(60, 1, 60), 100),
        "rounded shares": (rng.beta(2, 2, 60).round(2).clip(0.01, 0.99), 1),
    }[kind]
    twins = augment(monthly(values), generator=generator, ratio=30, variation=2)["series"]
    made = np.concatenate([twin.values() for twin in twins])
    assert 0 < made.min() <= made.max() < high


def test_an_index_that_grows_through_100_is_no_percentage():
    series = monthly(np.linspace(60, 99, 60) + 0.1 * normal(60))
    assert (
        max(twin.values().max() for twin in augment(series, ratio=8, variation=0)["series"]) > 105
    )


@pytest.mark.parametrize("kind", ["exponential", "running total"])
def test_twins_keep_steady_growth(kind):
    growing = {
        "exponential": 10 * np.exp(0.07 * np.arange(66) + 0.03 * normal(66)),
        "running total": 1000 + (200 + 14 * normal(66)).cumsum(),
    }[kind]
    model = TimeVAE(random_state=0).for_twins().fit(monthly(growing))
    twins = model.generate(monthly(growing), 20, variation=1.0, as_array=True)[..., 0]
    np.testing.assert_allclose(
        twins[:, 54:].sum(1) / twins[:, :12].sum(1),
        growing[54:].sum() / growing[:12].sum(),
        rtol=0.15,
    )


def test_nothing_is_added_where_the_model_alone_does_better():
    t = np.arange(66)
    series = [monthly(10 * np.exp(0.09 * t + 0.01 * normal(66, seed=i))) for i in range(3)]
    model = LinearRegressionModel(4, output_chunk_length=6)
    assert augment(series)["series"] == augment(series, model=model)["series"] == series
    assert AugmentedForecaster(model).fit(series).n_synthetic == 0
    assert AugmentedForecaster(model, ratio=2).fit(series).n_synthetic > 0


class Batches(Callback):
    def __init__(self):
        self.seen = []

    def on_train_batch_start(self, trainer, module, batch, index):
        self.seen.append(batch.past_target[:, -1, 0].numpy())


def _fit(network, series, model_options=None, **options):
    recorder = Batches()
    quiet = network().model_params["pl_trainer_kwargs"] | {"callbacks": [recorder]}
    inner = network(NLinearModel, n_epochs=4, pl_trainer_kwargs=quiet | (model_options or {}))
    return AugmentedForecaster(inner, random_state=0, **options).fit(series), recorder.seen


@pytest.mark.parametrize("limit", [None, 2, 0.7])
def test_an_epoch_keeps_its_plain_steps_and_draws_other_rows_each_time(seasonal, network, limit):
    panel, options = [seasonal(), seasonal(40, 1)], {"limit_train_batches": limit} if limit else {}
    _, plain = _fit(network, panel, options, ratio=0)
    model, seen = _fit(network, panel, options)
    assert len(seen) == len(plain)
    assert len(np.unique(np.concatenate(seen))) > 1.5 * len(np.unique(np.concatenate(plain)))
    assert model.model.trainer_params.get("limit_train_batches") == limit


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_the_synthetic_share_of_a_batch_can_be_set(seasonal, network, share):
    _, seen = _fit(network, [seasonal()] * 3, synthetic_share=share, ratio=3)
    real = np.isin(np.concatenate(seen), seasonal().values())
    assert 1 - real.mean() == pytest.approx(share, abs=0.07)


def test_a_share_of_zero_is_plain_training_and_others_need_batches(seasonal, network):
    wrapped = AugmentedForecaster(network(), synthetic_share=0).fit(seasonal())
    assert wrapped.predict(3) == network().fit(seasonal()).predict(3)
    with pytest.raises(ValueError, match="Set `ratio` instead"):
        AugmentedForecaster(linear(), synthetic_share=0.5)
    with pytest.raises(ValueError, match=r"from 0\.01 to 0\.99"):
        AugmentedForecaster(network(), synthetic_share=2)


@pytest.mark.parametrize("generator", [TimeVAE(), RandomScaling()], ids=["TimeVAE", "scaling"])
def test_a_twin_is_paired_with_its_source_whatever_the_metadata_says(seasonal, generator):
    panel = [
        seasonal(level=10.0**i, seed=i, freq=freq).with_metadata({"source": 0}) + 5
        for i, freq in enumerate(["MS", "QS", "MS", "QS"])
    ]
    weights = [one.with_values(np.full((60, 1), i + 1.0)) for i, one in enumerate(panel)]
    made = augment(panel, sample_weight=weights, generator=generator, ratio=2, variation=0)
    sources = [twin.metadata["source"] for twin in made["series"][4:]]
    assert sorted(sources) == [0, 0, 1, 1, 2, 2, 3, 3]
    for i, twin, weight in zip(sources, made["series"][4:], made["sample_weight"][4:], strict=True):
        assert twin.values().mean() == pytest.approx(panel[i].values().mean(), rel=0.2)
        assert (weight.values() == i + 1).all()
