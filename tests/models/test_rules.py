"""Samples obey their data without being told."""

import numpy as np
import pytest
from darts import TimeSeries

from darts_timevae import TimeVAE

N = 240


def build():
    rng = np.random.default_rng(0)
    close = 50 + rng.normal(size=N).cumsum()
    east, west = rng.gamma(2, 5, N), rng.gamma(2, 3, N)
    columns = {
        "positive": rng.gamma(0.7, 1, N),
        "count": rng.poisson(3, N),
        "sparse": rng.poisson(4, N) * (rng.random(N) < 0.25),
        "flag": rng.random(N) < 0.3,
        "price": (20 + rng.normal(size=N)).round(1),
        "sensor": 0.067 * rng.integers(-10, 10, N),
        "constant": np.full(N, 0.1),
        "low": close - rng.exponential(0.3, N),
        "close": close,
        "high": close + rng.exponential(0.3, N),
        "copy": close,
        "east": east,
        "west": west,
        "total": east + west,
    }
    return TimeSeries.from_values(np.column_stack(list(columns.values())), list(columns))


@pytest.fixture(scope="module")
def fitted():
    return TimeVAE(12, max_steps=60, random_state=0).fit(build())


@pytest.mark.parametrize(
    "options",
    [
        {"n_series": 100},
        {"n_series": 10, "length": 40, "variation": 1.0},
        {"series": build(), "n_series": 5},
        {"series": build(), "n_series": 10, "variation": 1.0},
    ],
    ids=["new", "long", "twins", "varied twins"],
)
def test_every_rule_of_the_data_holds(fitted, options):
    values = fitted.generate(**options, as_array=True)
    x = dict(zip(fitted.schema.components, np.moveaxis(values, 2, 0), strict=True))
    assert min(x[name].min() for name in ("positive", "count", "sparse", "east", "west")) >= 0
    assert not (x["count"] % 1).any()
    assert not (x["sparse"] % 1).any()
    assert np.mean(x["sparse"] == 0) == pytest.approx(0.75, abs=0.1)
    assert set(x["flag"].flat) == {0, 1}
    np.testing.assert_array_equal(x["price"], x["price"].round(1))
    np.testing.assert_allclose(x["sensor"] / 0.067, (x["sensor"] / 0.067).round(), atol=1e-6)
    assert set(x["constant"].flat) == {0.1}
    assert np.all((x["low"] <= x["close"]) & (x["close"] <= x["high"]))
    np.testing.assert_array_equal(x["copy"], x["close"])
    np.testing.assert_allclose(x["total"], x["east"] + x["west"])
    assert len(np.unique(x["close"])) > 0.9 * x["close"].size


def test_a_hierarchy_adds_up_although_the_data_is_rounded():
    parts = np.random.default_rng(0).gamma(9, 10, (100, 3))
    values = np.column_stack([parts.sum(1), parts[:, :2].sum(1), parts]).round(1)
    tree = {"ab": ["all"], "a": ["ab"], "b": ["ab"], "c": ["all"]}
    series = TimeSeries.from_values(values, ["all", "ab", "a", "b", "c"], hierarchy=tree)
    model = TimeVAE(max_steps=5, random_state=0).fit(series)
    for sample in model.generate(n_series=2) + model.generate(series, 2, variation=1.0):
        total, middle, *leaves = sample.values().T
        np.testing.assert_allclose([total, middle], [sum(leaves), leaves[0] + leaves[1]])
        assert sample.hierarchy == tree


@pytest.mark.parametrize("make", [TimeVAE, TimeVAE.paper])
def test_stated_bounds_hold(make, wavy):
    series = wavy(60, "ab")
    model = make(12, bounds={"a": (9.5, 10.2)}, max_steps=5, random_state=0).fit(series)
    for values in (
        model.generate(n_series=50, as_array=True),
        model.generate(series, 5, as_array=True),
    ):
        assert 9.5 <= values[..., 0].min() <= values[..., 0].max() <= 10.2
        assert values[..., 1].min() > 90


def test_shares_that_sum_to_one_stay_shares():
    series = TimeSeries.from_values(np.random.default_rng(0).dirichlet([0.5, 0.5, 0.5], 150))
    values = TimeVAE(max_steps=10, random_state=0).fit(series).generate(n_series=50, as_array=True)
    assert values.min() >= 0
    np.testing.assert_allclose(values.sum(2), 1, atol=1e-6)


def test_rules_that_a_given_series_breaks_are_not_forced_on_it(fitted):
    values = np.random.default_rng(1).normal(size=(N, 14)).cumsum(0) - 100
    other = TimeSeries.from_values(values, fitted.schema.components)
    holed = other.with_values(np.where(np.arange(N)[:, None] % 9, values, np.nan))
    for made in (fitted.generate(other)[0], fitted.denoise(other), fitted.impute(holed)):
        assert np.abs(made.values() - values).mean(0).max() < 3
        assert np.all((made.values() % 1).any(axis=0))
    assert np.abs(fitted.extend(other, 1).mean().values() - values[-1]).max() < 5
