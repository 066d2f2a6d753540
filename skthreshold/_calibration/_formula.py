"""A model together with the formula that undoes its own distortion."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy import ndarray
from scipy.special import log_softmax
from sklearn.base import clone

from .._checks import as_scores, as_weights
from .._crossfit._anatomy import needs_training, parts
from .._crossfit._folds import StandIn
from .._crossfit._readers import MODEL_OUTPUT, Reader, booster_margins, class_columns
from .._crossfit._training import weights_reaching
from ..losses import Logistic, Loss
from ._boosters import lacks_probabilities
from ._inflation import TrainingRows, read_inflation
from ._training_loss import declared_loss, read_loss


class Formula(StandIn):
    """Fits a model and reads its distortion; each fold of a search may have another.

    `loss` and `class_weights` are None where they are to be read off the model.
    `mean_weights` are those of each class's rows in the population.
    """

    def __init__(
        self,
        estimator: Any,
        classes: ndarray,
        loss: Loss | None,
        class_weights: ndarray | None,
        mean_weights: ndarray,
    ) -> None:
        self.estimator = estimator
        self.classes = classes
        self.loss = loss
        self.class_weights = class_weights
        self.mean_weights = mean_weights

    def fit(self, X: Any, y: ndarray, **params: Any) -> Self:
        self.estimator_ = model = clone(self.estimator).fit(X, y, **params)
        self.loss_ = self.loss or read_loss(model)
        self.class_weights_ = (
            self._read_class_weights(X, y, params)
            if self.class_weights is None
            else self.class_weights
        )
        return self

    def _read_class_weights(
        self, X: Any, y: ndarray, params: dict[str, Any]
    ) -> ndarray:
        weights = params.get("sample_weight")
        if needs_training(self.estimator):
            weights = weights_reaching(self.estimator_, params)
        codes = np.searchsorted(self.classes, y)
        weights = as_weights(weights, signed=True)
        rows = TrainingRows(X, codes, len(self.classes), weights)
        try:
            factors = read_inflation(self.estimator_, rows) / self.mean_weights
        except ValueError as error:
            error.add_note("Raised while reading the distortion: pass pos_weight.")
            raise
        if not (factors > 0).all():
            raise ValueError(
                "The model gives a class the weight 0, which cannot be undone. Train "
                "it with positive class weights."
            )
        return factors

    def margins(self, X: Any) -> ndarray:
        """Return the binary model's margins, or else the logit of its output."""
        model = self.estimator_
        *_, classifier = parts(model)
        if lacks_probabilities(classifier):
            margins = booster_margins(model, X)
        elif declared_loss(classifier) or not hasattr(model, "predict_proba"):
            margins = model.decision_function(X)
        else:
            probabilities = np.asarray(model.predict_proba(X), dtype=np.float64)
            if probabilities.ndim != 2:
                raise ValueError(
                    f"{type(classifier).__name__}.predict_proba gave one column, as "
                    "that of a booster with a custom objective does. Wrap the booster "
                    "itself, and put other wrappers outside."
                )
            with np.errstate(divide="ignore"):
                margins = np.log(probabilities[:, 1]) - np.log(probabilities[:, 0])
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
