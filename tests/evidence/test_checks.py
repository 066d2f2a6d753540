"""Each doubt about the evidence is one warning, and sound evidence draws none."""

import warnings

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression, Perceptron, SGDClassifier
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import skthreshold as st
from skthreshold.metrics import AMS, Cost, from_counts
from tests.helpers import binormal, data_file, imbalanced

ORDER, FEW, WHOLE = "The rows are in some order", "too few rows", "whole numbers"
TREE = DecisionTreeClassifier(max_depth=4, random_state=0)


def doubts(function, *args, **settings):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*args, **settings)
    return [str(w.message) for w in caught if w.category is st.ThresholdWarning]


def drifting(rows=1000):
    """Return rows in date order whose base rate rises from 5% to 50%."""
    rng = np.random.default_rng(0)
    X = np.c_[np.linspace(0, 1, rows), rng.normal(size=(rows, 2))]
    return X, (rng.random(rows) < expit(3 * X[:, 0] - 3 + X[:, 1] / 2)).astype(int)


def boosting(trees=20, **settings):
    lightgbm = pytest.importorskip("lightgbm")
    return lightgbm.LGBMClassifier(n_estimators=trees, verbose=-1, n_jobs=1, **settings)


def test_rows_sorted_by_a_feature_are_named():
    data = np.load(data_file("mammography.npz"))
    order = np.argsort(data["X"][:, 4], kind="stable")
    model = st.ThresholdClassifier(boosting(), metric="f1")
    (message,) = doubts(model.fit, data["X"][order], data["y"][order])
    assert all(part in message for part in (ORDER, "Shuffle", "TimeSeriesSplit"))
    assert message in model.retune(metric="f2").report().notes
    assert not doubts(model.fit, data["X"], data["y"])


def test_a_drifting_base_rate_blames_the_folds_and_nothing_else(decider):
    X, y = drifting()
    if decider.target == "classes":
        y = y * (1 + (X[:, 2] > 0))
    elif decider.target == "labels":
        y = np.c_[y, y & (X[:, 2] > 1)]
    model = decider.make(TREE)
    (message,) = doubts(model.fit, X, y)
    assert ORDER in message
    assert message in model.report().notes


@pytest.mark.parametrize(
    "cv", [TimeSeriesSplit(), StratifiedKFold(shuffle=True, random_state=0), 0.3]
)
def test_the_ways_out_of_ordered_rows_are_silent(cv):
    model = st.ThresholdClassifier(TREE, cv=cv, random_state=0)
    assert not doubts(model.fit, *drifting())


def test_real_probabilities_blame_the_folds_too():
    (message,) = doubts(st.UndistortedClassifier(TREE).fit, *drifting())
    assert ORDER in message


def test_fresh_rows_clear_the_doubt_about_folds():
    X, y = drifting()
    model = st.ThresholdClassifier(TREE)
    (message,) = doubts(model.fit, X[::2], y[::2])
    assert message not in model.retune(X[1::2], y[1::2]).report().notes


def test_rows_of_weight_zero_do_not_hide_the_order():
    X, y = drifting()
    weights = 0.5 * (np.arange(len(y)) % 7 > 0)
    (message,) = doubts(st.ThresholdClassifier(TREE).fit, X, y, weights)
    assert ORDER in message


def test_sorted_classes_matter_only_to_unstratified_folds():
    X, y = imbalanced(1000, share=0.5)
    X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    assert not doubts(st.ThresholdClassifier(Perceptron()).fit, X + 20, y)
    (message,) = doubts(st.ThresholdClassifier(TREE, cv=KFold()).fit, X, y)
    assert ORDER in message


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_a_harmless_natural_order_is_silent(load):
    X, y = load(return_X_y=True)
    scaled = make_pipeline(StandardScaler(), LogisticRegression())
    for model in (scaled, LogisticRegression(max_iter=50), GaussianNB()):
        assert not doubts(st.ThresholdClassifier(model).fit, X, y == 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        SGDClassifier(random_state=0),
        Perceptron(),
        GaussianNB(),
        TREE,
        KNeighborsClassifier(),
        None,
    ],
    ids=lambda model: type(model).__name__,
)
def test_shuffled_rows_seldom_draw_the_warning_about_folds(model):
    tuned = st.ThresholdClassifier(model or boosting(learning_rate=0.3))
    warned = 0
    for seed in range(100):
        X, y = imbalanced(600, seed)
        X = (X + 1) * np.logspace(-1, 2, X.shape[1])
        warned += any(ORDER in message for message in doubts(tuned.fit, X, y))
    assert warned <= 2


def test_precision_at_a_low_base_rate_is_near_the_truth_or_named():
    y = np.arange(1000) % 2
    model = st.ThresholdClassifier(
        "precomputed", metric="precision", at_least={"recall": 0.1}, prevalence=0.001
    )
    for seed in range(12):
        found = doubts(model.fit, np.random.default_rng(seed).normal(1.5 * y), y)
        if found:
            assert len(found) == 1
            assert FEW in found[0]
            continue
        hits, alarms = norm.sf(model.best_threshold_, [1.5, 0]) * [0.001, 0.999]
        assert 0.5 < model.report().expected_score / (hits / (hits + alarms)) < 2


def significance(tp, fp, fn, tn):
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(fp > 0, tp / np.sqrt(fp + (0.1 * fp) ** 2), 0)


def test_a_cut_on_a_few_background_events_is_named():
    data = np.load(data_file("higgs.npz"))
    X, y, weights = data["X"], data["y"], data["weight"]
    weights = weights * (np.array([411_000, 692]) / np.bincount(y, weights))[y]
    model = st.ThresholdClassifier(
        boosting(100), metric=from_counts(significance), cv=3, train_weight="balanced"
    )
    (message,) = doubts(model.fit, X, y, weights)
    assert FEW in message
    assert message in model.report().notes
    assert not doubts(model.retune, metric=AMS())
    assert message not in model.report().notes


@pytest.mark.parametrize("function", [st.find_threshold, st.threshold_interval])
def test_the_functions_name_a_cut_on_few_rows_in_either_tail(function):
    y, scores = binormal(np.random.default_rng(0), 1000, 0.5)
    (message,) = doubts(function, y, scores, "precision", prevalence=0.001)
    assert "false alarms" in message
    (message,) = doubts(function, y, scores, "npv", prevalence=0.999)
    assert "misses" in message
    assert not doubts(function, y, scores, "f1")
    assert not doubts(function, y, scores + 20 * y, "f1", prevalence=0.001)


def test_a_cost_near_zero_is_not_taken_for_a_thin_cut():
    y, scores = binormal(np.random.default_rng(0), 200, 0.3)
    for gain in np.linspace(0.5, 3, 20):
        assert not doubts(st.find_threshold, y, scores, Cost(fp=1, fn=4, tp=-gain))


def test_many_light_rows_are_not_taken_for_few():
    y, scores = binormal(np.random.default_rng(0), 4000, 0.5)
    weights = np.where((y == 0) & (scores < 1), 1000.5, 0.5)
    settings = {"sample_weight": weights, "at_least": {"recall": 0.5}}
    assert not doubts(st.find_threshold, y, scores, "precision", **settings)


def test_whole_weights_are_named_only_where_the_reading_matters():
    y, scores = binormal(np.random.default_rng(0), 400)
    weights = {"sample_weight": np.where(y, 1, 20)}
    for function in (st.find_threshold, st.threshold_interval):
        (message,) = doubts(function, y, scores, method="smooth", **weights)
        assert 'weight_type="sampling"' in message
        assert "20 times" in message
        for stated in ("frequency", "sampling"):
            assert not doubts(function, y, scores, weight_type=stated, **weights)
        for quiet in (np.ones(400), np.arange(400) % 3, np.where(y, 1, 20.5)):
            assert not doubts(function, y, scores, method="smooth", sample_weight=quiet)
    assert not doubts(st.find_threshold, y, scores, **weights)


def interval_of(report):
    """Return the interval of the metric, or among many labels the first label's."""
    if not isinstance(report, st.Report | st.MultilabelReport):
        return report.score_interval
    return (
        report.rows[0].details if isinstance(report, st.MultilabelReport) else report
    ).expected_score_interval


def test_every_estimator_reads_weights_as_it_is_told(decider):
    X, y = decider.rows()
    weights = np.random.default_rng(0).integers(500, 3000, len(y))
    model = decider.make()
    (message,) = doubts(model.fit, X, y, weights)
    assert WHOLE in message
    guessed = model.report()
    assert message in guessed.notes
    counted = model.retune(weight_type="frequency").report()
    assert interval_of(counted) == interval_of(guessed)
    assert message not in counted.notes
    sampled = interval_of(model.retune(weight_type="sampling").report())
    assert np.ptp(sampled) > 10 * np.ptp(interval_of(counted))
    # Sampling weights have no scale, and fractions were always read as such.
    scaled = decider.make().fit(X, y, weights / 1024).report()
    assert sampled == pytest.approx(interval_of(scaled), abs=1e-3)
    assert clone(model).fit(X, y, weights).rule_ == model.rule_


def test_an_unknown_weight_type_is_refused(decider):
    model, X, y = decider.fitted()
    for call in (
        lambda: model.retune(weight_type="survey"),
        lambda: decider.make(weight_type="survey").fit(X, y),
        lambda: st.find_threshold([0, 1], [1, 2], weight_type="survey"),
    ):
        with pytest.raises(ValueError, match="weight_type must be one of"):
            call()
    assert model.weight_type == "auto"


def test_many_rows_are_read_the_same_way():
    y, scores = binormal(np.random.default_rng(0), 110_000)
    weights = np.where(y, 1, 21)
    settings = {"metric": "f1", "method": "smooth"}
    (message,) = doubts(st.find_threshold, y, scores, sample_weight=weights, **settings)
    assert WHOLE in message
    model = st.ThresholdClassifier("precomputed", weight_type="sampling", **settings)
    interval = model.fit(scores, y, weights).report().expected_score_interval
    scaled = clone(model).set_params(weight_type="auto").fit(scores, y, weights / 2)
    assert interval == pytest.approx(scaled.report().expected_score_interval)
    with pytest.raises(ValueError, match="Changing weight_type needs the held-out"):
        model.retune(weight_type="frequency")


@pytest.mark.slow
@pytest.mark.parametrize("design", ["undersampled", "survey"])
def test_intervals_cover_with_sampling_weights(design):
    covered, runs = 0, 200
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        y, scores = binormal(rng, 1000, 0.3)
        weights, negatives = rng.integers(500, 3000, 1000), 0.7
        if design == "undersampled":
            weights, negatives = np.where(y, 1, 20), 0.7 * 20
        settings = {"sample_weight": weights, "weight_type": "sampling"}
        with warnings.catch_warnings(action="ignore", category=st.ThresholdWarning):
            cut = st.find_threshold(y, scores, "f1", method="smooth", **settings)
            low, high = st.threshold_interval(y, scores, "f1", **settings).score
        tp, fp = norm.sf(cut.threshold, [1.5, 0]) * [0.3, negatives]
        covered += low <= 2 * tp / (tp + fp + 0.3) <= high
    print(f"coverage {covered / runs}")
    assert covered / runs >= 0.95 - 2 * np.sqrt(0.95 * 0.05 / runs)
