"""Focal loss on the softmax of many classes, and its inverse.

The expected loss is Σ p·φ(q) over the classes, with φ(q) = −(1 − q)^γ·ln q. As φ is
convex and the outputs q sum to 1, at the minimum p·φ′(q) is the same for all classes:

    p ∝ −1 / φ′(q) = q / ((1 − q)^γ · (1 − γ·q·ln q / (1 − q)))
"""

import numpy as np
from numpy import ndarray
from scipy.special import log_expit, log_softmax, logsumexp

from .._numerics import invert_increasing, softplus

_MOST_LOG_ODDS = 700.0  # beyond this their exponential overflows


def _excess(odds: ndarray, gamma: float) -> ndarray:
    """Return ln(p / q), up to a constant of the row, at the log odds of q."""
    odds = odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    return gamma * softplus(odds) - np.log1p(gamma * (softplus(-odds) * np.exp(odds)))


def _is_top(logs: ndarray) -> ndarray:
    return np.arange(logs.shape[1]) == logs.argmax(axis=1)[:, None]


def undo_focal(margins: ndarray, gamma: float) -> ndarray:
    """Return logs of the probabilities at which these margins are the best ones."""
    logs, is_top = log_softmax(margins, axis=1), _is_top(margins)
    others = np.where(is_top, -np.inf, logs)
    rest = np.log1p(-np.exp(others))
    # 1 − q is lost where q rounds to 1, so the likeliest class sums the others.
    rest[is_top] = np.logaddexp.reduce(others, axis=1)
    return logs + _excess(logs - rest, gamma)


def focal_margins(logs: ndarray, gamma: float) -> ndarray:
    """Return the best margins at some logs of probabilities, to about five digits."""
    grid = np.sinh(np.linspace(-1, 1, 8001) * np.arcsinh(_MOST_LOG_ODDS))
    levels = log_expit(grid) + _excess(grid, gamma)
    gaps, is_top = logs - logs.max(axis=1, keepdims=True), _is_top(logs)

    def outputs(top_odds: ndarray) -> ndarray:
        wanted = gaps + np.interp(top_odds, grid, levels)[:, None]
        return log_expit(np.interp(wanted, levels, grid))

    def surplus(top_odds: ndarray) -> ndarray:
        others = np.where(is_top, -np.inf, outputs(top_odds))
        return logsumexp(others, axis=1) - log_expit(-top_odds)

    # The likeliest class's output is the one at which all of them sum to 1.
    margins = outputs(invert_increasing(surplus, np.zeros(len(logs))))
    return np.where(logs == -np.inf, logs, margins)
