import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries

from darts_timevae import evaluate
from darts_timevae.evaluation.scores.whole_series import told_apart_score

WHOLE = ["growth", "size", "season", "comovement"]


def businesses(seed, n=40, growth=0.01, sizes=1.0, peak=0, season=0.2, shared=0.06, length=120):
    """(series, month): they triple in ten years, peak in April and share shocks."""
    rng, t = np.random.default_rng(seed), np.arange(length)
    logs = rng.normal(6, sizes, (n, 1)) + rng.normal(growth, 0.001, (n, 1)) * (t - length / 2)
    shocks = shared * np.random.default_rng(99).normal(size=length)
    noise = rng.normal(0, np.sqrt(0.07**2 - shared**2), (n, length))
    return np.exp(logs + season * np.sin((t - peak) * np.pi / 6) + shocks + noise)


def dated(panel, start="2000", freq="MS"):
    return [TimeSeries(pd.date_range(start, periods=len(x), freq=freq), x) for x in panel]


def judge(real, synthetic, scores=WHOLE):
    return evaluate(real, synthetic, scores=scores, verbose=False)


def with_verdict(report, *verdicts):
    return report.table.index[report.table["verdict"].isin(verdicts)].tolist()


def test_a_flat_panel_is_rejected_and_unseen_real_series_are_accepted():
    real = dated(businesses(0))
    flat = judge(real, dated(businesses(1, growth=0)))
    assert (flat.verdict, with_verdict(flat, "different")) == ("unrealistic", ["growth"])
    unseen = evaluate(real, dated(businesses(1)), holdout=dated(businesses(2)), verbose=False)
    assert unseen.verdict == "realistic"
    assert with_verdict(unseen, "not measurable") == ["cross_correlation"]


@pytest.mark.parametrize(
    ("score", "fault"),
    [
        ("size", {"sizes": 0.05}),
        ("season", {"peak": 3}),
        ("season", {"season": 0}),
        ("comovement", {"shared": 0}),
    ],
)
def test_each_fault_shows_in_its_own_score(score, fault):
    report = judge(dated(businesses(0)), dated(businesses(1, **fault)), [score])
    assert report.verdict != "realistic"


def test_seasons_follow_the_calendar_and_not_the_position():
    real = dated(businesses(0))
    assert judge(real, dated(businesses(1, peak=-5), "2030-06", "ME"), "season").verdict == (
        "realistic"
    )
    assert judge(real, dated(businesses(1), "2030-06"), "season").verdict == "unrealistic"


def test_a_lost_season_shows_although_real_series_peak_in_different_months():
    real = [businesses(peak, n=1, peak=peak)[0] for peak in range(24)]
    assert judge(dated(real), dated(businesses(1, season=0)), "season").verdict == "unrealistic"


def test_ragged_lengths_gaps_and_several_components_pass_and_the_faulty_one_is_named():
    def panel(seed, growth):
        rng = np.random.default_rng(seed)
        values = np.stack([businesses(seed), businesses(seed + 9, growth=growth)], axis=-1)
        values[rng.random(values.shape) < 0.05] = np.nan
        values[0, :, 1] = np.nan
        return [one[int(rng.integers(50)) :] for one in dated(values)] + dated(values[1:2, :1])

    assert with_verdict(judge(panel(0, 0.01), panel(1, 0.01)), "like real") == WHOLE
    assert judge(panel(0, 0.01), panel(1, 0)).table.loc["growth", "component"] == "1"


def test_one_real_series_is_judged_against_the_scatter_of_the_synthetic_ones():
    real = dated(businesses(0, n=1, sizes=0))
    report = judge(real, dated(businesses(1, sizes=0.1)))
    assert (report.verdict, with_verdict(report, "not measurable")) == ("realistic", ["comovement"])
    assert judge(real, dated(businesses(1, sizes=0.1, growth=0))).verdict == "unrealistic"


@pytest.mark.parametrize(
    ("form", "unchecked", "reason"),
    [
        (lambda x: dated(x[:, :24]), ["growth", "size", "comovement"], "Generate whole"),
        (lambda x: x[..., None], ["season", "comovement"], "TimeSeries of one frequency"),
        (lambda x: dated(x, freq="D"), ["season", "comovement"], "TimeSeries of one frequency"),
    ],
)
def test_the_report_says_what_the_input_cannot_show(form, unchecked, reason):
    report = judge(dated(businesses(0)), form(businesses(1)))
    assert with_verdict(report, "not measurable") == unchecked
    assert f"Not checked: {', '.join(unchecked)}." in report.summary
    assert reason in " ".join(report.notes)


def test_integer_indexes_have_common_steps_but_no_calendar():
    real, synthetic = (list(map(TimeSeries.from_values, businesses(seed))) for seed in (0, 1))
    assert with_verdict(judge(real, synthetic), "like real") == ["growth", "size", "comovement"]


def test_trees_tell_a_flat_panel_but_not_unseen_series_from_real_ones():
    def told_apart(synthetic):
        return told_apart_score(businesses(1), synthetic, train=businesses(0), season_length=12)

    assert abs(told_apart(businesses(2, n=100))) < 0.15
    assert told_apart(businesses(2, growth=0)) > 0.45
