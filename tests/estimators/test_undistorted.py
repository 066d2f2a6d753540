import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import skthreshold as st
from skthreshold import UndistortedClassifier, losses
from tests.helpers import Spy


def world(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    p = expit(X @ [1.2, -0.8, 0] - 2.3)
    return X, (rng.random(rows) < p).astype(int), p


def lightgbm(**settings):
    return pytest.importorskip("lightgbm").LGBMClassifier(verbose=-1, **settings)


def xgboost(**settings):
    return pytest.importorskip("xgboost").XGBClassifier(**settings)


def resampled(module, name, model=None, **settings):
    sampler = getattr(pytest.importorskip(f"imblearn.{module}"), name)(**settings)
    make = pytest.importorskip("imblearn.pipeline").make_pipeline
    return make(StandardScaler(), sampler, model or LogisticRegression())


# Two cells with exactly 10% and 40% positives, which every model can learn.
CELLS = np.repeat([0.0, 1.0], 1000)[:, None]
LABELS = np.r_[np.arange(1000) % 10 < 1, np.arange(1000) % 10 < 4].astype(int)
BALANCED = {"class_weight": "balanced"}
WEIGHTED = {
    "dict": lambda: LogisticRegression(class_weight={0: 0.5, 1: 4}),
    "balanced": lambda: LogisticRegression(**BALANCED),
    "tree": lambda: DecisionTreeClassifier(**BALANCED),
    "forest": lambda: RandomForestClassifier(20, random_state=0, **BALANCED),
    "subsample": lambda: RandomForestClassifier(
        20, class_weight="balanced_subsample", random_state=0
    ),
    "histogram": lambda: HistGradientBoostingClassifier(**BALANCED),
    "ridge": lambda: RidgeClassifier(**BALANCED),
    "squared hinge": lambda: LinearSVC(dual=False, **BALANCED),
    "search": lambda: GridSearchCV(
        make_pipeline(LogisticRegression()),
        {"logisticregression__class_weight": [{1: 7}]},
        cv=2,
    ),
    "surrogate": lambda: st.SurrogateClassifier("quartic", **BALANCED),
    "is_unbalance": lambda: lightgbm(is_unbalance=True),
    "lightgbm": lambda: lightgbm(scale_pos_weight=2, **BALANCED),
    "xgboost": lambda: xgboost(scale_pos_weight=6),
    "lightgbm focal": lambda: lightgbm(objective=losses.Focal().objective(5)),
    "xgboost squared": lambda: xgboost(objective=losses.Squared().objective(5)),
}
RESAMPLED = {
    "under": lambda: resampled("under_sampling", "RandomUnderSampler", random_state=0),
    "over": lambda: resampled(
        "over_sampling",
        "RandomOverSampler",
        LogisticRegression(**BALANCED),
        sampling_strategy=0.6,
        random_state=0,
    ),
    "ensemble": lambda: pytest.importorskip(
        "imblearn.ensemble"
    ).BalancedRandomForestClassifier(20, random_state=0),
}


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("kind", WEIGHTED | RESAMPLED)
def test_the_formula_alone_recovers_the_real_shares(kind, frozen):
    model = (WEIGHTED | RESAMPLED)[kind]()
    model = FrozenEstimator(model.fit(CELLS, LABELS)) if frozen else model
    real = UndistortedClassifier(model, method="analytic").fit(CELLS, LABELS)
    assert real.predict_proba(CELLS[[0, -1]])[:, 1] == pytest.approx(
        [0.1, 0.4], abs=0.02
    )


@pytest.mark.parametrize("kind", WEIGHTED)
def test_sample_weights_are_part_of_the_truth(kind):
    real = UndistortedClassifier(WEIGHTED[kind](), method="analytic")
    real.fit(CELLS, LABELS, sample_weight=3.0 - 2 * LABELS)
    expected = [1 / 28, 4 / 22]
    assert real.predict_proba(CELLS[[0, -1]])[:, 1] == pytest.approx(
        expected, abs=0.015
    )


@pytest.mark.parametrize(("train_weight", "factor"), [(None, 3), ("balanced", 9)])
def test_training_weights_that_differ_are_undone(train_weight, factor):
    real = UndistortedClassifier(LogisticRegression(), train_weight=train_weight)
    assert real.fit(CELLS, LABELS, 3.0 - 2 * LABELS).pos_weight_ == pytest.approx(
        factor
    )


@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_focal_loss_is_undone_without_labels(kind):
    X, y, _ = world(100_000)
    model = st.SurrogateClassifier("focal", class_weight={1: 10})
    if kind == "trees":
        model = lightgbm(objective=losses.Focal().objective(10), num_leaves=8)
    real = UndistortedClassifier(model, method="analytic").fit(X, y)
    X, _, p = world(5000, seed=1)
    assert (real.pos_weight_, real.loss_) == (10, losses.Focal())
    assert np.abs(real.predict_proba(X)[:, 1] - p).mean() < 0.02


def test_the_correction_repairs_an_overfitted_model():
    X, y, _ = world(1500)
    forest = RandomForestClassifier(20, random_state=0, **BALANCED)
    X_new, y_new, p = world(5000, seed=1)
    auto, analytic = (
        UndistortedClassifier(forest, method=m).fit(X, y) for m in ("auto", "analytic")
    )
    assert auto.method_ == "fitted"
    loss = log_loss(y_new, auto.predict_proba(X_new))
    assert (
        loss
        < log_loss(y_new, p) + 0.05
        < log_loss(y_new, analytic.predict_proba(X_new))
    )


@pytest.mark.parametrize(
    ("positives", "method", "fits"), [(9, "analytic", 1), (10, "fitted", 6)]
)
def test_few_rows_get_the_formula_alone(positives, method, fits):
    x, y = np.linspace(3, -3, 50)[:, None], np.arange(50) < positives
    real = UndistortedClassifier(Spy(), loss="logistic", pos_weight=2).fit(x, y)
    assert (real.method_, len(Spy.log), real.pos_weight_) == (method, fits, 2)
    assert isinstance(real.estimator_, Spy)


@pytest.mark.parametrize("method", ["analytic", "fitted"])
def test_three_classes(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    p = softmax(X @ [[1, 0, -1], [0, 1, 0]] + [2, 0, -1], axis=1)
    y = (rng.random((6000, 1)) > p.cumsum(axis=1)).sum(axis=1)
    real = UndistortedClassifier(LogisticRegression(**BALANCED), method=method)
    real.fit(X, np.array(["a", "b", "c"])[y])
    assert np.abs(real.predict_proba(X) - p).mean() < 0.01
    assert real.pos_weight_ == pytest.approx(np.bincount(y)[0] / np.bincount(y))


def test_a_threshold_on_top_is_a_real_probability():
    X, y, _ = world(20_000)
    real = UndistortedClassifier(LogisticRegression(**BALANCED), method="analytic")
    tuned = st.ThresholdClassifier(real, metric=st.metrics.Cost(fp=1, fn=3)).fit(X, y)
    assert tuned.best_threshold_ == pytest.approx(0.25, abs=0.04)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "analytic"}, "hinge loss cannot be inverted"),
        ({"estimator": "precomputed"}, "DistortionCalibrator"),
        ({"pos_weight": [1, 2, 3]}, "each of the 2 classes"),
        ({"pos_weight": -1}, "above 0"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        UndistortedClassifier(**{"estimator": Spy()} | settings).fit(CELLS, LABELS)
    assert not Spy.log
