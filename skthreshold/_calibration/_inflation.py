"""Reading off a fitted model how much its training inflated each class."""

from dataclasses import dataclass, replace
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
    VotingClassifier,
)
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC, NuSVC

from .._crossfit._anatomy import is_from, parts
from .._crossfit._training import balance
from ._boosters import booster_pos_weight

_FORESTS = (RandomForestClassifier, ExtraTreesClassifier)


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Rows on their way through a model. `codes` number the `size` classes.

    The `pending` transformers run only if a sampler turns up behind them.
    """

    X: Any
    codes: ndarray
    size: int
    weights: ndarray | None
    pending: tuple[Any, ...] = ()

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

    def through(self, step: Any, labels: ndarray) -> Self:
        """Return the rows behind a step, running it again if it is a sampler.

        `labels` spell the classes that occur as the step knows them.
        """
        if not hasattr(step, "fit_resample"):
            transforms = hasattr(step, "transform")
            return replace(self, pending=self.pending + (step,) * transforms)
        X = self.X
        for transformer in self.pending:
            X = transformer.transform(X)
        occurring, places = np.unique(self.codes, return_inverse=True)
        X, y = clone(step).fit_resample(X, labels[places])
        codes = occurring[np.searchsorted(labels, y)]
        return replace(self, X=X, codes=codes, weights=None, pending=())


def _members(classifier: Any, rows: TrainingRows) -> tuple[list[Any], TrainingRows]:
    """Return the models whose probabilities this one passes on, and their rows."""
    if isinstance(classifier, VotingClassifier):
        return classifier.estimators_, rows
    if isinstance(classifier, BaggingClassifier):
        return classifier.estimators_[:1], rows
    if isinstance(classifier, OneVsRestClassifier) and rows.size == 2:
        return classifier.estimators_, rows
    if isinstance(classifier, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return [classifier.estimator_], rows
    if isinstance(classifier, RFE | StackingClassifier):
        inner = getattr(classifier, "final_estimator_", None)
        rows = replace(rows, pending=(*rows.pending, classifier))
        return [classifier.estimator_ if inner is None else inner], rows
    tunes = is_from(classifier, "skthreshold") and hasattr(classifier, "metric")
    if not tunes or getattr(classifier, "cost_matrix", None) is not None:
        return [], rows
    if classifier.train_weight is None:
        rows = replace(rows, weights=None)
    elif classifier.train_weight == "balanced":
        weights = np.ones(len(rows.codes)) if rows.weights is None else rows.weights
        rows = replace(rows, weights=balance(weights, rows.codes))
    return vars(classifier).get("estimators_") or [classifier.estimator_], rows


def _fixed_shares(classifier: Any, rows: TrainingRows) -> ndarray | None:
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


def _class_weight(classifier: Any, rows: TrainingRows) -> Any:
    setting = getattr(classifier, "class_weight", None)
    if isinstance(setting, dict):
        labels = classifier.classes_.tolist()
        numbers = range(len(labels))
        by_number = isinstance(classifier, HistGradientBoostingClassifier)
        keys = numbers if by_number and set(setting) <= set(numbers) else labels
        factors = np.ones(rows.size)
        factors[np.unique(rows.codes)] = [setting.get(key, 1.0) for key in keys]
        return factors
    if setting not in ("balanced", "balanced_subsample"):
        return 1.0
    # These balance the classes' total weights; other models balance their rows.
    by_weight = isinstance(classifier, LogisticRegression | LinearSVC) or is_from(
        classifier, "skthreshold"
    )
    return 1 / (rows.totals(rows.weights) if by_weight else rows.counts)


def read_inflation(model: Any, given: TrainingRows) -> ndarray:
    """Return, up to a constant, what one row of each class weighed in training."""
    *steps, classifier = parts(model)
    labels = getattr(classifier, "classes_", np.unique(given.codes))
    if is_from(classifier, "imblearn") and not isinstance(classifier, _FORESTS):
        steps.append(getattr(classifier, "base_sampler_", None))
    rows = given
    for step in steps:
        rows = rows.through(step, labels)
    factors = rows.counts / given.counts
    members, their_rows = _members(classifier, rows)
    if members:
        each = np.array([read_inflation(member, their_rows) for member in members])
        return factors * each.prod(axis=0) ** (1 / len(each))
    shares = _fixed_shares(classifier, rows)
    if shares is not None and len(shares) == rows.size:
        return shares / given.counts
    factors *= rows.mean_weights * _class_weight(classifier, rows)
    if rows.size == 2:
        factors[1] *= booster_pos_weight(classifier, rows.counts)
    return factors
