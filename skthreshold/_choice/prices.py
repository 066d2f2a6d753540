"""Prices on actions that keep their shares of the rows within budgets."""

import numpy as np
from numpy import ndarray

from .._counts.sample import Sample
from .._counts.tally import tally_sorted

_ROUNDING = 1e-12


def _least_price(savings: ndarray, weights: ndarray, budget: float) -> float:
    """Return the lowest cut on the savings that keeps to the budget, or else 0."""
    tally = tally_sorted(Sample(savings > 0, savings, weights))
    taken = tally.tp + tally.fp
    cut = np.count_nonzero(taken <= budget * taken[-1] * (1 + _ROUNDING)) - 1
    if cut >= np.count_nonzero(tally.low > 0):
        return 0.0
    return tally.threshold(int(cut))


def learn_prices(expected: ndarray, weights: ndarray, budgets: ndarray) -> ndarray:
    """Return each action's price, from the rows' expected costs of all actions."""
    prices = np.zeros(len(budgets))
    for action in np.flatnonzero(budgets < 1):
        others = np.delete(expected + prices, action, axis=1).min(axis=1)
        prices[action] = _least_price(
            others - expected[:, action], weights, budgets[action]
        )
    return prices
