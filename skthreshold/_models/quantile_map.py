"""An increasing map from one model's scores to another's, by matching quantiles.

Both models have scored the same rows. Those are cut into blocks by rank, finer towards
the tails, and the map runs straight from one block's two means to the next block's.
"""

import numpy as np
from numpy import ndarray
from scipy.special import expit, logit

# Blocks are this wide in the log odds of the rank, and hold at least so many rows.
_BLOCK_WIDTH = 0.35
_FEWEST_IN_A_BLOCK = 4
# A value that this share of the rows has is a tie, not a coincidence.
_TIED_SHARE = 0.01
# Scores are few-valued if this share of the held-out ones repeats a matched row's.
_REPEATING_SHARE = 0.9


class _Ranked:
    """Distinct scores in order, with the share of the weight at or below each."""

    def __init__(self, scores: ndarray, weights: ndarray) -> None:
        self.values, places = np.unique(scores, return_inverse=True)
        self.shares = np.bincount(places, weights) / weights.sum()
        self.levels = np.append(0, self.shares.cumsum())

    def block_means(self, edges: ndarray) -> ndarray:
        """Return the mean score between consecutive levels; exact within a tie."""
        centre = self.at(np.array(0.5))
        areas = np.append(0, ((self.values - centre) * self.shares).cumsum())
        means = centre + np.diff(np.interp(edges, self.levels, areas)) / np.diff(edges)
        return means.clip(self.at(edges[:-1] + 1e-13), self.at(edges[1:] - 1e-13))

    def at(self, levels: ndarray) -> ndarray:
        """Return the scores at some levels."""
        return self.values[self.levels[1:-1].searchsorted(levels)]


def _edges(rows: float) -> ndarray:
    """Return the levels between the blocks of so many rows."""
    least = min(_FEWEST_IN_A_BLOCK / rows, 0.25)
    lower = [0.0, least]
    while lower[-1] < 0.5 - least * 1.5:
        lower.append(max(expit(logit(lower[-1]) + _BLOCK_WIDTH), lower[-1] + least))
    half = np.array(lower[:-1] if len(lower) > 2 else lower)
    return np.concatenate([half, [0.5], 1 - half[::-1]])


def _through_blocks(scores: ndarray, own: _Ranked, other: _Ranked, rows: float) -> ndarray:
    edges = _edges(rows)
    knots, places = np.unique(own.block_means(edges), return_inverse=True)
    widths = np.diff(edges)
    images = np.bincount(places, widths * other.block_means(edges)) / np.bincount(places, widths)
    if len(knots) < 2:
        return scores + (images[0] - knots[0])
    # Beyond the outermost blocks the map keeps its overall slope.
    slope = np.ptp(images) / np.ptp(knots)
    return np.interp(scores, knots, images) + slope * (scores - scores.clip(*knots[[0, -1]]))


def _onto_ties(scores: ndarray, own: _Ranked, other: _Ranked, strata: ndarray) -> ndarray:
    """Spread each tie evenly over its ranks, and take the other model's values there."""
    low, high = (own.levels[own.values.searchsorted(scores, s)] for s in ("left", "right"))
    order = np.lexsort((strata, scores))
    is_first = np.r_[True, (np.diff(scores[order]) != 0) | (np.diff(strata[order]) != 0)]
    runs = is_first.cumsum() - 1
    place = np.empty(len(scores))
    place[order] = (np.arange(len(order)) - is_first.nonzero()[0][runs] + 0.5) / np.bincount(runs)[runs]
    return other.at(low + place * (high - low))
