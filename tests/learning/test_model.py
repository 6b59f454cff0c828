import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import Ridge

from featloom.tools.errors import InputError
from featloom.tools.learning import boosting
from featloom.tools.learning.learner import Learner
from featloom.tools.learning.model import Model
from support.datasets import make_dataset, no_labels
from support.targets import KINDS, world

# Importing shap uses calls that matplotlib has marked for deprecation.
with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
    import shap


@pytest.mark.parametrize(("classes", "leaves"), [(2, 5), (2, 31), (2, 64), (10, 9)])
def test_the_copied_trees_predict_as_scikit_learn_does(monkeypatch, classes, leaves):
    rng = np.random.default_rng(0)
    X = rng.integers(30, size=(1500, 4)) * [1, 0.1, 1e9, 1e-9] + [0, 0, 0, 1]
    X[:, :2][rng.random((1500, 2)) < 0.2] = np.nan
    y = (np.nan_to_num(X[:, 0], nan=3) + 8 * np.isnan(X[:, 1]) + rng.integers(8, size=1500)) // 8 % classes
    y[:50] = np.arange(50) % classes
    settings = {"max_iter": 8, "max_leaf_nodes": leaves, "min_samples_leaf": 3, "max_bins": 63, "l2_regularization": 1}
    monkeypatch.setattr(boosting, "capacity", lambda data: settings)
    data = make_dataset(X, y)
    model = Learner().fit(data, no_labels(data))
    reference = HistGradientBoostingClassifier(**settings).fit(X, y)
    new = np.where(rng.random(X.shape) < 0.1, np.nan, rng.permuted(X, axis=0))
    assert model.raw(new, no_labels(data)).squeeze() == pytest.approx(reference.decision_function(new), abs=1e-12)


@pytest.mark.parametrize("with_base", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_shap_values_add_up_to_a_stored_models_output(kind, with_base, tmp_path):
    data, labels = world(kind, rows=300, with_base=with_base)
    fitted = Learner().fit(data, labels)
    fitted.save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    raw = model.raw(data.X, labels, data.base)
    assert np.array_equal(raw, fitted.raw(data.X, labels, data.base))
    for output in range(data.task.outputs):
        explainer = shap.TreeExplainer(model.forest.shap_trees(output))
        total = explainer.shap_values(model.encode(data.X, labels)).sum(axis=1) + explainer.expected_value
        assert total == pytest.approx((raw - data.base if with_base else raw)[:, output], abs=1e-9)


def test_shap_and_the_forest_agree_on_values_closer_than_single_precision():
    steps = np.arange(400) % 20
    data = make_dataset(1.7e9 + steps, steps * 1.0)
    model = Learner().fit(data, no_labels(data))
    cuts = np.unique(model.forest.threshold)
    edges = np.r_[cuts, np.nextafter(cuts, np.inf), np.nan][:, None]
    explainer = shap.TreeExplainer(model.forest.shap_trees(0))
    assert explainer.shap_values(edges) + explainer.expected_value == pytest.approx(model.forest.raw(edges))
    assert data.task.score(data, model.raw(data.X, no_labels(data))) < 1


def test_a_row_scores_the_same_alone_as_in_bulk():
    data, labels = world("multiclass", rows=1000)
    model = Learner().fit(data, labels)
    alone = [model.raw(data.X[[row]], labels[[row]]) for row in range(0, 1000, 50)]
    assert np.array_equal(np.vstack(alone), model.raw(data.X, labels)[::50])
    assert model.raw(data.X[:0], labels[:0]).shape == (0, 3)


def test_unseen_categories_and_labels_count_as_missing():
    model = Learner().fit(*world("binary", rows=200))
    encoded = model.encode(np.array([[0.5, 99, 1], [0.5, np.nan, 1]]), np.array([[7, 0], [-1, 0]], dtype=np.int8))
    assert np.isnan(encoded).tolist() == [[False, True, False, True, False]] * 2


def test_a_stored_model_predicts_without_scikit_learn(tmp_path):
    data, labels = world("binary", rows=200)
    model = Learner().fit(data, labels)
    model.save(tmp_path / "model.npz")
    script = (
        "import sys, numpy as np; sys.modules['sklearn'] = sys.modules['scipy'] = None;"
        "import featloom.tools.tasks.kinds; from featloom.tools.learning.model import Model;"
        "print(Model.load(sys.argv[1]).raw(np.ones((1, 3)), np.ones((1, 2), 'int8')).item())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.npz"], text=True)
    assert float(printed) == model.raw(np.ones((1, 3)), np.ones((1, 2), "int8")).item()


@pytest.fixture(scope="module")
def model():
    return Learner().fit(*world("binary", rows=200))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("format", lambda array: array + 1, "newer featloom"),
        ("right", lambda array: np.where(array > 0, array + 1, 0), "damaged"),
        ("column", lambda array: array + 99, "damaged"),
        ("value", lambda array: array[:, 1:], "damaged"),
        ("effects", lambda array: array[1:], "damaged"),
        ("offset", lambda array: array.astype(object), "damaged"),
    ],
)
def test_a_file_that_is_not_a_sound_model_is_refused(model, tmp_path, name, change, message):
    path = tmp_path / "model.npz"
    model.save(path)
    with np.load(path) as stored:
        arrays = dict(stored)
    np.savez(path, **arrays | {name: change(arrays[name])})
    with pytest.raises(InputError, match=message):
        Model.load(path)


def test_a_file_cut_short_is_refused(model, tmp_path):
    path = tmp_path / "model.npz"
    model.save(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        Model.load(path)


def test_a_users_estimator_is_never_pickled(tmp_path):
    model = Learner(Ridge()).fit(*world("regression", rows=100))
    assert model.forest is None
    assert isinstance(model.estimator, Ridge)
    with pytest.raises(InputError, match="pickling"):
        model.save(tmp_path / "model.npz")


def test_a_correction_is_not_served_without_its_base_score(model):
    with pytest.raises(ValueError, match="base score"):
        replace(model, needs_base=True).raw(np.ones((1, 3)), np.ones((1, 2), "int8"))
