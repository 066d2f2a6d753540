"""All outputs of models trained once, so that every calibrator sees the same."""

import warnings

import numpy as np
from common import CACHE, split
from joblib import Memory
from replay import Recording, _training_rows
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.metaestimators import available_if

METHODS = "predict_proba", "decision_function"


def _split(name):
    if name != "digits":
        return split(name, 0, 2000)
    X, y = load_digits(return_X_y=True)
    return train_test_split(X, y, train_size=0.5, stratify=y, random_state=0)


@Memory(CACHE, verbose=0).cache
def _train(model, name):
    X, X_test, y, y_test = _split(name)
    rows, y_test = np.r_[X, X_test[:3000]], y_test[:3000]
    with warnings.catch_warnings(action="ignore"):
        fitted = [clone(model).fit(X[train], y[train]) for train in _training_rows(y)]
        outputs = {
            method: np.array([getattr(m, method)(rows) for m in fitted])
            for method in METHODS
            if hasattr(fitted[0], method)
        }
    return outputs, y, y_test


def replayed(model, name):
    """Return a model's replay on one split of a data set, trained only once."""
    outputs, y, y_test = _train(model, name)
    recording = Recording(next(iter(outputs.values())), None, y, y_test)
    recording.outputs = outputs
    last = model[-1] if isinstance(model, Pipeline) else model
    is_squared = isinstance(last, LinearSVC | RidgeClassifier)
    loss = "squared_hinge" if is_squared else "hinge"
    return ReplayOutputs(recording, getattr(last, "class_weight", None), loss)


class ReplayOutputs(ClassifierMixin, BaseEstimator):
    """Answers as the recorded model that was trained on the same rows.

    It shows that model's `class_weight` and `loss`, from which the formula is read.
    """

    def __init__(self, recording, class_weight=None, loss="hinge"):
        self.recording = recording
        self.class_weight = class_weight
        self.loss = loss

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.model_ = self.recording.trained_on.index(np.sort(X[:, 0]).tobytes())
        return self

    @available_if(lambda self: "predict_proba" in self.recording.outputs)
    def predict_proba(self, X):
        return self.recording.outputs["predict_proba"][self.model_, X[:, 0]]

    @available_if(lambda self: "decision_function" in self.recording.outputs)
    def decision_function(self, X):
        return self.recording.outputs["decision_function"][self.model_, X[:, 0]]

    def predict(self, X):
        scores = next(iter(self.recording.outputs.values()))[self.model_, X[:, 0]]
        return self.classes_[scores.argmax(1) if scores.ndim > 1 else 1 * (scores > 0)]
