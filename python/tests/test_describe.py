import numpy as np
import pandas as pd
import pytest
from conftest import command, numbers
from scipy import stats

import clustering


def test_the_table_is_that_of_groupby(X, kind):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = kind().fit(frame)
    table = pd.DataFrame(model.describe().table).set_index(["state", "column"]).sort_index()
    groups = frame[model.labels_ >= 0].groupby(model.labels_[model.labels_ >= 0])
    for measure in ("mean", "std", "median"):
        np.testing.assert_allclose(table[measure], groups.agg(measure).stack(), rtol=1e-12)


def test_angles_are_as_in_scipy(X):
    angles = (X * 40 + 180) % 360 - 180 * np.array([0, 1, 1])
    model = clustering.AutoCluster(period=360).fit(angles)
    for line in pd.DataFrame(model.describe().table).itertuples():
        own = angles[model.labels_ == line.state, int(line.column[-1]) - 1]
        assert np.isclose(line.mean % 360, stats.circmean(own, 360))
        assert np.isclose(line.std, stats.circstd(own, 360))


def test_kept_values_show_in_the_text_and_the_page(X):
    model = clustering.AutoCluster().fit(X)
    side = pd.Series(np.where(X[:, 0] > 2, "east", "west"), name="side")
    for keep in (side, side.to_frame(), {"side": list(side)}):
        text = repr(model.describe(keep, top=1))
        assert "cluster 0: " in text and "west (100%)" in text and "2 smaller" in text
    pages = [model.report(keep=side).html, model.report().html, model.report(rows=False).html]
    assert len(set(pages)) == 3
    with pytest.raises(ValueError, match="3 values, but there are 600 rows"):
        model.describe([1, 2, 3])


def test_a_loaded_run_has_its_kept_columns():
    command("auto data/customers.csv --missing skip --keep id --out-dir run")
    text = clustering.load("run").describe().text
    assert text.split("typical rows")[1][:60] in command("describe run")


def test_the_map_is_that_of_the_command(X):
    np.save("X.npy", X)
    places = clustering.project(X, "map", dims=3, metric="cosine", save="map.npz")
    assert np.array_equal(places, numbers("project --method map X.npy --dims 3 --metric cosine"))
    assert np.array_equal(clustering.project(X[:9], load="map.npz"), places[:9])
    assert np.array_equal(np.load("map.npz")["places"], places)
    with pytest.raises(ValueError, match="only for a map"):
        clustering.project(X, metric="cosine")
