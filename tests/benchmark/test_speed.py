import functools
import time

import numpy as np
import pytest
import torch
from darts.models import LinearRegressionModel, TiDEModel

from darts_timevae.benchmark import augmentation_cost, speed
from darts_timevae.benchmark.plain_loop import PlainLoop
from darts_timevae.benchmark.timing import in_new_process, timed
from darts_timevae.cli.own_output import is_own_output


def test_the_baseline_really_trains():
    windows = np.random.default_rng(0).normal(size=(64, 24, 2)) + 9 * (np.arange(24) > 11)[:, None]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        loop = PlainLoop(windows, "cpu")
        loop.seconds_per_window(16, 60)
        samples = loop.sample(50)
    assert samples[:, 12:].mean() - samples[:, :12].mean() > 0.4


def test_peak_memory_counts_what_a_task_has_freed_again():
    def hold():
        block = np.ones(20_000_000)
        time.sleep(0.3)
        del block

    assert in_new_process(1, timed, "hold", hold)["peak_mb"] == pytest.approx(160, rel=0.2)


def test_a_run_compares_with_the_baseline_and_restores_the_threads(tmp_path):
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        results = speed.run(sections=["augment"], max_steps=2, verbose=False)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    results.to_csv(tmp_path / "speed.csv", index=False)
    assert is_own_output(tmp_path / "speed.csv")
    assert "their backtest" in speed.format_table(results)
    with pytest.raises(ValueError, match="no sections"):
        speed.run(sections=["fit"])


def test_the_cost_of_augmentation_counts_its_fits_on_twins_against_plain_ones(monkeypatch):
    # A clock that ticks once for each series that a forecaster is fitted on.
    fitted = []
    for model in (LinearRegressionModel, TiDEModel):

        def fit(self, series, *more, _fit=model.fit, **options):
            fitted.append(len(series))
            return _fit(self, series, *more, **options)

        monkeypatch.setattr(model, "fit", functools.wraps(model.fit)(fit))

    def clock(work):
        fitted.clear()
        work()
        return sum(fitted)

    monkeypatch.setattr(augmentation_cost, "_EPOCHS", 1)
    monkeypatch.setattr(augmentation_cost, "cpu_seconds", clock)
    results = speed.run(sections=["cost"], verbose=False)
    plain, with_model, wrapped = results["fits"]
    assert max(plain, with_model) < 1 < wrapped
    assert "(0 twins)" not in speed.format_table(results)
