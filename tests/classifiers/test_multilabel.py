import json

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from skthreshold import MultilabelThresholdClassifier as Multilabel
from skthreshold import find_threshold
from tests.helpers import METRICS, ignore_doubts

RNG = np.random.default_rng(0)
X = RNG.normal(size=(240, 4))
SCORES = expit(2.5 * X - [0, 1, 2, 3])
Y = (RNG.random(SCORES.shape) < SCORES).astype(int)
WEIGHTS = RNG.uniform(0.2, 2, len(X))
MODELS = {
    "binary": LogisticRegression(),
    "margins": make_pipeline(MaxAbsScaler(), LinearSVC()),
    "one-vs-rest": OneVsRestClassifier(LogisticRegression()),
    "multi-output": make_pipeline(
        MaxAbsScaler(), MultiOutputClassifier(LogisticRegression())
    ),
    "chain": ClassifierChain(LogisticRegression(), order=[3, 1, 0, 2]),
    "forest": RandomForestClassifier(15, min_samples_leaf=3, random_state=0),
    "network": MLPClassifier(3, solver="lbfgs", tol=0.01, random_state=0),
}


@ignore_doubts
@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_exact_is_the_binary_search(metric):
    tuned = Multilabel("precomputed", metric=metric, method="exact").fit(
        SCORES, Y, WEIGHTS
    )
    each = [
        find_threshold(y, s, metric, sample_weight=WEIGHTS)
        for y, s in zip(Y.T, SCORES.T, strict=True)
    ]
    assert tuned.best_thresholds_.tolist() == [r.threshold for r in each]
    assert tuned.best_score_ == pytest.approx(np.mean([r.score for r in each]))
    flat = find_threshold(
        Y.ravel(), SCORES.ravel(), metric, sample_weight=WEIGHTS.repeat(4)
    )
    assert (
        tuned.retune(average="micro").best_thresholds_.tolist() == [flat.threshold] * 4
    )
    assert tuned.score(SCORES, Y, WEIGHTS) == pytest.approx(flat.score)
    np.testing.assert_array_equal(
        tuned.decision_function(SCORES) > 0, tuned.predict(SCORES)
    )


def test_cuts_come_from_held_out_scores():
    model = MODELS["one-vs-rest"]
    scores = cross_val_predict(model, X, Y, cv=KFold(3), method="predict_proba")
    expected = Multilabel("precomputed").fit(scores, Y).best_thresholds_
    for given in (model, MODELS["binary"]):
        tuned = Multilabel(given, cv=KFold(3), align=False).fit(X, Y)
        assert tuned.best_thresholds_ == pytest.approx(expected)
        np.testing.assert_allclose(
            tuned.predict_proba(X), clone(model).fit(X, Y).predict_proba(X)
        )


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("kind", MODELS)
def test_every_kind_of_model_with_an_absent_and_a_single_label(kind, refit):
    y = Y * [1, 0, 1, 0]
    y[X[:, 3].argmax(), 3] = 1
    with pytest.warns(UserWarning, match="2 of 4 labels .*: 1, 3") as caught:
        tuned = Multilabel(MODELS[kind], cv=3, refit=refit).fit(X, y)
    assert len(caught) == 1
    predicted = tuned.predict(X)
    assert f1_score(y, predicted, labels=[0, 2], average="macro") > 0.6
    assert predicted[:, 1].sum() == 0
    assert predicted[:, 3].mean() < 0.25
    np.testing.assert_array_equal(tuned.decision_function(X) > 0, predicted)


@pytest.mark.parametrize("kind", ["one-vs-rest", "forest", "multi-output"])
def test_a_frozen_model_with_two_labels_that_sum_to_one(kind):
    y = np.c_[Y[:, 0], 1 - Y[:, 0]]
    tuned = Multilabel(FrozenEstimator(clone(MODELS[kind]).fit(X, y))).fit(X, y)
    assert tuned.score(X, y) == pytest.approx(
        f1_score(y, tuned.predict(X), average="macro")
    )
    assert tuned.score(X, y) > 0.75


@pytest.mark.parametrize("kind", ["binary", "one-vs-rest", "forest"])
def test_sparse_stays_sparse(kind):
    tuned = Multilabel(MODELS[kind], cv=2)
    predicted = tuned.fit(sparse.csr_array(X), sparse.csr_array(Y)).predict(X)
    assert isinstance(predicted, sparse.csr_array)
    assert np.mean(predicted.toarray() == tuned.fit(X, Y).predict(X)) > 0.98


@pytest.mark.parametrize(
    "spell", [lambda y: y == 1, lambda y: 2 * y - 1, lambda y: y * 1.0]
)
def test_predictions_are_spelled_like_the_target(spell):
    expected = spell(Multilabel("precomputed").fit(SCORES, Y).predict(SCORES))
    predicted = Multilabel("precomputed").fit(SCORES, spell(Y).tolist()).predict(SCORES)
    np.testing.assert_array_equal(predicted, expected, strict=True)


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_names_reach_the_report_and_the_json(average):
    frame = pytest.importorskip("pandas").DataFrame(Y, columns=["d", "c", "b", "<a>"])
    tuned = Multilabel("precomputed", average=average).fit(SCORES, frame)
    report, rule = (
        tuned.report(),
        json.loads(json.dumps(tuned.to_dict(), allow_nan=False)),
    )
    predicted = rule["thresholds"] <= SCORES
    assert [row.label for row in report.rows] == rule["labels"] == list(frame)
    assert [row.score for row in report.rows] == pytest.approx(
        f1_score(Y, predicted, average=None)
    )
    assert report.default_score == pytest.approx(
        f1_score(Y, SCORES >= 0.5, average=average)
    )
    assert report.score - 0.05 < report.expected_score <= report.score
    assert "<a>" in str(report)
    assert "&lt;a&gt;" in report._repr_html_()
    assert tuned.score(SCORES, frame.iloc[:, ::-1]) == pytest.approx(report.score)
    with pytest.raises(ValueError, match="labels 'd' are missing"):
        tuned.score(SCORES, frame.rename(columns={"d": "e"}))


def test_rare_labels_borrow_strength():
    rng = np.random.default_rng(1)
    scores = expit(rng.normal(-6, 2, (2, 300, 60)))
    y = (rng.random(scores.shape) < scores).astype(int)
    tuned = Multilabel("precomputed")
    with pytest.warns(UserWarning, match="labels have no positive"):
        smooth, exact = (
            tuned.set_params(method=m).fit(scores[0], y[0]).score(scores[1], y[1])
            for m in ("smooth", "exact")
        )
    assert smooth > exact + 0.02


def test_retune_on_fresh_rows_and_in_a_search():
    tuned = (
        Multilabel("precomputed")
        .fit(SCORES, Y)
        .retune(X, Y, metric="f2", sample_weight=WEIGHTS)
    )
    assert (
        tuned.best_thresholds_ == clone(tuned).fit(X, Y, WEIGHTS).best_thresholds_
    ).all()
    pipeline = make_pipeline(MaxAbsScaler(), Multilabel(LogisticRegression(), cv=2))
    grid = {"multilabelthresholdclassifier__average": ["macro"]}
    own, theirs = (
        GridSearchCV(pipeline, grid, cv=2, scoring=s).fit(X, Y)
        for s in (None, "f1_macro")
    )
    assert own.best_score_ == pytest.approx(theirs.best_score_)


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (Y.sum(axis=1), {}, "MulticlassThresholdClassifier"),
        (Y * 2, {}, "0 and 1 for each label"),
        (np.where(Y, np.nan, 0), {}, "missing"),
        (Y[:, :3], {}, "each of the 3 labels"),
        (Y, {"average": "weighted"}, "average must be"),
        (Y, {"train_weight": "balanced"}, "train_weight must be"),
        (Y * 0, {"estimator": LogisticRegression()}, "only one class"),
    ],
)
def test_bad_input(y, settings, message):
    with pytest.raises(ValueError, match=message):
        Multilabel(**{"estimator": "precomputed"} | settings).fit(SCORES, y)


def test_more_labels_than_a_byte_can_number_keep_their_order():
    y = (np.random.default_rng(0).random((60, 130)) < 0.4).astype(np.int8)
    model = OneVsRestClassifier(DecisionTreeClassifier(max_depth=1))
    tuned = Multilabel(model, cv=0.3, random_state=0, method="exact").fit(y, y)
    np.testing.assert_array_equal(tuned.predict(y), y)


def test_a_flat_target_of_text_says_which_class_is_the_label():
    y = np.array(["fraud", "fraud", "ok", "ok"])
    with pytest.warns(UserWarning, match="'ok', is taken for the label"):
        Multilabel("precomputed").fit([1, 2, 3, 4], y)


def test_scores_whose_columns_cannot_be_matched_draw_a_warning():
    pandas = pytest.importorskip("pandas")
    y = pandas.DataFrame({"a": [0, 0, 1, 1], "b": [1, 0, 1, 0]})
    scores = y[["b", "a"]] * 0.5 + 0.2
    tuned = Multilabel("precomputed").fit(scores, y)
    with pytest.warns(UserWarning, match="X has no names"):
        tuned.predict(scores.to_numpy())
    with pytest.warns(UserWarning, match="read by position"):
        tuned.predict(scores.add_prefix("p_"))
