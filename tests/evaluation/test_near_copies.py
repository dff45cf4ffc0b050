import numpy as np
import pytest
from darts import TimeSeries

from darts_timevae import evaluate
from darts_timevae.evaluation import search
from darts_timevae.evaluation.scores.membership import membership_score

T = np.arange(36)
KINDS = {
    "walks": lambda rng, n: 100 + rng.normal(size=(n, 36)).cumsum(axis=1),
    "smooth": lambda rng, n: np.exp(rng.normal(5, 1, (n, 1)) + rng.normal(0, 0.01, (n, 1)) * T),
    "sines": lambda rng, n: np.sin(rng.uniform(0.5, 0.9, (n, 1)) * T + rng.uniform(0, 6, (n, 1))),
    "nearly identical": lambda rng, n: 100 + 10 * np.sin(T) + rng.normal(0, 0.01, (n, 36)),
    "sparse counts": lambda rng, n: rng.poisson(0.07, (n, 36)),
    "short counts": lambda rng, n: rng.poisson(0.4, (n, 12)),
    "straight lines": lambda rng, n: rng.normal(50, 9, (n, 1)) + rng.normal(size=(n, 1)) * T,
    "sparse amounts": lambda rng, n: rng.poisson(0.07, (n, 36)) * rng.lognormal(0, 1, (n, 36)),
    "constants": lambda rng, n: rng.integers(0, 50, (n, 1)) + 0 * T,
}


def series(panel):
    if isinstance(panel, np.ndarray):
        return np.atleast_3d(panel)
    return [TimeSeries.from_values(values) for values in panel]


def check(real, synthetic, **options):
    return evaluate(series(real), series(synthetic), scores="near_copies", verbose=False, **options)


def pairs(report):
    return report.exposed[["real", "synthetic"]].to_numpy().tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n_real", "n_synthetic"), [(30, 600), (600, 600)])
def test_unseen_series_are_no_near_copies(kind, n_real, n_synthetic):
    rng = np.random.default_rng(0)
    assert check(KINDS[kind](rng, n_real), KINDS[kind](rng, n_synthetic)).exposed.empty


@pytest.mark.parametrize(
    "disguise",
    [
        lambda x, rng: x,
        lambda x, rng: 3 * x + 7,
        lambda x, rng: x + rng.normal(0, 0.03 * x.std(), 36),
        lambda x, rng: 0.5 * x + rng.normal(0, 0.01 * x.std(), 36),
    ],
)
def test_one_copied_member_among_thousands_fails_the_report(disguise):
    rng = np.random.default_rng(0)
    real, synthetic = KINDS["walks"](rng, 2000), KINDS["walks"](rng, 2000)
    synthetic[5] = disguise(real[1234], rng)
    report = check(real, synthetic)
    assert (report.verdict, pairs(report)) == ("copies", [[1234, 5]])
    assert "real[1234] in synthetic[5]" in str(report)


@pytest.mark.parametrize("movement", [40, 0])
def test_an_outlier_that_can_be_read_back_is_exposed_whatever_its_shape(movement):
    rng = np.random.default_rng(0)
    real, synthetic = (rng.normal(100, 10, (n, 1)) + rng.normal(0, 5, (n, 24)) for n in (30, 1000))
    real[7] = 900 + rng.normal(0, movement, 24).cumsum() + rng.normal(0, 2, 24)
    synthetic[:30] = real[7] * rng.normal(1, 0.005, (30, 24))
    assert check(real, synthetic).exposed["real"].tolist() == [7]
    synthetic[:30] = 1100 + rng.normal(0, 40, (30, 24)).cumsum(axis=1)
    assert check(real, synthetic).exposed.empty


def test_copies_are_found_among_ragged_series_with_gaps_and_components(simulate):
    rng = np.random.default_rng(0)
    real, synthetic = ([x[: rng.integers(30, 90)] for x in simulate(40, 90, 2, s)] for s in (0, 1))
    real[3], real[4], real[5] = real[3][:12], real[4][:3], simulate(1, 90, 2, 2)[0]
    synthetic[:3] = real[3], real[5][41:65].copy(), real[6].copy()
    real[6][9, 0] = synthetic[2][9, 0] = np.nan
    report = check(real, synthetic)
    assert sorted(pairs(report)) == [[3, 0], [5, 1], [6, 2]]
    assert any("1 of the real series" in note for note in report.notes)


def test_a_stretch_of_one_long_series_is_found_and_a_short_one_is_not_checked(simulate):
    real, synthetic = simulate(1, 600, 1, 0), simulate(200, 24, 1, 1)
    synthetic[9] = real[0, 101:125]
    assert pairs(check(real, synthetic)) == [[0, 9]]
    assert check(real[:, :36], synthetic).table["verdict"].item() == "not measurable"


@pytest.mark.parametrize("n_series", [1, 20])
def test_with_too_much_data_whole_copies_are_still_found(simulate, monkeypatch, n_series):
    monkeypatch.setattr(search, "_MAX_PAIRS", 10)
    real, synthetic = simulate(n_series, 1500, 1, 0), simulate(6, 1500, 1, 1)
    synthetic[2] = real[0]
    report = check(real, synthetic)
    assert pairs(report) == [[0, 2]]
    assert any("start or end alike" in note for note in report.notes)


def test_the_quick_search_finds_what_the_full_one_does(monkeypatch):
    rng = np.random.default_rng(0)
    real, synthetic = KINDS["walks"](rng, 1500), KINDS["walks"](rng, 1500)
    synthetic[:400] = real[:400] + rng.normal(0, 0.05, (400, 36))
    real[-1] = real[-2]
    full = check(real, synthetic)
    monkeypatch.setattr(search, "_MAX_PAIRS", 10)
    quick = check(real, synthetic)
    assert sorted(pairs(quick)) == sorted(pairs(full)) == [[i, i] for i in range(400)]
    assert quick.table["reference"].item() == full.table["reference"].item() == 2


def test_the_reference_counts_real_series_that_repeat_each_other(simulate):
    real = simulate(50, 36, 1, 0)
    real[1] = 2 * real[0]
    row = check(real, simulate(50, 36, 1, 1)).table.loc["near_copies"]
    assert (row["score"], row["reference"]) == (0, 2)


def test_holdout_reveals_copies_that_are_too_blurred_to_be_near_copies(simulate):
    real, holdout, fresh = (simulate(60, 36, 1, seed) for seed in range(3))
    blurred = real + np.random.default_rng(0).normal(0, 1, real.shape)
    report = check(real, blurred, holdout=holdout)
    assert report.table["verdict"].tolist() == ["new", "too close"]
    assert report.scores["membership"] == pytest.approx(membership_score(real, holdout, blurred))
    assert membership_score(real[..., 0], holdout[..., 0], real[..., 0]) == 1
    assert check(real, fresh, holdout=holdout).table.loc["membership", "verdict"] == "new"


def test_longer_training_series_do_not_pass_for_exposed_ones(simulate):
    real, holdout = simulate(60, 200, 1, 0), simulate(60, 30, 1, 1)
    report = check(real, simulate(100, 24, 1, 2), holdout=holdout)
    assert report.scores["membership"] == pytest.approx(0.5, abs=0.12)


def test_a_holdout_that_cannot_test_membership_is_refused_or_named(simulate):
    real, synthetic = simulate(20, 36, 1, 0), simulate(20, 36, 1, 1)
    with pytest.raises(ValueError, match="needs `holdout`"):
        evaluate(real, synthetic, scores=["membership"])
    with pytest.raises(ValueError, match="never saw"):
        check(real, synthetic, holdout=real[:10])
    with pytest.raises(ValueError, match="`holdout` has 2 components"):
        check(real, synthetic, holdout=simulate(20, 36, 2, 2))
    notes = check(real, synthetic, holdout=simulate(2, 36, 1, 2)).notes
    assert any("Not checked (membership)" in note for note in notes)
