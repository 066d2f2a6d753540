"""The classifier of many classes, with tuned class weights or a cost matrix."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.utils.metaestimators import available_if

from .._calibration._corrections import fit_softmax_correction
from .._checks import (
    as_groups,
    as_scores,
    as_weights,
    check_aligned,
)
from .._crossfit._anatomy import is_precomputed
from .._crossfit._readers import Reader, class_columns, has_raw_probabilities
from .._search._class_metrics import as_class_metric
from .._search._class_weights import tune_class_weights
from ._cost_matrix import read_cost_matrix
from ._doubts import warn_if_columns_uninformative
from ._real import RealProbabilityWrapper, as_probabilities, too_few_to_correct
from ._targets import class_totals, encode_known, read_target
from ._wrapper import HeldOut, atomic, model_has

_HUGE = 1e300
# Stands in for the log of 0: it is below the log of any positive float.
_LEAST_LOG = -750.0


@dataclass(frozen=True, eq=False)
class ClassReader(Reader):
    """Reads finite log probabilities, a column a class; margins go through softmax."""

    classes: ndarray

    def settled_for(self, model: Any) -> Self:
        if has_raw_probabilities(model):
            return replace(self, method="decision_function")
        return super().settled_for(model)

    def read(self, model: Any, X: Any) -> ndarray:
        if self.method == "precomputed":
            X = as_scores(X, "X")
            if X.min() < 0 or X.max() > 1:
                raise ValueError(
                    'With "precomputed", X must hold probabilities, but it has values '
                    "outside [0, 1]. For logits pass scipy.special.softmax(X, axis=1)."
                )
        logs = class_columns(model, X, self.classes, self.method)
        return log_softmax(logs.clip(-_HUGE, _HUGE), axis=1).clip(_LEAST_LOG)


def _has_probabilities(wrapper: Any) -> bool:
    return wrapper.cost_matrix is not None or model_has("predict_proba")(wrapper)


class MulticlassThresholdClassifier(RealProbabilityWrapper):
    """Train any classifier, then weigh its classes for a metric, or minimise a cost.

    The prediction is the argmax of probability × weight. A weight is ``c · prior^-t``:
    c brings the class's mean held-out probability to its prior, which undoes class
    weights and resampling, and the one power t is tuned on held-out rows. For balanced
    accuracy on probabilities t is 1, as theory says. Equally common classes are thus
    treated alike; to favour one of them, use `cost_matrix`.

    Parameters
    ----------
    estimator : classifier, FrozenEstimator or "precomputed"
        Any classifier or pipeline. Without ``predict_proba``, the softmax of its
        margins is used. With a ``FrozenEstimator`` nothing is trained, and the rows
        must be new to the model. With ``"precomputed"``, X has a column of
        probabilities for each class, in sorted order or named after the classes.
    metric : str, Metric or callable, default="balanced_accuracy"
        ``"balanced_accuracy"``, ``"f1"`` or any ``"f<beta>"`` (the macro average, also
        with two classes), ``"gmean"``, ``"mcc"``, ``"accuracy"``, the matching object
        from `skthreshold.metrics`, a function ``f(y_true, y_pred)`` or a scorer.
    cost_matrix : array-like or data frame of shape (n_classes, n_classes), optional
        Rows are true classes and columns are predictions, as in ``confusion_matrix``;
        a data frame is aligned by its labels. If given, `metric` plays no part: the
        probabilities are made real, and the cheapest class is predicted.
    cv, train_weight, n_jobs, random_state, verbose
        As in `ThresholdClassifier`.

    Attributes
    ----------
    class_weights_ : ndarray of shape (n_classes,)
        Of mean 1. With costs they are all 1, and play no part.
    cost_matrix_ : ndarray of shape (n_classes, n_classes) or None
        The costs in the order of `classes_`.
    best_score_ : float
        What `score` gives on the held-out rows.
    estimator_ : classifier
    classes_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skthreshold import MulticlassThresholdClassifier
    >>> X, y = make_classification(
    ...     1000, n_informative=4, n_classes=3, weights=[0.8, 0.15], random_state=0
    ... )
    >>> model = MulticlassThresholdClassifier(LogisticRegression()).fit(X, y)
    >>> model.class_weights_.argsort().tolist()  # the rarer, the heavier
    [0, 1, 2]
    """

    def __init__(
        self,
        estimator: Any,
        *,
        metric: Any = "balanced_accuracy",
        cost_matrix: Any = None,
        cv: Any = 5,
        train_weight: str | None = "same",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.cost_matrix = cost_matrix
        self.cv = cv
        self.train_weight = train_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @atomic
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Train the model and learn the decision rule on held-out rows.

        Parameters
        ----------
        X, sample_weight, groups, **params
            As in `ThresholdClassifier.fit`.
        y : array-like of shape (n_samples,)
            Labels of two or more classes.

        Returns
        -------
        self
        """
        labels, classes = read_target(y)
        check_aligned(X=X, y=y, sample_weight=sample_weight, groups=groups)
        weights, group_codes = as_weights(sample_weight), as_groups(groups)
        codes = np.searchsorted(classes, labels)
        totals = class_totals(codes, weights, classes)
        self._check_frozen_classes(classes)
        self._judge = as_class_metric(
            self.metric, classes, weighted=weights is not None
        )
        self.cost_matrix_ = None
        if self.cost_matrix is not None:
            self.cost_matrix_ = read_cost_matrix(self.cost_matrix, classes)
        self.classes_, self.class_weights_ = classes, np.ones(len(classes))
        self._correction = None

        if self.cost_matrix_ is None or is_precomputed(self.estimator):
            reader = ClassReader("auto", classes)
            held = self._cross_fit(
                *(X, labels, weights, group_codes, params),
                reader=reader,
                strata=codes,
                names=classes,
            )
            warn_if_columns_uninformative(held.of(codes), held.scores, held.of(weights))
        else:
            held = self._fit_real(
                X, labels, classes, weights, group_codes, params, hold_out=True
            )
        truth, held_weights = held.of(codes), held.of(weights)
        if self.cost_matrix_ is None:
            self.class_weights_, self.best_score_ = tune_class_weights(
                *(held.scores, truth, held_weights, totals, self._judge),
                are_probabilities=self._members[0].reader.method != "decision_function",
            )
            return self
        if is_precomputed(self.estimator) and not too_few_to_correct(codes, weights):
            self._correction = fit_softmax_correction(held.scores, truth, held_weights)
            held = HeldOut(held.rows, self._correction.apply(held.scores))
        self.best_score_ = self._value(truth, held.scores, held_weights)
        return self

    def _merits(self, logs: ndarray) -> ndarray:
        """Return a finite column for each class; the greatest is the prediction."""
        if self.cost_matrix_ is None:
            return logs + np.log(self.class_weights_)
        return -as_probabilities(logs) @ self.cost_matrix_

    def _value(self, truth: ndarray, logs: ndarray, weights: ndarray | None) -> float:
        decided = self._merits(logs).argmax(axis=1)
        if self.cost_matrix_ is None:
            return self._judge(truth, decided, weights)
        return -float(np.average(self.cost_matrix_[truth, decided], weights=weights))

    def predict(self, X: Any) -> ndarray:
        """Return the class of greatest probability × weight, or of least cost.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        decided = self._merits(self._real_logs(X)).argmax(axis=1)
        return self.classes_.take(decided)

    def decision_function(self, X: Any) -> ndarray:
        """Return the log of probability × weight, or minus the expected cost.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            Finite, and greatest for the predicted class. With two classes, the second
            column minus the first.
        """
        merits = self._merits(self._real_logs(X))
        return merits[:, 1] - merits[:, 0] if merits.shape[1] == 2 else merits

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> ndarray:
        """Return the model's own probabilities; with costs, the real ones.

        Parameters
        ----------
        X : as in `fit`

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        self._check_fitted()
        if self.cost_matrix_ is None:
            return self._forward_probabilities(X)
        return as_probabilities(self._real_logs(X))

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the chosen metric, or minus the mean cost of a row.

        Parameters
        ----------
        X, y, sample_weight : as in `fit`

        Returns
        -------
        float
        """
        self._check_fitted()
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        truth = encode_known(y, self.classes_)
        return self._value(truth, self._real_logs(X), as_weights(sample_weight))
