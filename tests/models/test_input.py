"""Awkward input either works, or gets an error that says where the fault is."""

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries

from darts_timevae import TimeVAE

pytestmark = pytest.mark.filterwarnings("error")
NORMAL = np.random.default_rng(0).normal(size=200)


def quick(window_length=8, **options):
    return TimeVAE(window_length, **{"max_steps": 2, "random_state": 0} | options)


def spoilt(series, value, rows=3):
    values = series.values()
    values[rows, -1] = value
    return series.with_values(values)


def both_kinds(values, **options):
    """The values of new series, and those of twins."""
    real = TimeSeries.from_values(values)
    model = quick(**options).fit(real)
    return model.generate(n_series=30, as_array=True), model.generate(real, 2, as_array=True)


@pytest.fixture(scope="module")
def real(wavy):
    return wavy(40, "ab")


@pytest.fixture(scope="module")
def fitted(real):
    return quick().fit(real)


@pytest.fixture(scope="module")
def conditioned(real, wavy):
    return quick().fit(real, wavy(40, "p"), wavy(60, "f"))


BAD_SERIES = {
    "infinite in component 'b' at 2021-03-04": lambda real: spoilt(real, -np.inf),
    "all NaN in component 'b'": lambda real: spoilt(real, np.nan, slice(None)),
    "beyond 1e.100 in component 'b'": lambda real: spoilt(real, 1e300),
    "smaller than 1e-100 throughout in component 'a'": lambda real: real * 1e-200,
    "is empty": lambda real: real[:0],
    "stochastic, with 2 samples": lambda real: real.concatenate(real, axis="sample"),
    "frequency 2D.* has D": lambda real: real[::2],
    "frequency 1.* has D": lambda real: TimeSeries.from_values(real.values(), columns=["a", "b"]),
    r"\['a', 'c'\].*\['a', 'b'\]": lambda real: real.with_columns_renamed("b", "c"),
    r"\['a'\].*\['a', 'b'\]": lambda real: real["a"],
}


@pytest.mark.parametrize("message", BAD_SERIES)
def test_a_bad_series_is_named_in_fit_and_in_twins(message, real, fitted):
    for call in (quick().fit, fitted.generate):
        with pytest.raises(ValueError, match=rf"`series\[1\]`.*{message}"):
            call([real, BAD_SERIES[message](real)])


def test_a_fill_value_near_the_top_of_float32_is_refused(wavy):
    with pytest.raises(ValueError, match=r"beyond 1e\+30 in component 'a'"):
        quick().fit(spoilt(wavy(dtype=np.float32), 9.97e36))


@pytest.mark.parametrize(
    ("series", "error", "message"),
    [
        ([], ValueError, "empty sequence"),
        (pd.DataFrame({"a": NORMAL}), TypeError, "from_dataframe"),
        ([NORMAL], TypeError, r"`series\[0\]` is a ndarray"),
        (NORMAL, ValueError, r"shape \(200,\)"),
        (np.full((2, 9, 1), "a"), ValueError, "must hold numbers"),
        (np.full((2, 9, 1), np.inf), ValueError, r"`series\[0\]` is infinite"),
        (np.ones((1, 7, 3)), ValueError, "7 observed points"),
        (TimeSeries.from_values(np.r_[NORMAL[:7], [np.nan] * 50]), ValueError, "7 observed"),
        (np.ones((1, 8, 2001)), ValueError, "limit of 2,000"),
    ],
)
def test_what_is_not_usable_data_is_refused(series, error, message):
    with pytest.raises(error, match=message):
        quick().fit(series)


@pytest.mark.parametrize("name", ["past_covariates", "future_covariates"])
def test_covariates_must_cover_each_series(name, real, wavy):
    whole = wavy(40, "x")
    for covariates, message in [
        ([whole, whole[1:]], r"\[1\]` \(\['x'\]\).*does not cover.*series 1"),
        ([whole, whole[:-1]], r"\[1\]`.*does not cover"),
        ([whole, whole.shift(99)], r"\[1\]`.*does not cover"),
        ([whole, whole[::2]], r"\[1\]` has frequency 2D"),
        ([whole, spoilt(whole, np.inf)], r"\[1\]` is infinite in component 'x'"),
        ([whole, spoilt(whole, 1e200)], ".*1.* in component 'x'"),
        ([whole] * 3, "` holds 3 series for 2"),
    ]:
        with pytest.raises(ValueError, match=name + message):
            quick().fit([real, real], **{name: covariates})
    with pytest.raises(ValueError, match="takes no covariates"):
        TimeVAE.paper().fit(real, **{name: whole})


def test_conditions_must_be_known_and_match_those_of_fit(real, fitted, conditioned, wavy):
    plan = wavy(60, "f")
    with pytest.raises(ValueError, match="smaller than 1e-100 throughout in component 'f'"):
        quick().fit(real, future_covariates=plan * 1e-200)
    with pytest.raises(ValueError, match="nan in component 'f' at 2021-03-04"):
        conditioned.generate(future_covariates=spoilt(plan, np.nan))
    with pytest.raises(ValueError, match="does not cover"):
        conditioned.generate(length=61, future_covariates=plan)
    with pytest.raises(ValueError, match=r"`future_covariates\[0\]` has frequency 1"):
        conditioned.generate(future_covariates=wavy(pd.RangeIndex(9), "f"))
    with pytest.raises(ValueError, match="fitted with `future_covariates`"):
        conditioned.generate()
    with pytest.raises(ValueError, match="fitted with `past_covariates`"):
        conditioned.generate(real, future_covariates=plan)
    with pytest.raises(ValueError, match="fitted without `future_covariates`"):
        fitted.generate(future_covariates=plan)


def test_new_series_take_the_span_of_their_plan_and_leave_out_past_covariates(conditioned, wavy):
    plan = wavy(60, "f")[45:]
    for new in conditioned.generate(n_series=2, future_covariates=plan):
        assert new.time_index.equals(plan.time_index)
        assert new.components.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"latent_dims": 4}, TypeError, "latent_dims"),
        ({"window_length": 0}, ValueError, "`window_length`"),
        ({"window_length": 12.5}, ValueError, "`window_length`"),
        ({"window_length": 10**9}, ValueError, "limit of 20,000"),
        ({"max_steps": True}, ValueError, "`max_steps`"),
        ({"seasons": (12, 1)}, ValueError, r"\[\(12, 1\)\]"),
        ({"seasons": "Auto"}, ValueError, "`seasons`"),
        ({"reconstruction_weight": np.nan}, ValueError, "`reconstruction_weight`"),
        ({"random_state": -1}, ValueError, "`random_state`"),
        ({"pl_trainer_kwargs": "cpu"}, TypeError, "must be a dict"),
        ({"pl_trainer_kwargs": {"max_epoch": 3}}, TypeError, "Did you mean 'max_epochs'"),
        ({"pl_trainer_kwargs": {"max_epochs": 0}}, ValueError, "trains nothing"),
        ({"pl_trainer_kwargs": {"precision": "bf16-true"}}, ValueError, "bf16-mixed"),
    ],
)
@pytest.mark.parametrize("make", [TimeVAE, TimeVAE.paper])
def test_a_bad_option_is_refused_by_the_constructor(make, options, error, message):
    with pytest.raises(error, match=message):
        make(**options)


def test_a_bad_request_is_refused(fitted, real):
    for options, error, message in [
        ({"series": 5}, TypeError, "n_series=5"),
        ({"lenght": 5}, TypeError, "lenght"),
        ({"length": 0}, ValueError, "`length`"),
        ({"noise": "no"}, ValueError, "`noise`"),
        ({"variation": -1}, ValueError, "`variation`"),
        ({"series": real, "variation": 1e6}, ValueError, "`variation`.*limit"),
        ({"series": real, "length": 5}, ValueError, "Twins take"),
        ({"series": [real, real[1:]], "as_array": True}, ValueError, "equal length"),
        ({"static_covariates": "a"}, TypeError, "Pass a dict"),
        ({"static_covariates": {"kind": "a"}}, ValueError, "fitted with none"),
    ]:
        with pytest.raises(error, match=message):
            fitted.generate(**options)


def test_sizes_that_no_machine_could_allocate_are_refused(fitted, real):
    for options in ({"n_series": 10**15}, {"length": 10**15}, {"series": real, "n_series": 10**15}):
        with pytest.raises(ValueError, match="limit of 500,000,000"):
            fitted.generate(**options)
    wide = NORMAL.reshape(1, 10, 20).repeat(5, axis=2)
    for model in (quick(20_000), TimeVAE.paper(5000)):
        with pytest.raises(ValueError, match="Lower `window_length`"):
            model.fit(wide)
    with pytest.raises(ValueError, match="limit of 2,500"):
        TimeVAE.paper(20_000).fit(real["a"])
    with pytest.raises(ValueError, match="`batch_size` is 65,536, above the limit of 64"):
        quick(10_000, batch_size=65_536).fit(wide)


def test_use_before_fit_is_refused(real, tmp_path):
    model = quick()
    for call in (
        model.generate,
        lambda: model.generate(real),
        lambda: model.generate_batches(5),
        lambda: model.save(tmp_path / "model"),
    ):
        with pytest.raises(ValueError, match="Call `fit` first"):
            call()


def test_batches_add_up_differ_and_repeat(fitted):
    first, second = (
        list(fitted.generate_batches(5, 2, random_state=1, as_array=True)) for _ in "12"
    )
    assert [len(batch) for batch in first] == [2, 2, 1]
    assert len(np.unique(np.concatenate(first), axis=0)) == 5
    np.testing.assert_array_equal(np.concatenate(first), np.concatenate(second))
    with pytest.raises(TypeError, match="lenght"):
        fitted.generate_batches(5, lenght=3)


def test_numpy_numbers_work_as_options(real, tmp_path):
    def draw(number):
        model = quick(
            number(8), latent_dim=number(3), seasons=[(number(4), number(1))],
            max_steps=number(2), random_state=number(1), batch_size=number(4),
        ).fit(real)  # fmt: skip
        model.save(tmp_path / "model")
        model = TimeVAE.load(tmp_path / "model")
        new = model.generate(n_series=number(100), length=number(9), random_state=number(2))
        return repr(model), new, model.generate(real, number(2))

    assert draw(np.int8) == draw(int)


@pytest.mark.parametrize(("recipe", "rate"), [(TimeVAE.paper, 1e12), (TimeVAE, 5.0)])
def test_a_diverged_fit_is_an_error_and_leaves_the_model_as_it_was(real, recipe, rate):
    model = recipe(8, max_steps=100, learning_rate=rate, random_state=0)
    with pytest.raises(FloatingPointError, match="Lower `learning_rate`"):
        model.fit(real)
    assert not model.is_fitted


def test_a_second_fit_picks_everything_anew(wavy):
    second = wavy(pd.RangeIndex(12), "xy")
    twice, once = quick(None).fit(wavy()).fit(second), quick(None).fit(second)
    assert repr(twice) == repr(once)
    assert twice.generate(n_series=2) == once.generate(n_series=2)


def test_twins_follow_the_component_order_of_their_source(fitted, real):
    (twin,) = fitted.generate(real[["b", "a"]])
    assert twin.components.tolist() == ["b", "a"]
    np.testing.assert_allclose(twin.values().mean(0), [100, 10], atol=3)
    array = fitted.generate([real, real[["b", "a"]]], as_array=True)
    np.testing.assert_allclose(array.mean(1), [[10, 100]] * 2, atol=3)


@pytest.mark.parametrize(("given", "made"), [("f4", "f4"), ("f8", "f8"), ("i2", "f8"), ("?", "f8")])
def test_an_array_of_windows_gives_windows_of_the_same_shape(given, made):
    array = (NORMAL > 0).reshape(10, 10, 2).astype(given)
    new = quick(None).fit(array).generate(n_series=3, as_array=True)
    assert (new.shape, new.dtype) == ((3, 10, 2), made)


@pytest.mark.parametrize(
    ("values", "holds"),
    [
        pytest.param(np.zeros(30), lambda x: x == 0, id="zeros"),
        pytest.param(np.c_[NORMAL, [0.1] * 200], lambda x: x[..., 1] == 0.1, id="constant"),
        pytest.param((NORMAL**2 * 3).round(), lambda x: (x >= 0) & (x % 1 == 0), id="counts"),
        pytest.param(1.0 * (NORMAL > 0.5), lambda x: np.isin(x, [0, 1]), id="flag"),
        pytest.param(np.abs(NORMAL), lambda x: x >= 0, id="non-negative"),
        pytest.param(np.where(NORMAL > 1, np.nan, NORMAL), np.isfinite, id="gaps"),
        pytest.param(NORMAL[:8], np.isfinite, id="one window"),
    ],
)
def test_generated_values_are_of_the_kind_of_the_real_ones(values, holds):
    for made in both_kinds(values):
        assert holds(made).all()


@pytest.mark.parametrize(("offset", "spread"), [(0, 1e-9), (1e9, 0.7), (1e12, 1e11), (0, 1e-90)])
def test_extreme_units_keep_their_level_and_spread(offset, spread):
    for made in both_kinds(offset + spread * NORMAL):
        assert abs(made.mean() - offset) < spread
        assert 0.4 < made.std() / spread < 2.5


def test_a_tiny_series_keeps_its_detail_beside_a_huge_one():
    panel = [TimeSeries.from_values(size * NORMAL) for size in (1e-9, 1e12)]
    spreads = quick().fit(panel).generate(n_series=20, as_array=True).std(axis=1)
    assert 1e-11 < spreads.min() < 1e-8


def test_a_missing_value_marker_set_to_nan_leaves_no_trace():
    for made in both_kinds(np.where(NORMAL > 1.7, np.nan, 50 + NORMAL)):
        assert made.min() > 40


@pytest.mark.parametrize("window", [1, 2, 7, 25, 168])
def test_any_window_length_works_with_the_default_options(window):
    new, twins = both_kinds(NORMAL, window_length=window)
    assert (new.shape, twins.shape) == ((30, window, 1), (2, 200, 1))


def test_static_covariates_keep_their_names_and_dtypes_and_are_not_shared(wavy, tmp_path):
    table = pd.DataFrame(
        {
            "id": ["007", "NA"],
            "size": pd.Categorical(["S", "L"], ["S", "M", "L"], ordered=True),
            "note": pd.Series(["new", 3], dtype=object),
            "open": [True, False],
            "since": pd.to_datetime(["2001-02-03", None]),
            "area": [0.1, np.nan],
            7: [1, 2],
        }
    )
    panel = [wavy(seed=i, dtype=np.float32, static_covariates=table.iloc[[i]]) for i in (0, 1)]
    quick(keep_identifiers=True).fit(panel).save(tmp_path / "model")
    model = TimeVAE.load(tmp_path / "model")
    for real in panel:
        request = {"id": real.static_covariates["id"].item()}
        for made in (
            model.generate(n_series=2, static_covariates=request),
            model.generate(real, 2),
        ):
            made[0].static_covariates.iloc[0, 0] = "changed"
            pd.testing.assert_frame_equal(made[1].static_covariates, real.static_covariates)


def test_static_covariates_per_component_and_the_hierarchy_are_kept(wavy):
    parts = wavy(40, "ab")
    real = parts.stack((parts["a"] + parts["b"]).with_columns_renamed("a", "sum"))
    real = real.with_static_covariates(pd.DataFrame({"unit": ["m", "g", "s"]}))
    real = real.with_hierarchy({"a": ["sum"], "b": ["sum"]})
    model = quick().fit(real)
    for made in model.generate() + model.generate(real):
        pd.testing.assert_frame_equal(made.static_covariates, real.static_covariates)
        assert made.hierarchy == real.hierarchy
        np.testing.assert_allclose(made.values()[:, :2].sum(1), made.values()[:, 2])


def test_a_label_brings_the_level_of_its_series(wavy):
    panel = [
        wavy(seed=i, static_covariates=pd.DataFrame({"kind": [kind]})) + 500 * (i % 2)
        for i, kind in enumerate("abab")
    ]
    new = quick().fit(panel).generate(n_series=30)
    seen = {(one.static_covariates["kind"].item(), one.values().mean() > 250) for one in new}
    assert seen == {("a", False), ("b", True)}
