"""Metrics of decisions among many classes."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from .._checks._messages import listing
from ..metrics import AM, MCC, Accuracy, FBeta, GMean, Metric
from ..metrics._names import metric_by_name
from ._sample import count_by_class
from ._user_metric import UserMetric, as_user_metric

_MACRO_SUFFIX = re.compile(r"^(f[\d.]+)_macro$")


@dataclass(frozen=True, eq=False)
class NamedClassMetric:
    """The many-class form of a metric, called on class numbers."""

    metric: Metric
    size: int

    def __call__(
        self, truth: ndarray, decided: ndarray, weights: ndarray | None
    ) -> float:
        counts = count_by_class(truth, decided, weights, self.size)
        hits, alarms, misses, _ = counts / counts[:, 0].sum()
        true, predicted = hits + misses, hits + alarms
        if isinstance(self.metric, Accuracy):
            return float(hits.sum())
        if isinstance(self.metric, MCC):
            spread = (true @ (true.sum() - true)) * (
                predicted @ (predicted.sum() - predicted)
            )
            agreement = hits.sum() - true @ predicted
            return float(agreement / np.sqrt(spread)) if spread > 0 else 0.0
        if isinstance(self.metric, FBeta):
            # As in scikit-learn, a class neither present nor predicted is left out.
            scale = self.metric.beta**2 * true + predicted
            ratios = hits[scale > 0] / scale[scale > 0]
            return float((1 + self.metric.beta**2) * ratios.mean())
        recalls = hits[true > 0] / true[true > 0]
        if isinstance(self.metric, AM):
            return float(recalls.mean())
        return float(np.exp(np.log(recalls).mean())) if recalls.all() else 0.0


@dataclass(frozen=True, eq=False)
class UserClassMetric:
    """A user's function or scorer, which is given the labels themselves."""

    user: UserMetric
    classes: ndarray

    def __call__(
        self, truth: ndarray, decided: ndarray, weights: ndarray | None
    ) -> float:
        y_true, y_pred = self.classes[truth], self.classes[decided]
        extra = {} if weights is None else {"sample_weight": weights}
        return self.user(self.classes, y_true, y_pred, **extra)


ClassMetric = NamedClassMetric | UserClassMetric


def as_class_metric(metric: Any, classes: ndarray, *, weighted: bool) -> ClassMetric:
    """Read ``metric=``, and raise now for whatever would fail after training."""
    if isinstance(metric, str):
        plain = _MACRO_SUFFIX.match(metric.strip().lower())
        metric = metric_by_name(plain[1] if plain else metric)
    if isinstance(metric, AM | FBeta | GMean | MCC | Accuracy):
        return NamedClassMetric(metric, len(classes))
    if isinstance(metric, Metric):
        raise ValueError(
            f"The metric {metric.name} is for ThresholdClassifier. For many classes "
            "use 'balanced_accuracy', 'f<beta>', 'gmean', 'mcc', 'accuracy', a "
            "function f(y_true, y_pred), a scorer, or cost_matrix."
        )
    judge = UserClassMetric(as_user_metric(metric), classes)
    _try_out(judge, weighted)
    return judge


def _try_out(judge: UserClassMetric, weighted: bool) -> None:
    size = len(judge.classes)
    truth = np.tile(np.arange(size), 3)
    weights = np.ones(len(truth)) if weighted else None
    good = np.concatenate([truth[size:], np.roll(truth[:size], 1)])
    bad = np.concatenate([truth[:size], np.roll(truth[size:], 1)])
    with judge.user.on_trial(listing(judge.classes)):
        try:
            scores = judge(truth, good, weights), judge(truth, bad, weights)
        except TypeError as error:
            if not (weighted and "sample_weight" in str(error)):
                raise
            raise TypeError(
                "fit got sample_weight, but the metric takes none. Give it a "
                "sample_weight parameter."
            ) from error
    judge.user.require_better(*scores)
