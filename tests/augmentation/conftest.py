import copy

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.models import NLinearModel

from darts_timevae import TimeVAE
from darts_timevae.augmentation import RandomScaling


class Spy(RandomScaling):
    """A generator that logs what it is fitted on, and whose twins depend on all of it."""

    def __init__(self, log, random_state=None):
        self.log, self.random_state, self.is_fitted = log, random_state, False

    def __deepcopy__(self, memo):
        return copy.copy(self)

    def untrained_model(self, **overrides):
        return type(self)(self.log, **{"random_state": self.random_state, **overrides})

    def fit(self, series, past_covariates=None, future_covariates=None, verbose=None):
        self.log.append({"series": series, "past": past_covariates, "future": future_covariates})
        seen = series + (past_covariates or []) + (future_covariates or [])
        self.shift, self.is_fitted = np.mean([np.nanmean(one.values()) for one in seen]), True
        return self

    def _redraw(self, values, count, rng):
        return values + self.shift


class Windows:
    """A generator without twins, as the GAN baselines are."""

    supports_twins = False

    def __init__(self, window_length=None, random_state=None):
        self.window_length, self.random_state, self.is_fitted = window_length, random_state, False

    def untrained_model(self, **overrides):
        options = {"window_length": self.window_length, "random_state": self.random_state}
        return Windows(**options | overrides)

    def fit(self, series, verbose=None):
        self.window_length, self.is_fitted = self.window_length or 20, True
        self.index = series[0].time_index[: self.window_length]
        return self

    def generate(self, n_series, random_state):
        draws = np.random.default_rng(random_state).normal(10, 1, (n_series, self.window_length))
        return [TimeSeries(self.index, one, metadata={"synthetic": True}) for one in draws]


@pytest.fixture
def spy():
    return Spy([])


@pytest.fixture(scope="session")
def windows():
    return Windows


@pytest.fixture(scope="session")
def tiny():
    return TimeVAE(max_steps=3)


@pytest.fixture(scope="session")
def seasonal():
    def make(length=60, seed=0, start="2000-01-01", freq="MS", level=10.0, name="y"):
        noise = np.random.default_rng(seed).normal(0, 0.5, length)
        values = level + 2 * np.sin(2 * np.pi * np.arange(length) / 12 + seed) + noise
        index = pd.date_range(start, periods=length, freq=freq)
        return TimeSeries(index, values.astype(np.float32), components=[name])

    return make


@pytest.fixture(scope="session")
def network():
    def make(kind=NLinearModel, **options):
        quiet = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False}
        defaults = {"n_epochs": 1, "random_state": 0, "pl_trainer_kwargs": quiet}
        return kind(input_chunk_length=12, output_chunk_length=3, **defaults | options)

    return make
