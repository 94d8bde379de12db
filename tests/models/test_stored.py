import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xgboost
from sklearn.svm import SVR

from qcd.models import stored
from qcd.models.learners import BoostingRecipe, ForestRecipe, SvrRecipe
from qcd.models.neugebauer import demichel
from qcd.sheet import Sheet


@pytest.fixture(scope="module")
def data(chart, unseen):
    """The chart's own values are included because they fall exactly on XGBoost's thresholds."""
    return chart.tones / 100, chart.spectra[:, 5::12], np.vstack([chart.tones, unseen.tones]) / 100


def test_the_forest_predicts_as_scikit_learn_does(data):
    coverage, targets, wanted = data
    recipe = ForestRecipe(10, 1, 0.5)
    expected = recipe.estimator(3).fit(demichel(coverage), targets).predict(demichel(wanted))
    assert np.abs(recipe.fit(coverage, targets, 3).predict(wanted) - expected).max() < 1e-7


def test_boosted_trees_predict_as_xgboost_does(data):
    coverage, targets, wanted = data
    trees = BoostingRecipe(20, 4, 0.3).fit(coverage, targets, 0)
    booster = xgboost.Booster(model_file=bytearray(trees.document))
    expected = booster.predict(xgboost.DMatrix(demichel(wanted))) + trees.offset
    assert np.abs(trees.predict(wanted) - expected).max() < 1e-6


def test_support_vectors_predict_as_scikit_learn_does(data):
    coverage, targets, wanted = data
    scale = targets[:, 1].std()
    svr = SVR(C=3, epsilon=0.05, gamma=2, tol=0.01).fit(demichel(coverage), targets[:, 1] / scale)
    found = SvrRecipe(3, 0.05, 2).fit(coverage, targets, 0).predict(wanted)[:, 1]
    assert np.abs(found - svr.predict(demichel(wanted)) * scale).max() < 1e-6


def test_a_loaded_model_predicts_the_same(sesp, unseen):
    before = sesp.predict_patches(unseen.tones)
    after = stored.load(stored.dump(sesp.stack_)).predict_patches(unseen.tones)
    kept = stored.load_prediction(stored.dump_prediction(after))
    for name in ("spectra", "de00_95", "outside"):
        assert np.array_equal(getattr(kept, name), getattr(before, name))


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("formats").glob("*.npz")), ids=lambda path: path.stem)
def test_what_every_release_stored_loads_and_predicts_the_same(path):
    frozen = np.load(path)
    prediction = stored.load(frozen["model"].tobytes()).predict_patches(frozen["tones"])
    assert prediction.spectra == pytest.approx(frozen["spectra"], abs=1e-5)
    assert prediction.de00_95 == pytest.approx(frozen["de00_95"], rel=0.01)
    assert np.array_equal(prediction.outside, frozen["outside"])
    chart = stored.load_chart(frozen["chart"].tobytes())
    assert np.array_equal(chart.tones, frozen["chart_tones"]) and np.array_equal(chart.lab, frozen["chart_lab"])


def test_charts_round_trip(chart):
    kept = stored.load_chart(stored.dump_chart(chart))
    assert kept.ids == chart.ids and np.array_equal(kept.spectra, chart.spectra)
    assert stored.load_chart(stored.dump_chart(Sheet(chart.layout, chart.lab, None))).spectra is None


def test_the_archive_is_plain_arrays_and_another_format_is_refused(sesp):
    arrays = dict(np.load(io.BytesIO(stored.dump(sesp.stack_)), allow_pickle=False))
    manifest = json.loads(arrays["manifest"].tobytes())
    assert manifest["libraries"]["numpy"] == np.__version__
    arrays["manifest"] = np.frombuffer(json.dumps(manifest | {"format": 99}).encode(), np.uint8)
    np.savez(changed := io.BytesIO(), **arrays)
    with pytest.raises(stored.UnreadableModel, match="format 99"):
        stored.load(changed.getvalue())


def test_a_new_format_of_models_and_predictions_leaves_the_charts_readable(sesp, chart, monkeypatch):
    model, training = stored.dump(sesp.stack_), stored.dump_chart(chart)
    prediction = stored.dump_prediction(sesp.predict_patches(chart.tones))
    monkeypatch.setattr(stored, "MODEL_FORMAT", 99)
    monkeypatch.setattr(stored, "_OLDEST_MODEL_FORMAT", 99)
    monkeypatch.setattr(stored, "PREDICTION_FORMAT", 99)
    for load, data in ((stored.load, model), (stored.load_prediction, prediction)):
        with pytest.raises(stored.UnreadableModel):
            load(data)
    assert np.array_equal(stored.load_chart(training).spectra, chart.spectra)


def test_damage_is_refused(sesp, chart):
    good = stored.dump(sesp.stack_)
    middle = len(good) // 2
    for bad in (b"", b"text", good[:middle], good[:middle] + bytes(50) + good[middle + 50 :], stored.dump_chart(chart)):
        with pytest.raises(stored.UnreadableModel):
            stored.load(bad)


def test_predicting_imports_neither_scikit_learn_nor_xgboost(sesp):
    program = """
import sys
from qcd.models import plausibility, stored, update
assert plausibility.implausible(stored.load(sys.stdin.buffer.read())) is None
assert not {"sklearn", "xgboost"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], input=stored.dump(sesp.stack_), capture_output=True)
    assert done.returncode == 0, done.stderr
