"""Reading off a fitted model how much its training inflated each class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy import ndarray
from sklearn.base import clone
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.utils import check_array

from ..._typing import Features, Model
from ..fit_params import balance, declines_weights
from ..parts import is_from, parts
from ..roles import CrossFitted, TrainedOnLoss
from .boosters import booster_pos_weight
from .members import members_of, votes_of

_FORESTS = (RandomForestClassifier, ExtraTreesClassifier)


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Rows on their way through a model. `codes` number the `size` classes.

    The `pending` transforms run only if a sampler turns up behind them.
    """

    X: Features
    codes: ndarray
    size: int
    weights: ndarray | None
    pending: tuple[Callable[[Any], Any], ...] = ()

    def totals(self, weights: ndarray | None) -> ndarray:
        """Sum each class; one that is absent counts 1, so that ratios stay finite."""
        totals = np.bincount(self.codes, weights, self.size)
        return np.where(totals > 0, totals, 1.0)

    @property
    def counts(self) -> ndarray:
        """The rows of each class, leaving out those of weight zero."""
        return self.totals(None if self.weights is None else self.weights != 0)

    @property
    def mean_weights(self) -> ndarray:
        """The mean weight of each class's rows."""
        return self.totals(self.weights) / self.counts

    def behind(self, transform: Callable[[Any], Any]) -> Self:
        """Return the rows with one more pending transform."""
        return replace(self, pending=(*self.pending, transform))

    def through(self, step: Model, labels: ndarray) -> Self:
        """Return the rows behind a step, running it again if it is a sampler.

        `labels` spell all classes, or those that occur, as the step knows them.
        """
        if not hasattr(step, "fit_resample"):
            return self.behind(step.transform) if hasattr(step, "transform") else self
        X = self.X
        for transform in self.pending:
            X = transform(X)
        occurring, places = np.unique(self.codes, return_inverse=True)
        labels = labels[occurring] if len(labels) == self.size else labels
        X, y = clone(step).fit_resample(X, labels[places])
        codes = occurring[np.searchsorted(labels, y)]
        return replace(self, X=X, codes=codes, weights=None, pending=())


def _first_bag_columns(bagging: BaggingClassifier, X: Features) -> Any:
    X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    return X[:, bagging.estimators_features_[0]]


def _rows_of_members(classifier: Model, rows: TrainingRows) -> TrainingRows:
    """Return the rows as an ensemble or a wrapper hands them to its members."""
    if isinstance(classifier, BaggingClassifier):
        return rows.behind(partial(_first_bag_columns, classifier))
    if isinstance(classifier, RFE | StackingClassifier):
        return rows.behind(classifier.transform)
    if not isinstance(classifier, CrossFitted):
        return rows
    if classifier.train_weight is None or declines_weights(classifier.estimator):
        return replace(rows, weights=None)
    if classifier.train_weight == "balanced":
        weights = np.ones(len(rows.codes)) if rows.weights is None else rows.weights
        return replace(rows, weights=balance(weights, rows.codes))
    return rows


def _fixed_shares(classifier: Model, rows: TrainingRows) -> ndarray | None:
    """Return the classes' shares where the model tells them, whatever its weights."""
    if isinstance(classifier, SVC | NuSVC) and hasattr(classifier, "predict_proba"):
        return rows.counts  # its probabilities are fitted to unweighted labels
    if isinstance(classifier, _FORESTS):
        # What "balanced" makes of sample weights and of resampling depends on the
        # release, so ask the trees which class shares reached their roots.
        is_balanced = isinstance(classifier.class_weight, str)
        if is_from(classifier, "imblearn") or (
            is_balanced and rows.weights is not None
        ):
            roots = [tree.tree_.value[0, 0] for tree in classifier.estimators_]
            return np.mean(roots, axis=0)
    for name in ("priors", "class_prior"):
        if (priors := getattr(classifier, name, None)) is not None:
            return np.asarray(priors, dtype=np.float64)
    return None if getattr(classifier, "fit_prior", True) else np.ones(rows.size)


def _class_weight(classifier: Model, rows: TrainingRows, labels: ndarray) -> Any:
    setting = getattr(classifier, "class_weight", None)
    if isinstance(setting, dict):
        numbers = range(len(labels))
        by_number = isinstance(classifier, HistGradientBoostingClassifier)
        keys = (
            numbers if by_number and set(setting) <= set(numbers) else labels.tolist()
        )
        factors = np.ones(rows.size)
        known = slice(None) if len(labels) == rows.size else np.unique(rows.codes)
        factors[known] = [setting.get(key, 1.0) for key in keys]
        return factors
    if setting not in ("balanced", "balanced_subsample"):
        return 1.0
    # These balance the classes' total weights; other models balance their rows.
    by_weight = isinstance(classifier, LogisticRegression | LinearSVC | TrainedOnLoss)
    return 1 / (rows.totals(rows.weights) if by_weight else rows.counts)


def read_inflation(model: Model, given: TrainingRows) -> ndarray:
    """Return, up to a constant, what one row of each class weighed in training."""
    *steps, classifier = parts(model)
    labels = np.arange(len(np.unique(given.codes)))
    # Bagging numbers the classes in this way, and a bag may have missed a rare one.
    if len(getattr(classifier, "classes_", ())) in (len(labels), given.size):
        labels = np.sort(classifier.classes_)
    if is_from(classifier, "imblearn") and not isinstance(classifier, _FORESTS):
        steps.append(getattr(classifier, "base_sampler_", None))
    rows = given
    for step in steps:
        rows = rows.through(step, labels)
    factors = rows.counts / given.counts
    if members := members_of(classifier):
        rows = _rows_of_members(classifier, rows)
        each = np.array([read_inflation(member, rows) for member in members])
        votes = np.array(votes_of(classifier) or [1] * len(members))
        return factors * (each.T ** (votes / votes.sum())).prod(axis=1)
    shares = _fixed_shares(classifier, rows)
    if shares is not None and len(shares) == rows.size:
        return shares / given.counts
    factors *= rows.mean_weights * _class_weight(classifier, rows, labels)
    if rows.size == 2:
        factors[1] *= booster_pos_weight(classifier, rows.counts)
    return factors
