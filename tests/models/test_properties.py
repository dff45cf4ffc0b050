"""Whatever the index, lengths, scale, dtype and gaps, the output is sound and nothing warns."""

import copy

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.models import LinearRegressionModel
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from darts_timevae import TimeVAE, TimeVAEForecaster, augment

SHAPES = {
    "noise": lambda rng, n: rng.normal(size=n),
    "walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "line": lambda rng, n: np.arange(n) / 4,
    "cycle": lambda rng, n: np.arange(n) % 4.0,
    "constant": lambda rng, n: np.ones(n),
    "zeros": lambda rng, n: np.zeros(n),
    "sparse counts": lambda rng, n: rng.poisson(0.3, n) * 1.0,
    "spike": lambda rng, n: 1e4 * (np.arange(n) == n // 2),
    "shut on day four": lambda rng, n: (5 + rng.random(n)) * (np.arange(n) % 4 > 0),
    "codes": lambda rng, n: rng.integers(0, 4, n) * 1.0,
    "total": lambda rng, n: rng.poisson(2, n).cumsum() * 1.0,
    "step": lambda rng, n: 1.0 * (np.arange(n) > n // 2),
}


@st.composite
def panels(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    freq = draw(st.sampled_from([1, 3, "D", "h", "B", "W-TUE", "ME", "QS", "YS", "250ms"]))
    shapes = draw(st.lists(st.sampled_from(list(SHAPES)), min_size=1, max_size=3))
    offset, scale = draw(st.sampled_from([(0, 1), (0, 1e-9), (1e9, 0.7), (-5, 1), (0, 1e12)]))
    dtype, gaps = draw(st.sampled_from(["f8", "f4"])), draw(st.sampled_from([0, 0.2, 0.9]))
    lengths = [draw(st.sampled_from([8, 9, 13, 30, 75]))]
    lengths += draw(st.lists(st.sampled_from([1, 2, 5, 40]), max_size=2))
    panel = []
    for i, length in enumerate(lengths):
        values = offset + scale * np.column_stack([SHAPES[s](rng, length) for s in shapes])
        missing = rng.random(values.shape) < gaps
        missing[rng.integers(length)] = False  # No component may be all NaN.
        if i == 0:
            missing[rng.choice(length, 8, replace=False), 0] = False  # The least data accepted
        values[missing] = np.nan
        if isinstance(freq, int):
            index = pd.RangeIndex(-7 * i, -7 * i + length * freq, freq)
        else:
            index = pd.date_range(str(1965 + 4 * i), periods=length, freq=freq)
        panel.append(TimeSeries(index, values.astype(dtype)))
    return panel


# NumPy 2.2 warns about the week mask that it made itself.
@pytest.mark.filterwarnings("error", "ignore:In future, it will be an error for 'np.bool'")
@settings(
    max_examples=80, derandomize=True, database=None, deadline=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
@given(
    panel=panels(),
    make=st.sampled_from([TimeVAE, TimeVAE, TimeVAE.paper]),
    window=st.sampled_from([None, 1, 2, 7, 25]),
    length=st.sampled_from([None, 1, 11, 30]),
    noise=st.booleans(),
    variation=st.sampled_from([0, 1]),
    conditioned=st.booleans(),
)
def test_output_is_sound(panel, make, window, length, noise, variation, conditioned):
    plans = None
    if conditioned and make is TimeVAE:
        plans = [TimeSeries(one.time_index, np.arange(len(one)) % 3 // 2.0) for one in panel]
    model = make(window, max_steps=2, random_state=0).fit(panel, None, plans)
    options = {"noise": noise, "variation": variation, "random_state": 1}
    request = {"future_covariates": plans[0]} if plans else {"length": length}

    def draw(one):
        twins = one.generate(panel, future_covariates=plans, **options)
        return one.generate(n_series=3, **request, **options), twins

    new, twins = draw(model)
    assert (new, twins) == draw(copy.deepcopy(model))
    real = np.concatenate([one.values() for one in panel]).astype(float)
    low, high = np.nanmin(real, axis=0), np.nanmax(real, axis=0)
    reach = 100 * (high - low) + 1e-4 * np.abs(high)
    for one in new + twins:
        assert (one.freq, one.dtype) == (panel[0].freq, panel[0].dtype)
        assert np.all((low - reach <= one.values()) & (one.values() <= high + reach))
    assert {len(one) for one in new} == {len(plans[0]) if plans else length or model.window_length}
    for twin, source in zip(twins, panel, strict=True):
        assert twin.time_index.equals(source.time_index)


@pytest.mark.filterwarnings("error", "ignore:In future, it will be an error for 'np.bool'")
@settings(
    max_examples=120, derandomize=True, database=None, deadline=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
@given(panel=panels(), samples=st.sampled_from([1, 3]), sized=st.booleans(), led=st.booleans())
def test_given_series_are_explained_completed_and_augmented_soundly(panel, samples, sized, led):
    past = [one[one.components[-1]] for one in panel] if led else None
    model = TimeVAE(random_state=0).for_twins().fit(panel, past)
    forecaster = LinearRegressionModel(2, output_chunk_length=2) if sized else None
    made = [
        *TimeVAEForecaster().fit(panel).predict(5, panel, num_samples=samples),
        *model.filter(panel, past, num_samples=samples),
        *augment(panel, past, model=forecaster, ratio=4)["series"][len(panel) :],
        *(filled := model.impute(panel, past, num_samples=samples)),
    ]
    real = np.concatenate([one.values() for one in panel]).astype(float)
    low, high = np.nanmin(real, axis=0)[:, None], np.nanmax(real, axis=0)[:, None]
    reach = 1000 * (high - low) + 1e-4 * np.abs(high)
    for one in made:
        assert np.all((low - reach <= one.all_values()) & (one.all_values() <= high + reach))
    for source, whole, parts in zip(panel, filled, model.decompose(panel, past), strict=True):
        known = ~np.isnan(source.values())
        np.testing.assert_array_equal(whole.values()[known], source.values()[known])
        assert np.isfinite(parts.noise.values()[known]).all()
