"""Reading off a model which loss it was trained on."""

from typing import Any

from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV

from .._crossfit._anatomy import is_from, parts
from ..losses import Hinge, Logistic, Loss, Objective, Squared
from ..losses._names import as_loss
from ._boosters import custom_objective
from ._members import members_of


def declared_loss(classifier: Any) -> Loss | None:
    """Return the loss of a model that was trained on one of this library's."""
    if isinstance(objective := custom_objective(classifier), Objective):
        return objective.loss
    is_surrogate = is_from(classifier, "skthreshold") and not hasattr(classifier, "cv")
    return as_loss(classifier.loss) if is_surrogate else None


def has_margins_only(model: Any) -> bool:
    """Whether a model shows margins and no probabilities. Some show neither."""
    return hasattr(model, "decision_function") and not hasattr(model, "predict_proba")


def _objectives_within(classifier: Any) -> list[Any]:
    """Return the custom objective, or None, of each model behind the probabilities."""
    members = [list(parts(member))[-1] for member in members_of(classifier)]
    found = [one for member in members for one in _objectives_within(member)]
    return found or [custom_objective(classifier)]


def read_loss(model: Any) -> Loss | None:
    """Return the loss whose link gives the model's margins, or None if unknown."""
    *_, classifier = parts(model)
    if loss := declared_loss(classifier):
        return loss
    if any(objectives := _objectives_within(classifier)):
        first, *others = (
            o.loss if isinstance(o, Objective) else None for o in objectives
        )
        return first if all(other == first for other in others) else None
    if getattr(classifier, "objective", None) == "binary:hinge":
        return Hinge()
    if not has_margins_only(model):
        return Logistic()
    if isinstance(classifier, RidgeClassifier | RidgeClassifierCV):
        return Squared()
    name = getattr(classifier, "loss", "hinge")
    return {"hinge": Hinge(), "squared_hinge": Squared()}.get(name)
