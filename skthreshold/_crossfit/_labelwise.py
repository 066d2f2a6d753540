"""One score for each label, from a multilabel model or from copies of a binary one."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy import ndarray
from scipy import sparse
from sklearn.base import clone
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.utils import get_tags

from .._checks import as_scores
from ._anatomy import is_precomputed, needs_training, parts, reach_classifier
from ._folds import StandIn
from ._readers import BinaryReader, Reader

_ONE_MODEL_A_LABEL = (MultiOutputClassifier, ClassifierChain, OneVsRestClassifier)
_SURE_MARGIN = 30.0  # for a label that never varied in training


def _takes_label_matrix(classifier: Any, labels: int) -> bool:
    if isinstance(classifier, MultiOutputClassifier | ClassifierChain):
        return True
    tags = get_tags(classifier)
    multi_label = tags.classifier_tags is not None and tags.classifier_tags.multi_label
    return labels > 1 and (multi_label or isinstance(classifier, OneVsRestClassifier))


class Labelwise(StandIn):
    """Fits a model to a boolean label matrix, in which some labels may not vary."""

    def __init__(self, estimator: Any, n_jobs: int | None, keep_sparse: bool) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.keep_sparse = keep_sparse

    def fit(self, X: Any, y: ndarray, **params: Any) -> Self:
        self.always_ = y.all(axis=0)
        self.modelled_ = np.ones(y.shape[1], dtype=bool)
        self.estimator_ = model = self.estimator
        if not needs_training(model):
            return self
        model = clone(model)
        *_, classifier = parts(model)
        varies = y.any(axis=0) & ~self.always_
        if not varies.any():
            raise ValueError(
                "Each label has only one class among the training rows, so there is "
                "nothing to learn. Pass rows with and without the labels."
            )
        if not _takes_label_matrix(classifier, y.shape[1]):
            model = classifier = MultiOutputClassifier(model, n_jobs=self.n_jobs)
        if isinstance(classifier, _ONE_MODEL_A_LABEL):
            # Their binary models would fail or warn on a label with one class.
            self.modelled_ = varies
            order = getattr(classifier, "order", None)
            if order is not None and not isinstance(order, str):
                place = varies.cumsum() - 1
                classifier.set_params(order=[place[i] for i in order if varies[i]])
        target = y[:, self.modelled_].astype(np.int8)
        if isinstance(classifier, OneVsRestClassifier):
            if target.shape[1] == 1:
                target = target[:, 0]
            elif self.keep_sparse:
                target = sparse.csc_matrix(target)
        self.estimator_ = model.fit(X, target, **params)
        return self


def _positive_probability(output: Any, classes: Any) -> ndarray:
    """Read one label's predict_proba, which has one column if the label is constant."""
    output = np.asarray(output)
    return output[:, -1] if output.shape[1] > 1 else output[:, 0] * (classes[0] == 1)


def _one_model_a_label(model: Any) -> list[Any] | None:
    *_, classifier = parts(model)
    if isinstance(classifier, MultiOutputClassifier):
        return classifier.estimators_
    return None


@dataclass(frozen=True, eq=False)
class LabelReader(Reader):
    """Reads a `Labelwise` model into a matrix with a column for each label."""

    def settled_for(self, model: Any) -> Self:
        model = model.estimator_
        if not is_precomputed(model) and (models := _one_model_a_label(model)):
            model = models[0]
        return replace(self, method=super().settled_for(model).method)

    def read(self, model: Any, X: Any) -> ndarray:
        count = int(model.modelled_.sum())
        scores = self._modelled_scores(model.estimator_, X, count)
        if scores.ndim == 1 or (count == 1 and scores.shape[1] == 2):
            scores = scores.reshape(len(scores), -1)[:, -1:]
        if scores.shape[1:] != (count,):
            raise ValueError(
                f"{self._source} has shape {scores.shape}, but a column of scores is "
                f"needed for each of the {count} labels."
            )
        if model.modelled_.all():
            return scores
        sure = model.always_
        if self.method != "predict_proba":
            sure = np.where(sure, _SURE_MARGIN, -_SURE_MARGIN)
        matrix = np.tile(sure.astype(scores.dtype), (len(scores), 1))
        matrix[:, model.modelled_] = scores
        return matrix

    def _modelled_scores(self, model: Any, X: Any, count: int) -> ndarray:
        if self.method != "precomputed" and (models := _one_model_a_label(model)):
            X = reach_classifier(model, X)[1]
            return np.column_stack([self._one_label(each, X) for each in models])
        output = self._output(model, X)
        if isinstance(output, list) and np.ndim(output[0]) == 2:
            classes = getattr(model, "classes_", [[0]] * len(output))
            output = np.column_stack(list(map(_positive_probability, output, classes)))
        return as_scores(output, self._source)

    def _one_label(self, model: Any, X: Any) -> ndarray:
        if len(model.classes_) == 1:
            return _positive_probability(model.predict_proba(X), model.classes_)
        return BinaryReader(self.method, 1).settled_for(model).read(model, X)
