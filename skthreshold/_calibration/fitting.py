"""Learning a calibration's correction from held-out rows."""

from dataclasses import replace

import numpy as np
from numpy import ndarray

from .._choice.score_warnings import (
    warn_if_columns_uninformative,
    warn_if_uninformative,
)
from .._counts.sample import Sample
from .._counts.tally import tally_sorted
from .._counts.weights import are_counts
from .._evidence.checks import blames_folds
from .._evidence.rows import Evidence
from .._validation import listing, warn
from .calibration import Calibration
from .corrections import fit_beta_correction, fit_softmax_correction
from .markers import fit_marker_correction

# With fewer rows of a class, three fitted numbers add more noise than they remove.
_FEWEST_TO_CORRECT = 10


def too_few_to_correct(
    truth: ndarray, weights: ndarray | None, classes: int, weight_type: str = "auto"
) -> bool:
    """Return whether some class is too rare to learn a correction from."""
    if weights is not None and not are_counts(weights, weight_type):
        weights = 1.0 * (weights > 0)
    return bool(np.bincount(truth, weights, classes).min() < _FEWEST_TO_CORRECT)


def corrected(start: Calibration, evidence: Evidence) -> Calibration:
    """Return the calibration with a correction that is fitted to the evidence."""
    logs, truth, weights = (
        start.start(evidence.scores),
        evidence.truth,
        evidence.weights,
    )
    if logs.ndim == 2 and not blames_folds(evidence):
        warn_if_columns_uninformative(truth, logs, weights)
    if evidence.output.scale == "marker":
        line = fit_marker_correction(logs, truth, weights, evidence.weight_type)
        return replace(start, correction=line)
    if logs.ndim == 2:
        softmax = fit_softmax_correction(logs, truth, weights, evidence.weight_type)
        return replace(start, correction=softmax)
    sample = Sample(truth == 1, logs, weights, weight_type=evidence.weight_type)
    correction = fit_beta_correction(sample)
    if (correction.is_flat or logs.min() == logs.max()) and not blames_folds(evidence):
        warn_if_uninformative(tally_sorted(sample))
    return replace(start, correction=correction)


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
