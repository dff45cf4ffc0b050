import numpy as np
import pytest

from darts_timevae.benchmark import sharing
from darts_timevae.benchmark.panels import load_panel


@pytest.fixture
def data(write_panels, monkeypatch):
    monkeypatch.setitem(sharing.SIZES, "m3_monthly", sharing.Size(36, 5, 12))
    return write_panels("m3_monthly")


def test_copies_give_their_members_away_and_the_table_says_what_is_missing(data):
    results = sharing.run(data, methods=["jittered", "real"], draws=[0])
    assert results.set_index("method").loc["jittered", "membership"] == 1
    text = sharing.format_table(results)
    assert "/ 1.00" in text
    assert "Skipped nn5_daily" in text


def test_timevae_sees_only_the_training_half_with_held_out_weights(data, monkeypatch):
    seen = {}

    class Copier:
        def __init__(self, random_state, weights):
            seen["weights"] = weights

        def fit(self, series):
            seen["series"] = series

        def generate(self, n_series, length, start):
            assert (length, start) == (36, seen["series"][0].start_time())
            return seen["series"] * (n_series // 5)

    monkeypatch.setattr(sharing, "TimeVAE", Copier)
    results = sharing.run(data, panels=["m3_monthly"], methods=["timevae"], draws=[3])
    task = sharing.draw_task("m3_monthly", load_panel(data, "m3_monthly"), 3)
    np.testing.assert_array_equal([one.univariate_values() for one in seen["series"]], task.train)
    assert not np.isin(task.holdout, task.train).any()
    assert (seen["weights"] != "default", results["membership"].item()) == (True, 1)


def test_a_panel_that_is_too_small_is_refused(write_panels):
    with pytest.raises(ValueError, match="more than 80 are needed"):
        sharing.run(write_panels("m3_monthly"), panels=["m3_monthly"])
