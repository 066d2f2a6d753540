"""From a loss's name to its object."""

from typing import Any

from .._checks import check_choice
from ._base import Loss
from ._margin import Exponential, Hinge, Logistic, Squared
from ._sigmoid import Broken, Focal, Quadratic, Quartic

_BY_NAME = {
    loss.name: loss
    for loss in (
        *(Logistic(), Squared(), Exponential(), Hinge()),
        *(Quadratic(), Quartic(), Focal(), Broken()),
    )
}


def as_loss(loss: Any) -> Loss:
    """Turn anything that ``loss=`` takes into a `Loss`."""
    if isinstance(loss, Loss):
        return loss
    if not isinstance(loss, str):
        raise TypeError(
            "loss must be a name such as 'focal' or an instance such as "
            f"losses.Focal(2); got {loss!r}."
        )
    check_choice(loss.lower(), "loss", list(_BY_NAME))
    return _BY_NAME[loss.lower()]
