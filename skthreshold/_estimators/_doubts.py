"""Warnings about scores with a column for each of many labels or classes."""

from typing import Any

import numpy as np
from numpy import ndarray

from .._checks._messages import listing, warn
from .._search._doubts import warn_if_uninformative
from .._search._sample import Sample
from .._search._tally import tally_sorted

_ENOUGH_ROWS = 10_000


def warn_if_columns_uninformative(
    truth: ndarray, scores: ndarray, weights: ndarray | None
) -> None:
    """Warn of constant or backwards scores; `truth` is a label matrix or class codes.

    Only the most balanced column is judged: cross-fitting alone can make a rare one
    look backwards.
    """
    rows: Any = slice(None, None, max(1, len(truth) // _ENOUGH_ROWS))
    if weights is not None:
        rows = np.arange(len(truth))[rows][weights[rows] > 0]
    present, scores = truth[rows], scores[rows]
    if present.ndim == 1:
        present = present[:, None] == np.arange(scores.shape[1])
    positives = present.sum(axis=0)
    evidence = np.minimum(positives, len(present) - positives)
    varies = (scores != scores[:1]).any(axis=0)
    if varies.any():
        evidence *= varies
    if evidence.any():
        best = evidence.argmax()
        counted = None if weights is None else weights[rows]
        sample = Sample(present[:, best], scores[:, best], counted)
        warn_if_uninformative(tally_sorted(sample))


def warn_if_still_distorted(
    probabilities: ndarray,
    codes: ndarray,
    weights: ndarray | None,
    classes: ndarray,
    *,
    may_be_lower: bool,
) -> None:
    """Warn if a formula alone expects over twice some class's rows, or under half.

    A user's own `pos_weight` may aim below the rows' share, as after undersampling.
    """
    weights = np.ones(len(codes)) if weights is None else weights
    weights = weights / weights.sum()
    expected, shares = weights @ probabilities, np.bincount(codes, weights)
    # Each gap must pass three standard errors of the greater of the two figures.
    spread = weights**2 @ (probabilities * (1 - probabilities)).clip(0)
    excess = expected - np.maximum(2 * shares, shares + 3 * np.sqrt(spread))
    errors = np.sqrt(np.bincount(codes, weights**2))
    shortfall = np.minimum(shares / 2, shares - 3 * errors) - expected
    gaps = excess if may_be_lower else np.maximum(excess, shortfall)
    if gaps.max() > 0:
        worst = int(gaps.argmax())
        warn(
            f"The probabilities of class {listing(classes[[worst]])} average "
            f"{expected[worst]:.3g}, but its share of the rows is {shares[worst]:.3g}, "
            "so the formula has not undone the model's distortion. Check loss and "
            'pos_weight in UndistortedClassifier, or use its method="fitted".'
        )
