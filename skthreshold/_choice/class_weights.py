"""The search for a weight for each class, in the family ``prior^-t``."""

import numpy as np
from numpy import ndarray

from .._user_metrics.many_classes import ClassMetric
from ..metrics import AM, GMean

_POWERS = np.arange(-5, 16) / 10
_ROUNDING = 1e-12


def first_best(values: ndarray) -> int:
    """Return the place of the first value that is the greatest, but for rounding."""
    if np.isnan(values).all():
        raise ValueError(
            "The metric is NaN for all class weights tried. Check that it copes with "
            "classes that are never predicted."
        )
    return int(np.isclose(values, np.nanmax(values), rtol=_ROUNDING, atol=0).argmax())


def tune_class_weights(
    logs: ndarray,
    truth: ndarray,
    weights: ndarray | None,
    totals: ndarray,
    judge: ClassMetric,
) -> tuple[ndarray, float]:
    """Return class weights of mean 1, and the metric they reach on these rows.

    `logs` are finite, real log probabilities, and `totals` the weight of each class.
    """
    # Of equally good powers, the one nearest to theory's wins.
    expected = float(isinstance(getattr(judge, "metric", None), AM | GMean))
    powers = _POWERS[np.argsort(np.abs(_POWERS - expected), kind="stable")]
    if isinstance(getattr(judge, "metric", None), AM):
        powers = powers[:1]  # Bayes' rule; tuning it only adds noise
    shifts = -powers[:, None] * np.log(totals / totals.sum())
    values = np.array(
        [judge(truth, (logs + shift).argmax(axis=1), weights) for shift in shifts]
    )
    best = first_best(values)
    factors = np.exp(shifts[best] - shifts[best].max())
    return factors / factors.mean(), float(values[best])
