import numpy as np
import pytest
from scipy.signal import lfilter


def _simulate(n_series, length, n_components, seed):
    rng = np.random.default_rng(seed)
    shape = (n_series, length + 50, n_components)
    shocks = rng.normal(size=shape) + rng.normal(size=(*shape[:2], 1))
    phase = rng.uniform(0, 2 * np.pi, (n_series, 1, 1))
    season = 2 * np.sin(np.arange(length)[:, None] * np.pi / 6 + phase)
    return lfilter([1], [1, -0.8], shocks, axis=1)[:, 50:] + season


@pytest.fixture(scope="session")
def simulate():
    """Draw (series, time, component) from one process: correlated AR(1) noise around a season."""
    return _simulate
