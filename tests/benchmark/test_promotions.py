from types import SimpleNamespace

import darts.models
import numpy as np
import pytest
from darts import TimeSeries

from darts_timevae.benchmark import augmentation, forecasters
from darts_timevae.benchmark.panels import load_panel
from darts_timevae.benchmark.settings import SETTINGS, draw_task

PANEL = "nn5_daily"
QUICK = {"settings": ["promotions"], "draws": [0], "ratio": 2}


@pytest.fixture(scope="module")
def data(write_panels):
    return write_panels(PANEL)


def task(data, setting="promotions", draw=0):
    return draw_task(SETTINGS[setting], PANEL, load_panel(data, PANEL), draw)


def whole(drawn):
    return np.hstack([[one.values() for one in drawn.train], drawn.actuals])[..., 0]


def test_the_plans_explain_all_that_is_planted_on_the_standard_series(data):
    planted, lifts, sundays = task(data), [], []
    for factor, plan in zip(
        whole(planted) / whole(task(data, "standard")), planted.plans, strict=True
    ):
        promotion, is_open = plan.values().T == 1
        np.testing.assert_array_equal(factor > 0, is_open)
        factor = factor / factor[is_open & ~promotion][0]
        np.testing.assert_allclose(
            factor[is_open], 1 + (factor.max() - 1) * promotion[is_open], 1e-5
        )
        lifts += [factor.max()] * int((promotion & is_open).any())
        sundays.append(is_open[plan.time_index.dayofweek == 6].any())
    assert 1.1 < min(lifts) < max(lifts) - 0.1 < 2.5
    assert sum(sundays) == 5
    assert (whole(planted) == 0).all(axis=0).sum() == 4
    assert [one.values().mean() for one in planted.train] == pytest.approx([1] * 10)
    assert task(data).plans == planted.plans != task(data, draw=1).plans


def test_only_what_takes_covariates_runs_and_it_beats_what_ignores_them(data):
    arms = ["scaling", "paper", "no_model", "default", "timevae", "seasonal_naive"]
    results = augmentation.run(data, arms=arms, forecasters=["linear", "nbeats"], **QUICK)
    errors = results.set_index("arm")["mase"]
    assert errors.index.tolist() == ["none", *(arm for arm in arms if arm != "paper")]
    assert errors.idxmax() == "seasonal_naive"
    assert errors["timevae"] < errors["seasonal_naive"] / 2
    assert "planted on real series" in augmentation.format_table(results)


def test_lightgbm_reads_the_plan_and_has_a_column(data):
    if forecasters.unavailable(["lightgbm"]):
        pytest.skip("LightGBM is not installed.")
    results = augmentation.run(data, arms=["seasonal_naive"], forecasters=["lightgbm"], **QUICK)
    assert augmentation.summarize(results).loc[("promotions", "seasonal_naive"), "lightgbm"] > 0.3


def test_chronos2_gets_the_plans_only_where_there_are_any(data, monkeypatch):
    widths = []

    def fit(series, future_covariates):
        width = future_covariates and future_covariates.width

        def predict(n, series, future_covariates, predict_likelihood_parameters):
            widths.append((width, future_covariates and future_covariates[0].width))
            return [TimeSeries.from_values(np.ones((n, 5)))] * len(series)

        return SimpleNamespace(predict=predict)

    monkeypatch.setitem(
        vars(darts.models), "Chronos2Model", lambda *a, **k: SimpleNamespace(fit=fit)
    )
    options = QUICK | {"settings": ["standard", "promotions"]}
    augmentation.run(data, arms=["chronos2"], forecasters=["linear"], **options)
    assert widths == [(None, None), (2, 2)]


def test_without_a_forecaster_for_covariates_the_setting_is_skipped_or_refused(data):
    options = QUICK | {"arms": ["none"], "forecasters": ["ridge_levelled"]}
    with pytest.raises(ValueError, match="which take covariates"):
        augmentation.run(data, **options)
    results = augmentation.run(data, **options | {"settings": ["standard", "promotions"]})
    assert "Skipped promotions" in augmentation.format_table(results)
