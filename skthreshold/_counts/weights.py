"""How many rows a set of weights is worth."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

WEIGHT_TYPES = ("auto", "frequency", "sampling")


@dataclass(frozen=True, eq=False)
class WeightSummary:
    """Statistics of the weights of the positives and then of the negatives."""

    totals: ndarray
    norms: ndarray
    lightest: ndarray
    heaviest: ndarray
    are_whole: bool
    weight_type: str = "auto"

    def __add__(self, other: "WeightSummary") -> "WeightSummary":
        return WeightSummary(
            self.totals + other.totals,
            np.hypot(self.norms, other.norms),
            np.minimum(self.lightest, other.lightest),
            np.maximum(self.heaviest, other.heaviest),
            self.are_whole and other.are_whole,
            self.weight_type,
        )

    def read_as(self, weight_type: str) -> "WeightSummary":
        """Return the summary under one of the `WEIGHT_TYPES`."""
        return replace(self, weight_type=weight_type)

    def guessed_unit(self) -> float:
        """Return how many times a guess that weights are counts may overstate rows."""
        is_guess = self.weight_type == "auto" and self.are_whole
        return max(self.read_as("sampling").units()) if is_guess else 1.0

    def units(self) -> tuple[float, float]:
        """Return the weight of one independent row of each class.

        Frequency weights are repeated rows. Sampling weights count by Kish's effective
        sample size, (Σw)² / Σw².
        """
        if (
            _are_repeats(self.are_whole, self.weight_type)
            or not (self.totals > 0).all()
        ):
            return 1.0, 1.0
        positive, negative = (self.norms * (self.norms / self.totals)).tolist()
        return positive, negative

    def row_weights(self) -> tuple[float, float]:
        """Return the weight that all rows of each class have, or 0 if they differ."""
        positive, negative = np.where(
            self.lightest == self.heaviest, self.heaviest, 0.0
        )
        return float(positive), float(negative)


def _are_repeats(are_whole: bool, weight_type: str) -> bool:
    return are_whole if weight_type == "auto" else weight_type == "frequency"


def kish_unit(weights: ndarray) -> float:
    """Return the weight of one independent row among some, not all of weight zero."""
    sizes = np.abs(weights)
    return float((sizes / sizes.sum()) @ sizes)


def are_counts(weights: ndarray, weight_type: str = "auto") -> bool:
    """Whether weights are read as repeated rows; under "auto", whole numbers are."""
    is_whole = all((part == np.round(part)).all() for part in (weights[:8], weights))
    # From 2⁵³ on every float is whole, which no longer says that it is a count.
    return _are_repeats(bool(is_whole and weights.max(initial=0) < 2**53), weight_type)


def summarise_weights(weights: ndarray, positive: ndarray) -> WeightSummary:
    """Summarise weights, none of which is zero."""
    columns = []
    for own in (weights.take(own.nonzero()[0]) for own in (positive, ~positive)):
        low, high = own.min(initial=np.inf), own.max(initial=-np.inf)
        # Scaled first, so that the squares neither overflow nor vanish.
        scale = max(-low, high, 1e-300)
        columns.append(
            [own.sum(), scale * np.sqrt(np.square(own / scale).sum()), low, high]
        )
    totals, norms, lightest, heaviest = np.transpose(columns)
    return WeightSummary(totals, norms, lightest, heaviest, are_counts(weights))
