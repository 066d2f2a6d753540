"""A model together with the formula that undoes its own distortion."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy import ndarray
from scipy.special import log_softmax
from sklearn.base import clone

from .._checks import as_scores
from .._crossfit._anatomy import parts
from .._crossfit._folds import StandIn
from .._crossfit._readers import MODEL_OUTPUT, Reader, booster_margins, class_columns
from ..losses import Logistic, Loss
from ._distortion import custom_objective, declared_loss, read_class_weights, read_loss


class Formula(StandIn):
    """Fits a model and reads its distortion; each fold of a search may have another.

    `loss` and `class_weights` are None where they are to be read off the model.
    `inflation` is the factor on each class that the wrapper's training weights add.
    """

    def __init__(
        self,
        estimator: Any,
        classes: ndarray,
        loss: Loss | None,
        class_weights: ndarray | None,
        inflation: ndarray,
    ) -> None:
        self.estimator = estimator
        self.classes = classes
        self.loss = loss
        self.class_weights = class_weights
        self.inflation = inflation

    def fit(self, X: Any, y: ndarray, **params: Any) -> Self:
        self.estimator_ = model = clone(self.estimator).fit(X, y, **params)
        self.loss_ = self.loss or read_loss(model)
        if self.class_weights is None:
            given = (v for name, v in params.items() if name.endswith("sample_weight"))
            factors = read_class_weights(model, X, y, self.classes, next(given, None))
            self.class_weights_ = factors * self.inflation
        else:
            self.class_weights_ = self.class_weights
        return self

    def margins(self, X: Any) -> ndarray:
        """Return the binary model's margins, or else the logit of its output."""
        model = self.estimator_
        *_, classifier = parts(model)
        if custom_objective(classifier):
            margins = booster_margins(model, X)
        elif declared_loss(classifier) or not hasattr(model, "predict_proba"):
            margins = model.decision_function(X)
        else:
            with np.errstate(divide="ignore"):
                logs = np.log(np.asarray(model.predict_proba(X), dtype=np.float64))
            margins = logs[:, 1] - logs[:, 0]
        return as_scores(margins, MODEL_OUTPUT).astype(np.float64).reshape(-1)

    def log_odds(self, X: Any, *, as_start: bool) -> ndarray:
        """Return the formula's log odds, or the guess that a correction starts from."""
        loss = self.loss_ or Logistic()
        undo = loss._starting_log_odds if as_start else loss._log_odds
        negative, positive = self.class_weights_
        return undo(self.margins(X)) - np.log(positive / negative)

    def log_probabilities(self, X: Any) -> ndarray:
        """Return the formula's log probabilities of three or more classes."""
        logs = class_columns(self.estimator_, X, self.classes, "auto")
        return log_softmax(logs - np.log(self.class_weights_), axis=1)


@dataclass(frozen=True, eq=False)
class FormulaReader(Reader):
    """Reads a `Formula`: log odds of two classes, or log probabilities of more."""

    as_start: bool

    def settled_for(self, model: Any) -> Self:
        return self

    def read(self, model: Any, X: Any) -> ndarray:
        if len(model.classes) > 2:
            return model.log_probabilities(X)
        return model.log_odds(X, as_start=self.as_start)
