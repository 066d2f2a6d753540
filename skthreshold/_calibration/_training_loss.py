"""Reading off a model which loss it was trained on."""

from typing import Any

from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV

from .._crossfit._anatomy import is_from, parts
from ..losses import Hinge, Logistic, Loss, Objective, Squared
from ..losses._names import as_loss
from ._boosters import custom_objective


def declared_loss(classifier: Any) -> Loss | None:
    """Return the loss of a model that was trained on one of this library's."""
    if isinstance(objective := custom_objective(classifier), Objective):
        return objective.loss
    is_surrogate = is_from(classifier, "skthreshold") and not hasattr(classifier, "cv")
    return as_loss(classifier.loss) if is_surrogate else None


def has_margins_only(model: Any) -> bool:
    """Whether a model shows margins and no probabilities. Some show neither."""
    return hasattr(model, "decision_function") and not hasattr(model, "predict_proba")


def read_loss(model: Any) -> Loss | None:
    """Return the loss whose link gives the model's margins, or None if unknown."""
    *_, classifier = parts(model)
    if loss := declared_loss(classifier):
        return loss
    if custom_objective(classifier):
        return None
    if getattr(classifier, "objective", None) == "binary:hinge":
        return Hinge()
    if not has_margins_only(model):
        return Logistic()
    if isinstance(classifier, RidgeClassifier | RidgeClassifierCV):
        return Squared()
    name = getattr(classifier, "loss", "hinge")
    return {"hinge": Hinge(), "squared_hinge": Squared()}.get(name)
