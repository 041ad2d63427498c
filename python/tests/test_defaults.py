"""With no argument, an answer is right or is refused."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clustering

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests/data/cases"
pytestmark = pytest.mark.filterwarnings("ignore::clustering.ClusteringWarning")


def blobs(rows):
    random = np.random.default_rng(rows)
    return random.normal(size=(rows, 2)) + 12 * random.integers(3, size=(rows, 1))


def test_names_say_which_column_is_the_latitude():
    places = np.radians(pd.read_csv(CASES / "lon-lat.csv"))
    assert clustering.pops(places, 1 / 6371.0088, metric="haversine").tolist() == [2, 2, 1]
    model = clustering.DBSCAN(1 / 6371.0088, min_samples=2, metric="haversine").fit(places)
    assert model.feature_names_in_.tolist() == ["lon", "lat"]
    assert model.predict(places).tolist() == model.labels_.tolist() == [0, 0, -1]


def test_named_degrees_are_places_for_auto(tmp_path):
    places = pd.read_csv(ROOT / "data/places.csv")[["lon", "lat"]]
    model = pickle.loads(pickle.dumps(clustering.AutoCluster().fit(places)))
    assert model.n_clusters_ == 3
    model.save(tmp_path)
    for own, rows in (model, places), (model, places.values), (clustering.load(tmp_path), places):
        assert (own.predict(rows) == model.labels_).all()
    assert clustering.AutoCluster(period=0).fit(places).n_clusters_ == 4


def test_a_column_of_vectors_is_a_matrix():
    table = pd.read_parquet(CASES / "vectors.parquet")
    for given in table["vector"], table[["vector"]]:
        assert clustering.pops(given, 0.6).tolist() == [2, 2, 1]
    with pytest.raises(ValueError, match="differ in their length"):
        clustering.pops(pd.Series([[1, 2], [3]]), 1)


@pytest.mark.parametrize(
    "fresh",
    [
        clustering.AutoCluster(),
        clustering.AutoCluster(k=9),
        clustering.DensityCluster(),
        clustering.DensityCluster(0.7),
        clustering.DBSCAN("auto"),
        clustering.DBSCAN(),
    ],
    ids=repr,
)
def test_a_loaded_estimator_fits_as_a_fresh_one(fresh, tmp_path):
    fresh.fit(blobs(200)).save(tmp_path)
    loaded = clustering.load(tmp_path).fit(blobs(3000))
    assert loaded.chosen_params_ == fresh.fit(blobs(3000)).chosen_params_


def test_the_arguments_of_the_hdbscan_package_change_no_label():
    model = clustering.HDBSCAN(10, prediction_data=True, core_dist_n_jobs=1, gen_min_span_tree=True)
    assert (model.fit_predict(blobs(300)) == clustering.HDBSCAN(10).fit_predict(blobs(300))).all()


def test_a_biased_table_needs_weights():
    table = clustering.read_table(ROOT / "data/BIASED")
    with pytest.raises(ValueError, match=r"opes\.bias"):
        clustering.AutoCluster().fit(table)
    bias = clustering.read_table(ROOT / "data/BIASED", columns=["opes.bias"]).values.sum(1)
    shares = clustering.AutoCluster().fit(table, sample_weight=np.exp(bias / 2.494)).shares_
    assert max(shares) == pytest.approx(0.9, abs=0.03)


def test_the_times_of_a_table_part_its_runs(tmp_path):
    joined = clustering.read_table(CASES / "joined.xvg")
    assert clustering.timescales(joined, [1], count=1)[0, 0] == pytest.approx(1.323333)
    sliced = clustering.read_table(CASES / "joined.xvg", rows="1:", per_trajectory=True)
    assert sliced.lengths == [length - 1 for length in joined.lengths]
    (tmp_path / "in.csv").write_text("time,state\n0,1\n1,1\n2,2\n3,2\n4,1\n0,1\n5,2\n10,2\n")
    with pytest.raises(ValueError, match="time step of 5"):
        clustering.timescales(clustering.read_table(tmp_path / "in.csv"), [1])


def test_coring_moves_no_border_in_space():
    model = clustering.DensityCluster(0.35, min_population=3, core=3)
    model.fit(clustering.read(CASES / "flicker.txt"))
    assert model.predict(clustering.read(CASES / "flicker-new.txt")).tolist() == [1, 1, 0]
