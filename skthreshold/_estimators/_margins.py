"""From scores and thresholds to a ``decision_function`` that agrees with predict."""

import numpy as np
from numpy import ndarray

from .._search._tally import Tally

_LIMITS = np.finfo(np.float64)


def score_span(tally: Tally) -> tuple[float, float]:
    """Return the finite range in which scores are expected."""
    if tally.holds_probabilities:
        return 0.0, 1.0
    scores = np.concatenate([tally.high, tally.low])
    finite = scores[np.isfinite(scores)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def _below_zero(offsets: ndarray) -> ndarray:
    """Subtract 1, but bend positive offsets so that they stay under zero, in order."""
    return np.where(offsets <= 0, offsets - 1, -1 / (1 + np.abs(offsets)))


def margins(scores: ndarray, threshold: float, span: tuple[float, float]) -> ndarray:
    """Return score minus threshold: finite, and positive exactly where flagged."""
    flagged = scores >= threshold
    scores = scores.astype(np.float64)
    with np.errstate(over="ignore"):
        if threshold == np.inf:
            distance = _below_zero(scores - span[1])
        elif threshold == -np.inf:
            distance = -_below_zero(span[0] - scores)
        else:
            distance = scores - threshold
    size = np.clip(np.abs(distance), _LIMITS.smallest_normal, _LIMITS.max)
    return np.where(flagged, size, -size)
