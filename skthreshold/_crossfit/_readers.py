"""From a fitted model's outputs to scores in a known layout."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy import ndarray

from .._checks import as_scores, check_choice
from .._search._sample import score_column
from ._anatomy import is_from, is_precomputed, parts, reach_classifier

RESPONSE_METHODS = ("predict_proba", "decision_function")
MODEL_OUTPUT = "The model's output"


@dataclass(frozen=True, eq=False)
class Reader(ABC):
    """Asks a model for scores. `method` is "auto" until a fitted model settles it."""

    method: str

    def __post_init__(self) -> None:
        if self.method != "precomputed":
            check_choice(self.method, "response_method", ("auto", *RESPONSE_METHODS))

    def settled_for(self, model: Any) -> Self:
        """Return the reader with the method that this fitted model offers."""
        if is_precomputed(model):
            return replace(self, method="precomputed")
        wanted = RESPONSE_METHODS if self.method == "auto" else (self.method,)
        for method in wanted:
            if hasattr(model, method):
                return replace(self, method=method)
        raise AttributeError(
            f"{type(model).__name__} has no {' or '.join(wanted)}. Use a classifier "
            "that gives such scores, or another response_method."
        )

    @abstractmethod
    def read(self, model: Any, X: Any) -> ndarray:
        """Return the model's scores for X."""

    def _output(self, model: Any, X: Any) -> Any:
        return X if self.method == "precomputed" else getattr(model, self.method)(X)

    @property
    def _source(self) -> str:
        return "X" if self.method == "precomputed" else MODEL_OUTPUT


def has_raw_probabilities(model: Any) -> bool:
    """Whether predict_proba gives margins, as LightGBM's does for a custom loss."""
    *_, classifier = parts(model)
    return is_from(classifier, "lightgbm") and callable(classifier.objective)


def booster_margins(model: Any, X: Any) -> ndarray:
    """Return the margins of a model that ends in LightGBM or XGBoost."""
    booster, X = reach_classifier(model, X)
    option = "raw_score" if is_from(booster, "lightgbm") else "output_margin"
    return booster.predict(X, **{option: True})


@dataclass(frozen=True, eq=False)
class BinaryReader(Reader):
    """Reads one score a row, rising towards class number `column`."""

    column: int
    raw: bool = False

    def settled_for(self, model: Any) -> Self:
        reader = super().settled_for(model)
        return replace(reader, raw=has_raw_probabilities(model))

    @property
    def gives_probabilities(self) -> bool | None:
        """Whether the scores are probabilities; None if only their range can tell."""
        if self.method == "precomputed":
            return None
        return self.method == "predict_proba" and not self.raw

    def read(self, model: Any, X: Any) -> ndarray:
        output = booster_margins(model, X) if self.raw else self._output(model, X)
        if self.method == "precomputed":
            return score_column(output, self.column, self._source)
        scores = as_scores(output, self._source)
        if scores.shape[1:] == (2,):
            return scores[:, self.column]
        scores = score_column(scores, self.column, self._source)
        if self.column:
            return scores
        return 1 - scores if self.gives_probabilities else np.negative(scores)


def _refuse_pairwise_margins(model: Any) -> None:
    # Three classes have three pairs, so the shape does not give them away.
    *_, classifier = parts(model)
    if getattr(classifier, "decision_function_shape", None) == "ovo":
        raise ValueError(
            "The model gives a margin for each pair of classes, but one for each class "
            'is needed. Set decision_function_shape="ovr".'
        )


def class_columns(model: Any, X: Any, classes: ndarray, method: str) -> ndarray:
    """Return a column of log probabilities for each class; margins stand in for them.

    A class that the model's training rows lacked gets -inf.
    """
    if method == "auto":
        method = RESPONSE_METHODS[not hasattr(model, "predict_proba")]
    known = getattr(model, "classes_", classes)
    if method == "decision_function" and len(known) > 2:
        _refuse_pairwise_margins(model)
    if raw := has_raw_probabilities(model):
        output = booster_margins(model, X)
    else:
        output = X if method == "precomputed" else getattr(model, method)(X)
    scores = as_scores(output, MODEL_OUTPUT).astype(np.float64)
    is_probability = method == "predict_proba" and not raw
    if is_probability and scores.min(initial=0) < 0:
        raise ValueError(
            "The model's predict_proba gave negative numbers, which are not "
            "probabilities. Use a model whose margins come from decision_function."
        )
    if method == "precomputed":
        is_probability = bool(scores.min() >= 0 and scores.max() <= 1)
    if len(known) == 2 and scores.size == len(scores):
        scores = scores.reshape(-1)
        other = 1 - scores if is_probability else np.zeros(len(scores))
        scores = np.column_stack([other, scores])
    if scores.shape[1:] != (len(known),):
        raise ValueError(
            f"The scores have shape {scores.shape}, but one column is needed for each "
            f"of the {len(known)} classes, in sorted order."
        )
    columns = np.full((len(scores), len(classes)), -np.inf)
    with np.errstate(divide="ignore"):
        logs = np.log(scores) if is_probability else scores
    columns[:, np.searchsorted(classes, known)] = logs
    return columns
