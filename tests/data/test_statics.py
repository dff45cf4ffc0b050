import numpy as np
import pandas as pd
import pytest

from darts_timevae.data.statics import Statics, as_request

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def statics_of(wavy):
    def build(dtype=np.float64, **columns):
        table = pd.DataFrame(columns)
        panel = [wavy(3, dtype=dtype, static_covariates=table.iloc[[i]]) for i in table.index]
        return Statics.fit(panel, ["a"])[0]

    return build


def matches(statics, **request):
    return np.flatnonzero(statics.matching(as_request(request))).tolist()


def test_equal_tables_share_a_label_even_with_gaps(statics_of):
    statics = statics_of(kind=["a", "b", "a"], size=[np.nan, 1, np.nan])
    assert statics.counts.tolist() == [2, 1]


def test_neighbouring_ids_are_told_apart(statics_of):
    assert matches(statics_of(id=[10**9 + 1, 10**9 + 2]), id=10**9 + 2) == [1]


def test_a_number_that_float32_rounded_is_still_found(statics_of):
    assert matches(statics_of(np.float32, rate=[0.1, 0.7], id=[5, 2**24 + 1]), id=2**24 + 1) == [1]


def test_a_new_measurement_takes_the_nearest_series_that_has_one(statics_of):
    statics = statics_of(area=[1.5, np.nan, 20.5, 90.5])
    assert matches(statics, area=18) == [2]
    assert statics.table(2, {"area": 18})["area"].item() == 18


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"kin": "a"}, r"names 'kin'.*\['kind', 'id'\]"),
        ({"kind": "c"}, r"kind='c'.*\['a', 'b'\]"),
        ({"id": 3}, "id=3"),
        ({"id": np.inf}, "id=inf"),
        ({"kind": "a", "id": 2}, "together"),
    ],
)
def test_what_no_series_has_is_refused(statics_of, request_, message):
    with pytest.raises(ValueError, match=message):
        matches(statics_of(kind=["a", "b"], id=[1, 2]), **request_)


def test_two_columns_of_one_name_are_refused(wavy):
    real = wavy(3, static_covariates=pd.DataFrame([["a", "b"]], columns=["kind", "kind"]))
    with pytest.raises(ValueError, match=r"`series\[0\]` has static covariates of the same name"):
        Statics.fit([real], ["a"])


def test_ids_are_not_classes_but_categories_are(statics_of):
    statics = statics_of(id=list(range(20)), kind=["a", "b"] * 10)
    assert statics.classes().tolist() == [0, 1] * 10


def test_rows_follow_their_components_and_a_whole_table_can_be_asked_for(wavy):
    first, second = (
        wavy(3, "ab", static_covariates=pd.DataFrame({"unit": ["m", unit]})) for unit in "gs"
    )
    statics, labels = Statics.fit([first, first[["b", "a"]], second], ["a", "b"])
    assert labels.tolist() == [0, 0, 1]
    assert statics.matching(as_request(second.static_covariates)).tolist() == [False, True]
    assert matches(statics, unit="g") == [0]


def test_categories_of_separately_built_series_are_joined(wavy):
    tables = [pd.DataFrame({"kind": pd.Categorical([kind])}) for kind in "ab"]
    statics = Statics.fit([wavy(3, static_covariates=table) for table in tables], ["a"])[0]
    assert statics.table(1, {})["kind"].item() == "b"
