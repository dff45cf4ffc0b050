"""Small series, and a way to run Python in a new process."""

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager

import joblib
import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries


@pytest.fixture(scope="session")
def wavy():
    """Build noisy cycles around 10, 100, ... on `index`, or on that many days."""

    def build(index=40, columns=("a",), *, seed=0, dtype=np.float64, **attributes):
        if isinstance(index, int):
            index = pd.date_range("2021-03-01", periods=index, freq="D")
        noise = np.random.default_rng(seed).normal(size=(len(index), len(columns)))
        cycle = np.sin(np.pi / 2 * np.arange(len(index)))[:, None]
        values = 10.0 ** np.arange(1, len(columns) + 1) + cycle + 0.3 * noise
        return TimeSeries(index, values.astype(dtype), components=list(columns), **attributes)

    return build


@pytest.fixture
def on_dask():
    """Send joblib's work to a local cluster, and fail if none arrives there."""
    distributed = pytest.importorskip("distributed")

    @contextmanager
    def backend():
        cluster = distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        )
        with cluster, distributed.Client(cluster), joblib.parallel_config("dask"):
            with distributed.get_task_stream() as stream:
                yield
            assert stream.data

    return backend


@pytest.fixture
def full_disk():
    """Make every write fail that takes a file beyond 300 bytes."""
    resource = pytest.importorskip("resource")

    @contextmanager
    def limit():
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limit


@pytest.fixture
def run_script(tmp_path):
    """Run source text as a script in `tmp_path`, and return the finished process."""

    def run(source, status=0):
        (tmp_path / "script.py").write_text(textwrap.dedent(source))
        done = subprocess.run(
            [sys.executable, "script.py"],
            cwd=tmp_path,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, done.stderr
        return done

    return run
