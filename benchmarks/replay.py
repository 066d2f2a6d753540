"""Models trained once and replayed, so that every tuner sees the same six."""

import warnings

import numpy as np
from common import CACHE, split
from joblib import Memory
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.metaestimators import available_if


class Recording:
    """The scores that five folds' models and the refit give all rows of a split.

    X and X_test hold row numbers, which `Replay` takes in place of features.
    """

    def __init__(self, scores, are_probabilities, y, y_test):
        self.scores, self.are_probabilities = scores, are_probabilities
        self.y, self.y_test = y, y_test
        self.X, self.X_test = np.split(np.arange(scores.shape[1])[:, None], [len(y)])
        self.trained_on = [rows.tobytes() for rows in _training_rows(y)]

    def __deepcopy__(self, memo):
        return self  # it never changes, and `clone` would copy it for every fit


def _training_rows(y):
    return [*(train for train, _ in StratifiedKFold().split(y, y)), np.arange(len(y))]


@Memory(CACHE, verbose=0).cache
def _train(model, name, seed, most_rows, most_test_rows):
    X, X_test, y, y_test = split(name, seed, most_rows)
    rows, y_test = np.r_[X, X_test[:most_test_rows]], y_test[:most_test_rows]
    with warnings.catch_warnings(action="ignore"):
        fitted = [clone(model).fit(X[train], y[train]) for train in _training_rows(y)]
        if hasattr(fitted[0], "predict_proba"):
            return (
                np.array([m.predict_proba(rows)[:, 1] for m in fitted]),
                True,
                y,
                y_test,
            )
        return np.array([m.decision_function(rows) for m in fitted]), False, y, y_test


def record(model, name, seed, most_rows=2500, most_test_rows=None):
    """Train a model on one split of a data set; a second call reads the cache."""
    return Recording(*_train(model, name, seed, most_rows, most_test_rows))


class Replay(ClassifierMixin, BaseEstimator):
    """Answers as the recorded model that was trained on the same rows."""

    def __init__(self, recording):
        self.recording = recording

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        self.model_ = self.recording.trained_on.index(np.sort(X[:, 0]).tobytes())
        return self

    def _scores(self, X):
        return self.recording.scores[self.model_, X[:, 0]]

    @available_if(lambda self: self.recording.are_probabilities)
    def predict_proba(self, X):
        return np.c_[1 - self._scores(X), self._scores(X)]

    @available_if(lambda self: not self.recording.are_probabilities)
    def decision_function(self, X):
        return self._scores(X)


def value(y, flagged, metric, weights=None):
    """Return a metric of the four counts for some decisions."""
    tn, fp, fn, tp = np.bincount(2 * y + flagged, weights, minlength=4)
    return metric(tp, fp, fn, tn)
