import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.models import LinearRegressionModel
from darts.utils.data.tabularization import create_lagged_training_data

from darts_timevae import TimeVAE, augment
from darts_timevae.augmentation import BlockBootstrap, RandomScaling
from darts_timevae.augmentation.training_set import TrainingSet


def rows(arguments, **lags):
    """The features and weights that a regression model would be fitted on."""
    arguments = dict(arguments)
    features, _, _, _, weights = create_lagged_training_data(
        arguments.pop("series"), 1, 0, uses_static_covariates=False, **arguments, **lags
    )
    return features, weights


def test_real_series_come_first_and_twins_resemble_their_source(seasonal, tiny):
    panel = [
        seasonal(n, seed, level=level).with_static_covariates(pd.Series({"store": seed}))
        for seed, (n, level) in enumerate([(60, 10), (40, 1000)])
    ]
    arguments = augment(panel, generator=tiny, ratio=3, variation=0)
    assert list(arguments) == ["series"]
    assert arguments["series"][:2] == panel
    twins = arguments["series"][2:]
    assert [twin.metadata["source"] for twin in twins] == [0, 0, 0, 1, 1, 1]
    for twin in twins:
        source = panel[twin.metadata["source"]]
        assert (len(twin), twin.freq) == (len(source), source.freq)
        assert twin.static_covariates.equals(source.static_covariates)
        assert twin.dtype == source.dtype
        assert twin.values().mean() == pytest.approx(source.values().mean(), rel=0.2)
        assert not np.allclose(twin.values(), source.values(), atol=1e-3, rtol=0)


def test_the_seed_decides_the_twins_and_the_callers_generator_is_left_alone(seasonal, tiny):
    first, again, other = (
        augment(seasonal(), generator=tiny, ratio=1, random_state=seed) for seed in (1, 1, 2)
    )
    assert first == again
    assert first != other
    assert not tiny.is_fitted
    assert tiny.random_state is None


def test_a_fitted_generator_is_reused_without_training(seasonal, spy):
    spy.fit([seasonal(level=1000)])
    twin = augment(seasonal(level=200), generator=spy, ratio=1, variation=0)["series"][1]
    assert len(spy.log) == 1
    assert twin.values().mean() > 1000


def test_what_old_stores_taught_carries_over_to_a_new_one(seasonal, tiny):
    old = tiny.untrained_model(random_state=0).fit([seasonal(seed=seed) for seed in range(3)])
    new = seasonal(7, start="2010-03-01", level=500)
    twins = augment(new, generator=old, ratio=2, variation=0)["series"][1:]
    assert [twin.values().mean() for twin in twins] == pytest.approx([500, 500], rel=0.1)


def test_a_ratio_of_zero_trains_nothing(seasonal, spy):
    assert augment(seasonal(), generator=spy, ratio=0) == {"series": [seasonal()]}
    assert not spy.log


@pytest.mark.parametrize("ratio", [0.25, 0.5, 1.5])
def test_a_fractional_ratio_holds_in_points_and_in_series(seasonal, ratio):
    lengths = np.random.default_rng(0).permutation([20] * 12 + [200] * 4)
    panel = [seasonal(int(length)) for length in lengths]
    twins = augment(panel, generator=RandomScaling(), ratio=ratio)["series"][16:]
    assert len(twins) == ratio * 16
    assert sum(map(len, twins)) == ratio * lengths.sum()


def test_a_chosen_ratio_never_rounds_to_nothing(seasonal):
    assert len(augment(seasonal(), generator=RandomScaling(), ratio=0.1)["series"]) == 2


def test_too_little_data_gives_the_real_series_and_says_so(seasonal, caplog):
    assert augment(seasonal(7), ratio=2) == {"series": [seasonal(7)]}
    assert "7 observed points" in caplog.text


@pytest.mark.parametrize(("first", "last"), [(0, 100), (25, 100), (0, 77), (25, 70)])
def test_whole_twins_yield_as_many_training_rows_as_their_source(seasonal, tiny, first, last):
    target = seasonal(100)[20:80]
    real = {
        "series": target,
        "past_covariates": seasonal(100, 1, name="visits")[first:last],
        "future_covariates": seasonal(100, 2, name="price")[first:last],
        "sample_weight": seasonal(100, 3),
    }
    lags = {"lags": [-1], "lags_past_covariates": [-9, -2], "lags_future_covariates": [-9, 2]}
    features, weights = rows(real, **lags)
    more_features, more_weights = rows(augment(**real, generator=tiny, ratio=1), **lags)
    assert len(more_features) == 2 * len(features)
    assert np.isfinite(more_features).all()
    np.testing.assert_array_equal(more_weights, np.tile(weights, (2, 1, 1)))


def test_values_after_the_target_do_not_reach_the_twins(seasonal, tiny):
    def twins(later):
        values = seasonal(80, 1).values()
        values[60:] = later
        other = seasonal(80).with_values(values)
        made = augment(seasonal(), other, other, other, generator=tiny, ratio=1)
        return made["series"][1], made["past_covariates"][1]

    assert twins(0.0) == twins(np.inf)


def test_a_promotion_that_doubles_sales_still_does(seasonal):
    on = np.random.default_rng(0).random((120, 1)) < 0.25
    base = seasonal(120)
    sales, promotion = base.with_values(base.values() * (1 + on)), base.with_values(on * 1.0)
    made = augment(sales, None, promotion, generator=TimeVAE(max_steps=60), ratio=10)
    assert made["future_covariates"] == [promotion] * 11
    twins = np.hstack([twin.values() for twin in made["series"][1:]])
    assert twins[on[:, 0]].mean() / twins[~on[:, 0]].mean() == pytest.approx(2, rel=0.15)


def test_points_of_weight_zero_do_not_shape_the_twins(seasonal, tiny):
    def twin(outlier):
        values, weights = seasonal().values(), np.ones((60, 1))
        values[30], weights[30] = outlier, 0
        target, weight = seasonal().with_values(values), seasonal().with_values(weights)
        return augment(target, sample_weight=weight, generator=tiny, ratio=1)["series"][1]

    assert twin(0.5) == twin(1e6)


def test_a_series_of_weight_zero_gets_no_twins(seasonal, spy):
    panel = [seasonal(40), seasonal(50)]
    weights = [panel[0] * 0, panel[1]]
    made = augment(panel, sample_weight=weights, generator=spy, ratio=1)
    assert [twin.metadata["source"] for twin in made["series"][2:]] == [1]
    assert made["sample_weight"][2:] == [weights[1]]


@pytest.mark.parametrize("fitted", [False, True])
def test_each_frequency_gets_its_share_of_twins(seasonal, tiny, fitted):
    numbered = TimeSeries.from_values(seasonal().values())
    panel = [seasonal(), seasonal(freq="D", level=1000), seasonal(), numbered]
    generator = tiny.untrained_model(random_state=0).fit(panel[0]) if fitted else tiny
    twins = augment(panel, generator=generator, ratio=2, variation=0)["series"][4:]
    assert sorted(twin.metadata["source"] for twin in twins) == [0, 0, 1, 1, 2, 2, 3, 3]
    for twin in twins:
        source = panel[twin.metadata["source"]]
        assert (len(twin), twin.freq) == (len(source), source.freq)
        assert twin.values().mean() == pytest.approx(source.values().mean(), rel=0.2)


def test_components_may_be_named_differently_across_a_panel(seasonal, tiny):
    panel = [seasonal(name=f"a{i}").stack(seasonal(level=1e3, name=f"b{i}")) for i in range(2)]
    twin = augment(panel, generator=tiny, ratio=1, variation=0)["series"][3]
    assert twin.components.tolist() == ["a1", "b1"]
    assert twin.values().mean(axis=0) == pytest.approx([10, 1000], rel=0.2)


def test_a_generator_without_twins_gives_series_that_a_forecaster_accepts(seasonal, windows):
    real = seasonal().with_static_covariates(pd.Series({"store": 3}))
    made = augment(real, sample_weight="linear", generator=windows(), ratio=2)
    assert sum(map(len, made["series"][1:])) == 120
    assert {one.dtype for one in made["series"]} == {real.dtype}
    # Darts would rate each short series as recent, and give it a weight near 1.
    assert made["sample_weight"][1].values() == pytest.approx(0.5)
    assert LinearRegressionModel(lags=3).fit(**made).uses_static_covariates
    with pytest.raises(ValueError, match="unrelated to any covariates"):
        augment(real, real, generator=windows())


@pytest.mark.parametrize("weighting", ["linear", "exponential"])
def test_pieces_hold_each_training_row_once_with_its_weight(seasonal, weighting):
    real = TrainingSet.checked([seasonal(61), seasonal(30, 1)], sample_weight=weighting)
    pieces = real.in_pieces(length=20, span=6)
    assert max(map(len, pieces.series)) == 20
    whole, cut = (np.hstack(rows(one.arguments(), lags=[-5, -1]))[..., 0] for one in (real, pieces))
    np.testing.assert_allclose(cut[np.lexsort(cut.T)], whole[np.lexsort(whole.T)], atol=1e-6)


def test_the_block_bootstrap_keeps_the_season_and_redraws_the_rest(seasonal):
    real, wave = seasonal(240), 2 * np.sin(2 * np.pi * np.arange(240) / 12)
    twin = BlockBootstrap(12).twins(real, 1, variation=0, random_state=0)[0][0]
    noise, new_noise = (one.values()[:, 0] - 10 - wave for one in (real, twin))
    assert new_noise.std() == pytest.approx(noise.std(), rel=0.25)
    assert np.corrcoef(noise, new_noise)[0, 1] < 0.6


def test_random_scaling_keeps_counts_whole():
    counts = TimeSeries.from_values(np.arange(20.0))
    twin = RandomScaling().twins(counts, 1, random_state=3)[0][0]
    assert twin != counts
    assert (twin.values() % 1 == 0).all()


def test_bad_arguments_name_their_cause(seasonal):
    one = seasonal()
    for options, message in [
        ({"ratio": -1}, "`ratio` must be a finite number"),
        ({"ratio": "many"}, '`ratio` must be "auto"'),
        ({"ratio": 1e12}, "Lower it"),
        ({"variation": np.nan}, "`variation`"),
        ({"variation": 50}, "above the limit of 10"),
        ({"generator": TimeVAE}, "`generator` must be a generative model"),
        ({"sample_weight": "cubic"}, "`sample_weight` is 'cubic'"),
        ({"past_covariates": [one, one]}, "holds 2 series and `series` holds 1"),
        ({"past_covariates": [None]}, "without None"),
        ({"future_covariates": seasonal(freq="D")}, "has frequency D"),
        ({"future_covariates": seasonal(start="2020-01-01")}, "shares no time step"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            augment(one, **options)
