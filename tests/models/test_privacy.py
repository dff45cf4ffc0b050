"""Neither a model file nor a new series gives away one series of a panel."""

import pickle

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from darts_timevae import TimeVAE, TimeVAEForecaster
from darts_timevae.baselines import TForcing
from darts_timevae.models.windows.prior import Prior

COUNT = 30


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.fixture(scope="module")
def customers(dated):
    rng = np.random.default_rng(0)
    area = rng.uniform(30, 200, COUNT).round(3)
    table = pd.DataFrame(
        {
            "address": [f"secret{i}@mail.example" for i in range(COUNT)],
            "customer_id": 48_211 + 977 * np.arange(COUNT),
            "iban": 10**8 + 987_654 * np.arange(COUNT),
            "born": pd.Timestamp("1950") + pd.to_timedelta(rng.integers(15_000, size=COUNT), "D"),
            "area": area,
            "tier": pd.Categorical(
                ["secret-tier", *["basic", "plus"] * 14, "plus"],
                ["basic", "plus", "secret-tier", "secret-client"],
            ),
        }
    )
    values = area[:, None] + 5 * normal(COUNT, 60)
    return table, [dated(values[i], static_covariates=table.iloc[[i]]) for i in range(COUNT)]


@pytest.fixture(scope="module")
def model(customers):
    return TimeVAE(max_steps=2, random_state=0).fit(customers[1])


def statics(series):
    return pd.concat([one.static_covariates for one in series])


@pytest.mark.parametrize("kind", [TimeVAE, TimeVAE.paper, TForcing, TimeVAEForecaster])
def test_no_file_holds_an_identifier_a_measurement_or_a_rare_label(customers, kind):
    table, panel = customers
    saved = pickle.dumps((kind() if kind is TimeVAEForecaster else kind(max_steps=2)).fit(panel))
    cells = [*table["customer_id"], *table["area"], *table["born"].dt.date]
    assert b"secret" not in saved
    assert not [
        cell for cell in cells if f"[{cell}".encode() in saved or f'"{cell}'.encode() in saved
    ]


def test_new_series_get_fresh_ids_and_drawn_measurements_that_fit_them(customers, model):
    table = customers[0]
    series = [one for batch in model.generate_batches(200, 70) for one in batch]
    made = statics(series)
    assert made.columns.tolist() == table.columns.tolist()
    for name in ("address", "customer_id", "iban"):
        assert made[name].is_unique
        assert not made[name].isin(table[name]).any()
    for name in ("born", "area"):
        assert made[name].isin(table[name]).mean() < 0.02
        assert abs(made[name].mean() - table[name].mean()) < 0.3 * table[name].std()
    assert set(made["tier"]) == {"basic", "plus"}
    assert np.corrcoef(made["area"], [one.values().mean() for one in series])[0, 1] > 0.85


def test_a_measurement_can_be_asked_for_and_an_id_only_by_opting_in(customers, model):
    table, panel = customers
    made = model.generate(n_series=30, static_covariates={"area": 180})
    assert set(statics(made)["area"]) == {180}
    assert np.mean([one.values() for one in made]) == pytest.approx(180, rel=0.12)
    assert statics(model.generate(static_covariates={"born": "1960-02-03"}))["born"].item().day == 3
    request = {"address": table["address"][3]}
    with pytest.raises(ValueError, match=r"tells the training series apart.*keep_identifiers=True"):
        model.generate(static_covariates=request)
    kept = TimeVAE(max_steps=2, keep_identifiers=True, random_state=0).fit(panel)
    for length in (10, 60):
        made = kept.generate(n_series=20, length=length, static_covariates=request)
        assert set(statics(made)["address"]) == {request["address"]}
        assert np.mean([x.values() for x in made]) == pytest.approx(table["area"][3], abs=25)


def test_twins_keep_all_that_their_source_has(customers, model):
    source = customers[1][0]
    pd.testing.assert_frame_equal(statics(model.generate(source)), source.static_covariates)


@pytest.mark.parametrize("length", [24, 120])
def test_an_unusual_series_is_in_no_number_of_the_file_and_in_no_sample(dated, tmp_path, length):
    values = 100 + 10 * normal(COUNT, 1) + 5 * normal(COUNT, length, seed=1)
    values[7] = 900 + 10 * normal(length, seed=2).cumsum()
    model = TimeVAE(12, max_steps=30, random_state=0).fit([dated(one) for one in values])
    model.save(tmp_path / "model")
    arrays = safetensors.numpy.load_file(tmp_path / "model").values()
    numbers = np.concatenate([array.ravel() for array in arrays if array.dtype.kind == "f"])
    assert not np.isin(values, numbers).any()
    assert not ((numbers > values[7].min()) & (numbers < values[7].max())).any()
    for steps in (12, length):
        assert model.generate(n_series=500, length=steps, as_array=True).max() < 500


@pytest.mark.parametrize("count", [1, 2, 3, 6, 30])
def test_no_new_series_retraces_a_real_one(dated, count):
    real = 100 + normal(count, 60, seed=count).cumsum(1) + normal(count, 60, seed=99)
    made = TimeVAE(random_state=0, max_steps=100).fit([dated(x) for x in real]).generate_panel(300)
    steps = np.diff([*real, *(one.values()[:, 0] for one in made)])
    assert np.corrcoef(steps)[:count, count:].max() < 0.7


def test_what_befell_one_series_is_no_shared_shock(dated):
    real = 100 + 5 * normal(1, 80) + normal(8, 80, seed=1)
    real[2, 40] += 200
    made = (
        TimeVAE(max_steps=2).fit([dated(one) for one in real]).generate_panel(100, random_state=0)
    )
    mean = np.mean([one.values()[:, 0] for one in made], axis=0)
    assert np.abs(mean - np.median(real, axis=0)).max() < 4


@pytest.mark.parametrize("private", [True, False])
def test_parts_of_the_prior_mix_series_unless_identifiers_are_kept(private):
    series = np.repeat(np.arange(6), 200)
    states, zeros = 30 * normal(6, 3)[series] + normal(1200, 3, seed=1), 0 * series
    prior = Prior.fit(
        states, states * np.nan, series=series, labels=series, strata=zeros, starts=zeros, latent=1,
        phases=np.zeros((1200, 0)), independent=200, private=private, rng=np.random.default_rng(0),
    )  # fmt: skip
    members = pd.DataFrame(prior.members, columns=["series", "part", "windows"]).groupby("part")
    largest = members["windows"].max() / members["windows"].sum()
    assert largest.max() <= 0.5 if private else largest.min() == 1


def test_a_label_of_one_series_can_be_asked_for_until_the_model_is_saved(customers, model):
    request = {"static_covariates": {"tier": "secret-tier"}, "n_series": 20, "length": 60}
    made = model.generate(**request)
    assert set(statics(made)["tier"]) == {"secret-tier"}
    assert not statics(made)["address"].str.contains("secret").any()
    assert np.mean([x.values() for x in made]) == pytest.approx(customers[0]["area"][0], abs=3)
    with pytest.raises(ValueError, match=r"several training series.*keep_identifiers"):
        pickle.loads(pickle.dumps(model)).generate(**request)


@pytest.mark.parametrize("kind", [TimeVAE.paper, TForcing])
@pytest.mark.parametrize("tier", ["plus", "secret-tier"])
def test_a_model_that_learns_no_labels_refuses_rare_ones_as_it_does_others(customers, kind, tier):
    with pytest.raises(ValueError, match="cannot generate for `static_covariates`"):
        kind(max_steps=2).fit(customers[1]).generate(static_covariates={"tier": tier})
