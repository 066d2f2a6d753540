"""Reading off a model which loss it was trained on."""

from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV

from ..._typing import Model
from ...losses import Hinge, Logistic, Loss, Objective, Squared
from ..parts import parts
from ..roles import TrainedOnLoss
from .boosters import custom_objective
from .members import members_of


def declared_loss(classifier: Model) -> Loss | None:
    """Return the loss of a model that was trained on one of this library's."""
    if isinstance(objective := custom_objective(classifier), Objective):
        return objective.loss
    return (
        classifier._training_loss() if isinstance(classifier, TrainedOnLoss) else None
    )


def has_margins_only(model: Model) -> bool:
    """Whether a model shows margins and no probabilities. Some show neither."""
    return hasattr(model, "decision_function") and not hasattr(model, "predict_proba")


def _objectives_within(classifier: Model) -> list[Model]:
    """Return the custom objective, or None, of each model behind the probabilities."""
    members = [list(parts(member))[-1] for member in members_of(classifier)]
    found = [one for member in members for one in _objectives_within(member)]
    return found or [custom_objective(classifier)]


def read_loss(model: Model) -> Loss | None:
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
