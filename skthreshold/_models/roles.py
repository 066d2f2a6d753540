"""What this library's own estimators declare to code that looks inside a model."""

from abc import ABC, abstractmethod

from .._typing import Model
from ..losses import Loss


class CrossFitted(ABC):
    """A wrapper that takes groups, and trains `estimator` as `train_weight` says."""

    estimator: Model
    train_weight: str | None

    @abstractmethod
    def _probability_sources(self) -> list[Model]:
        """Return the fitted models whose probabilities it passes on unchanged."""


class TrainedOnLoss(ABC):
    """A model whose margins minimise one of this library's losses.

    Its ``class_weight="balanced"`` balances the classes' total weights.
    """

    @abstractmethod
    def _training_loss(self) -> Loss:
        """Return that loss."""
