"""How many rows a set of weights is worth."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray


@dataclass(frozen=True, eq=False)
class WeightSummary:
    """Statistics of the weights of the positives and then of the negatives."""

    totals: ndarray
    norms: ndarray
    lightest: ndarray
    heaviest: ndarray
    are_whole: bool

    def __add__(self, other: "WeightSummary") -> "WeightSummary":
        return WeightSummary(
            self.totals + other.totals,
            np.hypot(self.norms, other.norms),
            np.minimum(self.lightest, other.lightest),
            np.maximum(self.heaviest, other.heaviest),
            self.are_whole and other.are_whole,
        )

    def units(self) -> tuple[float, float]:
        """Return the weight of one independent row of each class.

        Whole-number weights are repeated rows. Others count by Kish's effective sample
        size, (Σw)² / Σw².
        """
        if self.are_whole or not (self.totals > 0).all():
            return 1.0, 1.0
        positive, negative = (self.norms * (self.norms / self.totals)).tolist()
        return positive, negative

    def row_weights(self) -> tuple[float, float]:
        """Return the weight that all rows of each class have, or 0 if they differ."""
        positive, negative = np.where(
            self.lightest == self.heaviest, self.heaviest, 0.0
        )
        return float(positive), float(negative)


def are_counts(weights: ndarray) -> bool:
    """Whether weights are whole numbers, which are read as repeated rows."""
    is_whole = all((part == np.round(part)).all() for part in (weights[:8], weights))
    # From 2⁵³ on every float is whole, which no longer says that it is a count.
    return bool(is_whole and weights.max(initial=0) < 2**53)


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
