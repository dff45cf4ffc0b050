import sys

import darts.models
import numpy as np
import pandas as pd
import pytest

from darts_timevae.benchmark.panels import PROTOCOLS


@pytest.fixture
def no_references(monkeypatch):
    def offline(*arguments, **options):
        raise OSError("No connection.\nCheck it.")

    monkeypatch.setitem(vars(darts.models), "Chronos2Model", offline)
    monkeypatch.setitem(sys.modules, "statsforecast.models", None)


@pytest.fixture(scope="session")
def write_panels(tmp_path_factory):
    """Write a data folder of panels of twelve series, each a trend, a season and a little noise.

    `held_out` replaces the steps that a draw holds out.
    """

    def write(*names, held_out=None):
        folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
        (folder / "panels").mkdir()
        for name in names:
            protocol, frames = PROTOCOLS[name], []
            length = protocol.n + protocol.horizon
            times = pd.date_range("1990", periods=length, freq=protocol.freq)
            for i in range(12):
                season = np.resize(rng.normal(0, 3, protocol.season_length), length)
                y = 2**i * (30 + 0.1 * np.arange(length) + season + rng.normal(0, 0.3, length))
                if held_out is not None:
                    y[protocol.n :] = held_out
                frames.append(pd.DataFrame({"unique_id": f"s{i}", "ds": times, "y": y}))
            pd.concat(frames).to_csv(folder / "panels" / f"{name}.csv", index=False)
        return folder

    return write
