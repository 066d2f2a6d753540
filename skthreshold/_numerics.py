"""Two solvers: the inverse of an increasing function, and a small logistic fit."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray
from scipy.special import expit

_NEWTON_STEPS = 60


def softplus(values: ndarray) -> ndarray:
    """Return ln(1 + eˣ) without overflow."""
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


def invert_increasing(
    function: Callable[[ndarray], ndarray], goals: ndarray
) -> ndarray:
    """Solve ``function(x) = goal`` by bisection; ±inf for goals outside its range."""
    # Bisecting asinh(x) finds small and huge solutions alike.
    reach = 40.0
    position, step = np.zeros(np.shape(goals)), reach
    for _ in range(58):
        step /= 2
        position += step * np.sign(goals - function(np.sinh(position)))
    solution = np.sinh(position)
    return np.where(
        np.abs(position) > reach - 1, np.copysign(np.inf, solution), solution
    )


def fit_logistic(
    features: ndarray,
    positives: ndarray,
    negatives: ndarray,
    precision: ndarray,
    offset: ndarray | float = 0.0,
) -> tuple[ndarray, float, ndarray]:
    """Fit log odds ``offset + features @ b`` to counts, under a normal prior on b.

    The prior has mean 0 and the given precision matrix. Returns the best b, the log
    posterior there up to a constant, and the posterior's precision.
    """
    rows = positives + negatives

    def log_posterior(b: ndarray) -> float:
        odds = offset + features @ b
        return positives @ odds - rows @ softplus(odds) - b @ precision @ b / 2

    # A least-squares fit to the observed log odds starts near enough for Newton.
    share = (positives + rows * positives.sum() / rows.sum()) / (2 * rows)
    share = np.clip(share, 1e-9, 1 - 1e-9)
    weighted = features.T * (rows * share * (1 - share))
    observed = np.log(share / (1 - share)) - offset
    b = np.linalg.solve(weighted @ features + precision, weighted @ observed)
    value = log_posterior(b)
    for _ in range(_NEWTON_STEPS):
        p = expit(offset + features @ b)
        gradient = (positives - rows * p) @ features - precision @ b
        curvature = (features.T * (rows * p * (1 - p))) @ features + precision
        step = np.linalg.solve(curvature, gradient)
        if (gain := step @ gradient) < 1e-9 * (1 + abs(value)):
            return b + step, value + gain / 2, curvature
        while (trial := log_posterior(b + step)) < value:
            step /= 2
        b, value = b + step, trial
    return b, value, curvature
